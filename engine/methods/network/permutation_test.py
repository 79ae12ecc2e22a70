"""Permutation tests with false discovery rate control.

A score is sqrt(statistic) - sqrt(degrees of freedom), for a statistic that is roughly chi-squared under the null.
That makes scores comparable. Thresholds come from the permutations, not from the chi-squared distribution.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel
from engine.methods.network.training_data import Cohort, draw_permutation
from engine.parallel import Workers, split_range
from engine.stats.ranks import compute_mid_ranks

PERMUTATION_COUNT = 100
FALSE_DISCOVERY_RATE = 0.05  # for edges and for single features
BIN_WIDTH, BIN_COUNT = 0.005, 4000  # of the histogram of null scores
TAIL_START = 30  # among this many highest null scores, counts are too small and the tail is extrapolated
TAIL_FIT = 1000  # the tail's slope is fitted to this many
QUADRATIC_PENALTY = 0.7  # a U shape is rarer than a trend, and gets about a tenth of the error rate
CHUNK_CELLS = 200_000


@kernel
def compute_histogram(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the histogram of the positive `scores`, shape (BIN_COUNT,)."""
    counts = np.zeros(BIN_COUNT, np.intp)
    for score in scores:
        counts[min(int(abs(score) * (1 / BIN_WIDTH)), BIN_COUNT - 1)] += score > 0
    return counts


def estimate_null_counts(
    scores: NDArray[np.float64], null_histogram: NDArray[np.intp], search_count: float
) -> NDArray[np.float64]:
    """Return, for each of `scores`, the expected number of null scores at least as high in one search.

    `null_histogram` is accumulated over `search_count` searches of permuted outcomes.
    """
    tail_counts = np.cumsum(null_histogram[::-1])[::-1]
    expected = tail_counts[np.clip(scores / BIN_WIDTH, 0, BIN_COUNT - 1).astype(np.intp)].astype(np.float64)
    fitted = min(TAIL_FIT, tail_counts[0] // 2)
    if fitted:
        # On this scale the tail of a chi-squared falls off exponentially or faster, whatever its degrees of freedom.
        height = ((np.arange(BIN_COUNT) + 1) * BIN_WIDTH + 1) ** 2
        start, base = ((tail_counts >= count).sum() - 1 for count in (min(TAIL_START, fitted), fitted))
        tail_scale = max(np.average(height[base:], weights=null_histogram[base:]) - height[base], BIN_WIDTH)
        excess = np.maximum((scores + 1) ** 2 - height[start], 0)
        expected = np.maximum(expected, tail_counts[start] * np.exp(-excess / tail_scale))
    return np.where(scores > 0, expected / search_count, np.inf)


def find_significant_scores(
    scores: NDArray[np.float64], null_histogram: NDArray[np.intp], search_count: float
) -> NDArray[np.bool_]:
    """Return a mask of the largest set of top `scores` whose estimated FDR is at most FALSE_DISCOVERY_RATE."""
    descending = np.sort(scores)[::-1]
    passing = estimate_null_counts(descending, null_histogram, search_count) <= FALSE_DISCOVERY_RATE * np.arange(
        1, len(scores) + 1
    )
    return scores >= descending[passing].min(initial=np.inf)


def find_informative_features(cohort: Cohort, random: np.random.Generator, workers: Workers) -> NDArray[np.bool_]:
    """Return a mask (features,) of those with a significant linear, quadratic or categorical association."""
    samples, features = cohort.values.shape
    is_categorical = np.isin(np.arange(features), list(cohort.categorical))
    blocks = [
        (cohort.values[:, start:stop], is_categorical[start:stop])
        for start, stop in split_range(features, max(1, CHUNK_CELLS // samples))
    ]
    job = partial(_score_features, _whiten_responses(cohort, random, workers))
    observed, null_histogram = zip(*workers.map("Weighing each feature alone", job, blocks), strict=True)
    return find_significant_scores(np.concatenate(observed), np.sum(null_histogram, axis=0), PERMUTATION_COUNT)


def _score_features(
    outcomes: NDArray[np.float32], block: tuple[NDArray[np.float64], NDArray[np.bool_]]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the features' scores, and the histogram of their scores under permutation.

    `block` holds their values (samples, features), and whether each is categorical.
    """
    (values, is_categorical), width = block, outcomes.shape[1] // (1 + PERMUTATION_COUNT)

    def compute_statistic(unit_columns: NDArray[np.float64]) -> NDArray[np.float64]:
        products = (unit_columns.T.astype(np.float32) @ outcomes).reshape(-1, 1 + PERMUTATION_COUNT, width)
        return (len(values) - 1) * (products.astype(np.float64) ** 2).sum(axis=2)

    trend = _normalise_columns(np.array([compute_mid_ranks(column) for column in values.T]).T)
    square = trend**2
    quadratic = _normalise_columns(square - trend * (square * trend).sum(axis=0))
    scores = np.maximum(np.sqrt(compute_statistic(trend)), np.sqrt(compute_statistic(quadratic)) - QUADRATIC_PENALTY)
    scores -= np.sqrt(width)
    for column in np.flatnonzero(is_categorical):
        levels = _compute_orthonormal_basis(values[:, [column]] == np.unique(values[:, column]))
        scores[column] = np.sqrt(compute_statistic(levels).sum(axis=0)) - np.sqrt(width * levels.shape[1])
    return scores[:, 0].copy(), compute_histogram(scores[:, 1:].ravel())


def _whiten_responses(cohort: Cohort, random: np.random.Generator, workers: Workers) -> NDArray[np.float32]:
    """Return the column-stacked orthonormal bases of the observed responses and of each permutation."""
    responses = cohort.responses
    outcomes = np.zeros(
        (len(responses), 1 + PERMUTATION_COUNT, max(1, _compute_orthonormal_basis(responses).shape[1])), np.float32
    )
    for index in range(1 + PERMUTATION_COUNT):
        workers.check_cancelled()
        rows = draw_permutation(cohort.subjects, random, cohort.strata) if index else slice(None)
        basis = _compute_orthonormal_basis(responses[rows])
        outcomes[:, index, : basis.shape[1]] = basis
    return outcomes.reshape(len(responses), -1)


def _compute_orthonormal_basis(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    centred = columns - columns.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ centred)
    kept = eigenvalues > 1e-7
    return centred @ (eigenvectors[:, kept] / np.sqrt(eigenvalues[kept]))


def _normalise_columns(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    centred = columns - columns.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 1e-9, length, np.inf)
