"""Features as small integers, so that growing a tree sorts nothing."""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel
from engine.parallel import Workers, split_range

BINS = 64  # the occupied bins of a node fit one machine word
CELLS_PER_CHUNK = 100_000


def bin_columns(values: NDArray[np.float64], workers: Workers) -> NDArray[np.uint8]:
    """Return the bins (features, samples) of `values` (samples, features). Ties share a bin.

    A feature with at most `BINS` distinct values gets a bin for each.
    """
    blocks = [
        values[:, start:stop] for start, stop in split_range(values.shape[1], max(1, CELLS_PER_CHUNK // len(values)))
    ]
    return np.concatenate([np.empty((0, len(values)), np.uint8), *workers.map("Growing trees", _bin_block, blocks)])


def _bin_block(values: NDArray[np.float64]) -> NDArray[np.uint8]:
    block = np.require(values.T, np.float64, ["C", "W"])
    return _assign_bins(block, np.argsort(block, axis=1))


@kernel
def _assign_bins(block: NDArray[np.float64], order: NDArray[np.intp]) -> NDArray[np.uint8]:
    bins = np.empty(block.shape, np.uint8)
    sample_count = block.shape[1]
    for column in range(len(block)):
        values, ranked = block[column], order[column]
        remaining_steps = 0
        for rank in range(1, sample_count):
            remaining_steps += values[ranked[rank]] != values[ranked[rank - 1]]
        current, bin_start = 0, 0
        bins[column, ranked[0]] = 0
        for rank in range(1, sample_count):
            if values[ranked[rank]] != values[ranked[rank - 1]]:
                # Divide the remaining samples among the remaining bins, so that many tied zeros waste none.
                remaining_bins = BINS - current
                if remaining_steps < remaining_bins or (rank - bin_start) * remaining_bins >= sample_count - bin_start:
                    current, bin_start = current + 1, rank
                remaining_steps -= 1
            bins[column, ranked[rank]] = current
    return bins
