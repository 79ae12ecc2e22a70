"""The sign of each feature's main effect, from one ridge regression on all of them."""

import numpy as np

from engine.outcomes import Outcome
from engine.parallel import check_job_cancelled, split_range
from engine.stats.glm import Floats, fit_wide_ridge
from engine.stats.scaling import rescale_values

PENALTY = 1.0  # on half the squared norm of the coefficients, against the summed loss
CELLS_PER_BLOCK = 100_000


def compute_ridge_coefficients(values: Floats, outcome: Outcome) -> Floats:
    """Return the coefficient of each standardised column of `values` (samples, features)."""
    # Single precision halves the memory that each iteration reads; only the signs are used.
    design = np.empty(values.shape, np.float32, order="F")
    for start, stop in split_range(values.shape[1], max(1, CELLS_PER_BLOCK // len(values))):
        block = rescale_values(values[:, start:stop], axis=0)
        design[:, start:stop] = block - block.mean(axis=0)
    design /= np.maximum(design.max(axis=0), -design.min(axis=0))
    design /= np.sqrt(np.einsum("ij,ij->j", design, design) / len(values))
    loss, response = outcome.family.create_ridge_target()
    return fit_wide_ridge(loss, design, response, PENALTY, check_job_cancelled)
