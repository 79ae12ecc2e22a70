"""Masking of categorical levels that could identify people in the report."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from engine.data.dataset import Columns, Dataset
from engine.data.identifiers import CODE, DATE, classify_text, is_personal_heading
from engine.data.name_patterns import is_id_heading, is_subject_heading
from engine.preprocessing.columns import POOLED
from engine.preprocessing.subjects import NON_SUBJECT_HEADING
from engine.results import Result

MIN_CODE_LEVELS = 8  # fewer are more likely arms, stages or genotypes
MAX_IDENTIFYING_PATIENTS = 2
MASKED_PHRASE = "depends on a level that could identify a person"


@dataclass(frozen=True, eq=False)
class MaskedResult:
    """A result whose identifying levels are replaced by #1, #2 and so on."""

    result: Result
    replacements: dict[str, dict[str, str]]  # column -> level -> replacement

    def redact_phrase(self, phrase: str, columns: Collection[str]) -> str:
        """Return `phrase`, which may name a level of `columns`, unless the levels of one of them are masked."""
        return phrase if self.replacements.keys().isdisjoint(columns) else MASKED_PHRASE


def mask_result(result: Result) -> MaskedResult:
    dataset = result.dataset
    replacements: dict[str, dict[str, str]] = {}
    ids = {sample for sample in dataset.samples if not sample.isdecimal()}  # plain numbers match by accident

    def mask_levels(columns: Columns) -> Columns:
        levels = dict(columns.levels)
        for index, original in columns.levels.items():
            if index == columns.treatment_index:
                continue
            if not ids.isdisjoint(original) or _could_identify_people(dataset, columns, index):
                levels[index] = tuple(level if level == POOLED else f"#{n}" for n, level in enumerate(original, 1))
                replacements[columns.names[index]] = dict(zip(original, levels[index], strict=True))
        return replace(columns, levels=levels)

    masked_dataset = replace(
        dataset, features=mask_levels(dataset.features), covariates=mask_levels(dataset.covariates)
    )
    if not replacements:
        return MaskedResult(result, {})
    outputs = {method.name: method.mask_levels(output, replacements) for method, output in result.iterate_outputs()}
    return MaskedResult(replace(result, dataset=masked_dataset, outputs=outputs), replacements)


def _could_identify_people(dataset: Dataset, columns: Columns, index: int) -> bool:
    name, levels = columns.names[index], [level for level in columns.levels[index] if level != POOLED]
    are_codes = all(map(CODE.fullmatch, levels))
    has_identifying_name = is_id_heading(name) or is_subject_heading(name) or is_personal_heading(name)
    if any(map(DATE.fullmatch, levels)) or classify_text(name, levels):
        return True
    if len(columns.levels[index]) <= 2:  # “Patient” may be a yes or no
        return has_identifying_name and are_codes and not all(map(str.isdecimal, levels))
    if has_identifying_name or (are_codes and len(levels) >= MIN_CODE_LEVELS and not NON_SUBJECT_HEADING.search(name)):
        return True
    pairs = np.unique(np.column_stack([columns.values[:, index].astype(np.intp), dataset.patients]), axis=0)
    return bool(np.median(np.bincount(pairs[:, 0])) <= MAX_IDENTIFYING_PATIENTS)
