"""Two screening stages that select sets for the full test. They only rank, so they affect power but not validity.

The sweep scores every set by matrix products. The scan scores each shape of the best few thousand.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from engine.data.search_space import MAX_ROWS, SearchSpace
from engine.parallel import PruningThreshold, Workers, split_range
from engine.stats.additive.alpha_weights import AlphaWeights
from engine.stats.additive.basis import Factors, standardize_tables
from engine.stats.additive.cell_sums import sum_by_bins
from engine.stats.additive.model import Model
from engine.stats.additive.p_values import compute_chi_square_bound

Sets = NDArray[np.int32]
LOG_WEIGHT_COEFFICIENT = 1.5  # of the log alpha weight in the sweep's score
BLOCK_WORK = 3e8  # pairs x samples in one chunk


@dataclass(frozen=True, eq=False)
class Ranking:
    """The best sets of one size, best first."""

    sets: Sets
    strength: NDArray[np.float32]
    searched: int
    p: NDArray[np.float32]  # an upper bound, from the sweep alone


class Scanner:
    """Approximate scores of binned factors against one model."""

    def __init__(self, factors: Factors, model: Model) -> None:
        self.factors, self.model = factors, model
        self.singles = np.arange(len(factors), dtype=np.int32)[:, None]

    @cached_property
    def masses(self) -> list[NDArray[np.float32]]:
        """Per class, the information in each bin: (features, 1, bins)."""
        bins, width = self.factors.bins, self.factors.width
        return [sum_by_bins(bins, width, self.singles, part.summands)[:, None, :, 1] for part in self.model.residuals]

    @cached_property
    def tables(self) -> list[NDArray[np.float32]]:
        return [standardize_tables(self.factors.table, mass) for mass in self.masses]

    def scan_sets(self, sets: Sets) -> NDArray[np.float32]:
        """Return the signed scores (sets, classes, shapes) of `sets` (sets, members)."""
        width, scores = self.factors.width, []
        for residuals, tables in zip(self.model.residuals, self.tables, strict=True):
            sums = sum_by_bins(self.factors.bins, width, sets, residuals.summands)
            total, variance = sums[:, :, 0].copy(), sums[:, :, 1].copy()
            for members in sets.T:
                table = tables[members].mT.copy()
                total = total.reshape(len(sets), width, -1).mT @ table
                variance = variance.reshape(len(sets), width, -1).mT @ (table * table)
            # The added variance penalises shapes that depend on a few samples.
            floor = np.float32(0.05 * residuals.scores.variance.sum())
            scores.append((total / np.sqrt(variance + floor)).reshape(len(sets), -1))
        return np.stack(scores, axis=1)

    def compute_marginal_strength(self) -> NDArray[np.float64]:
        return compute_strength(self.scan_sets(self.singles), self.factors.compute_shape_prior(self.singles))


def compute_strength(z: NDArray, prior: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return 2 log of the `prior` mean of exp(z^2 / 2) per set, for `z` (sets, classes, shapes)."""
    half = z * z * (prior > 0)[:, None, :] / 2
    maximum = half.max(axis=(1, 2), keepdims=True)
    mean = np.vecdot(np.exp(half - maximum).mean(axis=1), prior)
    return 2 * (maximum[:, 0, 0] + np.log(mean + 1e-30))


class Sweep:
    """Each feature as the leading principal components of its factors, the lesser ones scaled down."""

    def __init__(self, scanner: Scanner, features: NDArray[np.intp], component_count: int, workers: Workers) -> None:
        factors, residuals = scanner.factors, scanner.model.residuals
        self.summands = [part.summands.T.copy() for part in residuals]
        mass = np.sum(scanner.masses, axis=0)[features]
        samples = factors.bins.shape[1]
        self.components = np.empty((component_count, len(features), samples), np.float32)
        self.leverage = np.empty((len(features), samples), np.float32)  # each sample's weight; mean 1
        self.expected = np.empty(len(features), np.float32)
        self.degrees_of_freedom = np.empty(len(scanner.factors), np.float32)  # per feature: sum of squared weights
        row_slices = [slice(*span) for span in split_range(len(features), max(1, 200_000 // samples))]
        chunks = [(features[rows], mass[rows]) for rows in row_slices]
        results = workers.map("Preparing the search", partial(_compute_components, factors, component_count), chunks)
        for rows, (components, leverage, weights) in zip(row_slices, results, strict=True):
            self.components[:, rows], self.leverage[rows] = components, leverage
            self.expected[rows], self.degrees_of_freedom[features[rows]] = weights.sum(axis=1), (weights**2).sum(axis=1)

    def score_block(
        self, rows: NDArray[np.intp], columns: NDArray[np.intp], third: int | None = None
    ) -> NDArray[np.float32]:
        """Return the score minus its null mean (rows, columns) of each pair, or of its triple with `third`."""
        left, right = self.components[:, rows], self.components[:, columns]
        expected = self.expected[rows, None] * self.expected[columns]
        if third is not None:
            left = (left * self.components[:, third, None, None]).reshape(-1, *left.shape[1:])
            expected *= self.expected[third]
        best = np.zeros(expected.shape, np.float32)
        for residual, variance in self.summands:
            totals = (left * residual).reshape(-1, len(residual)) @ right.reshape(-1, len(residual)).T
            totals *= totals
            squares = totals.reshape(len(left), -1).sum(axis=0).reshape(len(rows), len(right), -1).sum(axis=1)
            weight = variance if third is None else variance * self.leverage[third]
            scale = (self.leverage[rows] * weight) @ self.leverage[columns].T + np.float32(0.05) * variance.sum()
            np.maximum(best, squares / scale, out=best)
        return best - expected

    def compute_p_bound(self, sets: Sets, excess: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return an upper bound (sets,) on the null probability of `excess` (sets,) in any class."""
        degrees_of_freedom = math.prod(self.degrees_of_freedom[members] for members in sets.T)
        return np.minimum(len(self.summands) * compute_chi_square_bound(excess, np.asarray(degrees_of_freedom)), 1)


def _compute_components(
    factors: Factors, component_count: int, chunk: tuple[NDArray[np.intp], NDArray[np.float32]]
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray]:
    """Return `Sweep.components`, `Sweep.energy` and the weights (features, depth) for features and their bin masses."""
    features, mass = chunk
    proportions = mass / mass.sum(axis=2, keepdims=True)
    tables = standardize_tables(factors.table[features], proportions) * np.sqrt(factors.prior[features])[:, :, None]
    eigenvalues, eigenvectors = np.linalg.eigh((tables * proportions) @ tables.mT)
    eigenvalues = np.maximum(eigenvalues[:, : -component_count - 1 : -1], 1e-9)
    weights = np.sqrt(eigenvalues / eigenvalues[:, :1])
    leading = eigenvectors[:, :, : -component_count - 1 : -1].mT @ tables * np.sqrt(weights / eigenvalues)[:, :, None]
    cell = factors.bins[features] + factors.width * np.arange(len(features))[:, None]
    components = leading.transpose(1, 0, 2).reshape(component_count, -1).astype(np.float32).take(cell, 1)
    return components, (components**2).sum(axis=0) / weights.sum(axis=1, keepdims=True).astype(np.float32), weights


def rank_pairs(
    scanner: Scanner,
    search: SearchSpace,
    weights: AlphaWeights,
    workers: Workers,
    component_count: int | None = None,
    limit: int = MAX_ROWS,
) -> Ranking:
    """Return the best `limit` pairs, from a sweep with `component_count` components a feature; all named pairs."""
    if search.named is not None:
        return merge_top_sets([(search.named, np.zeros(len(search.named), np.float32), len(search.named))])
    samples = scanner.factors.bins.shape[1]
    component_count = component_count or (4 if search.pair_count * samples < 1e10 else 3)
    sweep = Sweep(scanner, np.arange(len(scanner.factors)), component_count, workers.slice_progress(0, 0.03))
    left, right, both = np.flatnonzero(search.left), np.flatnonzero(search.right), search.left & search.right
    size = int(min(max(64, len(both) / 8), max(8, np.sqrt(BLOCK_WORK / samples / len(sweep.summands)))))
    threshold = PruningThreshold()
    blocks = [
        (rows, columns)
        for rows in np.split(left, range(size, len(left), size))
        for columns in np.split(right, range(size, len(right), size))
        if rows[0] < columns[-1] or not (both[rows].all() and both[columns].all())
    ]
    job = partial(_screen_pairs, sweep, weights, both, threshold)
    ranking = merge_top_sets(workers.slice_progress(0.03, 1).map("Screening every pair", job, blocks), threshold, limit)
    excess = ranking.strength - LOG_WEIGHT_COEFFICIENT * np.log(weights.compute_weights(*ranking.sets.T))
    return replace(ranking, p=sweep.compute_p_bound(ranking.sets, excess.astype(np.float32)))


def _screen_pairs(
    sweep: Sweep,
    weights: AlphaWeights,
    is_on_both_sides: NDArray[np.bool_],
    threshold: PruningThreshold,
    block: tuple[NDArray[np.intp], NDArray[np.intp]],
) -> tuple[Sets, NDArray[np.float32], int]:
    """Return the pairs of `block` (rows, columns) that reach `threshold`, their strengths, and the count screened."""
    rows, columns = block
    is_searched = ~(is_on_both_sides[rows, None] & is_on_both_sides[columns]) | (rows[:, None] < columns)
    weight = weights.compute_weights(rows[:, None], columns).astype(np.float32)
    strength = sweep.score_block(rows, columns)
    strength += LOG_WEIGHT_COEFFICIENT * np.log(weight)
    first, second = np.nonzero(is_searched & (strength >= threshold.value))
    first, second, strength = rows[first], columns[second], strength[first, second]
    pairs = np.column_stack([np.minimum(first, second), np.maximum(first, second)]).astype(np.int32)
    return pairs, strength, int(is_searched.sum())


def merge_top_sets(
    parts: Iterable[tuple[Sets, NDArray[np.float32], int]],
    threshold: PruningThreshold | None = None,
    limit: int = MAX_ROWS,
) -> Ranking:
    """Merge `parts` of (sets, strengths, count screened) into the top `limit`, raising `threshold` on the way."""
    threshold = threshold or PruningThreshold()
    sets, strengths, searched, buffered_count = [], [], 0, 0
    for part, strength, count in parts:
        sets.append(part)
        strengths.append(strength)
        searched += count
        buffered_count += len(part)
        if buffered_count > 2 * limit:
            merged = np.concatenate(strengths)
            threshold.value = float(np.partition(merged, -limit)[-limit])
            kept = merged >= threshold.value
            sets, strengths, buffered_count = [np.concatenate(sets)[kept]], [merged[kept]], limit
    merged = np.concatenate(strengths)
    order = np.argsort(-merged, kind="stable")[:limit]
    return Ranking(np.concatenate(sets)[order], merged[order], searched, np.ones(len(order), np.float32))
