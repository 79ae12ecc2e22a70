"""Edge selection for the synergy network."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.data.search_space import SearchSpace
from engine.errors import InputError
from engine.methods.network.binning import Bins
from engine.methods.network.counting import standardise_gains
from engine.methods.network.gain import EntropyTables, GainCalculator
from engine.methods.network.permutation_test import (
    BIN_COUNT,
    PERMUTATION_COUNT,
    compute_histogram,
    find_significant_scores,
)
from engine.methods.network.training_data import Cohort, draw_permutation
from engine.parallel import PruningThreshold, Workers, check_job_cancelled

MAX_EDGES = 20_000  # under the permutation rule
MAX_GAP_PAIRS = 5_000_000  # the gap rule sorts every gain, and often keeps nearly all
MAX_DISPLAY_PAIRS = 5_000  # the best pairs are kept for display up to this many, edges or not
PERMUTATION_PAIR_BUDGET = 5_000_000  # over all permutations together, or half a search if that is more
CHUNK_PAIRS = 400_000
SAMPLES_PER_UNIT_COST = 1000  # so many more samples add about the cost of a pair in a small cohort


@dataclass(frozen=True, eq=False)
class SearchedPairs:
    """The searched features, in an order independent of column order, and their pairs as contiguous runs."""

    positions: NDArray[np.intp]  # indices into the data set's features
    runs: NDArray[np.intp]  # rows of (feature, first partner, end of partners), as indices into `positions`

    @classmethod
    def from_search(cls, search: SearchSpace, names: tuple[str, ...]) -> SearchedPairs:
        # With those only on the left first and those only on the right last, each feature's partners are contiguous.
        side = search.right.astype(int) - search.left
        searched = np.flatnonzero(search.left | search.right).tolist()
        positions = np.array(sorted(searched, key=lambda position: (side[position], names[position])), np.intp)
        if search.named is not None:
            search_indices = np.zeros(len(names), np.intp)
            search_indices[positions] = np.arange(len(positions))
            pairs = np.unique(np.sort(search_indices[search.named], axis=1), axis=0)
            return cls(positions, np.column_stack([pairs, pairs[:, 1] + 1]))
        rows = np.arange(search.left.sum())
        runs = np.column_stack([rows, np.maximum(rows + 1, (side < 0).sum()), np.full_like(rows, len(positions))])
        return cls(positions, runs[runs[:, 1] < runs[:, 2]])


@dataclass(frozen=True, eq=False)
class Links:
    """The best pairs, best first. The first `edge_count` are the edges."""

    pairs: NDArray[np.intp]
    gains: NDArray[np.float64]
    edge_count: int
    information: NDArray[np.float64]  # each feature's mutual information with the outcome


def select_edges_by_gap(cohort: Cohort, bins: Bins, runs: NDArray[np.intp], workers: Workers) -> Links:
    if _get_run_lengths(runs).sum() > MAX_GAP_PAIRS:
        raise InputError(
            f"The gap rule for links takes at most {MAX_GAP_PAIRS:,} pairs, and there are "
            f"{_get_run_lengths(runs).sum():,}.",
            "Set the link rule to shuffles, or narrow the search.",
        )
    counter = GainCalculator(bins, cohort.target.classes, EntropyTables.from_bins(bins, cohort.target.classes))
    chunks = _split_runs(runs, len(cohort.values))
    # Rounded, so that gains that are equal or zero but for the order of their sums count as such.
    gains = np.concatenate(
        list(workers.map("Measuring the gain of each pair", counter.compute_run_gains, chunks))
    ).round(12)
    count = int((gains >= compute_gap_threshold(gains)).sum())
    best = np.argsort(-gains, kind="stable")[: max(count, MAX_DISPLAY_PAIRS)]
    best = best[gains[best] > 0]
    return Links(_get_pairs(runs, best), gains[best], count, counter.information)


def compute_gap_threshold(gains: NDArray[np.float64]) -> float:
    """Return the MSIG paper's threshold: the gain above the first gap that reaches the mean above-average gap."""
    positive = np.sort(gains[gains > 0])
    if len(positive) < 2:
        return float(positive.min(initial=np.inf))
    gaps = np.diff(positive)
    # The caps only undo rounding: a mean is never above the largest value.
    wide = gaps[gaps >= min((positive[-1] - positive[0]) / len(gaps), gaps.max())]
    return float(positive[1 + np.argmax(gaps >= min(wide.mean(), gaps.max()))])


def select_edges_by_permutation(
    cohort: Cohort, bins: Bins, runs: NDArray[np.intp], random: np.random.Generator, workers: Workers
) -> Links:
    classes, samples = cohort.target.classes, len(cohort.values)
    terms = EntropyTables.from_bins(bins, classes, unbiased=True)
    degrees_of_freedom = (bins.counts - 1) * np.sqrt(classes.max())
    observed = GainCalculator(bins, classes, terms)
    pair_count = int(_get_run_lengths(runs).sum())
    fraction = min(
        1.0, max(PERMUTATION_PAIR_BUDGET / _estimate_pair_cost(samples) / pair_count, 0.5) / PERMUTATION_COUNT
    )
    split = 1 / (1 + fraction * PERMUTATION_COUNT)
    pairs, scores, threshold = np.empty((0, 2), np.intp), np.empty(0), PruningThreshold(0.0)
    job = partial(_find_best_pairs, observed, degrees_of_freedom, samples, threshold)
    chunk_results = workers.slice_progress(0, split).map(
        "Measuring the gain of each pair", job, _split_runs(runs, samples)
    )
    for more_pairs, more_scores in chunk_results:
        pairs, scores = np.concatenate([pairs, more_pairs]), np.concatenate([scores, more_scores])
        best = _find_top_scores(scores)
        pairs, scores = pairs[best], scores[best]
        threshold.value = scores.min() if len(scores) == MAX_EDGES else 0.0

    shuffle = partial(
        _score_permutation, bins, classes, cohort.subjects, cohort.strata, terms, degrees_of_freedom, runs, fraction
    )
    shuffles = workers.slice_progress(split, 1).map(
        "Comparing with shuffled outcomes", shuffle, random.spawn(PERMUTATION_COUNT)
    )
    histograms, scored = zip(*shuffles, strict=True)
    is_edge = find_significant_scores(scores, np.sum(histograms, axis=0), sum(scored) / pair_count)

    best = np.lexsort((pairs[:, 1], pairs[:, 0], -scores))[: max(is_edge.sum(), MAX_DISPLAY_PAIRS)]
    uncorrected = GainCalculator(bins, classes, EntropyTables.from_bins(bins, classes))
    gains = uncorrected.compute_pair_gains(pairs[best])
    positive = gains > 1e-12
    return Links(pairs[best][positive], gains[positive], int(is_edge[best][positive].sum()), uncorrected.information)


def _score_runs(
    counter: GainCalculator, degrees_of_freedom: NDArray[np.float64], sample_count: int, runs: NDArray[np.intp]
) -> NDArray[np.float64]:
    scores = counter.compute_run_gains(runs)
    standardise_gains(scores, np.ascontiguousarray(runs), degrees_of_freedom, 2 * np.log(2) * sample_count)
    return scores


def _find_best_pairs(
    counter: GainCalculator,
    degrees_of_freedom: NDArray[np.float64],
    sample_count: int,
    threshold: PruningThreshold,
    runs: NDArray[np.intp],
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the pairs of `runs` that score above `threshold`, and their scores."""
    scores = _score_runs(counter, degrees_of_freedom, sample_count, runs)
    best = np.flatnonzero(scores > threshold.value)
    return _get_pairs(runs, best), scores[best]


def _score_permutation(
    bins: Bins,
    classes: NDArray[np.intp],
    subjects: NDArray[np.intp],
    strata: NDArray[np.intp] | None,
    terms: EntropyTables,
    degrees_of_freedom: NDArray[np.float64],
    runs: NDArray[np.intp],
    fraction: float,
    random: np.random.Generator,
) -> tuple[NDArray[np.intp], int]:
    """Score a random `fraction` of `runs` against one permutation; return the histogram and the number of pairs."""
    counter = GainCalculator(bins, classes[draw_permutation(subjects, random, strata)], terms)
    runs = runs[np.sort(random.choice(len(runs), int(np.ceil(fraction * len(runs))), replace=False))]
    counts = np.zeros(BIN_COUNT, np.intp)
    for chunk in _split_runs(runs, len(classes)):
        check_job_cancelled()
        counts += compute_histogram(_score_runs(counter, degrees_of_freedom, len(classes), chunk))
    return counts, int(_get_run_lengths(runs).sum())


def _find_top_scores(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the ascending indices of the MAX_EDGES highest `scores`. Ties go to the lowest index."""
    if len(scores) <= MAX_EDGES:
        return np.arange(len(scores))
    cutoff = np.partition(scores, -MAX_EDGES)[-MAX_EDGES]
    chosen = scores > cutoff
    chosen[np.flatnonzero(scores == cutoff)[: MAX_EDGES - chosen.sum()]] = True
    return np.flatnonzero(chosen)


def _get_run_lengths(runs: NDArray[np.intp]) -> NDArray[np.intp]:
    return runs[:, 2] - runs[:, 1]


def _estimate_pair_cost(samples: int) -> float:
    return 1 + samples / SAMPLES_PER_UNIT_COST


def _split_runs(runs: NDArray[np.intp], samples: int) -> list[NDArray[np.intp]]:
    chunk_indices = np.cumsum(_get_run_lengths(runs)) * _estimate_pair_cost(samples) // CHUNK_PAIRS
    return np.split(runs, np.flatnonzero(np.diff(chunk_indices)) + 1)


def _get_pairs(runs: NDArray[np.intp], indices: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the pairs at `indices` of the concatenated `runs`, shape (indices, 2)."""
    ends = np.cumsum(_get_run_lengths(runs))
    run = ends.searchsorted(indices, "right")
    return np.column_stack([runs[run, 0], runs[run, 2] - ends[run] + indices])
