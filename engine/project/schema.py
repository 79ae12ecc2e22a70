"""The keys of project.json and the attribute that each one stores. docs/file-formats.md describes them.

The quoted keys are the file format and do not follow a renamed attribute. To add or change a key, extend the latest
migration in `migrations.py`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from engine.data.dataset import Dataset, FileFlow, Flow
from engine.data.search_space import SearchSpace
from engine.data.study import Source, Study
from engine.errors import InputError
from engine.explain import Replication
from engine.methods import load_methods
from engine.outcomes import FAMILIES, Outcome
from engine.project.consistency import check_result, check_studies
from engine.project.deduplication import deduplicate_result, restore_result
from engine.project.model import Project
from engine.project.preprocessor_schema import COLUMNS, PREPROCESSOR, restore_preprocessor
from engine.results import Result
from engine.results.post_hoc import SearchRecord
from engine.settings import Settings
from engine.settings.reading import FileChoices
from engine.storage.archive import Reader, Writer
from engine.storage.codecs import (
    FLAG,
    FLAGS,
    INTEGER,
    INTEGERS,
    MATRIX,
    NUMBER,
    NUMBERS,
    TEXT,
    TEXT_SET,
    TEXTS,
    create_array_codec,
    create_converting_codec,
    create_enum_codec,
    create_keyed_codec,
    create_mapping_codec,
    create_optional_codec,
    create_record_codec,
    create_sequence_codec,
    create_settings_codec,
    reference_fields,
    require_key,
)
from engine.storage.messages import MESSAGE, MESSAGES
from engine.storage.tables import create_table_codec

_source = reference_fields(Source)
SOURCE = create_record_codec(
    Source,
    {
        "path": (
            _source.path,
            create_converting_codec(TEXT, lambda path: path.name, lambda name: Path(Path(name).name)),
        ),
        "format": (_source.format, TEXT),
        "chosen": (_source.chosen, create_settings_codec(FileChoices)),
        "used": (_source.used, create_settings_codec(FileChoices)),
        "block": (_source.block, TEXT),
        "sheets": (_source.sheets, TEXTS),
        "id_candidates": (_source.id_candidates, TEXTS),
        "shape": (_source.shape, INTEGERS),
        "unmatched": (_source.unmatched, TEXTS),
        "duplicates": (_source.duplicates, TEXTS),
        "cohort": (_source.cohort, TEXTS),
        "repairs": (_source.repairs, create_mapping_codec(TEXT)),
    },
)

_input_error = reference_fields(InputError)
_study = reference_fields(Study)
STUDY = create_record_codec(
    Study,
    {
        "name": (_study.name, TEXT),
        "ids": (_study.ids, TEXTS),
        "names": (_study.names, TEXTS),
        "values": (_study.values, MATRIX),
        "levels": (_study.levels, create_mapping_codec(TEXTS)),
        "blocks": (_study.blocks, create_mapping_codec(TEXT)),
        "id_name": (_study.id_name, TEXT),
        "repeated_id": (_study.repeated_id, create_optional_codec(TEXT)),
        "ordered": (_study.ordered, TEXT_SET),
        "ignored": (_study.ignored, create_mapping_codec(TEXT)),
        "remarks": (_study.remarks, create_mapping_codec(MESSAGES)),
        "taxa": (_study.taxa, create_mapping_codec(TEXTS)),
        "groups": (_study.groups, create_mapping_codec(TEXTS)),
        "absent": (_study.absent, create_mapping_codec(FLAGS)),
        "sources": (_study.sources, create_sequence_codec(SOURCE)),
        "notes": (_study.notes, MESSAGES),
        "problem": (
            _study.problem,
            create_optional_codec(
                create_record_codec(
                    InputError,
                    {
                        "cause": (_input_error.cause, MESSAGE),
                        "cure": (_input_error.hint, TEXT),
                    },
                )
            ),
        ),
        "withheld": (_study.withheld, TEXT_SET),
        "has_masked_ids": (_study.has_masked_ids, FLAG),
        "column_kinds": (_study.column_kinds, create_mapping_codec(create_enum_codec("taxa", "nutrients"))),
    },
)

_outcome = reference_fields(Outcome)
OUTCOME = create_record_codec(
    Outcome,
    {
        "name": (_outcome.name, TEXT),
        "kind": (_outcome.kind, create_enum_codec(*FAMILIES)),
        "values": (_outcome.values, NUMBERS),
        "levels": (_outcome.levels, TEXTS),
        "event": (_outcome.event, create_optional_codec(TEXT)),
        "cohorts": (_outcome.cohorts, create_optional_codec(create_array_codec(np.int64))),
        "cohort_name": (_outcome.cohort_name, create_optional_codec(TEXT)),
        "times": (_outcome.times, create_optional_codec(NUMBERS)),
        "time_name": (_outcome.time_name, create_optional_codec(TEXT)),
    },
)

_file_flow = reference_fields(FileFlow)
_flow = reference_fields(Flow)
FLOW = create_record_codec(
    Flow,
    {
        "files": (
            _flow.files,
            create_sequence_codec(
                create_record_codec(
                    FileFlow,
                    {
                        "block": (_file_flow.block, TEXT),
                        "rows": (_file_flow.rows, INTEGER),
                        "columns": (_file_flow.columns, INTEGER),
                        "unmatched": (_file_flow.unmatched, INTEGER),
                        "repeated": (_file_flow.repeated, INTEGER),
                    },
                )
            ),
        ),
        "samples": (_flow.samples, INTEGER),
        "columns": (_flow.columns, INTEGER),
        "samples_set_aside": (_flow.samples_set_aside, create_mapping_codec(INTEGER)),
        "columns_set_aside": (_flow.columns_set_aside, create_mapping_codec(INTEGER)),
        "subject": (_flow.subject, create_optional_codec(TEXT)),
        "ranks": (_flow.ranks, create_mapping_codec(TEXT)),
        "merged_taxa": (_flow.merged_taxa, INTEGER),
        "restating": (_flow.restating, TEXTS),
    },
)

_dataset = reference_fields(Dataset)
DATASET = create_record_codec(
    Dataset,
    {
        "samples": (_dataset.samples, TEXTS),
        "features": (_dataset.features, COLUMNS),
        "covariates": (_dataset.covariates, COLUMNS),
        "outcome": (_dataset.outcome, OUTCOME),
        "subjects": (_dataset.subjects, create_optional_codec(create_array_codec(np.int64))),
        "groups": (_dataset.groups, create_mapping_codec(TEXTS)),
        "notes": (_dataset.notes, MESSAGES),
        "lineages": (_dataset.lineages, create_mapping_codec(TEXTS)),
        "flow": (_dataset.flow, FLOW),
        "preprocessor": (_dataset.preprocessor, create_optional_codec(PREPROCESSOR)),
        "has_personal_ids": (_dataset.has_personal_ids, FLAG),
    },
)


_search = reference_fields(SearchSpace)
_result = reference_fields(Result)
RESULT = create_record_codec(
    Result,
    {
        "dataset": (_result.dataset, DATASET),
        "settings": (_result.settings, create_settings_codec(Settings)),
        "search": (
            _result.search,
            create_record_codec(
                SearchSpace,
                {
                    "left": (_search.left, FLAGS),
                    "right": (_search.right, FLAGS),
                    "named": (_search.named, create_optional_codec(create_array_codec(np.int32, 2))),
                },
            ),
        ),
        "interactions": (
            _result.interactions,
            create_table_codec(texts="sign evidence pattern", numbers="score observed expected sd p q"),
        ),
        "members": (_result.members, create_array_codec(np.int32, 2)),
        "outputs": (_result.outputs, create_keyed_codec({method.name: method.codec for method in load_methods()})),
        "method_notes": (_result.method_notes, MESSAGES),
        "chosen_after_look": (_result.chosen_after_look, FLAG),
    },
)

_replication = reference_fields(Replication)
REPLICATION = create_record_codec(
    Replication,
    {
        "headline": (_replication.headline, TEXT),
        "table": (
            _replication.table,
            create_table_codec(
                texts="feature_1 feature_2 feature_3 verdict explanation",
                integers="samples",
                numbers="p q first_size second_size second_low second_high",
            ),
        ),
        "warnings": (_replication.warning_messages, MESSAGES),
        "notes": (_replication.notes, MESSAGES),
    },
)

_data_frame = reference_fields(pd.DataFrame)
_look = reference_fields(SearchRecord)
LOOK = create_record_codec(
    SearchRecord,
    {
        "outcome": (_look.outcome, TEXT),
        "samples": (_look.samples, TEXT_SET),
        "features": (_look.features, TEXT_SET),
        "between": (_look.between, TEXT_SET),
        "against": (_look.against, TEXT_SET),
        "involving": (_look.involving, create_optional_codec(TEXT)),
        "pairs": (
            _look.pairs,
            create_converting_codec(
                create_sequence_codec(TEXT_SET), lambda pairs: sorted(map(sorted, pairs)), frozenset
            ),
        ),
        "pair_count": (_look.pair_count, INTEGER),
        "groups": (_look.groups, create_optional_codec(TEXT)),
        "excerpt": (
            _look.excerpt,
            create_record_codec(
                lambda index, columns, values: pd.DataFrame(values, index, columns),
                {
                    "index": (_data_frame.index, TEXTS),
                    "columns": (_data_frame.columns, TEXTS),
                    "values": (_data_frame.values, MATRIX),
                },
            ),
        ),
    },
)

_project = reference_fields(Project)
PROJECT = create_record_codec(
    Project,
    {
        "versions": (_project.versions, create_mapping_codec(TEXT)),
        "settings": (_project.settings, create_settings_codec(Settings)),
        "study": (_project.study, STUDY),
        "earlier_study": (_project.earlier_study, create_optional_codec(STUDY)),
        "result": (_project.result, create_optional_codec(RESULT)),
        "replication": (_project.replication, create_optional_codec(REPLICATION)),
        "looks": (_project.looks, create_sequence_codec(LOOK)),
    },
)
FILL_VALUES = create_mapping_codec(NUMBER)


def encode_project(project: Project, writer: Writer) -> dict[str, Any]:
    """Return the JSON of `project` and add its arrays to `writer`. Validate first, to never replace a valid file."""
    check_studies(project)
    check_result(project)
    result, fill_values = deduplicate_result(project.result, project.analysed_study) if project.result else (None, {})
    return {
        **PROJECT.encode(replace(project, result=result), writer, ""),
        "as_read": FILL_VALUES.encode(fill_values, writer, "as_read"),
    }


def decode_project(stored: Any, reader: Reader) -> Project:
    project: Project = PROJECT.decode(stored, reader, "")
    check_studies(project)
    if project.result:
        fill_values = FILL_VALUES.decode(require_key(stored, "as_read", ""), reader, "as_read")
        project = replace(project, result=restore_result(project.result, fill_values, project.analysed_study, reader))
    check_result(project)
    if project.result and project.result.dataset.preprocessor is None:
        project = replace(project, result=restore_preprocessor(project.result, project.analysed_study))
    return project
