"""Cox's negative log partial likelihood, as a mean over the samples. Ties follow Breslow, as in glmnet."""

import numpy as np
from numpy import ndarray as Array

from engine.kernels import kernel
from engine.stats.risk_sets import PartialLikelihood, RiskSets

# The loss includes RIDGE / 2 times the variance of the predictor. The effect on a fit is negligible, but a minimum
# exists even if a covariate, or lambda = 0, orders the events perfectly.
RIDGE = 1e-10


class CoxLoss:
    is_quadratic = False

    def __init__(self, y: Array) -> None:
        """The columns of `y` are the time, the event indicator and, optionally, the stratum."""
        self.risk_sets = RiskSets(y[:, 0], y[:, 1], y[:, 2] if y.shape[1] > 2 else None, efron=False)
        self.sample_count = len(y)
        self.noise = 100 * RIDGE / np.sqrt(self.sample_count)
        self._order = self.risk_sets.order[::-1].copy()
        self._is_first = np.diff(self.risk_sets.strata[self._order], prepend=np.inf) != 0
        self._likelihood = PartialLikelihood(self.risk_sets, np.empty(0))

    def _evaluate(self, predictor: Array) -> PartialLikelihood:
        """The solver asks several times about one `predictor` array, and never changes it in place."""
        likelihood = self._likelihood
        if likelihood.predictor is not predictor:
            likelihood = self._likelihood = PartialLikelihood(self.risk_sets, predictor)
        return likelihood

    def compute_residual(self, predictor: Array) -> Array:
        return (
            self._evaluate(predictor).residuals - RIDGE * (predictor - predictor.sum() / self.sample_count)
        ) / self.sample_count

    def factor_hessian(self, predictor: Array, store: Array, slots: Array, basis: Array) -> tuple[Array, ...]:
        """Return the (store, slots, weights, basis) of a weighted least-squares problem with this loss's Hessian.

        Risk sets are nested, so Welford's update turns the sum of their covariances into one square for each sample:
        that of its distance from the mean of the samples that outlast it. The usual diagonal bound converges slowly.
        """
        likelihood = self._evaluate(predictor)
        fractions, weights = _compute_weights(likelihood.risks, likelihood.expected, self._order, self._is_first)
        columns = _subtract_running_means(store, slots, self._order, fractions)
        basis = _subtract_running_means(basis, np.arange(len(basis)), self._order, fractions)
        return columns, np.arange(len(slots)), weights, basis

    def compute_change(self, predictor: Array, step: Array) -> float:
        likelihood = self._evaluate(predictor)
        step = step - step.sum() / self.sample_count
        if np.abs(step).max() < 1:  # subtracting two losses would cancel catastrophically for a small step
            growth = self.risk_sets.sum_samples(likelihood.risks * np.expm1(step)) / likelihood.totals
            change = np.log1p(growth).sum() - step @ self.risk_sets.events
        else:
            change = (PartialLikelihood(self.risk_sets, predictor + step).event_losses - likelihood.event_losses).sum()
        return float(change + RIDGE * (step @ (predictor + step / 2))) / self.sample_count

    def is_separated(self, predictor: Array) -> bool:
        """Return whether `predictor` orders the events perfectly, or there are none."""
        return bool(self._evaluate(predictor).event_losses.sum() < 1e-3)


@kernel
def _compute_weights(risks: Array, expected: Array, order: Array, is_first: Array) -> tuple[Array, Array]:
    """Return, in this `order`, each sample's fraction of its stratum's risk so far, and its weight in the Hessian."""
    fractions, weights, total = np.empty(len(order)), np.empty(len(order)), 0.0
    for index, sample in enumerate(order):
        previous = 0.0 if is_first[index] else total
        total = previous + risks[sample]
        fractions[index] = risks[sample] / total
        weights[index] = (expected[sample] * previous / total + RIDGE) / len(order)
    weights[0] = 1 / len(order)  # the loss does not depend on the intercept, so any curvature serves for it
    return fractions, weights


@kernel(fastmath={"contract"})
def _subtract_running_means(store: Array, slots: Array, order: Array, fractions: Array) -> Array:
    """Return (slots, samples in `order`): each value less the risk-weighted mean of the values before it."""
    differences, means = np.empty((len(slots), len(order))), np.zeros(4)
    for start in range(0, len(slots), 4):  # four independent recurrences hide each other's latency
        means[:] = 0.0
        for index in range(len(order)):
            sample, fraction = np.uint64(order[index]), fractions[index]
            for lane in range(4):
                row = np.uint64(min(start + lane, len(slots) - 1))
                differences[row, index] = difference = store[np.uint64(slots[row]), sample] - means[lane]
                means[lane] += fraction * difference
    return differences
