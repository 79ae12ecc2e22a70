"""Kernels that sum over the cells of the cross-classification of a few features."""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel


@kernel
def sum_by_bins(
    bins: NDArray[np.uint8], width: int, sets: NDArray[np.int32], summands: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return the sums (sets, cells, 2) of `summands` (samples, 2) by the members' `bins` (features, samples)."""
    sample_count = bins.shape[1]
    sums = np.zeros((len(sets), width ** sets.shape[1], 2), np.float32)
    cell = np.empty(sample_count, np.uint16)
    for row in range(len(sets)):
        cell[:] = 0
        for member in sets[row]:
            codes = bins[member]
            for sample in range(sample_count):
                cell[sample] = cell[sample] * width + codes[sample]
        table = sums[row]
        for sample in range(sample_count):
            table[cell[sample], 0] += summands[sample, 0]
            table[cell[sample], 1] += summands[sample, 1]
    return sums


@kernel
def sum_by_sides(
    values: NDArray[np.float64],
    sets: NDArray[np.int32],
    lower: NDArray[np.float64],
    upper: NDArray[np.float64],
    summands: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return the count and the sum (sets, cells, 2) of `summands` (samples,) per combination of low and high.

    `values` is (features, samples), and NaN is skipped. `sets`, `lower` and `upper` are (sets, members).
    """
    sample_count = values.shape[1]
    cells = 2 ** sets.shape[1]
    sums = np.zeros((len(sets), cells + 1, 2))
    cell = np.empty(sample_count, np.int64)
    for row in range(len(sets)):
        cell[:] = 0
        for member in range(sets.shape[1]):
            member_values, low, high = values[sets[row, member]], lower[row, member], upper[row, member]
            for sample in range(sample_count):
                value = member_values[sample]
                cell[sample] = 2 * cell[sample] + ((low < value) & (value <= high)) + cells * (value != value)
        table = sums[row]
        for sample in range(sample_count):
            cell_index = min(cell[sample], cells)
            table[cell_index, 0] += 1
            table[cell_index, 1] += summands[sample]
    return sums[:, :cells]
