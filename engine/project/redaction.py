"""Redaction of identifying data that the analysis does not use from a project file.

An ignored column keeps its name and loses its values, and follow-up dates keep only their differences.
The analysis needs the grouping of rows by patient but no
identities, so an ignored subject column is pseudonymised, as are sample ids that are names.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.data.identifiers import are_personal_ids
from engine.data.study import Source, Study
from engine.errors import InputError
from engine.io.levels import encode_levels
from engine.messages import Message, to_message
from engine.preprocessing import ID_STEM, find_subject_columns
from engine.preprocessing.columns import Column, find_matching_levels
from engine.preprocessing.follow_up import replace_columns
from engine.preprocessing.subjects import VISIT_SUFFIX
from engine.project.model import Project
from engine.project.redaction_plan import RedactionPlan, plan_redaction
from engine.results import Result
from engine.results.post_hoc import SearchRecord
from engine.settings import Settings
from engine.text import deduplicate_names

EXCERPT_COLUMNS = 200
REDACTED = "…"
QUOTED = re.compile("“([^“”]*)”")


def redact_project(project: Project) -> Project:
    """Return `project` redacted for storage. Its analysis gives the same results."""
    plan, earlier_plan = plan_redaction(project)
    study, pseudonyms = _redact_study(project.study, plan)
    analysed, analysed_pseudonyms = study, pseudonyms
    if project.earlier_study and earlier_plan:
        analysed, analysed_pseudonyms = _redact_study(project.earlier_study, earlier_plan)
    result, looks = project.result, project.looks
    if result:
        looks = looks or (SearchRecord.from_result(result),)
        result = _mask_result_ids(result, project.analysed_study, analysed_pseudonyms)
    return replace(
        project,
        study=study,
        settings=_redact_settings(project.settings, pseudonyms),
        earlier_study=analysed if project.earlier_study else None,
        result=result,
        replication=project.replication if result else None,
        looks=tuple(_redact_look(look, project, analysed.has_masked_ids) for look in looks),
    )


def _redact_study(study: Study, plan: RedactionPlan) -> tuple[Study, dict[str, str]]:
    """Return the redacted `study` and the pseudonym of each sample id (empty unless `plan.masks_ids`)."""
    pseudonyms = _build_id_pseudonyms(study, plan.settings) if plan.masks_ids else {}
    study = replace_columns(study, plan.day_counts) if plan.day_counts else study
    values, levels = study.values, {name: kept for name, kept in study.levels.items() if name not in plan.emptied}
    withheld = plan.emptied | plan.masked.keys()
    if withheld - study.withheld or plan.emptied & study.levels.keys():
        values = values.copy(order="F")
        values[:, [study.column_indices[name] for name in plan.emptied]] = np.nan
    for name in plan.masked.keys() - study.withheld:
        values[:, study.column_indices[name]], levels[name] = _mask_column(
            study, name, plan.masked[name], plan.settings
        )
    withheld |= plan.day_counts.keys()
    sources = tuple(
        _redact_source(source, name, withheld, pseudonyms)
        for source, name in zip(
            study.sources, deduplicate_names(source.path.name for source in study.sources), strict=True
        )
    )
    ids = tuple(pseudonyms.get(sample, sample) for sample in study.ids)
    stored = replace(
        study,
        ids=ids,
        values=values,
        levels=levels,
        ordered=study.ordered - withheld,
        remarks={
            name: study.redact_messages(remarks) for name, remarks in study.remarks.items() if name not in withheld
        },
        sources=sources,
        notes=_redact_literal_ids(study.redact_messages(study.notes), study, pseudonyms),
        problem=study.problem and InputError(study.redact_messages([study.problem.cause])[0], study.problem.hint),
        withheld=study.withheld | withheld,
        has_masked_ids=study.has_masked_ids or plan.masks_ids,
    )
    return stored, pseudonyms


def _mask_column(
    study: Study, name: str, prefix: str, active_settings: Sequence[Settings]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return codes and pseudonymous levels. Equality and level order are kept: folds and shuffles depend on them."""
    values, levels = Column(study.get_column(name), study.levels.get(name)).to_categorical()
    assert levels is not None
    codes = (
        code
        for settings in active_settings
        for code in settings.column_missing.get(name, "").split(";")
        if code.strip()
    )
    missing_levels = {level for code in codes for level in find_matching_levels(code, levels)}
    if any(settings.types.get(name) == "number" for settings in active_settings):
        prefix = "9" * 9  # the labels must read as numbers, and as nobody's id
    return values, tuple(
        level if code in missing_levels else f"{prefix}{code + 1:06}" for code, level in enumerate(levels)
    )


def _build_id_pseudonyms(study: Study, active_settings: Sequence[Settings]) -> dict[str, str]:
    """Return a pseudonym for each sample id. If the id's stem is the subject, keep its visit suffix."""
    has_stems = any(settings.subject == ID_STEM for settings in active_settings)
    has_stems = has_stems or ID_STEM in find_subject_columns(study, Settings())
    stems = [
        match[1] if has_stems and (match := VISIT_SUFFIX.fullmatch(sample_id)) else sample_id for sample_id in study.ids
    ]
    codes = encode_levels(stems, exact=True)[0].astype(int).tolist() if has_stems else range(len(stems))
    return {
        sample: f"masked {code + 1:06}{sample.removeprefix(stem)}"
        for sample, stem, code in zip(study.ids, stems, codes, strict=True)
    }


def _redact_source(source: Source, name: str, withheld: Container[str], pseudonyms: Mapping[str, str]) -> Source:
    """A file may be joined by a column other than the sample ids, and then its own ids are that column's cells."""
    are_private = bool(pseudonyms) or source.used.id_column in withheld or are_personal_ids(source.unmatched)

    def redact_ids(ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(pseudonyms.get(sample, REDACTED) if are_private else sample for sample in ids)

    return replace(
        source,
        path=Path(name),
        unmatched=redact_ids(source.unmatched),
        duplicates=redact_ids(source.duplicates),
        repairs={} if are_private else source.repairs,
    )


def _redact_settings(settings: Settings, pseudonyms: Mapping[str, str]) -> Settings:
    if not pseudonyms or not settings.leave_out_samples:
        return settings
    return settings.replace_values(
        leave_out_samples=[pseudonyms[sample_id] for sample_id in settings.leave_out_samples if sample_id in pseudonyms]
    )


def _redact_literal_ids(notes: Iterable[str], study: Study, pseudonyms: Mapping[str, str]) -> tuple[Message, ...]:
    """Notes of format version 1 quote ids in their template, where `Message.redact` does not look."""
    ids = {*pseudonyms, *(sample for source in study.sources for sample in (*source.unmatched, *source.duplicates))}

    def redact_quote(match: re.Match[str]) -> str:
        return f"“{REDACTED}”" if pseudonyms and match[1] in ids else match[0]

    return tuple(
        Message(note.code, QUOTED.sub(redact_quote, note.template), note.parameters, note.source)
        for note in map(to_message, notes)
    )


def _mask_result_ids(result: Result, study: Study, pseudonyms: Mapping[str, str]) -> Result:
    dataset = replace(
        result.dataset,
        samples=tuple(pseudonyms.get(sample, sample) for sample in result.dataset.samples),
        notes=_redact_literal_ids(result.dataset.notes, study, pseudonyms),
    )
    return replace(result, dataset=dataset, settings=_redact_settings(result.settings, pseudonyms))


def _redact_look(look: SearchRecord, project: Project, are_masked: bool) -> SearchRecord:
    """An earlier search may have had samples and columns that are since gone or ignored."""
    ids = set() if are_masked else set(project.analysed_study.ids)
    features = project.result.dataset.features.names if project.result else ()
    columns = sorted(set(look.excerpt.columns).intersection(features))[:EXCERPT_COLUMNS]
    excerpt = look.excerpt.iloc[np.flatnonzero([sample in ids for sample in look.excerpt.index])][columns]
    return replace(look, samples=look.samples & ids, excerpt=excerpt)
