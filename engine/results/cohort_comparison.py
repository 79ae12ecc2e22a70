"""Comparison of two cohorts: shared samples and mismatched units."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns, Dataset
from engine.messages import Message
from engine.reporting.formatting import format_number
from engine.results.effects import Floats
from engine.results.splits import get_observed_values, invert_transform
from engine.stats.intervals import renumber_subjects
from engine.stats.ranks import compute_mid_ranks

COMPARED_FEATURES = 200
MAX_COLLISION_PROBABILITY = 1e-12
MIN_RANK_CORRELATION = 0.8  # above this, samples with equal ids are identical, up to rounding or rescaling
MIN_CORRELATION_SAMPLES = 8
MAX_CONCORDANCE = 0.95  # units differ if one cohort is higher in this fraction of cross-cohort pairs of values
MAX_FOLD_CHANGE = 20  # or at this ratio of medians: percentage against proportion, grams against milligrams


def find_shared_samples(first: Dataset, second: Dataset) -> NDArray[np.bool_]:
    """Return a mask of the samples of `second` that are in `first`, with all others of the same patients.

    Equal ids are insufficient, since many studies number their patients from 1.
    """
    names = second.features.names[:: math.ceil(len(second.features) / COMPARED_FEATURES)]
    first_values, second_values = (_get_observed_matrix(cohort.features, names) for cohort in (first, second))
    row_by_id = {sample: row for row, sample in enumerate(first.samples)}
    second_rows = np.flatnonzero([sample in row_by_id for sample in second.samples])
    first_rows = [row_by_id[second.samples[row]] for row in second_rows]

    known = set(_compute_fingerprints(first_values))
    shared = np.array([fingerprint in known for fingerprint in _compute_fingerprints(second_values)], bool)
    # Rows of a few discrete features collide by chance, so there only a bulk match counts.
    renamed = shared.sum() - shared[second_rows].sum()
    is_bulk_match = len(known) >= 0.9 * first.patient_count and renamed > 0.25 * len(shared)
    if _compute_collision_probability(first_values) > MAX_COLLISION_PROBABILITY and not is_bulk_match:
        shared[:] = False
    if are_same_samples(first_values[first_rows], second_values[second_rows]):
        shared[second_rows] = True
    return shared if second.subjects is None else np.isin(second.subjects, second.subjects[shared])


def _get_observed_matrix(features: Columns, names: tuple[str, ...]) -> Floats:
    positions = [features.names.index(name) for name in names]
    return np.where(features.missing[:, positions], np.nan, features.values[:, positions])


def _compute_fingerprints(values: Floats) -> list[bytes]:
    """Return each row as bytes, rounded to single precision but with the range of double precision."""
    mantissas, exponents = np.frexp(values)
    return [row.tobytes() for row in np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents)]


def _compute_collision_probability(values: Floats) -> float:
    """Return the probability that two rows of `values` are equal, assuming independent features."""
    proportions = (np.unique(column, return_counts=True)[1] / len(column) for column in values.T)
    return math.prod(float(proportion @ proportion) for proportion in proportions)


def are_same_samples(first_values: Floats, second_values: Floats) -> bool:
    """Return whether two aligned (samples, features) arrays have a high median rank correlation, ignoring NaN."""
    correlations = []
    for one, other in zip(first_values.T, second_values.T, strict=True):
        both = ~np.isnan(one + other)
        if both.sum() >= MIN_CORRELATION_SAMPLES and np.ptp(one[both]) and np.ptp(other[both]):
            correlations.append(np.corrcoef(compute_mid_ranks(one[both]), compute_mid_ranks(other[both]))[0, 1])
    return bool(correlations and np.median(correlations) > MIN_RANK_CORRELATION)


def check_units(first: Columns, second: Columns, name: str) -> Message | None:
    """Return a warning if the feature `name` differs between the cohorts by more than patients plausibly do."""
    cohorts = [(features, features.names.index(name)) for features in (first, second)]
    if cohorts[0][1] in first.levels:
        return None
    (first_values, first_unit), (second_values, second_unit) = (
        invert_transform(get_observed_values(features, position), features.transforms[position])
        for features, position in cohorts
    )
    if len(np.unique(first_values)) <= 3:
        differ = bool(
            np.isin(second_values, first_values).mean() < 0.75 or np.isin(first_values, second_values).mean() < 0.75
        )
        typical = [
            f"from {format_number(float(values.min()))} to {format_number(float(values.max()))}"
            for values in (first_values, second_values)
        ]
    else:
        first_values, second_values = first_values[first_values != 0], second_values[second_values != 0]
        if len(second_values) < MIN_CORRELATION_SAMPLES:
            return None
        ranks = compute_mid_ranks(np.concatenate([first_values, second_values]))
        concordance = ranks[len(first_values) :].mean() - ranks[: len(first_values)].mean() + 0.5
        fold_change = np.median(np.abs(second_values)) / np.median(np.abs(first_values))
        differ = not (
            1 - MAX_CONCORDANCE < concordance < MAX_CONCORDANCE and 1 / MAX_FOLD_CHANGE < fold_change < MAX_FOLD_CHANGE
        )
        typical = [f"typically {format_number(float(np.median(values)))}" for values in (first_values, second_values)]
    if not differ:
        return None
    return Message(
        "different_units",
        t"“{name}” seems to be in other units: {typical[0]}{first_unit} in the first cohort, "
        t"but {typical[1]}{second_unit} in the second. The cut points are fixed, so convert it and check again.",
    )


def select_samples(dataset: Dataset, mask: NDArray[np.bool_]) -> Dataset:
    def select_rows(block: Columns) -> Columns:
        return replace(block, values=np.asfortranarray(block.values[mask]), missing=block.missing[mask])

    return replace(
        dataset,
        samples=tuple(sample for sample, keep in zip(dataset.samples, mask, strict=True) if keep),
        features=select_rows(dataset.features),
        covariates=select_rows(dataset.covariates),
        outcome=dataset.outcome.select_rows(mask),
        subjects=None if dataset.subjects is None else renumber_subjects(dataset.subjects[mask]),
    )
