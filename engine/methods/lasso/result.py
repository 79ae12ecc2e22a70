"""The lasso's output: a model for each lambda of the path, and the chosen index."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.messages import Message, add_hint

GroupSource = Literal["given", "taxonomy", "blocks", "correlation", "none", "modules", "pairs"]
MIN_GAIN_Z = 1.645  # standard errors: one-sided 5%, in a large cohort
SUPERVISED_SOURCES = ("modules", "pairs")
COEFFICIENT_COLUMNS = ("feature", "group", "coefficient", "unit", "level", "class", "total", "sd")
UNCONVERGED = add_hint(
    Message("lasso_not_converged", "The lasso did not converge at this lambda, so its coefficients are inexact."),
    "Choose a larger lambda.",
)


@dataclass(frozen=True, eq=False)
class Curve:
    """The cross-validated error along the path. Its minimum is optimistic, as lambda is chosen on it."""

    measure: str  # "mean squared error" or "log-loss"
    folds: int
    error: NDArray[np.float64]  # per lambda
    standard_error: NDArray[np.float64]
    best: int  # indices into the path
    one_se: int  # the first within one standard error of `best`, if both significantly beat the null model; else 0


@dataclass(frozen=True)
class Performance:
    """A nested cross-validation estimate of predictive performance."""

    measure: str  # "AUC", "mean AUC" (of each class against the rest) or "R²" (on a numeric or ordinal outcome)
    value: float
    low: float  # the 95% CI
    high: float
    baseline: float  # the null model's value: the covariates alone, or chance


@dataclass(frozen=True, eq=False)
class Stability:
    resamples: int  # each a random half of the patients
    counts: NDArray[np.int32]  # lambdas x groups: in how many of them the group was selected


@dataclass(frozen=True, eq=False)
class Lasso:
    """A *term* is a column of the model; a *slot* is a term as a member of one group. A term in several groups has a
    slot in each, and its coefficient is their sum. `terms` has a row per term, `unpenalised_terms` one for the
    intercept and then one per term of the covariates, of which a skewed one has a linear and a log term:

    feature         its name; "A × B" for a product
    level           the level that a term of a categorical feature stands for; else ""
    scale           "linear", "log" (natural, of the value or `floor` if that is larger), "level" (1 or 0), "product"
                    (of two standardised terms) or "intercept"
    floor           NaN unless the scale is "log"
    mean, sd        on that scale. The model sees (value - mean) / sd, so coefficients are per standard deviation.
    """

    alpha: float
    loss: str  # `OutcomeFamily.lasso_loss`
    response: str  # what a coefficient is a change in, such as "log-odds of cirrhosis"
    classes: tuple[str, ...]  # one-against-rest has an output for each; the other losses have one output and none
    terms: pd.DataFrame
    group_source: GroupSource
    group_names: tuple[str, ...]
    slot_terms: NDArray[np.int32]
    slot_groups: NDArray[np.int32]  # ascending
    lambdas: NDArray[np.float64]  # descending
    active: NDArray[np.int32]  # the slots that are not zero all along the path, ascending
    path: NDArray[np.float64]  # lambdas x active x outputs
    unpenalised_terms: pd.DataFrame
    unpenalised: NDArray[np.float64]  # lambdas x unpenalised terms x outputs
    converged: NDArray[np.bool_]  # per lambda
    chosen: int  # the path index that tables, exports and the report use
    rule: Literal["given", "one-se", "best"]
    curve: Curve | None = None  # None if the groups depend on the outcome, or the patients are too few
    performance: Performance | None = None  # None as well if lambda was given, or the model is empty
    stability: Stability | None = None
    notes: tuple[Message, ...] = ()

    @property
    def lam(self) -> float:
        return float(self.lambdas[self.chosen])

    @property
    def has_seen_outcome(self) -> bool:
        """Whether the groups were made from the outcome."""
        return self.group_source in SUPERVISED_SOURCES

    @property
    def has_joined_features(self) -> bool:
        """Whether any group has more than one feature."""
        return len(self._members[1]) > len(self.group_names)

    def norms(self, step: int | None = None) -> NDArray[np.float64]:
        """Return each group's L2 norm, shape (groups,), at path index `step` (default: `chosen`)."""
        norms = np.zeros(len(self.group_names))  # `hypot` neither overflows nor underflows
        np.hypot.at(norms, self.slot_groups[self.active], np.hypot.reduce(self.path[self._resolve_step(step)], axis=1))
        return norms

    @cached_property
    def norm_path(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The groups that are ever selected, in order of entry, and their norms, shape (lambdas, those groups)."""
        groups = np.unique(self.slot_groups[self.active]).astype(np.intp)
        norms = np.array([self.norms(step)[groups] for step in range(len(self.lambdas))])
        order = np.argsort((norms > 0).argmax(axis=0), kind="stable")
        return groups[order], norms[:, order]

    def memberships(self) -> dict[str, tuple[str, ...]]:
        """Return the group names of each feature, omitting features that are only in their singleton group."""
        groups: dict[str, dict[str, None]] = {}
        for feature, group in zip(self.terms["feature"].iloc[self.slot_terms], self.slot_groups.tolist(), strict=True):
            groups.setdefault(feature, {})[self.group_names[group]] = None
        return {
            feature: tuple(feature_groups)
            for feature, feature_groups in groups.items()
            if tuple(feature_groups) != (feature,)
        }

    def selected_groups(self, step: int | None = None) -> NDArray[np.intp]:
        """Return the indices of the nonzero groups at path index `step`, by descending norm."""
        norms = self.norms(step)
        return np.argsort(-norms, kind="stable")[: np.count_nonzero(norms)]

    def selected_features(self, step: int | None = None) -> list[str]:
        terms = self.slot_terms[self.active[self.path[self._resolve_step(step)].any(axis=1)]]
        return list(dict.fromkeys(self.terms["feature"].iloc[terms]))

    def groups(self, step: int | None = None) -> pd.DataFrame:
        """Return a row per group, by descending norm, indexed by group. `frequency` is NaN without resampling."""
        step, count = self._resolve_step(step), len(self.group_names)
        member_ids, group_indices = self._members
        selected_members = np.unique(member_ids[self.active[self.path[step].any(axis=1)]])
        table = pd.DataFrame(
            {
                "group": self._names,
                "norm": self.norms(step),
                "selected": np.bincount(group_indices[selected_members], minlength=count),
                "features": np.bincount(group_indices, minlength=count),
                "frequency": self.stability.counts[step] / self.stability.resamples if self.stability else np.nan,
            }
        )
        return table.sort_values(["norm", "frequency"], ascending=False, kind="stable")

    def coefficients(self, step: int | None = None, groups: NDArray[np.intp] | None = None) -> pd.DataFrame:
        """A row per slot and class, zeros too, for all groups or these: groups by norm, and in each the largest first.

        `total` is the term's coefficient over all of its groups. Divided by `sd`, it is per unit of the term's scale.
        """
        outputs = self.path.shape[2]
        values, totals = np.zeros((len(self.slot_terms), outputs)), np.zeros((len(self.terms), outputs))
        values[self.active] = self.path[self._resolve_step(step)]
        np.add.at(totals, self.slot_terms[self.active], values[self.active])
        slots = np.arange(len(values)) if groups is None else np.flatnonzero(np.isin(self.slot_groups, groups))
        group_indices = self.slot_groups[slots]
        slots = slots[np.lexsort((-np.abs(values[slots]).max(axis=1), group_indices, -self.norms(step)[group_indices]))]
        terms = self.terms.iloc[np.repeat(self.slot_terms[slots], outputs)].reset_index(drop=True)
        columns = (
            terms["feature"],
            self._names[np.repeat(self.slot_groups[slots], outputs)],
            values[slots].ravel() + 0.0,
            terms["scale"].map({scale: self.unit(scale) for scale in terms["scale"].unique()}),
            terms["level"],
            pd.array(list(self.classes or ("",)) * len(slots), "str"),
            totals[self.slot_terms[slots]].ravel() + 0.0,
            terms["sd"],
        )
        return pd.DataFrame(dict(zip(COEFFICIENT_COLUMNS, columns, strict=True)))

    def unit(self, scale: str = "linear") -> str:
        of = {"log": "the feature's logarithm", "level": "having the level", "product": "the product"}
        return f"{self.response} per SD of {of.get(scale, 'the feature')}"

    def summary(self) -> dict[str, Any]:
        selected = self.groups().head(len(self.selected_groups()))
        return {
            "alpha": self.alpha,
            "lambda": self.lam,
            "lambda_rule": self.rule,
            "loss": self.loss,
            "converged": bool(self.converged[self.chosen]),
            "group_source": self.group_source,
            "groups": len(self.group_names),
            "selected_groups": selected.astype(object).where(selected.notna(), None).to_dict("records"),
            "selected_features": len(self.selected_features()),
            "performance": vars(self.performance).copy() if self.performance else None,
            "resamples": self.stability.resamples if self.stability else 0,
        }

    @cached_property
    def _names(self) -> Any:
        return pd.array(self.group_names, "str")

    @cached_property
    def _members(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each slot's member id, shared by the levels of one feature in one group; and each member's group."""
        features = pd.factorize(self.terms["feature"])[0]
        keys = self.slot_groups.astype(np.int64) * len(features) + features[self.slot_terms]
        distinct, member_ids = np.unique(keys, return_inverse=True)
        return member_ids, distinct // len(features)

    def _resolve_step(self, step: int | None) -> int:
        return self.chosen if step is None else step
