"""The regression and the inverse link that go with each of the outcome families' losses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from engine.outcomes import Outcome
from engine.outcomes.survival import SurvivalFamily
from engine.stats.cox import fit_cox
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats, LogisticLoss, Loss, SquaredLoss, fit_glm, minimize_newton
from engine.stats.intervals import Estimate, estimate_mean, estimate_proportion
from engine.stats.kaplan_meier import estimate_survival
from engine.stats.risk_sets import PartialLikelihood, RiskSets

TOLERANCE = 1e-3  # on the Newton decrement
INTERCEPT_PENALTY = 1e-3  # keeps the intercept finite if the training samples lack a class
JOINT_PENALTY, MIN_JOINT_SLOPE = 1.0, 0.1
MIN_FOREST_PROBABILITY = 0.02


@dataclass(frozen=True, eq=False)
class Link(ABC):
    """Bound to the samples of `outcome`. A predictor (..., outputs) is on the scale on which effects add."""

    outcome: Outcome
    reference: Outcome  # of all training samples; it determines the scale and the time horizon

    predicts_risk: ClassVar[bool] = True
    has_complete_labels: ClassVar[bool] = False  # whether `targets` are indicators of classes

    def select_rows(self, rows: Indices) -> Link:
        return type(self)(self.outcome.select_rows(rows), self.reference)

    @property
    def output_count(self) -> int:
        return len(self.reference.family.output_levels) or 1

    @property
    def event_output(self) -> int:
        """The output that `prediction` and the curves refer to."""
        levels = self.reference.family.output_levels
        return levels.index(self.reference.event) if levels else 0

    @property
    @abstractmethod
    def targets(self) -> Floats:
        """The regression targets (outputs, samples) of the forest, on the scale of the loss's gradient."""

    @property
    def lasso_target(self) -> Floats:
        return self.outcome.family.get_lasso_target()

    @abstractmethod
    def fit_regression(self, design: Floats, output: int, penalty: Floats | float) -> Floats:
        """Return the intercept and the ridge coefficients of `design` (columns, samples)."""

    @abstractmethod
    def evaluate_loss(self, predictor: Floats, output: int) -> tuple[float, Floats]:
        """Return the negative log-likelihood and the score residuals (samples,) of `predictor` (samples,)."""

    @abstractmethod
    def compute_expectation(self, predictor: Floats) -> Floats:
        """Return the risk, or the value in the outcome's units."""

    @abstractmethod
    def estimate_observed(self, subjects: Indices) -> Estimate:
        """Return the observed counterpart of the mean expectation of `event_output`."""

    @abstractmethod
    def describe_score(self) -> str:
        """Return how the score of a formula becomes a prediction."""

    def describe_prediction(self) -> str:
        """Return what `compute_expectation` gives for `event_output`."""
        return self.reference.family.create_response().quantity

    def compute_case_weights(self) -> tuple[Floats, Floats]:
        """If `predicts_risk`, return each sample's weight (samples,) as a case and as a control."""
        return self.targets[self.event_output], 1 - self.targets[self.event_output]

    def calibrate_jointly(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Return slopes and intercepts (outputs,) for a `predictor` whose outputs were each fitted alone."""
        return np.ones(self.output_count), np.zeros(self.output_count)

    def convert_forest_mean(self, mean: Floats) -> Floats:
        """Return a mean of `targets` on the scale of a predictor."""
        return mean

    def unscale_predictor(self, predictor: Floats) -> Floats:
        """Return `predictor` in the units that the outcome family's errors and metric expect."""
        return predictor

    def create_external_folds(self) -> Indices:
        """Return the `folds` of the family's metric for samples that one model scored."""
        return np.zeros(len(self.outcome.values), np.intp)

    def build_columns(self, predictor: Floats) -> dict[str, Floats]:
        """Return the columns of a prediction table for `predictor` (samples, outputs); `prediction` is the first."""
        return {"prediction": self.compute_expectation(predictor)[:, self.event_output]}


class _GlmLink(Link):
    loss: ClassVar[Loss]

    def fit_regression(self, design: Floats, output: int, penalty: Floats | float) -> Floats:
        penalties = np.append(INTERCEPT_PENALTY, np.broadcast_to(penalty, len(design)))
        design = np.vstack([np.ones(design.shape[1]), design]).T
        return fit_glm(self.loss, design, self.targets[output], penalty=penalties, tolerance=TOLERANCE).coefficients

    def evaluate_loss(self, predictor: Floats, output: int) -> tuple[float, Floats]:
        total, mean, _ = self.loss.evaluate(predictor, self.targets[output])
        return total, self.targets[output] - mean


class LogitLink(_GlmLink):
    loss = LogisticLoss()
    has_complete_labels = True

    @cached_property
    def targets(self) -> Floats:
        levels = self.reference.family.output_levels or (self.reference.event,)
        return np.array([self.outcome.values == self.reference.levels.index(level) for level in levels], float)

    def compute_expectation(self, predictor: Floats) -> Floats:
        return np.asarray(scipy.special.expit(predictor))

    def estimate_observed(self, subjects: Indices) -> Estimate:
        return estimate_proportion(self.targets[self.event_output], subjects)

    def describe_score(self) -> str:
        return f"the {self.describe_prediction()} is 1 / (1 + exp(−score))"

    def describe_prediction(self) -> str:
        return f"probability of {self.reference.name} “{self.reference.event}”"

    def convert_forest_mean(self, mean: Floats) -> Floats:
        return np.asarray(scipy.special.logit(MIN_FOREST_PROBABILITY + mean * (1 - 2 * MIN_FOREST_PROBABILITY)))


class OneAgainstRestLink(LogitLink):
    def describe_score(self) -> str:
        return "a class's probability is exp(score), divided by the sum of that over the classes"

    def calibrate_jointly(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Fit a multinomial model with one slope, which is shrunk towards 1, and an intercept for each class."""
        count, observed = self.output_count, self.targets.T
        design = np.dstack([predictor, np.broadcast_to(np.eye(count), (*predictor.shape, count))])

        def evaluate(coefficients: Floats) -> tuple[float, Floats, Floats]:
            log_probabilities = scipy.special.log_softmax(predictor + design @ coefficients, axis=1)
            probabilities = np.exp(log_probabilities)[..., None]
            centred = design - (design * probabilities).sum(axis=1, keepdims=True)
            hessian = np.tensordot(centred * probabilities, centred, ((0, 1), (0, 1)))
            return -(observed * log_probabilities).sum(), np.tensordot(observed, centred), hessian

        change = minimize_newton(evaluate, np.zeros(count + 1), JOINT_PENALTY, TOLERANCE)
        return np.full(count, max(1 + change[0], MIN_JOINT_SLOPE)), change[1:]

    def unscale_predictor(self, predictor: Floats) -> Floats:
        return np.asarray(scipy.special.logit(np.clip(self.compute_expectation(predictor), 1e-300, 1 - 1e-15)))

    def compute_expectation(self, predictor: Floats) -> Floats:
        return np.asarray(scipy.special.softmax(predictor, axis=-1))

    def build_columns(self, predictor: Floats) -> dict[str, Floats]:
        by_level = zip(self.reference.levels, self.compute_expectation(predictor).T, strict=True)
        return super().build_columns(predictor) | {f"probability_{level}": values for level, values in by_level}


class IdentityLink(_GlmLink):
    """A predictor is in standard deviations from the mean of `reference`."""

    loss = SquaredLoss()
    predicts_risk = False

    @cached_property
    def _moments(self) -> tuple[float, float, float]:
        """The mean, the SD, and the value that users know the lowest grade by (0 for a number)."""
        family, values = self.reference.family, self.reference.values
        scaled, offset = values / family.scale, family.create_response().values[0] - values[0]
        return scaled.mean() * family.scale, scaled.std() * family.scale, offset

    @cached_property
    def targets(self) -> Floats:
        return (self.outcome.values[None] - self._moments[0]) / self._moments[1]

    @property
    def lasso_target(self) -> Floats:
        return self.targets[0]

    def unscale_predictor(self, predictor: Floats) -> Floats:
        return self._moments[0] + self._moments[1] * predictor

    def compute_expectation(self, predictor: Floats) -> Floats:
        return self.unscale_predictor(predictor) + self._moments[2]

    def estimate_observed(self, subjects: Indices) -> Estimate:
        mean, sd, offset = self._moments
        return estimate_mean(self.targets[0] + (mean + offset) / sd, subjects).multiply(sd)

    def describe_score(self) -> str:
        return f"it is the predicted {self.describe_prediction()}"

    def create_external_folds(self) -> Indices:
        return np.arange(len(self.outcome.values))  # R² is then relative to the mean of the other samples


class CoxLink(Link):
    """A predictor is the log cumulative hazard at the horizon, so its intercept holds the baseline hazard."""

    @cached_property
    def _risk_sets(self) -> RiskSets:
        return RiskSets(SurvivalFamily(self.outcome).times, self.outcome.values)

    @cached_property
    def horizon(self) -> float:
        return SurvivalFamily(self.reference).horizon

    @cached_property
    def targets(self) -> Floats:
        return self.outcome.response[None]

    def fit_regression(self, design: Floats, output: int, penalty: Floats | float) -> Floats:
        # A zero column lets a model without terms be fitted too.
        penalties = np.append(1.0, np.broadcast_to(penalty, len(design)))
        padded = np.vstack([np.zeros(design.shape[1]), design]).T
        fit = fit_cox(self._risk_sets, padded, penalty=penalties, tolerance=TOLERANCE)
        predictor, risks = padded @ fit.coefficients, fit.predict_risks(self.horizon)
        row = int(np.abs(risks - 0.5).argmin())
        intercept = np.log(-np.log1p(-np.clip(risks[row], 1e-12, 1 - 1e-12))) - predictor[row]
        return np.append(intercept, fit.coefficients[1:])

    def evaluate_loss(self, predictor: Floats, output: int) -> tuple[float, Floats]:
        likelihood = PartialLikelihood(self._risk_sets, predictor - predictor.mean())
        return float(likelihood.event_losses.sum()), likelihood.residuals

    def compute_expectation(self, predictor: Floats) -> Floats:
        return -np.expm1(-np.exp(np.minimum(predictor, 10)))

    def estimate_observed(self, subjects: Indices) -> Estimate:
        clusters = subjects if len(np.unique(subjects)) < len(subjects) else None
        curve = estimate_survival(SurvivalFamily(self.outcome).times, self.outcome.values, clusters)
        survival = curve.estimate_at(self.horizon)
        return Estimate(1 - survival.value, 1 - survival.high, 1 - survival.low)

    def describe_score(self) -> str:
        return f"the {self.describe_prediction()} is 1 − exp(−exp(score))"

    def compute_case_weights(self) -> tuple[Floats, Floats]:
        """Weight by the inverse probability of remaining uncensored; an event precedes a censoring at its time."""
        times, is_event = SurvivalFamily(self.outcome).times, self.outcome.values > 0
        censoring = estimate_survival(np.where(is_event, np.nextafter(times, -np.inf), times), ~is_event)
        is_case = is_event & (times <= self.horizon)
        uncensored = censoring.evaluate(np.where(is_case, np.nextafter(times, -np.inf), self.horizon))
        weights = 1 / np.maximum(uncensored, 1e-12)
        return weights * is_case, weights * (times > self.horizon)

    def build_columns(self, predictor: Floats) -> dict[str, Floats]:
        return {"prediction": predictor[:, 0], f"risk_by_{self.horizon:g}": self.compute_expectation(predictor[:, 0])}


LINKS: dict[str, type[Link]] = {
    "logistic": LogitLink,
    "one-against-rest": OneAgainstRestLink,
    "squared": IdentityLink,
    "cox": CoxLink,
}


def create_link(reference: Outcome, outcome: Outcome | None = None) -> Link:
    """Return the link of the training outcome `reference`, bound to `outcome` or else to `reference`."""
    return LINKS[reference.family.lasso_loss](outcome or reference, reference)
