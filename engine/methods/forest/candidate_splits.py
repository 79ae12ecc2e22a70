"""The splits that the trees of an interaction forest choose among, from a screen of the additive model's residuals."""

from functools import partial
from math import comb, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.search_space import SearchSpace
from engine.methods.forest.trees import Floats, Ints
from engine.parallel import Workers, split_range
from engine.stats.additive.alpha_weights import AlphaWeights
from engine.stats.additive.basis import RANK, Factors
from engine.stats.additive.screen import Scanner, compute_strength, rank_pairs
from engine.stats.additive.triples import rank_triples, select_triple_members

STAGE = "Choosing candidate splits"
SCANNED_SET_COUNT = 512  # of each size; the sweep's best sets, whose shapes are then scored one by one
CANDIDATE_SET_COUNT = 128  # of each size
SHAPES_PER_SET = 4
LARGER_SET_PRIOR = 0.02  # the total prior weight of the sets of each size above two; that of the pairs is 1
MAX_SWEEP_OPERATIONS = 1e9  # pairs x samples x products of components, unless one product exceeds it
MAX_SWEEP_COMPONENTS = 4
CELLS_PER_CHUNK = 1_000_000


class Splits(NamedTuple):
    """Each row splits the samples on one factor of each member of a set. All sets have the same size."""

    members: Ints  # (splits, size): indices into `Factors`
    factor_indices: Ints  # (splits, size)
    log_prior: Floats  # (splits,)

    def select_rows(self, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> Splits:
        return Splits(self.members[rows], self.factor_indices[rows], self.log_prior[rows])

    def evaluate_factors(self, factors: Factors, samples: slice = slice(None)) -> NDArray[np.float32]:
        """Return the value of each member's factor, (size, splits, samples)."""
        members, indices = self.members.T, self.factor_indices.T
        offsets = (members * factors.count + indices) * np.intp(factors.width)
        values = factors.table.take(offsets[:, :, None] + factors.bins[members, samples])
        is_rank = (indices == RANK) & ~factors.categorical[members]
        values[is_rank] = factors.rank[members[is_rank], samples]
        return values


def screen_splits(
    scanner: Scanner, search: SearchSpace, weights: AlphaWeights, order: int, workers: Workers
) -> list[Splits]:
    """Return the candidate splits of each size from 2 to `order`. `search` indexes `scanner.factors`."""
    factors = scanner.factors
    sample_count, largest_size = factors.bins.shape[1], min(order, len(factors))
    stages = [workers.slice_progress(step / (order - 1), (step + 1) / (order - 1)) for step in range(order - 1)]

    product_cost = search.pair_count * sample_count * len(scanner.model.residuals)
    component_count = int(np.clip(np.sqrt(MAX_SWEEP_OPERATIONS / product_cost), 1, MAX_SWEEP_COMPONENTS))
    pairs = rank_pairs(scanner, search, weights, stages[0], component_count, SCANNED_SET_COUNT).sets
    splits = [
        _select_shapes(scanner, pairs, weights.compute_shape_prior(pairs), np.log(weights.compute_weights(*pairs.T)))
    ]
    if largest_size == 2:
        return splits

    members = select_triple_members(search, weights.inclusion, sample_count)
    ranking = rank_triples(scanner, search, members, stages[1], SCANNED_SET_COUNT)
    if not ranking.searched:
        return splits
    log_prior = np.full(len(ranking.sets), log(LARGER_SET_PRIOR / ranking.searched))
    splits.append(_select_shapes(scanner, ranking.sets, factors.compute_shape_prior(ranking.sets), log_prior))
    for size in range(4, largest_size + 1):
        if len(splits[-1].members):
            splits.append(_extend_splits(scanner, splits[-1], members, stages[size - 2]))
    return splits


def _select_shapes(scanner: Scanner, sets: Ints, shape_prior: NDArray[np.float32], log_set_prior: Floats) -> Splits:
    """Return the best shapes of the best `sets`, best set first. `shape_prior` is (sets, shapes)."""
    z = scanner.scan_sets(sets)
    rows = np.argsort(-compute_strength(z, shape_prior) - 2 * log_set_prior, kind="stable")[:CANDIDATE_SET_COUNT]
    with np.errstate(divide="ignore"):
        log_prior = np.log(shape_prior[rows]) + log_set_prior[rows, None]
    shapes = np.argsort(-np.square(z[rows]).max(axis=1) / 2 - log_prior, axis=1, kind="stable")[:, :SHAPES_PER_SET]
    factor_indices = np.unravel_index(shapes.ravel(), (scanner.factors.count,) * sets.shape[1])
    splits = Splits(
        np.repeat(sets[rows], SHAPES_PER_SET, axis=0),
        np.column_stack(factor_indices).astype(np.int32),
        np.take_along_axis(log_prior, shapes, axis=1).ravel(),
    )
    return splits.select_rows(np.isfinite(splits.log_prior))


def _extend_splits(scanner: Scanner, bases: Splits, features: NDArray[np.intp], workers: Workers) -> Splits:
    """Return the best splits that add a factor of one of `features` to one of the first `bases`."""
    factors = scanner.factors
    bases = bases.select_rows(slice(CANDIDATE_SET_COUNT))
    products = bases.evaluate_factors(factors).prod(axis=0)
    chunk_size = max(1, CELLS_PER_CHUNK // (factors.count * products.shape[1]))
    chunks = [features[start:stop] for start, stop in split_range(len(features), chunk_size)]
    squared_z = np.concatenate(list(workers.map(STAGE, partial(_scan_extensions, scanner, products), chunks)), axis=1)

    base_prior = factors.prior[bases.members, bases.factor_indices].prod(axis=1, dtype=float)
    is_new = (bases.members[:, :, None] != features).all(axis=1)
    prior = (base_prior[:, None] * is_new)[:, :, None] * factors.prior[features]
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior * (LARGER_SET_PRIOR / comb(len(factors), bases.members.shape[1] + 1))).ravel()
    best = np.argsort(-squared_z.ravel() / 2 - log_prior, kind="stable")[: CANDIDATE_SET_COUNT * SHAPES_PER_SET]
    best = best[np.isfinite(log_prior[best])]
    base, feature, factor = np.unravel_index(best, prior.shape)
    members = np.column_stack([bases.members[base], features[feature]]).astype(np.int32)
    factor_indices = np.column_stack([bases.factor_indices[base], factor]).astype(np.int32)
    ascending = np.argsort(members, axis=1)
    members, factor_indices = (np.take_along_axis(part, ascending, 1) for part in (members, factor_indices))
    return Splits(members, factor_indices, log_prior[best])


def _scan_extensions(scanner: Scanner, products: NDArray[np.float32], features: NDArray[np.intp]) -> Floats:
    """Return the squared score of each row of `products` times each factor, (products, features, factors)."""
    columns = scanner.factors.evaluate_features(features).reshape(-1, products.shape[1]).T
    squared_z = [
        ((products * residual) @ columns) ** 2 / ((products**2 * variance) @ columns**2 + 0.05 * variance.sum())
        for residual, variance in (residuals.summands.T for residuals in scanner.model.residuals)
    ]
    return np.max(squared_z, axis=0).reshape(len(products), len(features), -1)
