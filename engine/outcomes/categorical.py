"""What binary and multiclass outcomes share: logistic models, proportions, odds ratios and the AUC."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.outcomes.family import ClassLabels, Metric, MissingLevelError, Outcome, OutcomeFamily, TreeTarget
from engine.outcomes.response import Crossover, PowerTarget, Response
from engine.reporting.formatting import format_percent, join_items
from engine.stats.cross_validation import Indices, count_classes, stratify_by_class
from engine.stats.glm import Floats, GlmFit, LogisticLoss, Loss, fit_glm
from engine.stats.intervals import Estimate, compute_auc_interval, estimate_proportion
from engine.stats.null_models import NullModel, Scores, fit_logistic

INTERCEPT_STEPS = 12
MAX_LOG_ODDS = 11.5  # one confident mistake, or a class that a fold lacks, must not decide the cross-validation
MAX_RATIO = 1e4  # of odds ratios; past this the pair all but decides the outcome
MODERATE_RATIO = 3.0


class ProportionResponse(Response):
    is_ratio = True
    effect_name = "odds ratio"
    interaction_name = "ratio of odds ratios"
    average_bounds = (0, 1)
    reri_caveat = "; it rests on odds ratios, which overstate risk ratios for a common outcome"

    def count_events(self) -> int:
        return int(self.values.sum())

    def format_average(self, value: float) -> str:
        return format_percent(value)

    def estimate_average(self, subjects: NDArray[np.intp] | None) -> Estimate:
        return estimate_proportion(self.values, subjects)

    def fit_model(self, design: Floats, *, penalized: bool = False) -> GlmFit:
        return fit_glm(LogisticLoss(), design, self.values, firth=penalized)

    def convert_contrast(self, contrast: Estimate) -> Estimate:
        return contrast.exponentiate()

    def is_nearly_separated(self, fit: GlmFit) -> bool:
        return bool(fit.weights.mean() < self.values.var() / 2)

    def find_detectable_crossover(self, fit: GlmFit, target: PowerTarget) -> Crossover | None:
        variances, average = fit.weights, float(self.values.mean())
        for ratio in np.geomspace(1.01, MAX_RATIO, 500):
            shifts = _compute_risk_shifts(variances, ratio)
            residual_sd = math.sqrt((variances - shifts**2).mean())
            threshold = target.critical_value * math.sqrt(variances.mean())
            threshold = target.sandwich_critical_value * residual_sd if target.is_clustered else threshold
            if shifts.mean() * math.sqrt(target.effective_size) >= threshold + target.power_quantile * residual_sd:
                shift = float(_compute_risk_shifts(np.array(average * (1 - average)), ratio))
                return Crossover(float(ratio), average - shift, average + shift)
        return None

    def compute_moderate_effect(self, fit: GlmFit) -> tuple[float, float]:
        return MODERATE_RATIO, math.log(MODERATE_RATIO) / 4 * math.sqrt(fit.weights.mean())

    def describe_estimation(self, cite: Callable[[str], str], adjustment: str, is_clustered: bool) -> Iterator[str]:
        yield (
            f"Proportions have Wilson intervals{' on the effective sample size' * is_clustered} {cite('wilson')}. "
            f"Odds ratios come from logistic regression{adjustment}, with Firth's penalty {cite('firth')} where one "
            "would otherwise be zero or infinite. The interval of the RERI is from normal draws of the log odds ratios."
        )


def _compute_risk_shifts(variances: Floats, ratio: float) -> Floats:
    """Return how far risks with these Bernoulli `variances` move in a crossover with this `ratio` of odds ratios."""
    tilt = math.tanh(math.log(ratio) / 4)
    return (1 - np.sqrt(1 - 4 * tilt**2 * variances)) / (2 * tilt)


class CategoricalFamily(OutcomeFamily):
    setting_names = frozenset({"event"})
    has_levels = True
    tail_method_name = "saddlepoint tails"
    error_name = "log-loss"
    metric_name: ClassVar[str]

    @property
    def codes(self) -> Indices:
        return self.outcome.values.astype(np.intp)

    def get_indicator(self, level: str | None) -> Floats:
        """Return 1 for each sample of class `level` and 0 for the others."""
        return (self.outcome.values == self.outcome.levels.index(level)).astype(np.float64)

    def get_direction_values(self) -> Floats:
        return self.get_indicator(self.outcome.event)

    def get_cohort_settings(self) -> dict[str, Any]:
        return {"outcome_type": "classes", "outcome_order": (), "event": self.outcome.event}

    def create_null_models(self) -> tuple[NullModel, ...]:
        return (partial(fit_logistic, self.get_direction_values()),)

    def apply_link(self, mean_residuals: Floats, scores: Scores) -> Floats:
        assert scores.probabilities is not None
        overall = scores.probabilities[:, 1].mean()
        proportion = np.clip(overall + mean_residuals, overall / 10, 1 - (1 - overall) / 10)
        return np.log(proportion / (1 - proportion))

    def match_scores(self, second: Outcome, level: int) -> tuple[int, int]:
        if not isinstance(second.family, CategoricalFamily):
            raise InputError(
                f"“{second.name}” is not the same type of outcome in the two cohorts.", "Code it the same way in both."
            )
        name = self.outcome.levels[level] if level >= 0 else self.outcome.event
        score_levels = second.family.score_levels
        if name not in second.levels:
            if level < 0 and len(score_levels) == 1:  # two classes in both cohorts, under other names
                return 0, 1
            raise MissingLevelError(name)
        if len(score_levels) == 1:
            return 0, 1 if name == second.event else -1
        return score_levels.index(second.levels.index(name)), 1

    def create_tree_target(self) -> TreeTarget:
        return TreeTarget(self.outcome.values, len(self.outcome.levels))

    def create_ridge_target(self) -> tuple[Loss, Floats]:
        return LogisticLoss(), self.get_direction_values()

    def create_class_labels(self) -> ClassLabels:
        return ClassLabels(self.outcome.values, self.codes, self.outcome.levels, is_ordered=False)

    def stratify_subjects(self, subjects: Indices, fold_count: int, random: np.random.Generator) -> Indices:
        return stratify_by_class(count_classes(subjects, self.codes, len(self.outcome.levels)))

    def count_limiting_subjects(self, subjects: Indices) -> int:
        return min(len(np.unique(subjects[self.codes == code])) for code in np.unique(self.codes))

    def compute_errors(self, predictions: Floats, folds: Indices) -> Floats:
        log_odds = np.clip(predictions, -MAX_LOG_ODDS, MAX_LOG_ODDS)
        for rows in self.outcome.list_held_out_cohorts(folds):  # each gets its own intercept, by damped Newton steps
            shifted, rates = log_odds[:, rows], self._get_indicators()[:, rows].mean(axis=1)
            for _ in range(INTERCEPT_STEPS):
                risks = 1 / (1 + np.exp(-shifted))
                step = (rates - risks.mean(axis=1)) / (risks * (1 - risks)).mean(axis=1)
                shifted += step.clip(-1, 1)[:, None]
            log_odds[:, rows] = shifted
        return np.asarray((np.logaddexp(0, log_odds) - self._get_indicators().T * log_odds).mean(axis=-1))

    def compute_metric(self, predictions: Floats, baseline: Floats, folds: Indices, subjects: Indices) -> Metric | None:
        from engine.stats.metrics import compute_auc  # loads numba, which reading a table does not need

        folds = self.outcome.split_folds(folds)
        is_in_fold, figures = folds == np.arange(folds.max() + 1)[:, None], []
        for is_case, *scores in zip(self._get_indicators() > 0, predictions.T, baseline.T, strict=True):
            signs = is_in_fold * np.where(is_case, 1, -1)
            auc, baseline_auc = (compute_auc(np.broadcast_to(values, signs.shape), signs) for values in scores)
            if not np.isnan(auc):
                counts = (len(np.unique(subjects[side])) for side in (is_case, ~is_case))
                figures.append((*compute_auc_interval(auc, *counts), baseline_auc))
        return Metric(self.metric_name, *np.mean(figures, axis=0).tolist()) if figures else None

    def create_response(self, event: str | None = None) -> Response:
        event = event or self.outcome.event
        note = f"“{event}” is set against all other classes together." if self.output_levels else ""
        return ProportionResponse(self.get_indicator(event), event, f"rate of {self.outcome.name} “{event}”", note)

    def group_samples(self) -> tuple[Indices, tuple[str, ...]]:
        return self.codes, self.outcome.levels

    def _get_indicators(self) -> Floats:
        """Return the 0 or 1 target of each output: (outputs, samples)."""
        return np.array([self.get_indicator(level) for level in self.output_levels or (self.outcome.event,)])

    def _list_other_levels(self) -> str:
        return join_items([f"“{level}”" for level in self.outcome.levels if level != self.outcome.event], max_items=8)
