"""Deduplication of data that a result shares with the rest of its project. It shrinks a large file by a third."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.data.search_space import NO_MEMBER
from engine.data.study import Study
from engine.parallel import split_range
from engine.results import Result
from engine.results.interactions import MAX_TESTED_ORDER
from engine.storage.archive import MemoryBudget
from engine.storage.checks import are_in_range, require_consistent
from engine.storage.tables import decode_text_column

CHUNK_COLUMNS = 64
MAX_SET_SIZE = 5
TESTED_MEMBERS = [f"member_{index + 1}" for index in range(MAX_TESTED_ORDER)]


def deduplicate_result(result: Result, study: Study) -> tuple[Result, dict[str, float]]:
    """Return `result` without duplicated data, and the imputed value of each feature that equals a `study` column."""
    features = result.dataset.features
    fill_values = _find_untransformed_features(result.dataset, study)
    if fill_values:
        is_stored = np.array([name not in fill_values for name in features.names])
        features = replace(features, values=features.values.T[is_stored].T, missing=features.missing.T[is_stored].T)
    if findings := result.findings:
        result = result.with_output("evidence", replace(findings, rows=findings.rows.drop(columns=TESTED_MEMBERS)))
    interactions = result.interactions.drop(columns=[f"feature_{k + 1}" for k in range(result.members.shape[1])])
    dataset = replace(result.dataset, features=features)
    return replace(result, dataset=dataset, interactions=interactions), fill_values


def restore_result(result: Result, fill_values: Mapping[str, float], study: Study, budget: MemoryBudget) -> Result:
    """Invert `deduplicate_result`. The rebuilt text columns count against `budget`."""
    members, findings, names = result.members, result.findings, result.dataset.features.names
    has_equal_length = len(members) == len(result.interactions)
    require_consistent(
        has_equal_length and MAX_TESTED_ORDER <= members.shape[1] <= MAX_SET_SIZE, "the interactions and their members"
    )
    require_consistent(
        are_in_range(members, len(names), NO_MEMBER) and are_in_range(members[:, :2], len(names)),
        "members and features",
    )
    if findings:
        require_consistent(len(findings.rows) <= len(members), "the tests and the interactions")
        tested = pd.DataFrame(members[: len(findings.rows), :MAX_TESTED_ORDER], columns=TESTED_MEMBERS, copy=False)
        rows = pd.concat([tested, findings.rows], axis="columns")
        result = result.with_output("evidence", replace(findings, rows=rows))
    with ThreadPoolExecutor(1) as pool:
        dataset = pool.submit(_restore_features, result.dataset, fill_values, study)
        named = {
            f"feature_{k}": decode_text_column(names, codes, len(codes), budget) for k, codes in enumerate(members.T, 1)
        }
    interactions = pd.concat([pd.DataFrame(named, copy=False), result.interactions], axis="columns")
    return replace(result, dataset=dataset.result(), interactions=interactions)


def _find_sample_rows(dataset: Dataset, study: Study) -> NDArray[np.intp] | slice:
    if dataset.samples == study.ids:
        return slice(None)
    row_by_sample = {sample: row for row, sample in enumerate(study.ids)}
    require_consistent(row_by_sample.keys() >= set(dataset.samples), "the samples read and those analysed")
    return np.array([row_by_sample[sample] for sample in dataset.samples], np.intp)


def _find_untransformed_features(dataset: Dataset, study: Study) -> dict[str, float]:
    features, rows = dataset.features, _find_sample_rows(dataset, study)
    candidates = [
        index
        for index, name in enumerate(features.names)
        if name in study.column_indices and not features.transforms[index]
    ]
    fill_values: dict[str, float] = {}
    for start, stop in split_range(len(candidates), CHUNK_COLUMNS):
        names = [features.names[index] for index in candidates[start:stop]]
        values, missing = features.values.T[candidates[start:stop]], features.missing.T[candidates[start:stop]]
        raw_values = study.values.T[[study.column_indices[name] for name in names]][:, rows]
        fills, is_missing = values[np.arange(len(values)), missing.argmax(axis=1)], np.isnan(raw_values)
        np.copyto(raw_values, fills[:, None], where=is_missing)
        is_same = ((raw_values.view(np.int64) == values.view(np.int64)) & (is_missing == missing)).all(axis=1)
        fill_values |= {name: fill for name, fill, same in zip(names, fills.tolist(), is_same, strict=True) if same}
    return fill_values


def _restore_features(dataset: Dataset, fill_values: Mapping[str, float], study: Study) -> Dataset:
    features, rows = dataset.features, _find_sample_rows(dataset, study)
    if not fill_values:
        return dataset
    is_stored = np.array([name not in fill_values for name in features.names], bool)
    shape = len(dataset.samples), int(is_stored.sum())
    require_consistent(features.values.shape == features.missing.shape == shape, "the prepared table and its names")
    require_consistent(
        fill_values.keys() <= study.column_indices.keys() and len(is_stored) - shape[1] == len(fill_values),
        "the features and the table",
    )
    values, missing = np.empty((len(is_stored), shape[0])), np.empty((len(is_stored), shape[0]), bool)
    values[is_stored], missing[is_stored] = features.values.T, features.missing.T
    copied = np.flatnonzero(~is_stored)
    for start, stop in split_range(len(copied), CHUNK_COLUMNS):
        names = [features.names[index] for index in copied[start:stop].tolist()]
        raw_values = study.values.T[[study.column_indices[name] for name in names]][:, rows]
        missing[copied[start:stop]] = is_missing = np.isnan(raw_values)
        np.copyto(raw_values, np.array([fill_values[name] for name in names])[:, None], where=is_missing)
        values[copied[start:stop]] = raw_values
    return replace(dataset, features=replace(features, values=values.T, missing=missing.T))
