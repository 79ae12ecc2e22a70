"""Mid-ranks. `scipy.stats.rankdata` is slow to import and cannot rank new samples against training samples."""

import numpy as np
from numpy.typing import NDArray


def compute_mid_ranks(values: NDArray[np.number], reference: NDArray[np.number] | None = None) -> NDArray[np.float64]:
    """Return the fraction of `reference` below each of `values` (samples,), with ties counted as one half.

    `reference` is sorted in ascending order, and defaults to the sorted `values`.
    """
    order = values.argsort()  # a binary search is several times faster for ascending keys
    ascending, ranks = values[order], np.empty(len(values))
    reference = ascending if reference is None else reference
    ranks[order] = reference.searchsorted(ascending, "left") + reference.searchsorted(ascending, "right")
    return ranks / (2 * len(reference))
