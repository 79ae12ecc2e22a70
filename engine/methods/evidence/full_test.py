"""The full test of a feature set: score tests of its shapes, adjusted for the model and lower-order terms."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from engine.parallel import Workers, split_range
from engine.stats.additive.basis import Factors, compute_products
from engine.stats.additive.model import Model
from engine.stats.additive.p_values import combine_p_values, compute_two_sided_log_p
from engine.stats.additive.screen import Scanner, Sets

MAX_TESTED_SHAPES = 12  # per pair; the others count as p = 1
CHUNK_CELLS = 140_000  # sets x factors x samples, so that a chunk stays in the cache


@dataclass(frozen=True, eq=False)
class Splits:
    """For each set, the dichotomisation of its members with the strongest interaction."""

    lower: NDArray[np.float64]  # (sets, members)
    upper: NDArray[np.float64]
    direction: NDArray[np.int8]
    class_index: NDArray[np.intp]  # index into `OutcomeFamily.score_levels`


def find_best_splits(factors: Factors, sets: Sets, z: NDArray, prior: NDArray[np.float32]) -> Splits:
    """Return the most probable splits of `sets`, from `z` (sets, classes, shapes) and `prior` (sets, shapes)."""
    has_sides = _has_sides(factors, sets) & (prior > 0)
    class_index, shape = find_best_shapes(z, prior * has_sides)
    slots = np.column_stack(np.unravel_index(shape, (factors.count,) * sets.shape[1]))
    rows = np.arange(len(sets))
    found = has_sides[rows, shape]
    return Splits(
        np.where(found[:, None], factors.lower[sets, slots], np.nan),
        np.where(found[:, None], factors.upper[sets, slots], np.inf),
        (np.where(z[rows, class_index, shape] < 0, -1, 1) * found).astype(np.int8),
        class_index,
    )


def _has_sides(factors: Factors, sets: Sets) -> NDArray[np.bool_]:
    return compute_products([~np.isnan(factors.lower[members]) for members in sets.T])


def find_best_shapes(z: NDArray, prior: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each set's maximum a posteriori class and shape, from `z` (sets, classes, shapes)."""
    score = z * z + np.where(prior > 0, 2 * np.log(prior + 1e-30), -np.inf)[:, None, :]
    return np.divmod(score.reshape(len(z), -1).argmax(axis=1), z.shape[2])


def build_lower_terms(
    factors: Factors, sets: Sets, member_factors: list[NDArray], chosen: list[NDArray]
) -> NDArray[np.float32]:
    """Return (sets, terms, samples): each member's main effect and, for a triple, the `chosen` factors' pairs."""
    rank = factors.rank[sets]
    pairs = [compute_products([one, other]) for one, other in combinations(chosen, 2)] if sets.shape[1] == 3 else []
    return np.concatenate([*member_factors, rank * rank * rank, *pairs], axis=1)


def compute_log_p_values(
    scanner: Scanner, sets: Sets, prior: NDArray, stage: str, workers: Workers
) -> tuple[NDArray, NDArray]:
    """Return log p (sets,) and the deviates (sets, classes, shapes), which are zero for untested shapes.

    `sets` is (sets, members), `prior` is (sets, shapes), and `stage` labels the progress.
    """
    factors = scanner.factors
    size = max(1, CHUNK_CELLS // (factors.bins.shape[1] * factors.count))
    chunks = [(sets[start:stop], prior[start:stop]) for start, stop in split_range(len(sets), size)]
    z = np.concatenate(list(workers.map(stage, partial(_compute_deviates, scanner), chunks)))
    return combine_p_values(
        compute_two_sided_log_p(z.reshape(len(sets), -1)), np.tile(prior, z.shape[1]) / z.shape[1]
    ), z


def _compute_deviates(scanner: Scanner, chunk: tuple[Sets, NDArray]) -> NDArray[np.float64]:
    """Return the deviates (sets, classes, shapes) for a `chunk` of sets and their shape priors."""
    (sets, prior), factors = chunk, scanner.factors
    member_factors = [factors.evaluate_features(members) for members in sets.T]
    if sets.shape[1] == 1:
        return scanner.model.test_shapes(member_factors[0], member_factors[0][:, :0], factors.find_complete_cases(sets))
    approximate = scanner.scan_sets(sets)
    score = (approximate**2).max(axis=1) + 2 * np.log(prior + 1e-30)
    shapes, deviates = (_test_pairs if sets.shape[1] == 2 else _test_triples)(scanner, sets, member_factors, score)
    z = np.zeros(approximate.shape)
    np.put_along_axis(z, shapes[:, None, :], deviates, axis=2)
    return z


def _test_pairs(
    scanner: Scanner, sets: Sets, member_factors: list[NDArray], score: NDArray
) -> tuple[NDArray[np.intp], NDArray]:
    """Return the shapes with the best `score`, including one with cut points, and their deviates."""
    factors, rows = scanner.factors, np.arange(len(sets))[:, None]
    score[rows[:, 0], np.where(_has_sides(factors, sets), score, -np.inf).argmax(axis=1)] = np.inf
    shapes = np.argsort(-score, axis=1, kind="stable")[:, :MAX_TESTED_SHAPES]
    first, second = np.divmod(shapes, factors.count)
    return shapes, scanner.model.test_shapes(
        member_factors[0][rows, first] * member_factors[1][rows, second],
        build_lower_terms(factors, sets, member_factors, member_factors),
        factors.find_complete_cases(sets),
        parents=np.stack([first, second + factors.count], axis=2),
        member_factors=member_factors,
    )


def _test_triples(
    scanner: Scanner, sets: Sets, member_factors: list[NDArray], score: NDArray
) -> tuple[NDArray[np.intp], NDArray]:
    """Return the shapes built from each member's first and best-scoring factors, and their deviates."""
    factors, rows = scanner.factors, np.arange(len(sets))[:, None]
    cube = score.reshape(-1, *[factors.count] * 3)
    slots = [
        np.column_stack([np.zeros(len(sets), int), 1 + cube.max(axis=others)[:, 1:].argmax(axis=1)])
        for others in ((2, 3), (1, 3), (1, 2))
    ]
    chosen = [factor[rows, slot] for factor, slot in zip(member_factors, slots, strict=True)]
    shapes = np.ravel_multi_index(
        (slots[0][:, :, None, None], slots[1][:, None, :, None], slots[2][:, None, None, :]), cube.shape[1:]
    )
    terms = build_lower_terms(factors, sets, member_factors, chosen)
    return shapes.reshape(len(sets), -1), scanner.model.test_shapes(
        compute_products(chosen), terms, factors.find_complete_cases(sets), member_factors=member_factors
    )


def compute_split_deviates(
    factors: Factors, model: Model, members: Sets, sides: list[NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Return the deviates (classes, shapes) of all products of `sides`, one (options, samples) per member."""
    sets = members[None]
    chosen = [side[None].astype(np.float32) for side in sides]
    member_factors = [
        np.concatenate([factors.evaluate_features(member), side], axis=1)
        for member, side in zip(sets.T, chosen, strict=True)
    ]
    return model.test_shapes(
        compute_products(chosen),
        build_lower_terms(factors, sets, member_factors, chosen),
        factors.find_complete_cases(sets),
        member_factors=member_factors,
    )[0]
