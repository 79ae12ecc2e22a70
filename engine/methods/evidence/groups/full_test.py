"""The full test of a pair of groups: the harmonic mean p-value over the products of their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from engine.methods.evidence.groups.confounding import compute_curves, compute_product_deviates, select_main_effects
from engine.methods.evidence.groups.scores import MEAN, GroupTerms, Matrix, compute_deviations
from engine.methods.evidence.groups.variance_component import run_component_test
from engine.stats.additive.model import Model
from engine.stats.additive.p_values import compute_two_sided_log_p

# Of the kinds MEAN, SUBSET and SIGNED on either side. They sum to 0.89, because a harmonic mean over the many
# weakly correlated signed products is slightly liberal.
KIND_PRIORS = np.array([[0.5, 0.015, 0.005], [0.015, 0.21, 0.005], [0.005, 0.005, 0.13]], np.float32)
SINGLE_KIND_PRIORS = np.array([0.4, 0.2, 0.4], np.float32)  # opposite a single feature
EXACT_COUNT = 3  # products that get the exact score test; the others are corrected in the same proportion
MIN_LARGE_GROUP = 12  # terms from which the variance-component test joins in, opposite a single feature
COMPONENT_TEST_PRIOR = 0.4


@dataclass(frozen=True, eq=False)
class PairTest:
    log_p: float
    log_support: float  # the same mean with model-based variances, which ranks rival pairs with less noise
    weights: tuple[Matrix, ...]  # (terms,) each: the scores that show the interaction best
    class_index: int  # into `OutcomeFamily.score_levels`


@dataclass(frozen=True, eq=False)
class _Side:
    terms: GroupTerms
    weights: Matrix  # (scores, terms), scaled to give standardised scores
    scores: Matrix  # (scores, samples)
    squares: Matrix
    curves: Matrix  # (curves, samples): main effects that a product may be confounded with

    @classmethod
    def build(cls, terms: GroupTerms) -> _Side:
        weights = terms.dictionary[0]
        scores = weights @ terms.values
        scale = np.reciprocal(compute_deviations(scores, weights)[:, None])
        scores *= scale
        return cls(terms, weights * scale, scores, scores * scores, compute_curves(terms.values))


@dataclass(frozen=True, eq=False)
class _Scan:
    """All products of two sides' scores, by normal approximation."""

    log_total: float  # of prior / p
    posterior: NDArray[np.floating]  # (classes, first scores, second scores): prior / p, summing to one
    best: tuple[NDArray[np.intp], ...]  # the indices of the EXACT_COUNT largest in `posterior`
    best_priors: Matrix


def run_full_tests(model: Model, pairs: Sequence[tuple[GroupTerms, GroupTerms]]) -> list[PairTest]:
    """Test each of `pairs`, whose two groups have no member in common, against the additive `model`."""
    build_side = cache(_Side.build)
    sides = [(build_side(first), build_side(second)) for first, second in pairs]
    scans = [_scan_products(model, *both) for both in sides]
    shapes, main_effects = zip(
        *(_build_shapes(*both, scan) for both, scan in zip(sides, scans, strict=True)), strict=True
    )
    z = compute_product_deviates(model, np.concatenate(shapes), np.concatenate(main_effects))
    deviates = np.split(z, np.cumsum([len(part) for part in shapes])[:-1])
    return [_combine_tests(model, *both, scan, z) for both, scan, z in zip(sides, scans, deviates, strict=True)]


def _compute_priors(first: GroupTerms, second: GroupTerms) -> Matrix:
    (_, first_kinds, first_priors), (_, second_kinds, second_priors) = first.dictionary, second.dictionary
    by_kind = KIND_PRIORS
    if first.is_single or second.is_single:
        by_kind = np.zeros_like(KIND_PRIORS)
        by_kind[MEAN] = by_kind[:, MEAN] = SINGLE_KIND_PRIORS
    return (by_kind[:, second_kinds] * second_priors)[first_kinds] * first_priors[:, None]


def _scan_products(model: Model, first: _Side, second: _Side) -> _Scan:
    z = np.empty((len(model.residuals), len(first.scores), len(second.scores)), np.float32)
    for index, part in enumerate(model.residuals):
        residual, variance = part.summands.T
        if len(first.terms.values) <= len(first.scores):
            totals = first.weights @ ((first.terms.values * residual) @ second.scores.T)
        else:
            totals = (first.scores * residual) @ second.scores.T
        z[index] = totals / np.sqrt((first.squares * (variance * np.float32(part.inflation))) @ second.squares.T + 1e-9)
    priors, squares = _compute_priors(first.terms, second.terms) / np.float32(len(z)), z * z
    largest = squares.max()
    posterior = np.exp(np.maximum(squares - largest, -120) / 2) * _compute_mills_factor(z, squares) * priors
    total = posterior.sum()
    posterior /= total
    flat = posterior.ravel()
    leading = np.flatnonzero(flat >= flat.max() / 50)
    best = np.unravel_index(leading[np.argsort(-flat[leading], kind="stable")[:EXACT_COUNT]], z.shape)
    return _Scan(float(np.log(total) + largest / 2), posterior, best, priors[best[1:]])


def _compute_mills_factor(z: Matrix, squares: Matrix) -> Matrix:
    """Return exp(-z**2 / 2) over the two-sided normal tail: exact at zero and infinity, and within 6% between."""
    return (np.abs(z) + np.sqrt(squares + 8 / np.pi)) * (np.pi / 8) ** 0.5


def _build_shapes(first: _Side, second: _Side, scan: _Scan) -> tuple[Matrix, Matrix]:
    """Return the best products (shapes, samples), and the main effects (shapes, terms, samples) to adjust each for."""
    first_scores, second_scores = first.scores[scan.best[1]], second.scores[scan.best[2]]
    main_effects = select_main_effects(first_scores, second_scores, np.vstack([first.curves, second.curves]))
    return first_scores * second_scores, main_effects


def _combine_tests(model: Model, first: _Side, second: _Side, scan: _Scan, deviates: NDArray[np.float64]) -> PairTest:
    """`deviates` (shapes, classes) are the exact ones for `scan.best`."""
    best = tuple(int(indices[0]) for indices in scan.best)
    class_index = best[0]
    weights: tuple[Matrix, ...] = first.weights[best[1]], second.weights[best[2]]
    z = deviates[np.arange(len(deviates)), scan.best[0]]
    log_exact = np.logaddexp.reduce(np.log(scan.best_priors) - compute_two_sided_log_p(z))
    log_total, log_support = log_exact - np.log(scan.posterior[scan.best].sum()), scan.log_total
    order = 1 if first.terms.is_single else -1
    feature, group = (first.terms, second.terms)[::order]
    if feature.is_single and len(group.values) >= MIN_LARGE_GROUP:
        component = run_component_test(model, feature, group)
        log_part, log_rest = np.log(COMPONENT_TEST_PRIOR) - component.log_p, np.log1p(-COMPONENT_TEST_PRIOR)
        if log_part > log_total + log_rest:
            weights, class_index = component.weights[::order], component.class_index
        log_total, log_support = np.logaddexp(np.array([log_total, log_support]) + log_rest, log_part)
    # A harmonic mean is a p-value only far out in the tail, so it is raised by a factor that tends to one.
    log_p = min(np.log1p(3 * np.exp(-max(log_total, 0.0) / 2)) - log_total, 0.0)
    return PairTest(float(log_p), float(log_support), weights, class_index)
