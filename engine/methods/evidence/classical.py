"""Classical tests of a pair: its product term, and the joint test over all levels of a categorical member.

They share the pair's alpha with the shape tests, in proportions that do not depend on the outcome. A search of a few
pairs is a planned comparison, so there they get most of it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from engine.parallel import Workers, split_range
from engine.stats.additive.basis import Factors, compute_products, standardize_rows
from engine.stats.additive.model import MIN_RESIDUAL_FRACTION, Model
from engine.stats.additive.p_values import combine_p_values
from engine.stats.additive.screen import Sets
from engine.stats.f_test import compute_checked_f_test, compute_row_basis
from engine.stats.glm import Floats

MAX_PLANNED_PAIRS, MAX_TAPERED_PAIRS = 3, 15
PLANNED_WEIGHT = 0.9  # of the classical tests in a planned comparison
JOINT_WEIGHT = 0.5  # of the joint test in any search
MAX_FACTOR_VALUES = 4  # a number with so few values may be a designed factor, such as a dose
MAX_KURTOSIS = 6.0  # beyond it a few samples dominate a product of raw values, so ranks are used
INFORMATION_PER_DEGREE = 8
MIN_DEPENDENCE = 2.5  # in multiples of the squared correlation of independent members
CHUNK_SIZE = 8


def compute_planned_fraction(pair_count: int) -> float:
    """Return how far a search of `pair_count` pairs counts as a planned comparison, from 0 to 1."""
    return min(1.0, MAX_PLANNED_PAIRS / pair_count) if pair_count <= MAX_TAPERED_PAIRS else 0.0


@dataclass(frozen=True, eq=False)
class ClassicalTests:
    planned_fraction: float
    gaussian_values: Floats | None  # `OutcomeFamily.get_gaussian_values`; None if samples share subjects

    def combine(
        self, factors: Factors, model: Model, pairs: Sets, shape_log_p: Floats, stage: str, workers: Workers
    ) -> Floats:
        """Return the log p (pairs,) of `pairs` (pairs, 2), given that of their shape tests."""
        has_levels = factors.categorical & (np.count_nonzero(factors.prior, axis=1) > 1)
        rows = np.flatnonzero(has_levels[pairs].any(axis=1) | (self.planned_fraction > 0))
        chunks = [
            (pairs[rows[slice(*span)]], shape_log_p[rows[slice(*span)]]) for span in split_range(len(rows), CHUNK_SIZE)
        ]
        log_p = shape_log_p.copy()
        log_p[rows] = [
            value for part in workers.map(stage, partial(self._test_pairs, factors, model), chunks) for value in part
        ]
        return log_p

    def _test_pairs(self, factors: Factors, model: Model, chunk: tuple[Sets, Floats]) -> list[float]:
        return list(map(partial(self._test_pair, factors, model), *chunk, strict=True))

    def _test_pair(self, factors: Factors, model: Model, pair: NDArray[np.int32], shape_log_p: float) -> float:
        measured = factors.find_complete_cases(pair[None])[0]
        values = factors.get_values(pair)
        levels = [np.unique(member[measured]) for member in values]
        level_counts = np.array([len(member) for member in levels])
        is_treatment = factors.order[pair] == factors.columns.treatment_index
        if level_counts.min() < 2 or (is_treatment & (level_counts > 2)).any():  # arms are tested one by one
            return shape_log_p

        is_nominal = factors.categorical[pair] & (level_counts > 2)
        may_be_factor = (level_counts > 2) & (level_counts <= MAX_FACTOR_VALUES) & (self.planned_fraction > 0)
        tests = []
        for is_factor in np.unique([is_nominal, is_nominal | may_be_factor], axis=0):
            if np.where(is_factor, level_counts - 1, 1).prod() * INFORMATION_PER_DEGREE <= model.target.information:
                terms = [
                    standardize_rows(values[index] == levels[index][1 - is_factor[index] :, None], measured)
                    if is_factor[index] or level_counts[index] == 2
                    else _build_slope(values[index], factors.rank[pair[index]], measured)
                    for index in range(2)
                ]
                tests.append(self._test_products(factors, model, pair, terms, measured))
                is_saturated = (is_factor | (level_counts == 2)).all()
        if not tests:
            return shape_log_p
        weight = max(self.planned_fraction * (1.0 if is_saturated else PLANNED_WEIGHT), JOINT_WEIGHT * is_nominal.any())
        weights = [*[weight / len(tests)] * len(tests), 1 - weight]
        return float(combine_p_values(np.array([[*tests, shape_log_p]]), np.array([weights]))[0])

    def _test_products(
        self, factors: Factors, model: Model, pair: NDArray[np.int32], terms: list[Floats], measured: NDArray[np.bool_]
    ) -> float:
        """Return the log p of all products of the members' `terms`, each (terms, samples)."""
        products, lower_terms = compute_products([member[None] for member in terms])[0], np.vstack(terms)
        member_factors = [factors.evaluate_features(member) for member in pair[:, None]]
        # The product of dependent members is confounded with the curvature of their main effects.
        correlations = terms[0] @ terms[1].T / measured.sum()
        if np.mean(correlations**2) * measured.sum() > MIN_DEPENDENCE or not self.planned_fraction:
            lower_terms = np.vstack([lower_terms, *(member**2 for member in terms if len(member) == 1)])
        if self.planned_fraction and self.gaussian_values is not None:
            design = np.vstack([model.design, lower_terms])
            arrays = (array[..., measured] for array in (self.gaussian_values, design, products, np.vstack(terms)))
            if (exact_log_p := compute_checked_f_test(*arrays)) is not None:
                return exact_log_p
        log_p = []
        for class_index, residuals in enumerate(model.residuals):
            weights = residuals.sd * measured
            contrasts = _orthogonalize(products * weights, np.vstack([model.design, lower_terms]) * weights)
            lengths = np.vecdot(contrasts, contrasts)
            shapes, adjustments = ((rows[None]).astype(np.float32) for rows in (contrasts / residuals.sd, lower_terms))
            z = model.test_shapes(shapes, adjustments, measured[None], member_factors=member_factors)[0, class_index]
            p = chdtrc(max(round(lengths.sum()), 1), lengths @ z**2)
            log_p.append(np.log(max(p, np.finfo(float).tiny)))
        return float(min(min(log_p) + np.log(len(log_p)), 0.0))  # Bonferroni over the classes


def _build_slope(values: Floats, ranks: NDArray[np.float32], measured: NDArray[np.bool_]) -> Floats:
    """Return the term (1, samples) of an ordered member."""
    raw = standardize_rows(values[None], measured)
    return raw if np.mean(raw[0, measured] ** 4) <= MAX_KURTOSIS else standardize_rows(ranks[None], measured)


def _orthogonalize(rows: Floats, design: Floats) -> Floats:
    """Return `rows` adjusted for `design`, both (terms, samples), as a tight frame of their testable span.

    The orthogonalisation is symmetric, so that each row stays near its own cell, where its tail and its variance are
    judged. The squared lengths sum to the degrees of freedom.
    """
    basis = compute_row_basis(design, design)
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    left, singular_values, right = np.linalg.svd(rows - rows @ basis.T @ basis, full_matrices=False)
    return (left * (singular_values**2 > MIN_RESIDUAL_FRACTION)) @ right
