"""Adjusted p-values. Importing `scipy.stats` for `false_discovery_control` would slow every command-line run."""

import numpy as np
from numpy.typing import NDArray


def adjust_benjamini_hochberg(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the q-value of each of `p_values` (tests,), in the same order."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def adjust_holm(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return Holm's adjustment of `p_values` (tests,), in the same order. A NaN stays NaN and is not counted."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    remaining_counts = (~np.isnan(p_values)).sum() - np.arange(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining_counts), 1.0)
    return adjusted
