"""Exact rescaling, so that squares and float32 copies of very large or very small values stay finite and nonzero."""

import numpy as np
from numpy.typing import NDArray

MAX_UNSCALED_EXPONENT = 20  # magnitudes from about 1e-6 to 1e6 need no rescaling


def compute_scale(values: NDArray[np.floating], axis: int | None = None) -> NDArray[np.float64]:
    """Return a power of two near the largest magnitude along `axis`, or 1 where that magnitude is moderate.

    Division by a power of two is exact. The result keeps the dimensions of `values`, which must be finite.
    """
    magnitude = np.maximum(values.max(axis, keepdims=True, initial=0), -values.min(axis, keepdims=True, initial=0))
    exponent = np.frexp(magnitude)[1] - 1
    return np.ldexp(1.0, np.where(np.abs(exponent) > MAX_UNSCALED_EXPONENT, exponent, 0))


def rescale_values(values: NDArray[np.floating], axis: int | None = None) -> NDArray[np.float64]:
    """Return `values` divided by `compute_scale(values, axis)`; the array itself if every scale is 1."""
    scale = compute_scale(values, axis)
    return np.asarray(values if (scale == 1).all() else values / scale, np.float64)


def standardize_values(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return the non-constant vector `values` with mean 0 and standard deviation 1."""
    values = rescale_values(values)
    return (values - values.mean()) / values.std()
