"""The F test of nested linear models."""

from dataclasses import dataclass

import numpy as np
import scipy

from engine.stats.glm import Floats

MIN_RESIDUAL_DEGREES = 5
# Limits of the residual diagnostics, as normal deviates.
MIN_CORRECTION_Z, MAX_VARIANCE_Z, MAX_MOMENT_Z = 0.8, 2.3, 2.8
MAX_LEVERAGE = 0.6


@dataclass(frozen=True, eq=False)
class FTest:
    statistic: float
    degrees: int
    residuals: Floats  # (samples,), of the larger model
    residual_degrees: int
    leverage: Floats  # (samples,), in the larger model
    added_leverage: Floats  # (samples,), the part of `leverage` that is due to the added columns

    def compute_p(self, variance_ratio: float = 1.0) -> float:
        return float(scipy.special.fdtrc(self.degrees, self.residual_degrees, self.statistic / variance_ratio))


def compute_f_test(values: Floats, design: Floats, added: Floats) -> FTest | None:
    """Test the columns `added` to `design`, both (columns, samples), in a regression of `values` (samples,).

    Return None if they add nothing to the design, or leave too few residual degrees of freedom.
    """
    basis = compute_row_basis(design, design)
    added_basis = compute_row_basis(added - added @ basis.T @ basis, added)
    degrees, residual_degrees = len(added_basis), len(values) - len(basis) - len(added_basis)
    residuals = values - basis @ values @ basis
    effects = added_basis @ residuals
    residuals -= effects @ added_basis
    if not degrees or residual_degrees < MIN_RESIDUAL_DEGREES or not residuals.any():
        return None
    statistic = float(effects @ effects / degrees * residual_degrees / (residuals @ residuals))
    added_leverage = (added_basis**2).sum(axis=0)
    return FTest(
        statistic, degrees, residuals, residual_degrees, (basis**2).sum(axis=0) + added_leverage, added_leverage
    )


def compute_checked_f_test(values: Floats, design: Floats, added: Floats, members: Floats) -> float | None:
    """Return the log p of `compute_f_test`, or None if the residuals do not look normal with a constant variance.

    Under those assumptions the standardised residuals are independent of F, so the check keeps the size.
    A mild excess of variance along `members` (terms, samples), the factors of `added`, is corrected for.
    """
    test = compute_f_test(values, design, added)
    if test is None or test.leverage.max() > MAX_LEVERAGE:
        return None
    residuals = test.residuals / np.sqrt(1 - test.leverage)
    residuals /= np.sqrt(np.mean(residuals**2))

    def compute_variance_deviate(covariate: Floats) -> float:
        """Breusch and Pagan's score for a variance that rises with `covariate`."""
        centred = covariate - covariate.mean()
        is_constant = centred.std() <= 1e-6 * np.abs(covariate).max()
        return 0.0 if is_constant else float(centred @ residuals**2 / np.sqrt(2 * centred @ centred))

    count = len(values)
    skewness, kurtosis = np.mean(residuals**3) / np.sqrt(6 / count), (np.mean(residuals**4) - 3) / np.sqrt(24 / count)
    # The size depends on the variance where the added columns have leverage. Smoothing that leverage reduces noise.
    variance_terms = np.vstack([np.ones(count), members, members**2])
    basis = compute_row_basis(variance_terms, variance_terms)
    leverage = basis @ test.added_leverage @ basis
    leverage_z, trend_z = compute_variance_deviate(leverage), compute_variance_deviate(values - test.residuals)
    if max(leverage_z, abs(trend_z)) > MAX_VARIANCE_Z or max(abs(skewness), kurtosis) > MAX_MOMENT_Z:
        return None
    variance_ratio = float(leverage @ residuals**2) / test.degrees if leverage_z > MIN_CORRECTION_Z else 1.0
    return float(np.log(max(test.compute_p(variance_ratio), np.finfo(float).tiny)))


def compute_row_basis(rows: Floats, reference: Floats) -> Floats:
    """Return an orthonormal basis of `rows`, without directions that are negligible beside the rows of `reference`."""
    _, singular_values, basis = np.linalg.svd(rows, full_matrices=False)
    return basis[singular_values > 1e-5 * np.linalg.norm(reference, axis=1).max()]
