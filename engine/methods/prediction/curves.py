"""Curves that describe held-out predictions. Each is a table of CURVE_COLUMNS, with a pointwise 95% CI of `y`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from engine.methods.prediction.links import Link
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.intervals import renumber_subjects

CURVE_COLUMNS = ("x", "y", "ci_lower", "ci_upper")
RESAMPLE_COUNT = 200
GRID = np.linspace(0, 1, 201)
THRESHOLDS = np.arange(1, 96) / 100
MIN_GROUPS, MAX_GROUPS, SAMPLES_PER_GROUP = 3, 10, 25


def compute_roc_curve(link: Link, risks: Floats, subjects: Indices) -> pd.DataFrame:
    """Return the sensitivity against 1 − specificity. `risks` and `subjects` are (samples,)."""
    steps, case_weights = np.unique(-risks, return_inverse=True)[1], link.compute_case_weights()

    def compute_sensitivities(weights: Floats) -> Floats:
        cases, controls = (np.append(0, np.bincount(steps, part * weights).cumsum()) for part in case_weights)
        if not (cases[-1] and controls[-1]):
            return np.full(len(GRID), np.nan)
        return np.interp(GRID, controls / controls[-1], cases / cases[-1])

    return _bootstrap_curve(GRID, compute_sensitivities, subjects)


def compute_decision_curve(link: Link, risks: Floats, subjects: Indices) -> pd.DataFrame:
    """Return the net benefit of treating the samples whose risk reaches each threshold (Vickers and Elkin, 2006)."""
    steps, case_weights = THRESHOLDS.searchsorted(risks, "right"), link.compute_case_weights()

    def compute_net_benefit(weights: Floats) -> Floats:
        cases, controls = (
            np.bincount(steps, part * weights, len(THRESHOLDS) + 1)[::-1].cumsum()[::-1] for part in case_weights
        )
        return (cases[1:] - controls[1:] * THRESHOLDS / (1 - THRESHOLDS)) / (cases[0] + controls[0] or np.nan)

    return _bootstrap_curve(THRESHOLDS, compute_net_benefit, subjects)


def compute_error_curve(errors: Floats, max_error: float, subjects: Indices) -> pd.DataFrame:
    """Return the proportion of the absolute `errors` (samples,) within each tolerance up to `max_error`."""
    steps = (GRID * max_error).searchsorted(errors)
    return _bootstrap_curve(
        GRID * max_error,
        lambda weights: np.bincount(steps, weights, len(GRID) + 1).cumsum()[:-1] / weights.sum(),
        subjects,
    )


def compute_calibration_curve(link: Link, predictions: Floats, subjects: Indices) -> pd.DataFrame:
    """Return the observed against the mean predicted value, in quantile groups of `predictions` (samples,)."""
    count = int(np.clip(len(predictions) // SAMPLES_PER_GROUP, MIN_GROUPS, MAX_GROUPS))
    groups, rows = np.quantile(predictions, np.arange(1, count) / count).searchsorted(predictions), []
    for group in np.unique(groups):
        samples = np.flatnonzero(groups == group)
        observed = link.select_rows(samples).estimate_observed(subjects[samples])
        rows.append((predictions[samples].mean(), observed.value, observed.low, observed.high))
    return pd.DataFrame(rows, columns=list(CURVE_COLUMNS))


def _bootstrap_curve(x: Floats, compute_y: Callable[[Floats], Floats], subjects: Indices) -> pd.DataFrame:
    """`compute_y` takes a weight for each sample. Subjects are resampled whole."""
    subjects, random = renumber_subjects(subjects), np.random.default_rng(0)
    count = int(subjects.max()) + 1
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLE_COUNT))
    resamples = np.array([compute_y(draw[subjects].astype(float)) for draw in draws])
    resamples = resamples[~np.isnan(resamples).any(axis=1)]
    limits = np.quantile(resamples, [0.025, 0.975], axis=0) if len(resamples) else np.full((2, len(x)), np.nan)
    return pd.DataFrame(np.column_stack([x, compute_y(np.ones(len(subjects))), *limits]), columns=list(CURVE_COLUMNS))
