"""The method's output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from engine.messages import Message
from engine.methods.prediction.formula import FORMULA_COLUMNS
from engine.methods.prediction.links import Link
from engine.methods.prediction.models import Ensemble, Formula
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats

FULL, PANEL, COVARIATES = "full model", "panel", "covariates alone"
LASSO, FOREST, SVM_RFE = "lasso", "random forest", "SVM-RFE"
PERFORMANCE_COLUMNS = ("model", "metric", "estimate", "ci_lower", "ci_upper")


@dataclass(frozen=True, eq=False)
class Validation:
    """The predictions for samples that had no part in fitting the model that scored them."""

    predictors: Mapping[str, Floats]  # (samples, outputs) of FULL, and of PANEL and COVARIATES if those exist
    folds: Indices  # (samples,)
    performance: pd.DataFrame  # PERFORMANCE_COLUMNS

    @classmethod
    def from_predictors(
        cls, predictors: Mapping[str, Floats], link: Link, folds: Indices, subjects: Indices
    ) -> Validation:
        rows = []
        for model, predictor in predictors.items():
            unscaled = link.unscale_predictor(predictor)
            if metric := link.outcome.family.compute_metric(unscaled, unscaled, folds, subjects):
                rows.append((model, *metric[:4]))
        kept = {model: predictors[model] for model in (FULL, PANEL, COVARIATES) if model in predictors}
        return cls(kept, folds, pd.DataFrame(rows, columns=list(PERFORMANCE_COLUMNS)))

    def format_metrics(self) -> dict[str, str]:
        """Return a text such as "AUC 0.91 (95% CI 0.85 to 0.95)" for each model."""
        return {
            model: f"{metric} {value:z.2f} (95% CI {low:z.2f} to {high:z.2f})".replace("-", "−")
            for model, metric, value, low, high in self.performance.itertuples(index=False)
        }

    def format_lines(self) -> list[str]:
        return [f"{model[0].upper()}{model[1:]}: {text}" for model, text in self.format_metrics().items()]

    def build_summary(self) -> dict[str, Any]:
        return {str(model): row for model, row in self.performance.set_index("model").to_dict("index").items()}


@dataclass(frozen=True, eq=False)
class Predictor:
    """The models fitted to all samples. Their column indices count the features, then the covariates."""

    full: Ensemble
    panel: Formula | None  # None if it did not validate
    covariates: Formula
    validation: Validation

    @property
    def fold_count(self) -> int:
        return len(np.unique(self.validation.folds))


@dataclass(frozen=True, eq=False)
class Prediction:
    predictor: Predictor | None  # None if there are too few patients
    panel_features: tuple[str, ...] = ()
    formula: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=list(FORMULA_COLUMNS)))  # of the panel
    notes: tuple[Message, ...] = ()  # why there is no model or no panel

    @property
    def performance(self) -> pd.DataFrame:
        return (
            self.predictor.validation.performance if self.predictor else pd.DataFrame(columns=list(PERFORMANCE_COLUMNS))
        )

    def build_summary(self) -> dict[str, Any]:
        return {
            "panel": list(self.panel_features),
            "folds": self.predictor.fold_count if self.predictor else None,
            "performance": self.predictor.validation.build_summary() if self.predictor else None,
            "notes": list(self.notes),
        }


def describe_validation(predictor: Predictor) -> str:
    return (
        f"From {predictor.fold_count}-fold nested cross-validation, with the same folds for every model. Each fold "
        "chose its own panel, and SVM-RFE kept as many features."
    )
