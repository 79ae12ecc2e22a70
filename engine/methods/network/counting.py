"""Kernels that count patients in the cells of pairs of binned features, with one bit per patient.

Inner loops run over partners and use unsigned indices, which spare numba's check for negative ones and let the
compiler vectorise.
"""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel, popcount

TILE = 512  # partners handled at once, so that their counts stay in the fastest cache


@kernel
def pack_bitsets(
    codes: NDArray[np.uint8],
    order: NDArray[np.intp],
    class_sizes: NDArray[np.intp],
    first_word: NDArray[np.intp],
    bits: NDArray[np.uint64],
    margins: NDArray[np.int32],
) -> None:
    """Fill the bitsets `bits` (words, bins, features) and the counts `margins` (classes, bins, features).

    `codes` has shape (samples, features), `order` sorts the samples by class, and `first_word` has each class's offset.
    """
    _, bins, features = bits.shape
    offset = 0
    for label in range(len(class_sizes)):
        for position in range(class_sizes[label]):
            row, bit = codes[order[offset + position]], np.uint64(1) << np.uint64(position % 64)
            for level in range(bins):
                words = bits[first_word[label] + position // 64, level]
                for feature in range(features):
                    words[feature] |= bit if row[feature] == level else np.uint64(0)
        offset += class_sizes[label]
        for word in range(first_word[label], first_word[label + 1]):
            for level in range(bins):
                for feature in range(features):
                    margins[label, level, feature] += np.int32(popcount(bits[word, level, feature]))


@kernel
def _split_into_tiles(runs: NDArray[np.intp], features: int) -> NDArray[np.uint64]:
    """Split `runs` into rows of (feature, first partner, partner count, output offset), ordered by tile.

    All runs visit a tile while its bits are cached. This is no generator, as numba's generators leak their arrays.
    """
    max_tile_count = 0
    for run in range(len(runs)):
        max_tile_count += (runs[run, 2] - runs[run, 1]) // TILE + 2
    segments, count = np.empty((max_tile_count, 4), np.uint64), 0
    for tile in range(0, features, TILE):
        position = 0
        for run in range(len(runs)):
            first, end = runs[run, 1], runs[run, 2]
            start, stop = max(first, tile), min(end, tile + TILE)
            if start < stop:
                segment = segments[count]
                segment[0], segment[1], segment[2], segment[3] = (
                    runs[run, 0],
                    start,
                    stop - start,
                    position + start - first,
                )
                count += 1
            position += end - first
    return segments[:count]


@kernel
def sum_cell_terms(
    bits: NDArray[np.uint64],
    margins: NDArray[np.int32],
    first_word: NDArray[np.intp],
    bin_counts: NDArray[np.intp],
    class_term: NDArray[np.float64],
    cell_term: NDArray[np.float64],
    marginal_terms: NDArray[np.float64],
    runs: NDArray[np.intp],
    sums: NDArray[np.float64],
) -> None:
    """Write to `sums` (pairs,) the sum of each pair's cell terms, minus both members' `marginal_terms`.

    `runs` has rows of (feature, first partner, end of partners). `bits` and `margins` are from `pack_bitsets`, with
    an even word count per class. `class_term` and `cell_term` are lookup tables indexed by count.
    """
    classes, bins, _ = margins.shape
    count, cell_size = np.empty(TILE, np.uint32), np.empty(TILE, np.uint32)
    remaining = np.empty((classes, TILE), np.uint32)  # the last row of a table follows from its margins
    for feature, first_partner, width, offset in _split_into_tiles(runs, len(marginal_terms)):
        for k in range(width):
            sums[offset + k] = -marginal_terms[feature] - marginal_terms[first_partner + k]
        for column in range(bins):
            for label in range(classes):
                for k in range(width):
                    remaining[label, k] = margins[label, column, first_partner + k]
            for row in range(bin_counts[feature]):
                is_last = row == bin_counts[feature] - 1
                for k in range(width):
                    cell_size[k] = 0
                for label in range(classes):
                    for k in range(width):
                        count[k] = remaining[label, k] if is_last else 0
                    for word in range(first_word[label], 0 if is_last else first_word[label + 1], 2):
                        one, two = bits[word, row, feature], bits[word + 1, row, feature]
                        for k in range(width):
                            count[k] += np.uint32(
                                popcount(one & bits[word, column, first_partner + k])
                                + popcount(two & bits[word + 1, column, first_partner + k])
                            )
                    for k in range(width):
                        remaining[label, k] -= count[k]
                        cell_size[k] += count[k]
                    for k in range(width):
                        sums[offset + k] += class_term[count[k]]
                for k in range(width):
                    sums[offset + k] += cell_term[cell_size[k]]


@kernel
def sum_binary_cell_terms(
    bits: NDArray[np.uint64],
    bin_counts: NDArray[np.intp],
    terms: NDArray[np.float64],
    marginal_terms: NDArray[np.float64],
    runs: NDArray[np.intp],
    sums: NDArray[np.float64],
) -> None:
    """As `sum_cell_terms`, with one lookup per cell instead of three. Both classes have equal word counts."""
    half, stride, flat_terms = len(bits) // 2, np.uint32(len(terms)), terms.ravel()
    index = np.zeros(TILE, np.uint32)
    for feature, first_partner, width, offset in _split_into_tiles(runs, len(marginal_terms)):
        for k in range(width):
            sums[offset + k] = -marginal_terms[feature] - marginal_terms[first_partner + k]
        for column in range(bits.shape[1]):
            for row in range(bin_counts[feature]):
                for word in range(0, half, 2):
                    one, two = bits[word, row, feature], bits[word + 1, row, feature]
                    three, four = bits[half + word, row, feature], bits[half + word + 1, row, feature]
                    carry_mask = np.uint32(0xFFFFFFFF if word else 0)
                    for k in range(width):
                        first = popcount(one & bits[word, column, first_partner + k])
                        first += popcount(two & bits[word + 1, column, first_partner + k])
                        second = popcount(three & bits[half + word, column, first_partner + k])
                        second += popcount(four & bits[half + word + 1, column, first_partner + k])
                        index[k] = (index[k] & carry_mask) + np.uint32(first) * stride + np.uint32(second)
                for k in range(width):
                    sums[offset + k] += flat_terms[index[k]]


@kernel
def write_symmetric_gains(gains: NDArray[np.float64], first: int, stop: int, matrix: NDArray[np.float64]) -> None:
    """Write the `gains` of features first..stop with all later ones to both triangles of `matrix`."""
    size = len(matrix)
    offset = 0
    for row in range(first, stop):
        target = matrix[row, row + 1 :]
        for k in range(size - row - 1):
            target[k] = gains[offset + k]
        offset += size - row - 1
    for column in range(first + 1, size):
        for row in range(first, min(stop, column)):
            matrix[column, row] = matrix[row, column]


@kernel
def standardise_gains(
    gains: NDArray[np.float64], runs: NDArray[np.intp], degrees_of_freedom: NDArray[np.float64], scale: float
) -> None:
    """Convert the unbiased `gains` of `runs`, in place, to scores that are comparable across bin counts."""
    offset = 0
    for run in range(len(runs)):
        feature_degrees, partner_degrees = (
            degrees_of_freedom[runs[run, 0]],
            degrees_of_freedom[runs[run, 1] : runs[run, 2]],
        )
        part = gains[offset : offset + len(partner_degrees)]
        for k in range(len(partner_degrees)):
            degrees = feature_degrees * partner_degrees[k]
            part[k] = np.sqrt(max(part[k] * scale + degrees, 0.0)) - np.sqrt(degrees)
        offset += len(partner_degrees)
