"""95% confidence intervals for means, proportions, AUCs and contrasts of a GLM's coefficients.

`subjects` holds each sample's subject index, or is None if the samples are independent. SciPy's Wilson interval takes
only integer counts, whereas repeated samples give a fractional effective sample size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import scipy
from numpy.typing import NDArray

from engine.stats.glm import Floats, GlmFit

CONFIDENCE = 0.95
NORMAL_QUANTILE = NormalDist().inv_cdf(0.5 + CONFIDENCE / 2)
DRAW_COUNT = 20_000


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% CI; the bounds are NaN if the data give none."""

    value: float
    low: float
    high: float

    def exponentiate(self) -> Estimate:
        return Estimate(*np.exp(np.clip([self.value, self.low, self.high], -700, 700)).tolist())

    def multiply(self, factor: float) -> Estimate:
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


class ContrastEstimator:
    """Estimates contrasts (columns,) of a fit's coefficients.

    Independent samples of a distribution without dispersion use the model variance. All else uses the
    leave-one-subject-out sandwich (HC3, or Mancl and DeRouen's) and Student's t on the effective number of subjects.
    """

    def __init__(self, fit: GlmFit, subjects: NDArray[np.intp] | None) -> None:
        self._fit = fit
        self._bread = fit.inverse_information
        self.is_model_based = not fit.has_dispersion and subjects is None
        self._subjects = np.arange(len(fit.response)) if subjects is None else renumber_subjects(subjects)
        if not self.is_model_based:
            self._influence = self._compute_influence()

    def _compute_influence(self) -> Floats:
        design, weights, subjects = self._fit.design, self._fit.weights, self._subjects
        projection, scores = design @ self._bread, self._fit.scores @ self._bread
        if subjects.max() + 1 == len(subjects):
            leverage = (projection * design).sum(axis=1) * weights
            return scores / np.maximum(1 - leverage, 1e-8)[:, None]
        influence = []
        for rows in np.split(np.argsort(subjects, kind="stable"), np.cumsum(np.bincount(subjects))[:-1]):
            leverage = projection[rows].T @ (design[rows] * weights[rows, None])
            complement = np.eye(len(leverage)) * (1 + 1e-10) - leverage
            influence.append(np.linalg.solve(complement, scores[rows].sum(axis=0)))
        return np.array(influence)

    def _compute_covariance(self, contrasts: Floats) -> Floats:
        model = contrasts @ self._bread @ contrasts.T
        if self.is_model_based:
            return model
        influence = self._influence @ contrasts.T
        sandwich = influence.T @ influence
        if self._fit.is_penalized:  # the sandwich variance of a cell with a constant outcome is zero
            np.fill_diagonal(sandwich, np.maximum(np.diag(sandwich), np.diag(model)))
        return sandwich

    def _compute_quantile(self, contrast: Floats) -> float:
        if self.is_model_based:
            return NORMAL_QUANTILE
        return _compute_student_quantile(self._split_variance(contrast))

    def _split_variance(self, contrast: Floats) -> Floats:
        """Return each subject's contribution to the model variance of `contrast`."""
        projection = self._fit.design @ self._bread @ contrast
        return np.bincount(self._subjects, projection**2 * self._fit.weights)

    def compute_standard_error(self, contrast: Floats) -> float:
        return float(np.sqrt(self._compute_covariance(contrast[None])[0, 0]))

    def estimate_contrast(self, contrast: Floats) -> Estimate:
        value = float(contrast @ self._fit.coefficients)
        margin = self._compute_quantile(contrast) * self.compute_standard_error(contrast)
        if margin <= 1e-10 * np.abs(self._fit.response).max():
            return Estimate(value, np.nan, np.nan)
        return Estimate(value, value - margin, value + margin)

    def compute_wald_p_value(self, contrasts: Floats) -> float:
        """Return p for all `contrasts` (contrasts, columns) being zero; NaN if their covariance is singular."""
        values, covariance = contrasts @ self._fit.coefficients, self._compute_covariance(contrasts)
        if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] <= 1e-20:
            return np.nan
        statistic = values @ np.linalg.solve(covariance, values)
        if self.is_model_based:
            return float(scipy.special.chdtrc(len(values), statistic))
        degrees_of_freedom = min(_count_degrees_of_freedom(self._split_variance(row)) for row in contrasts)
        return float(scipy.special.fdtrc(len(values), degrees_of_freedom, statistic / len(values)))

    def draw_contrasts(self, contrasts: Floats) -> Floats:
        """Return seeded joint normal draws (DRAW_COUNT, contrasts) that are as wide as the contrasts' intervals."""
        variances, axes = np.linalg.eigh(self._compute_covariance(contrasts))
        noise = np.random.default_rng(0).standard_normal((DRAW_COUNT, len(contrasts)))
        inflation = np.array([self._compute_quantile(contrast) for contrast in contrasts]) / NORMAL_QUANTILE
        return contrasts @ self._fit.coefficients + noise @ (axes * np.abs(variances) ** 0.5).T * inflation


def renumber_subjects(subjects: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return `subjects` numbered from 0 without gaps."""
    return np.unique(subjects, return_inverse=True)[1]


def estimate_mean(values: Floats, subjects: NDArray[np.intp] | None) -> Estimate:
    """Return the mean of `values` (samples,) with Student's interval, clustered by subject."""
    mean, (variance, quantile) = float(values.mean()), _compute_clustered_variance(values, subjects)
    return Estimate(mean, mean - quantile * variance**0.5, mean + quantile * variance**0.5)


def estimate_proportion(events: Floats, subjects: NDArray[np.intp] | None) -> Estimate:
    """Return the mean of `events` (samples,), each 0 or 1, with Wilson's interval at the effective sample size."""
    proportion, quantile = float(events.mean()), NORMAL_QUANTILE
    size: float = len(events) if subjects is None else len(np.unique(subjects))
    if 1 < size < len(events) and 0 < proportion < 1:
        variance, quantile = _compute_clustered_variance(events, subjects)
        size = min(len(events), proportion * (1 - proportion) / max(variance, 1e-300))
    shrinkage = quantile**2 / size
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    margin = (shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4) ** 0.5 / (1 + shrinkage)
    return Estimate(proportion, max(centre - margin, 0.0), min(centre + margin, 1.0))


def compute_auc_interval(auc: float, case_count: float, control_count: float) -> tuple[float, float, float]:
    """Return `auc` and Newcombe's score interval, on Hanley and McNeil's variance."""
    if np.isnan(auc):
        return 0.5, 0.0, 1.0

    def compute_variance(truth: Floats) -> Floats:
        overlap = ((1 - truth) / (2 - truth) + truth / (1 + truth)) * ((case_count + control_count) / 2 - 1)
        return truth * (1 - truth) * (1 + overlap) / (case_count * control_count)

    return compute_score_interval(auc, compute_variance)


def compute_score_interval(estimate: float, compute_variance: Callable[[Floats], Floats]) -> tuple[float, float, float]:
    """Return `estimate` and the range of true values in [0, 1] that a score test does not reject, to 1e-4."""
    estimate = float(np.clip(estimate, 0, 1))
    truths = np.append(np.linspace(0, 1, 10_001), estimate)
    compatible = truths[(truths - estimate) ** 2 <= NORMAL_QUANTILE**2 * compute_variance(truths)]
    return estimate, float(compatible.min()), float(compatible.max())


def _compute_clustered_variance(values: Floats, subjects: NDArray[np.intp] | None) -> tuple[float, float]:
    """Return the variance of the mean and Student's quantile; NaN for one subject or constant `values`."""
    subjects = np.arange(len(values)) if subjects is None else renumber_subjects(subjects)
    sizes = np.bincount(subjects)
    if len(sizes) < 2 or np.ptp(values) == 0:
        return np.nan, np.nan
    totals = np.bincount(subjects, values - values.mean())
    return float((totals**2 / (1 - sizes / len(values))).sum()) / len(values) ** 2, _compute_student_quantile(sizes)


def _count_degrees_of_freedom(contributions: NDArray[np.number]) -> float:
    """Return Satterthwaite's degrees of freedom for the subjects' `contributions` to a variance."""
    return max(float(contributions.sum() ** 2 / (contributions**2).sum() - 1), 1)


def _compute_student_quantile(contributions: NDArray[np.number]) -> float:
    return float(scipy.special.stdtrit(_count_degrees_of_freedom(contributions), 0.5 + CONFIDENCE / 2))
