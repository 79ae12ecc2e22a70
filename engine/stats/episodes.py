"""The null model of a score test on survival times: a Cox model whose hazard ratios may differ between periods.

A hazard ratio that changes with time would otherwise pass for an interaction with any feature that is related to the
length of follow-up, or whose own hazard ratio changes too.
"""

from dataclasses import dataclass

import numpy as np

from engine.stats.cox import CoxFit, fit_cox
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.null_models import MIN_PROBABILITY, RIDGE, TOLERANCE, NullFit, Scores
from engine.stats.risk_sets import RiskSets

MAX_PERIODS = 6
MIN_PERIOD_EVENTS = 20
MIN_TREND_STATISTIC, MIN_CURVE_STATISTIC = 8.0, 12.0  # the squared scores at which a change with time is fitted
EVENTS_PER_VARYING_TERM = 10
MAX_VARYING_TERMS = 40


@dataclass(frozen=True, eq=False)
class Episodes:
    """Follow-up split into periods with equally many events. An episode is one sample's time at risk in one period."""

    samples: Indices  # (episodes,), ascending; every sample has an episode in the first period
    periods: Indices
    contrasts: Floats  # (periods - 1, episodes): orthogonal polynomials in the period, the linear one first
    risk_sets: RiskSets  # stratified by period

    @classmethod
    def split(cls, times: Floats, events: Floats, strata: Indices | None = None) -> Episodes:
        """`times`, `events` (1 for an event, 0 if censored) and `strata` are (samples,)."""
        event_times = np.sort(times[events > 0])
        count = int(np.clip(len(event_times) // MIN_PERIOD_EVENTS, 1, MAX_PERIODS))
        ends = np.unique(event_times[np.arange(1, count) * len(event_times) // count - 1])
        ends = np.append(ends[ends < event_times[-1:]], np.inf)
        last_periods = ends.searchsorted(times)
        samples, periods = np.nonzero(np.arange(len(ends)) <= last_periods[:, None])
        polynomials, triangle = np.linalg.qr(np.vander(np.linspace(-1, 1, len(ends)), increasing=True))
        contrasts = (polynomials * np.sign(np.diag(triangle)) * np.sqrt(len(ends))).T[1:, periods]
        is_last = periods == last_periods[samples]
        strata = periods if strata is None else strata[samples] * len(ends) + periods
        risk_sets = RiskSets(np.minimum(times[samples], ends[periods]), events[samples] * is_last, strata)
        return cls(samples, periods, contrasts, risk_sets)

    def sum_by_sample(self, values: np.ndarray) -> np.ndarray:
        """Return `values` (..., episodes) summed over each sample's episodes: (..., samples)."""
        return np.add.reduceat(values, np.flatnonzero(self.periods == 0), axis=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class EpisodeScores(Scores):
    """Martingale residuals and expected event counts, with the same for each episode."""

    episodes: Episodes
    by_episode: Scores
    design: Floats  # (columns, episodes): all that was fitted, the baseline hazard as an indicator of each stratum


def fit_piecewise_cox(episodes: Episodes, design: Floats, start: Floats) -> NullFit:
    """A null model as in `null_models`. Each column has a mean coefficient and one for each of `episodes.contrasts`.

    The latter stay zero until a score test finds that the column's hazard ratio varies, or `start` has them already.
    """
    columns, time_basis = design[1:, episodes.samples], np.vstack([np.ones(len(episodes.samples)), episodes.contrasts])
    coefficients = np.zeros((len(columns), len(time_basis)))
    coefficients.flat[: len(start)] = start
    is_fitted = coefficients != 0
    is_fitted[:, 0] = True
    event_count = len(episodes.risk_sets.event_rows)
    max_varying = min(MAX_VARYING_TERMS, event_count // EVENTS_PER_VARYING_TERM)
    while True:
        column_indices, time_indices = np.nonzero(is_fitted)
        terms = columns[column_indices] * time_basis[time_indices]
        fit = fit_cox(episodes.risk_sets, terms.T, start=coefficients[is_fitted], penalty=RIDGE, tolerance=TOLERANCE)
        coefficients[is_fitted] = fit.coefficients
        if is_fitted.all() or is_fitted[:, 1:].sum() >= max_varying:
            break
        statistics = _score_time_variation(fit, columns, episodes.contrasts) * ~is_fitted[:, 1:]
        # A curved change needs less evidence once the hazard ratio is known to change.
        is_plausible = is_fitted[:, 1:].any(axis=1, keepdims=True) | (np.arange(len(episodes.contrasts)) == 0)
        excess = statistics - np.where(is_plausible, MIN_TREND_STATISTIC, MIN_CURVE_STATISTIC)
        if excess.max() <= 0:
            break
        is_fitted[:, 1:].flat[excess.argmax()] = True

    residual, expected = fit.likelihood.residuals, np.maximum(fit.likelihood.expected, MIN_PROBABILITY)
    strata = episodes.risk_sets.strata
    scores = EpisodeScores(
        *episodes.sum_by_sample(np.array([residual, expected])),
        episodes=episodes,
        by_episode=Scores(residual, expected),
        design=np.vstack([strata == np.unique(strata)[:, None], terms]),
    )
    trends = [episodes.sum_by_sample(np.array([residual * row, expected * row**2])) for row in episodes.contrasts[:1]]
    return NullFit((scores,), coefficients.ravel(), tuple(Scores(*trend) for trend in trends))


def _score_time_variation(fit: CoxFit, columns: Floats, contrasts: Floats) -> Floats:
    """Return the squared score (columns, contrasts) of each product of `columns` and `contrasts`, given `fit`."""
    likelihood = fit.likelihood
    means, fitted_means = likelihood.average_samples(columns.T).T, likelihood.average_samples(fit.design)
    statistics = []
    for contrast in contrasts:
        terms, term_means = columns * contrast, means * contrast[likelihood.risk_sets.event_rows]
        weighted = terms * likelihood.expected
        cross = weighted @ fit.design - term_means @ fitted_means
        variance = np.vecdot(weighted, terms) - np.vecdot(term_means, term_means)
        variance -= np.vecdot(cross @ fit.inverse_information, cross)
        statistics.append((terms @ likelihood.residuals) ** 2 / (np.maximum(variance, 0) + RIDGE))
    return np.column_stack(statistics)
