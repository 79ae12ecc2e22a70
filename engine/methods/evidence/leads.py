"""Selection of a lead among correlated sets, and its addition to the model."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from engine.methods.evidence.candidates import CandidatePool
from engine.methods.evidence.full_test import compute_split_deviates, find_best_shapes
from engine.stats.additive.basis import Factors, standardize_rows
from engine.stats.additive.model import Model
from engine.stats.additive.selection import AdditiveModel

MAX_COMPETITORS = 3
MAX_COMPETITOR_DISTANCE = 7.0  # in log p


def select_lead(additive: AdditiveModel, pool: CandidatePool, deviates: dict[int, NDArray], max_log_p: float) -> int:
    """Return the best-fitting row among the top set and the significant sets that share a member with it.

    A score test is evaluated under the null, so it understates a strong interaction, and a proxy can tie with it.
    Each set's score conditional on the other separates them. `deviates` maps a row to (classes, shapes), and a set
    is significant if its `log_weighted_p` is at most `max_log_p`.
    """
    factors, log_weighted_p = additive.factors, pool.log_weighted_p
    order = np.argsort(log_weighted_p, kind="stable")
    close = order[log_weighted_p[order] <= min(max_log_p, log_weighted_p[order[0]] + MAX_COMPETITOR_DISTANCE)]
    rows = close[np.isin(pool.sets[close], pool.sets[order[0]]).any(axis=1)][: MAX_COMPETITORS + 1]
    if len(rows) < 2:
        return int(order[0])

    priors = pool.compute_shape_prior(pool.sets[rows])
    best = find_best_shapes(np.array([deviates[row] for row in rows]), priors)[1]
    entries = [(index, shape) for index in range(len(rows)) for shape in dict.fromkeys((best[index], 0))]
    terms = [_build_terms(factors, pool.sets[rows[index]], shape) for index, shape in entries]
    shapes = np.array([columns[-1] for columns in terms])
    shared = additive.fit_with_columns(np.vstack([columns[:-1] for columns in terms]))
    score = np.array(
        [2 * (pool.log_weight[rows[index]] + np.log(priors[index, shape] + 1e-30)) for index, shape in entries]
    )
    score[1:] += shared.add_columns(shapes[0]).approximate_scores(shapes[1:])
    score[1:] -= [shared.add_columns(shape).approximate_scores(shapes[:1])[0] for shape in shapes[1:]]
    return int(rows[entries[score.argmax()][0]])


def _build_terms(factors: Factors, members: NDArray[np.integer], shape: int) -> NDArray[np.float32]:
    """Return the products (terms, samples) of every subset of the factors of `shape`; the full product is last."""
    chosen = factors.evaluate_features(members)[
        np.arange(len(members)), np.unravel_index(shape, (factors.count,) * len(members))
    ]
    return np.array([chosen[list(subset)].prod(axis=0) for subset in _list_subsets(len(members), 1)])


def add_lead(additive: AdditiveModel, pool: CandidatePool, row: int, z: NDArray[np.float64]) -> None:
    """Add the lead `row`, with deviates `z` (classes, shapes), in its best shape and any other still significant."""
    factors, members = additive.factors, pool.sets[row]
    member_factors = factors.evaluate_features(members)
    (class_index,), (shape,) = find_best_shapes(z[None], pool.compute_shape_prior(members[None]))
    sides = _refine_cuts(factors, additive.model, pool, row)
    if shape == 0 and not factors.categorical[members].any():  # linear: report median splits
        splits, median_split = pool.splits, factors.median_split[members]
        splits.lower[row], splits.upper[row] = factors.lower[members, median_split], np.inf
        splits.direction[row], splits.class_index[row] = np.sign(z[class_index, 0]), class_index
    ranked_shapes = np.argsort(-np.abs(z).max(axis=0), kind="stable")[: np.count_nonzero(z.any(axis=0))]
    tested_factors = member_factors[
        np.arange(len(members))[:, None], np.unravel_index(ranked_shapes, (factors.count,) * len(members))
    ]
    alternatives = [tested_factors[list(subset)].prod(axis=0) for subset in _list_subsets(len(members), 2)]
    alternatives.append(np.array([sides[list(subset)].prod(axis=0) for subset in _list_subsets(len(members), 1)]))
    additive.add_interaction(members, _build_terms(factors, members, shape), np.vstack(alternatives))


def _list_subsets(count: int, min_size: int) -> list[tuple[int, ...]]:
    return [subset for size in range(min_size, count + 1) for subset in combinations(range(count), size)]


def _refine_cuts(factors: Factors, model: Model, pool: CandidatePool, row: int) -> NDArray[np.float64]:
    """Optimise a lead's cut points on a finer grid, changing no p-value. Return its sides (members, samples)."""
    members, lower, upper = pool.sets[row], pool.splits.lower[row], pool.splits.upper[row]
    values = factors.get_values(members)
    measured = factors.find_compared_samples(members, upper)
    sides = standardize_rows((lower[:, None] < values) & (values <= upper[:, None]), measured)
    for index, member in enumerate(members):
        cuts = factors.compute_fine_cuts(member)
        if np.isfinite(upper[index]) or len(cuts) < 2:
            continue
        high = values[index] > cuts[:, None]
        steps = standardize_rows(high, measured[index])
        options = [steps if other == index else side[None] for other, side in enumerate(sides)]
        z = (
            compute_split_deviates(factors, model, members, options)[pool.splits.class_index[row]]
            * pool.splits.direction[row]
        )
        fraction = high.sum(axis=1) / measured[index].sum()
        best = int(np.argmax(z * np.abs(z) + 4 * np.log(fraction * (1 - fraction))))
        if z[best] > 0:
            lower[index], sides[index] = cuts[best], steps[best]
    return sides
