"""Random-effects meta-analysis by restricted maximum likelihood (REML)."""

from typing import NamedTuple

import numpy as np

from engine.stats.glm import Floats

GRID_POINTS, REFINEMENTS = 200, 4


class PooledEffect(NamedTuple):
    value: float
    standard_error: float
    tau: float  # the SD of the true effects between studies
    i_squared: float  # in percent; NaN for a single study
    weights: Floats  # (studies,), summing to 1


def pool_effects(effects: Floats, standard_errors: Floats) -> PooledEffect:
    """Pool one or more `effects` (studies,) with positive `standard_errors`, as R's `metafor::rma` does."""
    scale = np.median(standard_errors)
    effects, variances = effects / scale, (standard_errors / scale) ** 2
    tau_squared, i_squared = 0.0, np.nan
    if len(effects) > 1:
        tau_squared, precisions = _maximize_restricted_likelihood(effects, variances), 1 / variances
        typical_variance = (len(effects) - 1) / (precisions.sum() - (precisions**2).sum() / precisions.sum())
        i_squared = 100 * tau_squared / (tau_squared + typical_variance)
    weights = 1 / (variances + tau_squared)
    total = weights.sum()
    value, standard_error, tau = scale * np.array([weights @ effects / total, total**-0.5, tau_squared**0.5])
    return PooledEffect(value, standard_error, tau, i_squared, weights / total)


def _maximize_restricted_likelihood(effects: Floats, variances: Floats) -> float:
    """Return tau squared, by a grid search that is refined around its best point; there may be several maxima."""
    grid = np.append(0, np.geomspace(1e-6 * variances.min(), np.ptp(effects) ** 2 + variances.max(), GRID_POINTS))
    for _ in range(REFINEMENTS):
        weights = 1 / (variances + grid[:, None])
        totals = weights.sum(axis=1)
        residuals = effects - (weights @ effects / totals)[:, None]
        best = int(np.argmin(np.log(totals) + (weights * residuals**2 - np.log(weights)).sum(axis=1)))
        tau_squared = float(grid[best])
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], GRID_POINTS)
    return tau_squared
