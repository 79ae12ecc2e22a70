"""Features and covariates as the columns of a small regression."""

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.stats.ranks import compute_mid_ranks
from engine.stats.scaling import standardize_values

Floats = NDArray[np.floating]


def create_terms(columns: Columns, index: int, degree: int = 1) -> NDArray[np.float64]:
    """Return centred terms (samples, terms) for the column at `index`.

    They are an indicator for each level but the first, the standardised values, or a polynomial of `degree` in ranks.
    """
    values = columns.values[:, index]
    if index in columns.levels:
        block = (values[:, None] == np.unique(values)[1:]).astype(np.float64)
    elif degree == 1:
        block = standardize_values(values)[:, None]
    else:
        block = (2 * compute_mid_ranks(values)[:, None] - 1) ** np.arange(1, degree + 1)
    return block - block.mean(axis=0)


def create_covariate_terms(covariates: Columns) -> NDArray[np.float64]:
    """Return the terms of all `covariates`: (samples, terms)."""
    blocks = [create_terms(covariates, index) for index in range(len(covariates))]
    return np.column_stack([np.empty((len(covariates.values), 0)), *blocks])
