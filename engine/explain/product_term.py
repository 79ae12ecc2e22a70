"""The textbook test of a pair's product term, for comparison with the evidence test."""

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns, Dataset
from engine.methods.evidence.classical import MAX_FACTOR_VALUES
from engine.reporting.formatting import format_number
from engine.results.effects import create_covariate_terms, create_terms
from engine.stats.glm import Floats, drop_dependent_columns

MAX_ADJUSTED_FEATURES = 30
SAMPLES_PER_TERM = 10
MIN_PRINTED_P = 1e-16


def compute_product_term_p(
    dataset: Dataset, pair: tuple[int, ...], rows: NDArray[np.intp]
) -> tuple[float, bool] | None:
    """Return the p-value of the product of `pair` in the samples `rows`, and whether all features were adjusted for.

    Each column enters as a straight line or a factor. Return None if samples share subjects, or there are too few.
    """
    features = dataset.features
    if dataset.subjects is not None or len(rows) < SAMPLES_PER_TERM:
        return None
    first, second = (_create_member_terms(features, member, rows) for member in pair)
    terms = [np.ones((len(rows), 1)), first, second, create_covariate_terms(dataset.covariates)[rows]]
    others = [index for index in range(len(features)) if index not in pair]
    other_terms = [create_terms(features, index)[rows] for index in others[:MAX_ADJUSTED_FEATURES]]
    term_count = sum(block.shape[1] for block in terms + other_terms)
    is_fully_adjusted = len(others) <= MAX_ADJUSTED_FEATURES and term_count * SAMPLES_PER_TERM <= len(rows)
    reduced = drop_dependent_columns(np.hstack(terms + other_terms * is_fully_adjusted))
    full = drop_dependent_columns(np.hstack([reduced, (first[:, :, None] * second[:, None]).reshape(len(rows), -1)]))
    outcome = dataset.outcome.select_rows(rows)
    if not reduced.shape[1] < full.shape[1] < len(rows) / 2 or np.ptp(outcome.values) == 0:
        return None
    p = outcome.family.compare_nested_models(reduced.T, full.T)
    return None if p is None else (p, is_fully_adjusted)


def describe_product_term(dataset: Dataset, pair: tuple[int, ...], rows: NDArray[np.intp], p: float) -> str:
    """Return a sentence that gives the classical p-value beside the evidence test's `p`; empty if there is none."""
    if (test := compute_product_term_p(dataset, pair, rows)) is None:
        return ""
    classical, own = (
        f"p < {MIN_PRINTED_P:g}" if x < MIN_PRINTED_P else f"p = {format_number(x, 2)}" for x in (test[0], p)
    )
    columns = "every feature" if test[1] else "these two features"
    return (
        f"Before correction for the search, the evidence test gives {own}. The classical product-term test, with "
        f"{columns} as a straight line or a factor, gives {classical}."
    )


def _create_member_terms(features: Columns, index: int, rows: NDArray[np.intp]) -> Floats:
    values = features.values[rows, index]
    levels = np.unique(values)
    if index in features.levels or len(levels) <= MAX_FACTOR_VALUES:
        return (values[:, None] == levels[1:]).astype(np.float64)
    return create_terms(features, index)[rows]
