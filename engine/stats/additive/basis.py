"""The basis functions ("factors") of each feature. An interaction shape is a product of one factor per member.

An ordered feature has its rank, a concave quadratic in the rank, and a step at each of a few quantiles.
A categorical feature has one factor per level. A treatment has one per arm, which contrasts it with the reference and
is zero in the other arms. Factors are standardised, and zero where the value was imputed.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.parallel import Workers, split_range

RANK, QUADRATIC, FIRST_STEP = 0, 1, 2
RANK_PRIOR, QUADRATIC_PRIOR = 0.25, 0.1  # the steps share the remainder, the central ones getting most
# An interaction without marginal effects is balanced: all linear in the ranks, or all median splits.
ALL_LINEAR_PRIOR, ALL_MEDIAN_PRIOR = 0.4, 0.17
FINE_STEPS = 24


@dataclass(frozen=True, eq=False)
class Factors:
    """Each array has a row per feature. A factor that a feature has too few values for is zero, with prior zero."""

    columns: Columns
    order: NDArray[np.intp]  # its index in `columns`
    categorical: NDArray[np.bool_]
    rank: NDArray[np.float32]  # (features, samples)
    quadratic: NDArray[np.float32]  # (features, 3): coefficients on 1, rank and rank squared
    bins: NDArray[np.uint8]  # (features, samples); the last bin is for imputed values
    table: NDArray[np.float32]  # (features, factors, bins): each factor's mean in each bin
    prior: NDArray[np.float32]  # (features, factors)
    rank_variance: NDArray[np.float64]  # relative to ranks without ties or missing values
    median_split: NDArray[np.intp]  # the factor that splits the samples most evenly
    lower: NDArray[np.float64]  # (features, factors): high if lower < value <= upper; NaN for the rank
    upper: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.order)

    @property
    def count(self) -> int:
        return self.table.shape[1]

    @property
    def width(self) -> int:
        return self.table.shape[2]

    def get_values(self, features: NDArray[np.integer] | int) -> NDArray[np.float64]:
        """Return the values (features, samples), NaN where imputed. Not cached, to save memory on wide tables."""
        indices = np.asarray(self.order[features])  # indexing by an array copies
        raw_values = self.columns.values.T[indices]
        raw_values[self.columns.missing.T[indices]] = np.nan
        return raw_values

    def evaluate_features(self, features: NDArray[np.integer]) -> NDArray[np.float32]:
        """Return the factor values (features, factors, samples) of `features`."""
        in_bin = self.bins[features][:, None, :] == np.arange(self.width, dtype=np.uint8)[:, None]
        factors = self.table[features] @ in_bin.astype(np.float32)
        rank, quadratic = self.rank[features], self.quadratic[features]
        smooth = ~self.categorical[features]
        factors[smooth, RANK] = rank[smooth]
        curved = (quadratic[:, :1] + rank * (quadratic[:, 1:2] + rank * quadratic[:, 2:])) * ~in_bin[:, -1]
        factors[smooth, QUADRATIC] = curved[smooth]
        return factors

    def find_complete_cases(self, sets: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Return the mask (sets, samples) of the complete cases of `sets` (sets, members)."""
        return (self.bins[sets] != self.width - 1).all(axis=1)

    def find_compared_samples(self, members: NDArray[np.integer], upper: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return `Columns.find_compared_samples` (members, samples) for the splits of `members` that end at `upper`."""
        return np.array(list(map(self.columns.find_compared_samples, self.order[members], upper, strict=True)))

    def compute_shape_prior(self, sets: NDArray[np.integer]) -> NDArray[np.float32]:
        """Return the prior (sets, shapes); a row sums to at most 1. The first member's factor varies slowest."""
        prior = compute_products([self.prior[members] for members in sets.T])
        ordered = ~self.categorical[sets].any(axis=1) & (prior[:, 0] > 0)
        prior[ordered] *= 1 - ALL_LINEAR_PRIOR - ALL_MEDIAN_PRIOR
        prior[ordered, 0] += ALL_LINEAR_PRIOR
        median_shapes = np.ravel_multi_index(tuple(self.median_split[sets[ordered]].T), (self.count,) * sets.shape[1])
        prior[ordered, median_shapes] += ALL_MEDIAN_PRIOR
        return prior

    def compute_fine_cuts(self, feature: int) -> NDArray[np.float64]:
        """Return the distinct cut points of `feature` on a grid of `FINE_STEPS` quantiles."""
        ordered = np.sort(self.get_values(feature))
        ordered = ordered[~np.isnan(ordered)]
        cuts = np.unique(ordered[np.arange(1, FINE_STEPS) * len(ordered) // FINE_STEPS]) if len(ordered) else ordered
        return cuts[cuts < ordered[-1:]]

    def build_curves(self, feature: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the candidate main-effect terms of `feature`: smooth, and steps or levels; each (terms, samples)."""
        raw_values = self.get_values(feature)
        missing = np.isnan(raw_values)
        if self.categorical[feature]:
            smooth, steps = np.empty((0, len(raw_values))), raw_values == np.unique(raw_values[~missing])[:, None]
        else:
            rank = self.rank[feature].astype(float)
            shifted = raw_values - np.min(raw_values, where=~missing, initial=np.inf)
            min_positive = np.min(shifted, where=shifted > 0, initial=np.inf)
            logarithm = np.log(raw_values) if not (raw_values <= 0).any() else np.log1p(shifted / min_positive)
            smooth = np.array([rank, rank**2, rank**3, raw_values, logarithm, rank**4])
            steps = raw_values > self.compute_fine_cuts(feature)[:, None]
        return standardize_rows(smooth, ~missing), np.vstack(
            [standardize_rows(steps, ~missing), standardize_rows(missing[None])]
        )


def compute_products(factors: list[NDArray]) -> NDArray:
    """Return the Kronecker product of `factors` along axis 1; the first array's index varies slowest."""
    result = factors[0]
    for factor in factors[1:]:
        result = (result[:, :, None] * factor[:, None]).reshape(len(factor), -1, *factor.shape[2:])
    return result


def standardize_rows(rows: NDArray, measured: NDArray[np.bool_] | bool = True) -> NDArray[np.float64]:
    """Scale `rows` to mean 0 and variance 1 over `measured` on the last axis; zero elsewhere, and if constant."""
    rows = np.where(measured, rows, 0.0)
    count = np.maximum(np.broadcast_to(measured, rows.shape).sum(axis=-1, keepdims=True), 1)
    rows /= np.maximum(np.abs(rows).max(axis=-1, keepdims=True), 1e-300)
    centred = (rows - rows.sum(axis=-1, keepdims=True) / count) * measured
    sd = np.sqrt((centred**2).sum(axis=-1, keepdims=True) / count)
    return centred / np.where(sd > 1e-12, sd, np.inf)


def argsort_by_name(columns: Columns) -> NDArray[np.intp]:
    """Return the column indices sorted by name, which makes sums and ties independent of the column order."""
    return np.argsort(np.array(columns.names, object), kind="stable")


def build_factors(columns: Columns, order: NDArray[np.intp], patient_count: int, workers: Workers) -> Factors:
    """Return the factors of the `columns` at indices `order`. A larger `patient_count` gives more steps."""
    bin_count = 4 if patient_count < 100 else 6 if patient_count < 200 else 12
    if (treatment := columns.treatment_index) is not None:  # each arm needs a bin; the count stays even for the median
        bin_count = max(bin_count, (len(columns.levels[treatment]) - 1) // 2 * 2)
    factors = _allocate_factors(columns, order, bin_count)
    chunks = [slice(*span) for span in split_range(len(order), max(1, 30_000 // len(columns.values)))]
    job = partial(_compute_factor_arrays, columns, bin_count)
    results = workers.map("Ranking the features", job, [order[rows] for rows in chunks])
    for rows, arrays in zip(chunks, results, strict=True):
        for name, array in arrays.items():
            getattr(factors, name)[rows] = array
    return factors


def _allocate_factors(columns: Columns, order: NDArray[np.intp], bin_count: int) -> Factors:
    features, samples, count = len(order), len(columns.values), bin_count + 1
    return Factors(
        columns=columns,
        order=order,
        categorical=np.isin(order, list(columns.levels)),
        rank=np.zeros((features, samples), np.float32),
        quadratic=np.zeros((features, 3), np.float32),
        bins=np.zeros((features, samples), np.uint8),
        table=np.zeros((features, count, count + 2), np.float32),
        prior=np.zeros((features, count), np.float32),
        rank_variance=np.zeros(features),
        median_split=np.zeros(features, np.intp),
        lower=np.full((features, count), np.nan),
        upper=np.full((features, count), np.inf),
    )


def _compute_factor_arrays(columns: Columns, bin_count: int, order: NDArray[np.intp]) -> dict[str, NDArray]:
    """Return the computed fields of `Factors` for the columns at `order`."""
    factors = _allocate_factors(columns, order, bin_count)
    _fill_ordered(factors, np.flatnonzero(~factors.categorical), bin_count)
    for row in np.flatnonzero(factors.categorical).tolist():
        _fill_categorical(factors, row)
    return {name: array for name, array in vars(factors).items() if name not in ("columns", "order")}


def _fill_ordered(factors: Factors, rows: NDArray[np.intp], bin_count: int) -> None:
    values = factors.get_values(rows)
    measured = ~np.isnan(values)
    count = np.maximum(measured.sum(axis=1, keepdims=True), 1)
    row_indices, position = np.arange(len(rows))[:, None], np.arange(values.shape[1])
    order = np.argsort(np.where(measured, values, np.inf), axis=1)
    ordered = values[row_indices, order]
    starts = np.ones(values.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    below = np.maximum.accumulate(starts * position, axis=1)
    through = np.minimum.accumulate(np.where(np.roll(starts, -1, axis=1), position + 1, len(position))[:, ::-1], axis=1)
    through = through[:, ::-1]
    rank = np.empty(values.shape)
    rank[row_indices, order] = below + through
    factors.rank_variance[rows] = ((1 - ((through - below) / count) ** 2) * (position < count)).mean(axis=1)
    rank = standardize_rows(rank, measured)

    skew = (rank * rank * rank).sum(axis=1, keepdims=True) / count
    quadratic = (1 + rank * (skew - rank)) * measured
    size = np.sqrt((quadratic**2).sum(axis=1, keepdims=True) / count)
    distinct = (starts & (position < count)).sum(axis=1, keepdims=True)
    size[distinct < 3] = np.inf
    quadratic /= size
    factors.rank[rows] = rank
    factors.quadratic[rows] = np.hstack([np.ones_like(skew), skew, -np.ones_like(skew)]) / size

    # A step is placed at the end of a run of ties that is nearer to its quantile.
    quantiles = np.arange(1, bin_count) / bin_count
    target = np.minimum((quantiles * count).astype(int), count - 1)
    before, after = below[row_indices, target], through[row_indices, target]
    low = np.where((after == count) | (before > 0) & (target - before <= after - target), before, after)
    cuts = ordered[row_indices, np.maximum(low - 1, 0)]
    bins = (values[:, None, :] > cuts[:, :, None]).sum(axis=1, dtype=np.uint8)
    bins[~measured] = factors.width - 1
    factors.bins[rows] = bins

    cell = (row_indices * factors.width + bins).ravel()
    bin_counts, rank_sum, quadratic_sum = (
        np.bincount(cell, weights, len(rows) * factors.width).reshape(-1, 1, factors.width)
        for weights in (measured.ravel(), rank.ravel(), quadratic.ravel())
    )
    steps = np.broadcast_to(np.arange(factors.width) > np.arange(bin_count - 1)[:, None], (*cuts.shape, factors.width))
    table = np.concatenate(
        [rank_sum / np.maximum(bin_counts, 1), quadratic_sum / np.maximum(bin_counts, 1), steps], axis=1
    )

    same = low[:, :, None] == low[:, None, :]
    step_prior = (quantiles * (1 - quantiles)) ** 1.5
    step_prior = same @ step_prior * (same.argmax(axis=2) == np.arange(bin_count - 1)) / step_prior.sum()
    prior = np.hstack(
        [np.tile([RANK_PRIOR, QUADRATIC_PRIOR], (len(rows), 1)), step_prior * (1 - RANK_PRIOR - QUADRATIC_PRIOR)]
    )
    prior[:, QUADRATIC:] *= distinct > 2  # the rank fully represents a binary feature
    prior *= distinct > 1
    factors.prior[rows] = prior / np.maximum(prior.sum(axis=1, keepdims=True), 1e-12)
    middle = FIRST_STEP + same[:, bin_count // 2 - 1].argmax(axis=1)
    factors.median_split[rows] = np.where(distinct[:, 0] > 2, middle, RANK)
    factors.table[rows] = standardize_tables(table, bin_counts) * (prior > 0)[:, :, None]

    upper = np.max(values, axis=1, where=quadratic > 0, initial=-np.inf)
    lower = np.max(values, axis=1, where=(quadratic <= 0) & (values < upper[:, None]), initial=-np.inf)
    lower = np.column_stack([np.where(distinct[:, 0] == 2, cuts[:, 0], np.nan), lower, cuts])
    factors.lower[rows] = np.where((prior > 0) & np.isfinite(lower), lower, np.nan)
    factors.upper[rows, QUADRATIC] = upper


def _fill_categorical(factors: Factors, row: int) -> None:
    """Give each of the most frequent levels a factor; any others share a bin."""
    values = factors.get_values(row)
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_treatment = factors.order[row] == factors.columns.treatment_index
    kept = (
        levels[1:] if len(levels) <= 2 or is_treatment else levels[np.argsort(-counts, kind="stable")[: factors.count]]
    )
    bins = np.where(np.isnan(values), factors.width - 1, factors.count)
    for slot, level in enumerate(kept):
        bins[values == level] = slot
    bin_counts = np.bincount(bins[~np.isnan(values)], minlength=factors.width)
    factors.bins[row] = bins
    factors.rank_variance[row] = counts @ (1 - (counts / max(float(counts.sum()), 1)) ** 2) / len(values)
    contrasts = np.eye(len(kept), factors.width)
    if is_treatment:  # the reference is in the shared bin
        contrasts[:, factors.count] = -bin_counts[: len(kept)] / max(bin_counts[factors.count], 1)
    factors.table[row, : len(kept)] = standardize_tables(contrasts, bin_counts)
    factors.prior[row, : len(kept)] = bin_counts[: len(kept)] / max(float(bin_counts[: len(kept)].sum()), 1)
    factors.lower[row, : len(kept)], factors.upper[row, : len(kept)] = kept - 0.5, kept


def standardize_tables(tables: NDArray, mass: NDArray) -> NDArray:
    """Scale `tables` (..., factors, bins) to mean 0 and variance 1 under the bins' `mass`; the last bin is 0."""
    measured = np.arange(mass.shape[-1]) < mass.shape[-1] - 1
    proportions = mass * measured
    proportions = proportions / np.maximum(proportions.sum(axis=-1, keepdims=True), 1e-30)
    centred = (tables - (tables * proportions).sum(axis=-1, keepdims=True)) * measured
    sd = np.sqrt((centred**2 * proportions).sum(axis=-1, keepdims=True))
    return centred / np.where(sd > 1e-5, sd, np.inf)
