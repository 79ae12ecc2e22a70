"""A numeric outcome."""

from functools import partial
from typing import Any

import numpy as np

from engine.messages import Message
from engine.outcomes.family import ClassLabels
from engine.outcomes.quantitative import MeanResponse, QuantitativeFamily
from engine.outcomes.response import Response
from engine.reporting.formatting import format_number
from engine.stats.f_test import compute_f_test
from engine.stats.glm import Floats
from engine.stats.null_models import NullModel, fit_proportional_odds, fit_quasi_poisson, fit_robust_linear

MAX_GRADES = 8  # of the proportional-odds scale
MAX_SKEWNESS = 0.12  # Kelly's, by deciles, from -1 to 1
MIN_SKEWNESS_Z = 2.0
L_SKEWNESS_VARIANCE = 0.1866  # times the sample count, for normal values
MAX_COUNT = 1e12  # every sufficiently large float is an integer, so larger values are not taken for counts


class ContinuousFamily(QuantitativeFamily):
    title = "A number"
    setting_names = frozenset({"log_outcome"})
    has_levels = False
    null_model_name = "robust linear regression"
    tail_method_name = "the larger of the model and sandwich variances"
    lasso_loss_name = "squared loss"

    def get_cohort_settings(self) -> dict[str, Any]:
        return {"outcome_type": "numeric", "outcome_order": (), "event": None}

    def create_null_models(self) -> tuple[NullModel, ...]:
        """Effects that multiply, or meet a floor, interact on a skewed outcome's own scale but not on the others."""
        values = self.outcome.values
        linear = partial(fit_robust_linear, values / self.scale)
        if not _has_floor_or_ceiling(values) and not _is_skewed(values / self.scale):
            return (linear,)
        cuts = np.quantile(values, np.arange(1, MAX_GRADES) / MAX_GRADES, method="lower")
        cuts = (
            np.append(cuts, values[values < values.max()].max()) if np.quantile(values, 0.9) == values.max() else cuts
        )
        grades = np.unique(np.searchsorted(np.unique(cuts), values), return_inverse=True)[1]
        models = partial(fit_proportional_odds, grades), linear
        are_counts = values.min() >= 0 and values.max() < MAX_COUNT and (values == np.round(values)).all()
        return (*models, partial(fit_quasi_poisson, values)) if are_counts else models

    def get_gaussian_values(self) -> Floats | None:
        values = self.outcome.values / self.scale
        return None if _has_floor_or_ceiling(values) else values - np.median(values)

    def compare_nested_models(self, reduced: Floats, full: Floats) -> float | None:
        test = compute_f_test(self.outcome.values / self.scale, reduced, full[len(reduced) :])
        return test.compute_p() if test else None

    def create_class_labels(self) -> ClassLabels:
        values = self.outcome.values
        cut = min(float(np.median(values)), values[values < values.max()].max())
        names = f"up to {cut:.4g}", f"above {cut:.4g}"
        return ClassLabels(values, (values > cut).astype(np.intp), names, is_ordered=True)

    def create_response(self, event: str | None = None) -> Response:
        return MeanResponse(self.outcome.values, None, f"mean {self.outcome.name}")

    def describe_outcome(self) -> str:
        return f"“{self.outcome.name}”, a number"

    def describe_comparison(self) -> str:
        return f"{self.outcome.name}, as a number"

    def describe_linear_predictor(self) -> str:
        return self.outcome.name

    def describe_extra_null_models(self) -> str:
        if (model_count := len(self.create_null_models())) == 1:
            return ""
        poisson = ", and in a quasi-Poisson regression" * (model_count > 2)
        return (
            "As the outcome was skewed or piled up at one end, an interaction also had to show in a proportional-odds "
            f"regression on the outcome cut at its quantiles{poisson}."
        )

    def create_evidence_notes(self) -> list[Message]:
        text = (
            t"“{self.outcome.name}” is skewed or piles up at one end, so an interaction had to show both in its "
            t"values and in their order."
        )
        return [Message("skewed_outcome", text)] if len(self.create_null_models()) > 1 else []

    def create_module_notes(self) -> list[Message]:
        upper_half = self.create_class_labels().names[1]
        return [Message("module_auc_contrast", t"A module's AUC tells {self.outcome.name} {upper_half} from the rest.")]

    def _format_value(self, value: float) -> str:
        return format_number(value, 4)


def _has_floor_or_ceiling(values: Floats) -> bool:
    low, high = np.quantile(values, [0.1, 0.9])
    return bool(low == values.min() or high == values.max())


def _is_skewed(values: Floats) -> bool:
    """Return whether the skewness of `values` is both material, by deciles, and significant, by L-moments."""
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    centred, fractions = np.sort(values) - values.mean(), (np.arange(len(values)) + 0.5) / len(values)
    l_skewness = centred @ (6 * fractions * (fractions - 1) + 1) / (centred @ (2 * fractions - 1))
    is_significant = abs(l_skewness) > MIN_SKEWNESS_Z * np.sqrt(L_SKEWNESS_VARIANCE / len(values))
    return bool(is_significant and abs(high + low - 2 * median) > MAX_SKEWNESS * (high - low))
