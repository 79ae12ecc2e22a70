"""The two scores of one pair of groups, and each member's part in their interaction. Both are descriptive."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.methods.evidence.groups.confounding import compute_product_deviates
from engine.methods.evidence.groups.planning import separate_members
from engine.methods.evidence.groups.result import GroupFindings
from engine.methods.evidence.groups.scores import Matrix, compute_terms
from engine.parallel import Workers
from engine.stats.additive.basis import build_factors, standardize_rows
from engine.stats.additive.model import Model
from engine.stats.additive.selection import AdditiveModel

MAX_LISTED_MEMBERS = 100  # of each group


@dataclass(frozen=True, eq=False)
class GroupScore:
    """`members` has the columns `feature`, `factor` and `weight` of `GroupFindings.weights`, and these:

    lower, upper    the factor is high if lower < value <= upper; `lower` is NaN for the rank
    z               the deviate of the factor's product with the other group's score; NaN beyond MAX_LISTED_MEMBERS
    """

    values: NDArray[np.float64]  # (samples,), standardised
    members: pd.DataFrame  # by descending magnitude of z


def compute_group_scores(dataset: Dataset, findings: GroupFindings, row: int, workers: Workers) -> list[GroupScore]:
    """Return the scores of the two groups of `row`: those that its full test chose, or else the mean scores."""
    sides = _get_weights(findings, row)
    features = np.unique(np.concatenate([side["feature"] for side in sides]))
    factors = build_factors(dataset.aligned_features, features, dataset.patient_count, workers)
    additive = AdditiveModel(dataset, factors, workers)
    additive.add_features()
    indices = [(features.searchsorted(side["feature"]), side["factor"].to_numpy()) for side in sides]
    terms = [compute_terms(factors, *both) for both in indices]
    scores = [standardize_rows(side["weight"].to_numpy() @ values) for side, values in zip(sides, terms, strict=True)]
    class_index = dataset.outcome.family.score_levels.index(findings.rows["level"].iat[row])
    return [
        GroupScore(
            scores[side],
            sides[side]
            .assign(
                lower=factors.lower[indices[side]],
                upper=factors.upper[indices[side]],
                z=_compute_deviates(additive.model, terms[side], scores[1 - side].astype(np.float32), class_index),
            )
            .sort_values("z", key=np.abs, ascending=False, kind="stable", ignore_index=True),
        )
        for side in (0, 1)
    ]


def _get_weights(findings: GroupFindings, row: int) -> list[pd.DataFrame]:
    columns, members = ["feature", "factor", "weight"], findings.members
    if findings.rows["full_test"].iat[row]:
        weights = findings.weights[findings.weights["row"] == row]
        return [weights.loc[weights["side"] == side, columns] for side in (0, 1)]
    sides = [members.loc[members["group"] == findings.rows[key].iat[row], columns] for key in ("first", "second")]
    kept = separate_members(*(side["feature"].unique().tolist() for side in sides))
    return [side[side["feature"].isin(features)] for side, features in zip(sides, kept, strict=True)]


def _compute_deviates(model: Model, terms: Matrix, score: Matrix, class_index: int) -> NDArray[np.float64]:
    """Return the deviate of each of `terms` (terms, samples) times `score` (samples,), adjusted for both."""
    totals = terms @ (score * model.residuals[class_index].summands[:, 0])
    listed = np.argsort(-np.abs(totals), kind="stable")[:MAX_LISTED_MEMBERS]
    main_effects = np.stack(np.broadcast_arrays(terms[listed], score), axis=1)
    z = np.full(len(terms), np.nan)
    z[listed] = compute_product_deviates(model, main_effects.prod(axis=1), main_effects)[:, class_index]
    return z
