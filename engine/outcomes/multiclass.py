"""An outcome with three or more unordered classes. In a second cohort, some may have no samples."""

from functools import partial

import numpy as np

from engine.messages import Message
from engine.outcomes.categorical import CategoricalFamily
from engine.stats.null_models import NullModel, fit_multinomial


class MulticlassFamily(CategoricalFamily):
    title = "Several classes"
    has_ordered_groups = False
    null_model_name = "multinomial logistic regression"
    lasso_loss = "one-against-rest"
    lasso_loss_name = "logistic loss for each class against the rest"
    metric_name = "mean AUC"

    @property
    def output_levels(self) -> tuple[str, ...]:
        return self.outcome.levels

    @property
    def score_levels(self) -> tuple[int, ...]:
        present = np.unique(self.codes).tolist()
        return tuple(present) if len(present) > 2 else (-1,)

    def create_null_models(self) -> tuple[NullModel, ...]:
        if len(self.score_levels) == 1:
            return super().create_null_models()
        return (partial(fit_multinomial, np.searchsorted(self.score_levels, self.codes)),)

    def describe_outcome(self) -> str:
        name, levels, event = self.outcome.name, self.outcome.levels, self.outcome.event
        return f"“{name}”, in {len(levels)} classes: “{event}” (the event), {self._list_other_levels()}"

    def describe_comparison(self) -> str:
        return f"{self.outcome.name}: {len(self.outcome.levels)} classes"

    def describe_linear_predictor(self) -> str:
        return "log-odds of the class against the rest"

    def describe_direction(self) -> str:
        return "rate of the class named"

    def create_module_notes(self) -> list[Message]:
        return [Message("module_auc_averaged", "A module's AUC is the mean over each class against the rest.")]
