"""An outcome with two classes; the second level is the event."""

from engine.outcomes.categorical import CategoricalFamily


class BinaryFamily(CategoricalFamily):
    title = "Two classes"
    null_model_name = "logistic regression"
    lasso_loss = "logistic"
    lasso_loss_name = "logistic loss"
    metric_name = "AUC"

    def describe_outcome(self) -> str:
        return f"“{self.outcome.name}”, with “{self.outcome.event}” as the event against {self._list_other_levels()}"

    def describe_comparison(self) -> str:
        return f"{self.outcome.name}: {self.outcome.levels[1]} against {self.outcome.levels[0]}"

    def describe_linear_predictor(self) -> str:
        return f"log-odds of {self.outcome.name} “{self.outcome.event}”"
