"""The Kaplan-Meier estimate of a survival curve."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.intervals import NORMAL_QUANTILE, Estimate


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """A right-continuous step function that is 1 before `times[0]`. Each array has an entry per distinct time."""

    times: Floats  # ascending; of events and of censored samples
    at_risk: Indices
    event_counts: Indices
    censored_counts: Indices
    survival: Floats
    standard_error: Floats
    low: Floats  # the 95% CI on the log-log scale; NaN where `survival` is 0 or 1
    high: Floats

    def evaluate(self, times: ArrayLike) -> Floats:
        """Return the survival at `times`; the last value beyond the longest follow-up."""
        return np.append(1.0, self.survival)[self.times.searchsorted(times, "right")]

    def estimate_at(self, time: float) -> Estimate:
        """Return the survival at `time` with its CI."""
        index = int(self.times.searchsorted(time, "right")) - 1
        if index < 0:
            return Estimate(1.0, np.nan, np.nan)
        return Estimate(float(self.survival[index]), float(self.low[index]), float(self.high[index]))

    def count_at_risk(self, times: ArrayLike) -> Indices:
        """Return the number of samples that are followed until `times` or longer."""
        return np.append(self.at_risk, 0)[self.times.searchsorted(times)]


def estimate_survival(times: Floats, events: NDArray, subjects: Indices | None = None) -> SurvivalCurve:
    """`times` and `events` (1 for an event, 0 if censored) are (samples,).

    The variance is Greenwood's or, given each sample's subject index, the infinitesimal jackknife over subjects.
    """
    distinct, steps, counts = np.unique(times, return_inverse=True, return_counts=True)
    event_counts = np.bincount(steps[events > 0], minlength=len(distinct))
    at_risk = np.cumsum(counts[::-1])[::-1]
    survival = np.cumprod(1 - event_counts / at_risk)
    survivors = np.maximum(at_risk - event_counts, 1)
    greenwood = np.cumsum(event_counts / at_risk / survivors)
    variance = greenwood if subjects is None else _compute_jackknife(steps, events, subjects, survivors, greenwood)
    is_inside = (survival > 0) & (survival < 1)
    factor = np.exp(NORMAL_QUANTILE * np.sqrt(variance) / -np.log(np.where(is_inside, survival, np.nan)))
    low, high = (np.where(is_inside, survival**power, np.nan) for power in (factor, 1 / factor))
    standard_error = survival * np.sqrt(variance)
    return SurvivalCurve(distinct, at_risk, event_counts, counts - event_counts, survival, standard_error, low, high)


def _compute_jackknife(
    steps: Indices, events: NDArray, subjects: Indices, survivors: Indices, greenwood: Floats
) -> Floats:
    """Return the variance of the log survival at each step.

    A subject's influence is the sum of the final influences of its samples that have left, plus `greenwood` for each
    that remains. The sum of squares is thus a quadratic in `greenwood`, whose coefficients change as samples leave.
    """
    order = np.lexsort((steps, subjects))
    steps, final = steps[order], (greenwood[steps] - events / survivors[steps])[order]
    _, starts, sizes = np.unique(subjects[order], return_index=True, return_counts=True)
    cumulative = np.cumsum(final)
    left = cumulative - np.repeat((cumulative - final)[starts], sizes)
    remaining = np.repeat(starts + sizes - 1, sizes) - np.arange(len(order))
    changes = left**2 - (left - final) ** 2, left * remaining - (left - final) * (remaining + 1), -2 * remaining - 1
    constant, linear, quadratic = (np.cumsum(np.bincount(steps, change)) for change in changes)
    return np.maximum(constant + 2 * linear * greenwood + (quadratic + sizes @ sizes) * greenwood**2, 0)
