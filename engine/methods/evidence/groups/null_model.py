"""What the group tests add to the evidence test's additive model: main effects of groups, and then each lead."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.methods.evidence.groups.full_test import PairTest
from engine.methods.evidence.groups.scores import GroupTerms, Matrix
from engine.methods.evidence.groups.screen import Components
from engine.stats.additive.basis import Factors, compute_products, standardize_rows
from engine.stats.additive.model import Model
from engine.stats.additive.selection import PATIENTS_PER_TERM, SHORTLIST_SIZE, SMOOTH_THRESHOLD, add_independent_columns

MAX_ADDED_TERMS = 10  # in one forward selection
MAX_LEAD_COMPONENTS = 6
LEAD_TERM_THRESHOLD = 8.5  # on the squared score


def add_group_effects(model: Model, groups: Sequence[GroupTerms], components: Components, ranks: Matrix) -> Model:
    """Add the main effects of groups, which no single member may be strong enough to stand for.

    `ranks` (features, samples) compete with them, so that a group does not enter in place of one feature.
    """
    means = components.scores[components.bounds[:-1]]
    squares = [np.einsum("ij,ij->j", terms.values, terms.values) for terms in groups]
    parts = ranks, components.scores, standardize_rows(np.vstack([means**2, *squares], dtype=float)).astype(np.float32)
    threshold = max(SMOOTH_THRESHOLD, 2 * np.log(sum(map(len, parts))) - 2.5)  # about one chance entry
    return _select_forward(model, np.vstack([_create_shortlist(model, part) for part in parts]), threshold)


def add_feature_interaction(model: Model, factors: Factors, members: NDArray[np.integer]) -> Model:
    """Add the shapes that an interaction of the features `members` needs."""
    terms = [factors.evaluate_features(member[None]) for member in members]
    candidates = standardize_rows(np.concatenate([*terms, compute_products(terms)], axis=1, dtype=float)[0])
    return _select_forward(model, candidates.astype(np.float32), SMOOTH_THRESHOLD)


def add_group_lead(model: Model, first: GroupTerms, second: GroupTerms, test: PairTest) -> Model:
    """Add the product that `test` found, and whatever else the two groups' interaction needs beside it."""
    best = [terms.compute_scores(weights) for terms, weights in zip((first, second), test.weights, strict=True)]
    model = add_independent_columns(model, np.array([*best, best[0] * best[1]], float))
    first_scores, second_scores = map(_list_alternatives, (first, second), best, strict=True)
    candidates = standardize_rows(compute_products([first_scores[None], second_scores[None]])[0].astype(float))
    return _select_forward(model, candidates.astype(np.float32), LEAD_TERM_THRESHOLD)


def _list_alternatives(terms: GroupTerms, best: Matrix) -> Matrix:
    """Return the `best` score, its halves and its square, the mean, the principal components and the first members."""
    weights = np.vstack([terms.signs, terms.principal_axes[0][:MAX_LEAD_COMPONENTS]])
    curves = standardize_rows(np.array([best, best > np.median(best), best**2], float))
    return np.vstack([curves, terms.compute_scores(weights), terms.values[:SHORTLIST_SIZE]], dtype=np.float32)


def _create_shortlist(model: Model, candidates: Matrix) -> Matrix:
    totals = np.abs(candidates @ np.column_stack([part.summands[:, 0] for part in model.residuals])).max(axis=1)
    return candidates[np.argsort(-totals, kind="stable")[:SHORTLIST_SIZE]]


def _select_forward(model: Model, candidates: Matrix, threshold: float) -> Model:
    """Add the best of `candidates` (columns, samples), standardised, while its squared score exceeds `threshold`."""
    for _ in range(min(MAX_ADDED_TERMS, 1 + int(model.target.information / PATIENTS_PER_TERM / 2))):
        shortlist = _create_shortlist(model, candidates)
        scores = model.approximate_scores(shortlist)
        if not scores.max() > threshold:
            break
        model = model.add_columns(shortlist[scores.argmax()])
    return model
