"""The time to an event, which may be right-censored. `Outcome.values` is 1 for the event and 0 if censored."""

import re
from functools import cached_property, partial
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.messages import Message
from engine.outcomes.family import ClassLabels, Metric, Outcome, OutcomeFamily, TreeTarget
from engine.outcomes.survival_response import HazardResponse
from engine.stats.concordance import Concordance
from engine.stats.cox import fit_cox
from engine.stats.cross_validation import Indices, stratify_by_value
from engine.stats.episodes import Episodes, fit_piecewise_cox
from engine.stats.glm import Floats, Loss, SquaredLoss
from engine.stats.kaplan_meier import SurvivalCurve, estimate_survival
from engine.stats.null_models import NullModel, Scores
from engine.stats.risk_sets import PartialLikelihood, RiskSets
from engine.text import format_count

HORIZON_QUANTILE = 0.75  # of the event times
MAX_LOG_HAZARD = 6.0  # one confident mistake must not decide the cross-validation
# Column names that read as words in a sentence: "the risk of death by 34 months".
EVENT_NOUN = re.compile(r"death|relapse|recurrence|progression", re.I)
TIME_UNIT = re.compile(r"(days|weeks|months|years)( since .*)?", re.I)


class SurvivalFamily(OutcomeFamily):
    title = "Time to an event"
    setting_names = frozenset({"event", "time"})
    has_levels = True
    null_model_name = "Cox regression (Efron's method for ties)"
    tail_method_name = "saddlepoint tails"
    lasso_loss = "cox"
    lasso_loss_name = "Cox partial likelihood (Breslow's method for ties)"
    error_name = "partial-likelihood deviance"

    @property
    def times(self) -> Floats:
        assert self.outcome.times is not None
        return self.outcome.times

    @property
    def events(self) -> Floats:
        return self.outcome.values

    @cached_property
    def curve(self) -> SurvivalCurve:
        return estimate_survival(self.times, self.events)

    @cached_property
    def horizon(self) -> float:
        """The time at which risks are quoted: the median survival or, if earlier, a quantile of the event times."""
        curve = self.curve
        is_late = (curve.survival <= 0.5) | (np.cumsum(curve.event_counts) >= HORIZON_QUANTILE * self.events.sum())
        index = min(int(is_late.argmax()), max(int(np.count_nonzero(curve.survival)) - 1, 0))
        time = float(curve.times[index])
        rounded = float(f"{time:.2g}")
        return rounded if 0 < curve.evaluate(rounded) < 1 and rounded < curve.times[-1] else time

    def get_direction_values(self) -> Floats:
        """Return the martingale residuals of a model without features, which are the log-rank scores."""
        risk_sets = RiskSets(self.times, self.events, self.outcome.cohorts)
        return PartialLikelihood(risk_sets, np.zeros(len(self.times))).residuals

    def get_cohort_settings(self) -> dict[str, Any]:
        return {"outcome_type": "survival", "outcome_order": (), "event": self.outcome.event}

    def create_null_models(self) -> tuple[NullModel, ...]:
        return (partial(fit_piecewise_cox, Episodes.split(self.times, self.events, self.outcome.cohorts)),)

    @property
    def information_fraction(self) -> float:
        return min(1.0, 3 * float(self.events.mean()))

    def _maximize_log_likelihood(self, design: Floats) -> float:
        return -float(fit_cox(RiskSets(self.times, self.events), design[1:].T).likelihood.event_losses.sum())

    def apply_link(self, mean_residuals: Floats, scores: Scores) -> Floats:
        """Return the log ratio of observed to expected events; the observed are taken as the overall mean."""
        return -np.log(np.clip(1 - mean_residuals / self.events.mean(), 0.1, 10))

    def match_scores(self, second: Outcome, level: int) -> tuple[int, int]:
        if second.times is None:
            raise InputError(f"“{second.name}” has no follow-up time in the second cohort.", "Add that column.")
        return 0, 1

    def create_tree_target(self) -> TreeTarget:
        return TreeTarget(self.get_direction_values(), 0)

    def create_ridge_target(self) -> tuple[Loss, Floats]:
        return SquaredLoss(), self.get_direction_values() / np.sqrt(self.events.mean())

    def create_class_labels(self) -> ClassLabels:
        """Return whether the event occurs by `horizon`.

        Of the samples that are censored earlier, a systematic sample gets the event, each with its Kaplan-Meier
        probability. Dropping them, or taking them as event-free, would link the label to whatever shortens follow-up.
        """
        is_case = (self.events > 0) & (self.times <= self.horizon)
        unknown = np.flatnonzero((self.events == 0) & (self.times < self.horizon))
        unknown = unknown[np.argsort(self.times[unknown], kind="stable")]
        probabilities = 1 - self.curve.evaluate(self.horizon) / self.curve.evaluate(self.times[unknown])
        is_case[unknown] = np.diff(np.round(np.cumsum(probabilities)), prepend=0) > 0
        names = f"no event by {self._describe_horizon()}", f"event by {self._describe_horizon()}"
        return ClassLabels(is_case.astype(float), is_case.astype(np.intp), names, is_ordered=True)

    def get_lasso_target(self) -> Floats:
        return np.column_stack([self.times, self.events])

    def stratify_subjects(self, subjects: Indices, fold_count: int, random: np.random.Generator) -> Indices:
        ranks = np.lexsort((self.times, self.events)).argsort().astype(float)
        return stratify_by_value(subjects, ranks, fold_count, random)

    def count_limiting_subjects(self, subjects: Indices) -> int:
        return len(np.unique(subjects[self.events > 0]))

    def compute_errors(self, predictions: Floats, folds: Indices) -> Floats:
        """Return each sample's share of the partial-likelihood deviance, with risk sets within its fold.

        The shares sum to twice the negative log-likelihood plus a constant. Without features they are the squared
        deviance residuals.
        """
        folds = self.outcome.split_folds(folds)
        risk_sets = RiskSets(self.times, self.events, folds, efron=False)
        null, rows = PartialLikelihood(risk_sets, np.zeros(len(folds))), risk_sets.event_rows
        errors = np.empty(predictions.shape[:2])
        for shares, predictor in zip(errors, predictions[..., 0], strict=True):
            centres = (np.bincount(folds, predictor) / np.maximum(np.bincount(folds), 1))[folds]
            likelihood = PartialLikelihood(risk_sets, np.clip(predictor - centres, -MAX_LOG_HAZARD, MAX_LOG_HAZARD))
            shares[:] = -likelihood.residuals
            shares[rows] += likelihood.event_losses - null.event_losses - np.log(null.expected[rows])
        return 2 * errors

    def compute_metric(self, predictions: Floats, baseline: Floats, folds: Indices, subjects: Indices) -> Metric | None:
        concordance = Concordance(self.times, self.events, self.outcome.split_folds(folds))
        if np.isnan(baseline_index := concordance.compute_index(baseline[:, 0])):
            return None
        return Metric("Harrell's C", *concordance.compute_interval(predictions[:, 0], subjects), baseline_index)

    def create_response(self, event: str | None = None) -> HazardResponse:
        quantity = f"risk of {self._describe_event()} by {self._describe_horizon()}"
        return HazardResponse(self.events, self.outcome.event, quantity, times=self.times, horizon=self.horizon)

    def group_samples(self) -> tuple[Indices, tuple[str, ...]]:
        return self.events.astype(np.intp), self.outcome.levels

    def describe_outcome(self) -> str:
        outcome = self.outcome
        return f"the time (“{outcome.time_name}”) to {self._describe_event()}; other follow-up was censored"

    def describe_comparison(self) -> str:
        return f"time to {self._describe_event()} ({self.outcome.time_name})"

    def describe_linear_predictor(self) -> str:
        return f"log hazard of {self._describe_event()}"

    def describe_direction(self) -> str:
        return f"hazard of {self._describe_event()}"

    @property
    def event_count(self) -> int:
        return int(self.events.sum())

    def describe_follow_up(self) -> str:
        """The median follow-up is that of the reverse Kaplan-Meier curve, which deaths do not shorten."""
        curve = estimate_survival(self.times, 1 - self.events)
        medians = curve.times[curve.survival <= 0.5]
        label, time = ("median", medians[0]) if len(medians) else ("longest", curve.times[-1])
        counts = f"{format_count(self.event_count, 'event')}, {len(self.events) - self.event_count:,} censored"
        name = str(self.outcome.time_name)
        unit = name if TIME_UNIT.fullmatch(name) else f"({name})"
        return f"{counts}; {label} follow-up {float(f'{time:.4g}'):,g} {unit}."

    def list_limitations(self) -> list[str]:
        return [
            "Censoring is assumed to be uninformative, and features to be known at the start of follow-up. One that "
            "was recorded later, such as a response to treatment, gives immortal-time bias."
        ]

    def describe_extra_null_models(self) -> str:
        return (
            "Follow-up was split into up to six periods with equal numbers of events. A term's hazard ratio could "
            "differ between them where a score test called for it, and each set was also adjusted for a trend in "
            "time in its members' hazard ratios. Proportional hazards were checked by Grambsch and Therneau's test."
        )

    def create_module_notes(self) -> list[Message]:
        text = (
            t"A module's AUC is for {self._describe_event()} by {self._describe_horizon()}, with the outcomes of "
            t"patients censored earlier imputed from the Kaplan–Meier curve."
        )
        return [Message("module_auc_horizon", text)]

    def _describe_event(self) -> str:
        name, event = self.outcome.name, self.outcome.event
        return name if EVENT_NOUN.fullmatch(name) and event in ("1", "True", "yes", "Yes") else f"{name} “{event}”"

    def _describe_horizon(self) -> str:
        name, horizon = str(self.outcome.time_name), f"{self.horizon:,.6g}"
        return f"{horizon} {name}" if TIME_UNIT.fullmatch(name) else f"{name} = {horizon}"
