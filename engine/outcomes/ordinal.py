"""An outcome with ordered grades, lowest first."""

from functools import partial
from typing import Any

import numpy as np

from engine.messages import Message
from engine.outcomes.family import ClassLabels, Outcome
from engine.outcomes.quantitative import MeanResponse, QuantitativeFamily
from engine.outcomes.response import Response
from engine.reporting.formatting import join_items
from engine.stats.cross_validation import Indices
from engine.stats.null_models import NullModel, fit_proportional_odds

MAX_GROUPS = 5  # more grades are shown as tertiles


class OrdinalFamily(QuantitativeFamily):
    title = "Ordered grades"
    setting_names = frozenset({"outcome_order"})
    has_levels = True
    null_model_name = "proportional-odds regression"
    tail_method_name = "saddlepoint tails"
    lasso_loss_name = "squared loss on the grades as equal steps"

    def get_cohort_settings(self) -> dict[str, Any]:
        return {"outcome_type": "ordinal", "outcome_order": self.outcome.levels, "event": None}

    def create_null_models(self) -> tuple[NullModel, ...]:
        return (partial(fit_proportional_odds, np.unique(self.outcome.values, return_inverse=True)[1]),)

    def match_scores(self, second: Outcome, level: int) -> tuple[int, int]:
        return 0, -1 if self.outcome.levels == second.levels[::-1] else 1

    def create_class_labels(self) -> ClassLabels:
        values = self.outcome.values
        return ClassLabels(values, values.astype(np.intp), self.outcome.levels, is_ordered=True)

    def create_response(self, event: str | None = None) -> Response:
        name, values, levels = self.outcome.name, self.outcome.values, self.outcome.levels
        for first in (0, 1):
            if levels == tuple(str(first + step) for step in range(len(levels))):
                return MeanResponse(values + first, None, f"mean {name}", "Grades count as equal steps.")
        steps = join_items([f"{level} = {step}" for step, level in enumerate(levels, 1)], max_items=12)
        return MeanResponse(values + 1, None, f"mean grade of {name}", f"Grades count as equal steps: {steps}.")

    def group_samples(self) -> tuple[Indices, tuple[str, ...]]:
        if len(self.outcome.levels) > MAX_GROUPS:
            return super().group_samples()
        return self.outcome.values.astype(np.intp), self.outcome.levels

    def describe_outcome(self) -> str:
        levels = self.outcome.levels
        return f"“{self.outcome.name}”, in ordered grades from “{levels[0]}” to “{levels[-1]}”"

    def describe_comparison(self) -> str:
        return f"{self.outcome.name}: from {self.outcome.levels[0]} to {self.outcome.levels[-1]}"

    def describe_linear_predictor(self) -> str:
        return f"grades of {self.outcome.name}"

    def create_module_notes(self) -> list[Message]:
        note = Message("module_auc_averaged", "A module's AUC is the mean over each grade or more against the rest.")
        return [note] if len(self.outcome.levels) > 2 else []

    def _format_value(self, value: float) -> str:
        return self.outcome.levels[int(value)]
