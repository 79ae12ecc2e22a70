"""Generalised linear models: a loss for each distribution, and the Newton solver that every likelihood shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_ITERATIONS = 100
TOLERANCE = 1e-16  # on the Newton decrement
MIN_PENALTY = 1e-11  # keeps the information matrix invertible when the classes are separable
MIN_WEIGHT = 1e-12
RIDGE_GRADIENT_TOLERANCE = 1e-4  # on the gradient of the mean loss, as in scikit-learn


class Loss(Protocol):
    """The negative log-likelihood of a distribution with its canonical link."""

    has_dispersion: bool  # whether the variance must be estimated from the residuals

    def evaluate(self, predictor: Floats, response: Floats) -> tuple[float, Floats, Floats]:
        """Return the summed loss, the fitted means and the IRLS weights. All arrays are (samples,)."""


class SquaredLoss:
    has_dispersion = True

    def evaluate(self, predictor: Floats, response: Floats) -> tuple[float, Floats, Floats]:
        return np.square(response - predictor).sum() / 2, predictor, np.ones(len(predictor))


class LogisticLoss:
    has_dispersion = False

    def evaluate(self, predictor: Floats, response: Floats) -> tuple[float, Floats, Floats]:
        mean = scipy.special.expit(predictor)
        loss = (np.log1p(np.exp(-np.abs(predictor))) + np.maximum(predictor, 0) - response * predictor).sum()
        return loss, mean, np.maximum(mean * (1 - mean), MIN_WEIGHT)


class PoissonLoss:
    has_dispersion = True

    def evaluate(self, predictor: Floats, response: Floats) -> tuple[float, Floats, Floats]:
        predictor = np.minimum(predictor, 300)
        mean = np.exp(predictor)
        return mean.sum() - response @ predictor, mean, mean


@dataclass(frozen=True, eq=False)
class GlmFit:
    design: Floats  # (samples, columns)
    response: Floats
    coefficients: Floats
    fitted: Floats  # the mean of each sample
    weights: Floats
    has_dispersion: bool
    is_penalized: bool  # by Firth's method

    @property
    def residuals(self) -> Floats:
        return self.response - self.fitted

    @property
    def scores(self) -> Floats:
        """Each sample's contribution to the gradient of the log-likelihood: (samples, columns)."""
        return self.design * self.residuals[:, None]

    @cached_property
    def inverse_information(self) -> Floats:
        return np.linalg.inv(_compute_information(self.design, self.weights) + MIN_PENALTY * np.eye(len(self.design.T)))


def minimize_newton(
    evaluate: Callable[[Floats], tuple[float, Floats, Floats]], start: Floats, penalty: Floats | float, tolerance: float
) -> Floats:
    """Return the coefficients that minimise a loss plus `penalty * coefficients**2 / 2`, with step halving.

    `evaluate` maps coefficients to the loss, its negative gradient and its Hessian. Iteration begins at `start` and
    ends when the Newton decrement is below `tolerance`.
    """
    penalty = np.broadcast_to(penalty, start.shape)
    coefficients, step, best_loss = start, np.zeros(len(start)), np.inf
    for _ in range(MAX_ITERATIONS):
        trial = coefficients + step
        loss, negative_gradient, hessian = evaluate(trial)
        loss += float(penalty @ trial**2) / 2
        if not loss <= best_loss + 1e-12 * (1 + abs(best_loss)):  # the margin allows for rounding
            step /= 2
            continue
        coefficients, best_loss = trial, loss
        negative_gradient = negative_gradient - penalty * coefficients
        step = np.linalg.solve(hessian + np.diag(penalty), negative_gradient)
        if step @ negative_gradient < tolerance:
            return coefficients + step
    return coefficients


def fit_glm(
    loss: Loss,
    design: Floats,
    response: Floats,
    *,
    start: Floats | None = None,
    penalty: Floats | float = MIN_PENALTY,
    tolerance: float = TOLERANCE,
    firth: bool = False,
) -> GlmFit:
    """Fit `response` (samples,) to the full-rank `design` (samples, columns) by maximum likelihood.

    `start`, `penalty` and `tolerance` are those of `minimize_newton`. `firth` adds Firth's penalty to a logistic loss,
    which keeps the coefficients finite under separation.
    """

    def evaluate_loss(coefficients: Floats) -> tuple[float, Floats, Floats]:
        total, mean, weights = loss.evaluate(design @ coefficients, response)
        residuals, information = response - mean, _compute_information(design, weights)
        if firth:
            information += MIN_PENALTY * np.eye(len(information))
            leverage = np.vecdot(design @ np.linalg.inv(information), design) * weights
            total -= np.linalg.slogdet(information)[1] / 2
            residuals += leverage * (0.5 - mean)
            information = _compute_information(design, weights * (1 + leverage))
        return total, residuals @ design, information

    if isinstance(loss, SquaredLoss) and np.all(penalty == MIN_PENALTY):
        coefficients = np.linalg.lstsq(design, response)[0]  # more accurate than the normal equations
    else:
        coefficients = minimize_newton(
            evaluate_loss, np.zeros(len(design.T)) if start is None else start, penalty, tolerance
        )
    _, mean, weights = loss.evaluate(design @ coefficients, response)
    return GlmFit(design, response, coefficients, mean, weights, loss.has_dispersion, firth)


def fit_wide_ridge(
    loss: Loss, design: NDArray[np.float32], response: Floats, penalty: float, check_cancelled: Callable[[], None]
) -> Floats:
    """Return the ridge coefficients (columns,) of a model with an unpenalised intercept, by L-BFGS.

    For a `design` (samples, columns) whose Hessian would be too large. `check_cancelled` is called in each iteration.
    """

    def evaluate_loss(parameters: Floats) -> tuple[float, Floats]:
        check_cancelled()
        intercept, coefficients = parameters[0], parameters[1:]
        total, mean, _ = loss.evaluate((design @ coefficients.astype(np.float32)).astype(float) + intercept, response)
        errors = mean - response
        gradient = np.append(errors.sum(), errors.astype(np.float32) @ design + penalty * coefficients)
        return (total + penalty * float(coefficients @ coefficients) / 2) / len(design), gradient / len(design)

    start = np.zeros(design.shape[1] + 1)
    options = {"gtol": RIDGE_GRADIENT_TOLERANCE}
    return scipy.optimize.minimize(evaluate_loss, start, jac=True, method="L-BFGS-B", options=options).x[1:]


def drop_dependent_columns(design: Floats) -> Floats:
    """Return `design` (samples, columns) without the columns that earlier columns span."""
    basis = np.empty((len(design), 0))
    kept = []
    for index, column in enumerate(design.T):
        residual = column - basis @ (basis.T @ column)
        if np.linalg.norm(residual) > 1e-6 * np.linalg.norm(column):
            basis = np.column_stack([basis, residual / np.linalg.norm(residual)])
            kept.append(index)
    return design[:, kept]


def _compute_information(design: Floats, weights: Floats) -> Floats:
    return (design.T * weights) @ design
