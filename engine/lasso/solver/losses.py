"""The losses of independent samples, as means over the samples and functions of the linear predictor."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit

# The logistic loss flips each label with this probability. The effect on a fit is negligible, but a minimum exists
# even if a covariate, or lambda = 0, separates the classes.
LABEL_SMOOTHING = 1e-10


class SeparableLoss(ABC):
    @abstractmethod
    def compute_weights(self, predictor: np.ndarray) -> np.ndarray:
        """Return the Hessian in `predictor`, which is diagonal."""

    def factor_hessian(
        self, predictor: np.ndarray, store: np.ndarray, slots: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the (store, slots, weights, basis) of a weighted least-squares problem with this loss's Hessian."""
        return store, slots, self.compute_weights(predictor), basis


class SquaredLoss(SeparableLoss):
    """`y` comes with the unpenalised columns projected off, as the stored columns do, so none is left to fit."""

    is_quadratic = True

    def __init__(self, y: np.ndarray, sample_count: int) -> None:
        self.y = y
        self.sample_count = sample_count  # of samples; more than len(y) once the rows are compressed
        self.noise = 1e-13 * np.linalg.norm(y) / sample_count  # gradient rounding error for a unit-norm column

    def compute_residual(self, predictor: np.ndarray) -> np.ndarray:
        return (self.y - predictor) / self.sample_count

    def compute_weights(self, predictor: np.ndarray) -> np.ndarray:
        return np.full(len(predictor), 1 / self.sample_count)

    def compute_change(self, predictor: np.ndarray, step: np.ndarray) -> float:
        return float(step @ (0.5 * step + predictor - self.y)) / self.sample_count


class LogisticLoss(SeparableLoss):
    is_quadratic = False

    def __init__(self, y: np.ndarray) -> None:
        self.signs = 2.0 * y - 1.0
        self.sample_count = len(y)
        self.noise = 10 * LABEL_SMOOTHING / np.sqrt(self.sample_count)

    def compute_residual(self, predictor: np.ndarray) -> np.ndarray:
        return self.signs * (expit(-self.signs * predictor) - LABEL_SMOOTHING) / self.sample_count

    def compute_weights(self, predictor: np.ndarray) -> np.ndarray:
        min_probability = expit(-np.abs(predictor))
        return np.maximum(min_probability * (1 - min_probability), 1e-3 * LABEL_SMOOTHING) / self.sample_count

    def compute_change(self, predictor: np.ndarray, step: np.ndarray) -> float:
        margins, margin_steps = self.signs * predictor, self.signs * step
        if np.abs(margin_steps).max() < 1:  # subtracting two losses would cancel catastrophically for a small step
            changes = np.log1p(expit(-margins) * np.expm1(-margin_steps))
        else:
            changes = np.logaddexp(0, -margins - margin_steps) - np.logaddexp(0, -margins)
        return float(changes.sum() + LABEL_SMOOTHING * margin_steps.sum()) / self.sample_count

    def is_separated(self, predictor: np.ndarray) -> bool:
        """Return whether `predictor` separates the classes."""
        return bool((self.signs * predictor > 0).all())
