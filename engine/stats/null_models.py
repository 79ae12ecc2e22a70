"""The null models of a score test.

Each function takes the outcome (samples,), a `design` (columns, samples) whose first row is the intercept and whose
other rows are standardised, and the coefficients `start` of a fit to a prefix of that design, which may be empty.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from engine.stats.glm import Floats, GlmFit, LogisticLoss, Loss, PoissonLoss, fit_glm, minimize_newton

RIDGE = 0.1  # on standardised columns: keeps a fit finite when the classes are separable, and little more
TOLERANCE = 1e-3  # on the Newton decrement
MIN_PROBABILITY = 1e-6
ROBUST_CUTOFF = 1.5  # in robust standard deviations: larger residuals are down-weighted
MIN_NOISE = 0.02  # of the outcome's spread: the residuals of a near-perfect fit are approximation error, not noise


@dataclass(frozen=True, eq=False)
class Scores:
    """Per sample, the derivative of the log-likelihood in one linear predictor, and its variance."""

    residual: Floats
    variance: Floats
    # With these two (samples, levels), a test uses saddlepoint tails; without them, a sandwich variance.
    probabilities: Floats | None = None
    by_level: Floats | None = None  # the residual that each level would have given


@dataclass(frozen=True, eq=False)
class NullFit:
    scores: tuple[Scores, ...]  # one per class if there are three or more; else one
    coefficients: Floats  # those of the design's last column come last, so that a longer design can start from them
    trends: tuple[Scores, ...] = ()  # for survival times, the scores of a coefficient's linear change with time
    log_likelihood: float = np.nan  # of the models for classes and grades


type NullModel = Callable[[Floats, Floats], NullFit]  # a function below, with its outcome bound by `partial`


def fit_robust_linear(values: Floats, design: Floats, start: Floats) -> NullFit:
    """Fit a regression with a bounded score, so that outliers neither cause nor mask a finding.

    The scale is re-estimated in each iteration, so there is no fixed loss for `minimize_newton`.
    """
    centred = values - np.median(values)
    spread = np.median(np.abs(centred[centred != 0]))
    coefficients = _pad_coefficients(start, len(design))
    errors = centred - coefficients @ design
    for _ in range(30):
        size = np.abs(errors)
        median_size = np.partition(size, len(size) // 2)[len(size) // 2]
        scale = ROBUST_CUTOFF * max(1.48 * median_size, 0.5 * np.minimum(size, 5 * spread).mean(), MIN_NOISE * spread)
        scaled = np.maximum(size / scale, 1e-6)
        weighted = design * (np.tanh(scaled) / scaled)
        coefficients[:] = np.linalg.solve(weighted @ design.T + 1e-6 * np.eye(len(design)), weighted @ centred)
        previous_errors, errors = errors, centred - coefficients @ design
        if np.abs(errors - previous_errors).mean() < 2e-3 * scale:
            break
    residual = np.tanh(errors / scale)
    return NullFit((Scores(residual, np.full(len(values), max(np.mean(residual**2), 0.05))),), coefficients)


def fit_quasi_poisson(counts: Floats, design: Floats, start: Floats) -> NullFit:
    """Fit a log-linear model with an estimated dispersion."""
    fit = _fit_ridge(PoissonLoss(), counts, design, start if len(start) else np.log([counts.mean()]))
    mean = np.maximum(fit.fitted, MIN_PROBABILITY)
    dispersion = max(np.sum((counts - mean) ** 2) / mean.sum(), MIN_NOISE)
    return NullFit((Scores(counts - mean, dispersion * mean),), fit.coefficients)


def fit_logistic(events: Floats, design: Floats, start: Floats) -> NullFit:
    """Fit a logistic regression to `events`, which are 0 or 1."""
    fit = _fit_ridge(LogisticLoss(), events, design, start)
    loss = LogisticLoss().evaluate(fit.coefficients @ design, events)[0]
    return NullFit((_compute_bernoulli_scores(events, fit.fitted),), fit.coefficients, (), -loss)


def fit_multinomial(codes: NDArray[np.intp], design: Floats, start: Floats) -> NullFit:
    """Fit a multinomial logistic regression, in contrasts that treat all classes alike."""
    class_count = int(codes.max()) + 1
    free, width = class_count - 1, len(design)
    contrasts = np.tri(free, class_count) - np.eye(free, class_count, 1) * np.arange(1, class_count)[:, None]
    contrasts /= np.sqrt(2 * (contrasts**2).sum(axis=1, keepdims=True))
    observed = (codes == np.arange(class_count)[:, None]).astype(float)

    def compute_probabilities(coefficients: Floats) -> Floats:
        logits = (coefficients.reshape(width, free) @ contrasts).T @ design
        odds = np.exp(logits - logits.max(axis=0))
        return odds / odds.sum(axis=0)

    def evaluate_loss(coefficients: Floats) -> tuple[float, Floats, Floats]:
        probabilities = compute_probabilities(coefficients)
        mean = contrasts @ probabilities
        hessian = np.empty((width, free, width, free))
        for first in range(free):
            for second in range(first + 1):
                weight = (contrasts[first] * contrasts[second]) @ probabilities - mean[first] * mean[second]
                hessian[:, first, :, second] = hessian[:, second, :, first] = (design * weight) @ design.T
        negative_gradient = design @ (contrasts @ observed - mean).T
        loss = -np.log((probabilities * observed).sum(axis=0) + 1e-300).sum()
        return loss, negative_gradient.ravel(), hessian.reshape(width * free, -1)

    start = _pad_coefficients(start, width * free)
    coefficients = minimize_newton(evaluate_loss, start, _create_penalty(len(start), free), TOLERANCE)
    probabilities = compute_probabilities(coefficients)
    scores = map(_compute_bernoulli_scores, observed, probabilities, strict=True)
    return NullFit(tuple(scores), coefficients, (), _sum_log_probabilities(probabilities.T, codes))


def fit_proportional_odds(codes: NDArray[np.intp], design: Floats, start: Floats) -> NullFit:
    """Fit a cumulative logit model. Effects add on a latent scale, so a floor or a ceiling is no interaction."""
    steps = int(codes.max())
    slopes = design[1:]  # the thresholds replace the intercept
    above = np.vstack([codes == np.arange(steps)[:, None], -slopes])
    below = np.vstack([codes - 1 == np.arange(steps)[:, None], -slopes])

    def evaluate_loss(coefficients: Floats) -> tuple[float, Floats, Floats]:
        upper = np.where(codes == steps, 1.0, scipy.special.expit(coefficients @ above))
        lower = np.where(codes == 0, 0.0, scipy.special.expit(coefficients @ below))
        probability = np.maximum(upper - lower, 1e-12)
        rise, fall = upper * (1 - upper) / probability, lower * (1 - lower) / probability
        scores = above * rise - below * fall
        curvature = (above * (rise * (1 - 2 * upper))) @ above.T - (below * (fall * (1 - 2 * lower))) @ below.T
        return -np.log(probability).sum(), scores.sum(axis=1), scores @ scores.T - curvature

    if not len(start):
        fraction = np.cumsum(np.bincount(codes))[:-1] / len(codes)
        start = np.log(fraction / (1 - fraction))
    start = _pad_coefficients(start, len(above))
    coefficients = minimize_newton(evaluate_loss, start, _create_penalty(len(start), steps), TOLERANCE)
    thresholds = np.concatenate([[-np.inf], coefficients[:steps], [np.inf]])
    cumulative = scipy.special.expit(thresholds - (coefficients[steps:] @ slopes)[:, None])
    probabilities = np.maximum(np.diff(cumulative, axis=1), MIN_PROBABILITY)
    by_level = cumulative[:, 1:] + cumulative[:, :-1] - 1
    residual, variance = by_level[np.arange(len(codes)), codes], (probabilities * by_level**2).sum(axis=1)
    return NullFit(
        (Scores(residual, variance, probabilities, by_level),),
        coefficients,
        (),
        _sum_log_probabilities(probabilities, codes),
    )


def _sum_log_probabilities(probabilities: Floats, codes: NDArray[np.intp]) -> float:
    return float(np.log(probabilities[np.arange(len(codes)), codes] + 1e-300).sum())


def _fit_ridge(loss: Loss, response: Floats, design: Floats, start: Floats) -> GlmFit:
    start, penalty = _pad_coefficients(start, len(design)), _create_penalty(len(design), 1)
    return fit_glm(loss, design.T, response, start=start, penalty=penalty, tolerance=TOLERANCE)


def _compute_bernoulli_scores(events: Floats, probability: Floats) -> Scores:
    probability = np.clip(probability, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return Scores(
        events - probability,
        probability * (1 - probability),
        np.column_stack([1 - probability, probability]),
        np.column_stack([-probability, 1 - probability]),
    )


def _pad_coefficients(start: Floats, length: int) -> Floats:
    return np.concatenate([start, np.zeros(length - len(start))])


def _create_penalty(length: int, intercept_count: int) -> Floats:
    return np.where(np.arange(length) < intercept_count, 1e-6, RIDGE)
