"""The risk sets of right-censored times, as a linear operator from samples to events and its transpose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats

MIN_LOG_RISK = -300.0  # relative to the largest; the square of a risk set's sum must not underflow


class RiskSets:
    """`times`, `events` (1 for an event, 0 if censored) and the integer `strata` are (samples,).

    A sample is at risk at each event of its stratum up to and including its own time. With `efron`, the d events that
    share a time count with weight 1 - j / d in the j-th of their risk sets; without it (Breslow), with weight 1.
    """

    def __init__(self, times: NDArray, events: NDArray, strata: NDArray | None = None, *, efron: bool = True) -> None:
        self.times, self.events = np.asarray(times, float), np.asarray(events, float)
        self.strata = np.zeros(len(self.times), np.intp) if strata is None else np.asarray(strata, np.intp)
        order = np.lexsort((-self.events, self.times, self.strata))
        is_event = self.events[order] > 0
        is_new_stratum = np.diff(self.strata[order], prepend=self.strata.min(initial=0) - 1) != 0
        starts = np.flatnonzero(is_new_stratum | (np.diff(self.times[order], prepend=-np.inf) != 0))
        bounds = np.append(starts, len(order))
        event_bounds = np.append(0, np.cumsum(is_event))[bounds]
        self.order: Indices = order  # by stratum and time, with events before censored samples
        self.event_rows: Indices = order[is_event]  # the sample of each event, by stratum and time
        self._layout = order, bounds, event_bounds, is_new_stratum[starts], efron

    def sum_samples(self, values: Floats) -> Floats:
        """Return the sum of `values` (samples, ...) over each event's risk set: (events, ...)."""
        from engine.stats.survival_kernels import sum_samples

        return sum_samples(_as_matrix(values), *self._layout).reshape(len(self.event_rows), *values.shape[1:])

    def sum_events(self, values: Floats) -> Floats:
        """Return the sum of `values` (events, ...) over the events at which each sample is at risk: (samples, ...)."""
        from engine.stats.survival_kernels import sum_events

        return sum_events(_as_matrix(values), *self._layout).reshape(len(self.times), *values.shape[1:])


@dataclass(frozen=True, eq=False)
class PartialLikelihood:
    """Cox's partial likelihood at the linear `predictor` (samples,)."""

    risk_sets: RiskSets
    predictor: Floats

    @cached_property
    def risks(self) -> Floats:
        """Each sample's hazard relative to the largest."""
        return np.exp(np.maximum(self.predictor - self.predictor.max(), MIN_LOG_RISK))

    @cached_property
    def totals(self) -> Floats:
        """The sum of `risks` in each event's risk set."""
        return self.risk_sets.sum_samples(self.risks)

    @cached_property
    def event_losses(self) -> Floats:
        """The negative log probability of each event, given its risk set."""
        return np.log(self.totals) + self.predictor.max() - self.predictor[self.risk_sets.event_rows]

    @cached_property
    def expected(self) -> Floats:
        """Each sample's expected number of events: its cumulative hazard at its own time."""
        return self.risks * self.risk_sets.sum_events(1 / self.totals)

    @property
    def residuals(self) -> Floats:
        """The martingale residuals, which are the gradient of the log-likelihood in `predictor`."""
        return self.risk_sets.events - self.expected

    def average_samples(self, values: Floats) -> Floats:
        """Return the risk-weighted mean of `values` (samples, columns) in each risk set: (events, columns)."""
        return self.risk_sets.sum_samples(values * self.risks[:, None]) / self.totals[:, None]

    def integrate_hazard(self, values: Floats) -> Floats:
        """Return the integral of `values` (events, columns) over each sample's hazard: (samples, columns)."""
        return self.risk_sets.sum_events(values / self.totals[:, None]) * self.risks[:, None]

    def compute_information(self, design: Floats, event_weights: Floats | None = None) -> Floats:
        """Return the covariance of `design` (samples, columns) in each risk set, summed with `event_weights`."""
        means = self.average_samples(design)
        if event_weights is None:
            weighted = design * np.sqrt(self.expected)[:, None]
            return weighted.T @ weighted - means.T @ means
        return (design * self.integrate_hazard(event_weights[:, None])).T @ design - (means.T * event_weights) @ means


def _as_matrix(values: Floats) -> Floats:
    return np.ascontiguousarray(values[:, None] if values.ndim == 1 else values, np.float64)
