"""The treatment effects in words and formatted numbers, for the terminal, the window and the report."""

import math
from typing import Any

import pandas as pd

from engine.methods.evidence.result import CONFIRMED_Q
from engine.methods.treatment.result import TreatmentEffects
from engine.reporting.formatting import format_number, format_q_value, join_items
from engine.results.result import Result
from engine.stats.intervals import Estimate

MIN_DRAWN_FEATURES = 10
MAX_HEADLINE_ARMS = 3


def format_interval(estimate: Estimate, is_ratio: bool = False, prefix: str = "") -> str:
    """Return "0.69 (0.55 to 0.87)", with `prefix` inside the bracket. Ratios get two decimals, as in journals."""
    if math.isnan(estimate.value):
        return "not estimable"

    def format_value(value: float) -> str:
        return f"{value:.2f}" if is_ratio and 0.1 <= value < 10 else format_number(value, 2 if is_ratio else 3)

    if math.isnan(estimate.low):
        return format_value(estimate.value)
    return f"{format_value(estimate.value)} ({prefix}{format_value(estimate.low)} to {format_value(estimate.high)})"


def get_effect(row: Any) -> Estimate:
    """`row` is a named tuple of `TreatmentEffects.subgroups` or `curves`."""
    return Estimate(row.effect, row.ci_lower, row.ci_upper)


def format_risk_difference(row: Any, prefix: str = "") -> str:
    """Return the absolute difference of a row of `TreatmentEffects.subgroups`, in percentage points."""
    points = (100 * value for value in (row.difference, row.difference_lower, row.difference_upper))
    value, low, high = (
        "–" if math.isnan(value) else f"{round(value, 1) + 0.0:.1f}".replace("-", "−") for value in points
    )
    return value if "–" in (low, high) else f"{value} ({prefix}{low} to {high})"


def format_probability(value: float) -> str:
    return "–" if math.isnan(value) else format_q_value(value)


class TreatmentWording:
    """Describes the `effects` of `result`."""

    def __init__(self, effects: TreatmentEffects, result: Result) -> None:
        features = result.dataset.features
        assert features.treatment_index is not None
        self.effects, self.result = effects, result
        self.treatment = features.treatment
        self.reference, *self.arms = features.levels[features.treatment_index]
        self.response = result.dataset.outcome.family.create_response()

    def name_comparison(self, arm: str) -> str:
        """Return "Lev against Obs". An arm that is only a code, such as 1, gets the column's name."""
        is_code = len(arm) < 3 or not arm[0].isalpha() or arm.casefold() in ("yes", "true", "false")
        return f"{f'{self.treatment} ' * is_code}{arm} against {self.reference}"

    def format_headline(self) -> str:
        rows = list(self.effects.overall.itertuples())
        parts = [
            f"{self.name_comparison(str(row.arm))}: {self._format_effect(row)}" for row in rows[:MAX_HEADLINE_ARMS]
        ]
        return "; ".join(parts + [f"{len(rows) - len(parts)} more in the table"] * (len(rows) > len(parts)))

    def describe_overall_effects(self) -> list[str]:
        """Return a paragraph for each arm."""
        response, paragraphs = self.response, []
        for row in self.effects.overall.itertuples():
            arm, reference = (
                "unknown" if math.isnan(average) else response.format_average(average)
                for average in (row.average_arm, row.average_reference)
            )
            text = (
                f"{self.name_comparison(str(row.arm))}: {self._format_effect(row)}. The {response.quantity} is {arm} "
                f"(n = {row.n_arm:,}) against {reference} (n = {row.n_reference:,})"
            )
            if response.is_ratio:
                text += f", a difference in percentage points of {format_risk_difference(row, '95% CI ')}"
            paragraphs.append(f"{text}. {response.note}".rstrip())
        return paragraphs

    def list_modifiers(self, arm: str) -> list[str]:
        """Return the features that significantly modify the effect of `arm`; none in a post hoc search."""
        names = self.result.dataset.features.names
        confirmed = {names[member] for member in self.result.confirmed_pairs.ravel()}
        rows = self._get_rows(arm)
        return list(rows["feature"][(rows["q"] <= CONFIRMED_Q) & rows["feature"].isin(confirmed)].unique())

    def describe_modifiers(self) -> str:
        if self.result.findings is None:
            return "The evidence test was not run, so no difference between subgroups has been told apart from chance."
        if self.result.chosen_after_look:
            return "This search is post hoc: its q-values do not hold, and subgroup differences are only leads."
        sentences = [
            f"The effect of {self.name_comparison(arm)} differs with {join_items(names)} (5% false discovery rate)."
            for arm in self.arms
            if (names := self.list_modifiers(arm))
        ]
        return " ".join(sentences) or (
            "No modifier is significant at a 5% false discovery rate. "
            "Weak ones may be missed, but the overall effect is the best guide for every subgroup."
        )

    def select_drawn_rows(self, arm: str) -> pd.DataFrame:
        """Return the subgroups of `arm` to draw: prespecified features, modifiers, then the best others."""
        rows = self._get_rows(arm)
        first = rows["feature"].unique()[:MIN_DRAWN_FEATURES]
        return rows[rows["is_prespecified"] | rows["feature"].isin([*first, *self.list_modifiers(arm)])]

    def describe_columns(self) -> str:
        """Return the legend of the forest plot."""
        covariates = self.result.dataset.covariates.names
        text = f"Each {self.response.effect_name} is " + (
            f"adjusted for {join_items(covariates)}. " if covariates else "unadjusted. "
        )
        if self.response.is_ratio:
            text += f"The absolute difference is in the unadjusted {self.response.quantity}, in percentage points. "
        text += (
            "Continuous features are cut at tertiles, and their p is for a linear trend. q is from the evidence test, "
            "which also allows for prognostic features and curved effects, and corrects for the whole search: judge "
            "by q, not by whether an interval excludes no effect. The dashed line is the overall effect."
        )
        if not self.result.settings.subgroups:
            return f"{text} No subgroup was prespecified; features are in the order of their evidence."
        return f"{text} * Prespecified; the other features are in the order of their evidence."

    def _get_rows(self, arm: str) -> pd.DataFrame:
        table = self.effects.subgroups
        return table[(table["arm"] == arm) & (table["feature"] != "")]

    def _format_effect(self, row: Any) -> str:
        return f"{self.response.effect_name} {format_interval(get_effect(row), self.response.is_ratio, '95% CI ')}"
