"""What ordinal and continuous outcomes share: squared loss, means, differences and R²."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.outcomes.family import Metric, OutcomeFamily, TreeTarget
from engine.outcomes.response import Crossover, PowerTarget, Response
from engine.reporting.formatting import format_number
from engine.stats.cross_validation import Indices, compute_clustered_mean, stratify_by_value
from engine.stats.glm import Floats, GlmFit, Loss, SquaredLoss, fit_glm
from engine.stats.intervals import NORMAL_QUANTILE, Estimate, estimate_mean
from engine.stats.scaling import compute_scale, standardize_values

MODERATE_DIFFERENCE = 0.5  # of differences, in residual standard deviations
MAX_FIXED_DIGITS = 12  # on either side of the decimal point; a mean that needs more gets an exponent


class MeanResponse(Response):
    """Fits are in units of `scale`, and what the other methods return is in the outcome's units."""

    is_ratio = False
    effect_name = "difference"
    interaction_name = "difference of differences"

    @cached_property
    def scale(self) -> float:
        return compute_scale(self.values).item()

    def format_average(self, value: float) -> str:
        # Enough decimals to distinguish means that differ by a twentieth of the standard deviation.
        decimals = math.ceil(-math.log10((self.values / self.scale).std() / 20 * self.scale))
        if abs(decimals) > MAX_FIXED_DIGITS:
            return format_number(value, 4)
        return f"{round(value, max(0, decimals)) + 0.0:,.{max(0, decimals)}f}".replace("-", "−")

    def estimate_average(self, subjects: NDArray[np.intp] | None) -> Estimate:
        return estimate_mean(self.values / self.scale, subjects).multiply(self.scale)

    def fit_model(self, design: Floats, *, penalized: bool = False) -> GlmFit:
        return fit_glm(SquaredLoss(), design, self.values / self.scale)

    def convert_contrast(self, contrast: Estimate) -> Estimate:
        return contrast.multiply(self.scale)

    def predict_average(self, fit: GlmFit, rows: NDArray[np.bool_]) -> float:
        return super().predict_average(fit, rows) * self.scale

    def find_detectable_crossover(self, fit: GlmFit, target: PowerTarget) -> Crossover:
        (sample_count, column_count), threshold = fit.design.shape, target.sandwich_critical_value
        residual_sd = math.sqrt((fit.residuals**2).sum() / (sample_count - column_count)) * self.scale
        deviate = threshold + target.power_quantile * math.sqrt(1 + threshold**2 / (2 * target.subject_count))
        shift, average = residual_sd * deviate / math.sqrt(target.effective_size), float(self.values.mean())
        return Crossover(4 * shift, average - shift, average + shift)

    def compute_moderate_effect(self, fit: GlmFit) -> tuple[float, float]:
        return MODERATE_DIFFERENCE * float(fit.residuals.std()) * self.scale, MODERATE_DIFFERENCE / 4

    def describe_estimation(self, cite: Callable[[str], str], adjustment: str, is_clustered: bool) -> Iterator[str]:
        yield f"Means have Student intervals. Differences come from linear regression{adjustment}."
        if not is_clustered:
            yield "Their intervals use the HC3 sandwich variance."


class QuantitativeFamily(OutcomeFamily):
    lasso_loss = "squared"
    error_name = "mean squared error"

    @property
    def scale(self) -> float:
        return compute_scale(self.outcome.values).item()

    def create_tree_target(self) -> TreeTarget:
        return TreeTarget(self.outcome.values / self.scale, 0)

    def create_ridge_target(self) -> tuple[Loss, Floats]:
        return SquaredLoss(), standardize_values(self.outcome.values)

    def stratify_subjects(self, subjects: Indices, fold_count: int, random: np.random.Generator) -> Indices:
        return stratify_by_value(subjects, self.outcome.values, fold_count, random)

    def count_limiting_subjects(self, subjects: Indices) -> int:
        return (int(subjects.max()) + 1) // 2

    def compute_errors(self, predictions: Floats, folds: Indices) -> Floats:
        residuals = (predictions[..., 0] - self.outcome.values) / self.scale
        for rows in self.outcome.list_held_out_cohorts(folds):  # each gets its own intercept
            residuals[:, rows] -= residuals[:, rows].mean(axis=1, keepdims=True)
        return residuals**2

    def compute_metric(self, predictions: Floats, baseline: Floats, folds: Indices, subjects: Indices) -> Metric:
        """Return R² against each fold's training mean or each cohort's mean, with the delta method's interval."""
        values = self.outcome.values
        training_means = (values.sum() - np.bincount(folds, values)) / (len(folds) - np.bincount(folds))
        means = training_means[folds]
        if (cohorts := self.outcome.cohorts) is not None:
            means = np.bincount(cohorts, values)[cohorts] / np.bincount(cohorts)[cohorts]
        models = np.array([predictions, baseline, means[:, None]])
        errors, baseline_errors, null_errors = self.compute_errors(models, folds)
        ratio, null_error = errors.mean() / null_errors.mean(), null_errors.mean()
        _, (standard_error,) = compute_clustered_mean((errors - ratio * null_errors)[None] / null_error, subjects)
        value, margin = 1 - ratio, NORMAL_QUANTILE * standard_error
        figures = value, value - margin, min(1, value + margin), 1 - baseline_errors.mean() / null_error
        return Metric("R²", *map(float, figures))

    def group_samples(self) -> tuple[Indices, tuple[str, ...]]:
        """Return tertiles, as far as ties allow."""
        values = self.outcome.values
        cuts = np.unique(np.quantile(values, [1 / 3, 2 / 3], method="lower"))
        cuts = cuts[cuts < values.max()]
        if not len(cuts):
            cuts = np.unique(values)[-2:-1]
        names = f"≤ {self._format_value(cuts[0])}", *["between"] * (len(cuts) - 1), f"> {self._format_value(cuts[-1])}"
        return np.searchsorted(cuts, values), names

    @abstractmethod
    def _format_value(self, value: float) -> str: ...
