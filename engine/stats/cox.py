"""Cox regression with strata and a cluster-robust variance, and the test of proportional hazards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.stats.cross_validation import Indices
from engine.stats.glm import MIN_PENALTY, TOLERANCE, Floats, minimize_newton
from engine.stats.kaplan_meier import estimate_survival
from engine.stats.risk_sets import PartialLikelihood, RiskSets

RANK_TOLERANCE = 1e-10  # on the eigenvalues of an information matrix, relative to the largest


@dataclass(frozen=True, eq=False)
class CoxFit:
    design: Floats  # (samples, columns), centred
    coefficients: Floats  # log hazard ratios
    likelihood: PartialLikelihood

    @cached_property
    def inverse_information(self) -> Floats:
        """The model-based covariance of the coefficients; very large for a coefficient that is not identified."""
        information = self.likelihood.compute_information(self.design)
        return np.linalg.inv(information + MIN_PENALTY * np.eye(len(information)))

    @cached_property
    def schoenfeld_residuals(self) -> Floats:
        """(events, columns): each event's row of the design less the mean of its risk set."""
        return self.design[self.likelihood.risk_sets.event_rows] - self.likelihood.average_samples(self.design)

    @cached_property
    def score_residuals(self) -> Floats:
        """(samples, columns): each sample's contribution to the gradient of the log-likelihood."""
        likelihood, risk_sets = self.likelihood, self.likelihood.risk_sets
        means, rows = likelihood.average_samples(self.design), risk_sets.event_rows
        scores = self.design * likelihood.residuals[:, None] + likelihood.integrate_hazard(means)
        # Tied events share the mean of their risk sets.
        _, ties = np.unique([risk_sets.strata[rows], risk_sets.times[rows]], axis=1, return_inverse=True)
        scores[rows] -= (_sum_groups(means, ties) / np.bincount(ties)[:, None])[ties]
        return scores

    def compute_covariance(self, subjects: Indices | None = None) -> Floats:
        """Return the model-based covariance or, given each sample's subject index, Lin and Wei's robust one."""
        if subjects is None:
            return self.inverse_information
        influence = _sum_groups(self.score_residuals, subjects) @ self.inverse_information
        return influence.T @ influence

    def predict_risks(self, time: float) -> Floats:
        """Return each sample's probability of an event by `time`."""
        likelihood, risk_sets = self.likelihood, self.likelihood.risk_sets
        rows = risk_sets.event_rows
        increments = (risk_sets.times[rows] <= time) / likelihood.totals
        baseline = np.bincount(risk_sets.strata[rows], increments, risk_sets.strata.max() + 1)
        return -np.expm1(-likelihood.risks * baseline[risk_sets.strata])


def fit_cox(
    risk_sets: RiskSets,
    design: Floats,
    *,
    start: Floats | None = None,
    penalty: Floats | float = MIN_PENALTY,
    tolerance: float = TOLERANCE,
    firth: bool = False,
) -> CoxFit:
    """Maximise the partial likelihood. `design` (samples, columns) has full rank and no intercept.

    `start`, `penalty` and `tolerance` are those of `minimize_newton`. `firth` adds Firth's penalty, which keeps the
    coefficients finite if a group has no events.
    """
    design = np.ascontiguousarray(design - design.mean(axis=0))

    def evaluate_loss(coefficients: Floats) -> tuple[float, Floats, Floats]:
        likelihood = PartialLikelihood(risk_sets, design @ coefficients)
        loss, residuals = likelihood.event_losses.sum(), likelihood.residuals
        information = likelihood.compute_information(design)
        if firth:
            information += MIN_PENALTY * np.eye(len(information))
            loss -= np.linalg.slogdet(information)[1] / 2
            residuals += _differentiate_log_determinant(likelihood, design, np.linalg.inv(information)) / 2
        return loss, residuals @ design, information

    coefficients = minimize_newton(
        evaluate_loss, np.zeros(len(design.T)) if start is None else start, penalty, tolerance
    )
    return CoxFit(design, coefficients, PartialLikelihood(risk_sets, design @ coefficients))


def _differentiate_log_determinant(likelihood: PartialLikelihood, design: Floats, covariance: Floats) -> Floats:
    """Return the gradient (samples,) of the information's log determinant in the linear predictor."""
    leverage, means = np.vecdot(design @ covariance, design)[:, None], likelihood.average_samples(design)
    projected = means @ covariance
    event_terms = 2 * np.vecdot(projected, means)[:, None] - likelihood.average_samples(leverage)
    gradient = leverage * likelihood.expected[:, None] + likelihood.integrate_hazard(event_terms)
    return gradient[:, 0] - 2 * np.vecdot(design, likelihood.integrate_hazard(projected))


def check_proportional_hazards(fit: CoxFit, terms: list[Indices]) -> tuple[Floats, Floats]:
    """Return Grambsch and Therneau's chi-square for each of `terms`, as R's `cox.zph` does, and each column's score.

    A term lists columns of the design. The alternative is a log hazard ratio that is linear in the Kaplan-Meier
    estimate. A score is positive if the column's hazard ratio rises with time.
    """
    likelihood, risk_sets = fit.likelihood, fit.likelihood.risk_sets
    curve = estimate_survival(risk_sets.times, risk_sets.events)
    trend = -np.append(1.0, curve.survival)[curve.times.searchsorted(risk_sets.times[risk_sets.event_rows])]
    trend -= trend.mean()
    cross = likelihood.compute_information(fit.design, trend)
    variance = likelihood.compute_information(fit.design, trend**2) - cross @ fit.inverse_information @ cross
    scores = trend @ fit.schoenfeld_residuals
    statistics = np.array(
        [scores[term] @ np.linalg.pinv(variance[np.ix_(term, term)], RANK_TOLERANCE) @ scores[term] for term in terms]
    )
    return np.maximum(statistics, 0), scores


def _sum_groups(values: Floats, groups: Indices) -> Floats:
    sums = np.zeros((groups.max(initial=-1) + 1, values.shape[1]))
    np.add.at(sums, groups, values)
    return sums
