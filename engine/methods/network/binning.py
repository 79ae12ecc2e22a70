"""Discretisation of features."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel
from engine.parallel import split_range

CHUNK_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Bins:
    """A value's bin is the number of its feature's cut points below it. No bin is empty."""

    codes: NDArray[np.uint8]  # samples x features
    cuts: NDArray[np.float64]  # features x (bins - 1), padded with infinity

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.isfinite(self.cuts).sum(axis=1) + 1

    @cached_property
    def max_bin_size(self) -> int:
        """The maximum sample count of any bin."""
        return max(int((self.codes == code).sum(axis=0, dtype=np.int32).max()) for code in range(self.counts.max()))


def bin_columns(
    values: NDArray[np.float64], bins: int, equal_width: bool = False, discrete: Collection[int] = ()
) -> Bins:
    """Discretise `values` (samples, features) into at most `bins` bins of equal frequency or `equal_width`.

    A column with at most `bins` distinct values keeps them. `discrete` columns hold `rank_levels_by_frequency` codes.
    """
    samples, features = values.shape
    codes = np.empty((samples, features), np.uint8)
    cuts = np.full((features, bins - 1), np.inf)
    for start, stop in split_range(features, max(1, CHUNK_CELLS // samples)):
        block = np.require(values[:, start:stop].T, np.float64, ["C", "W"])
        codes[:, start:stop] = _assign_bins(block, np.sort(block, axis=1), equal_width, cuts[start:stop]).T
    for column in discrete:
        codes[:, column] = np.minimum(values[:, column], bins - 1)
        steps = np.arange(bins - 1)
        cuts[column] = np.where(steps < codes[:, column].max(), steps + 0.5, np.inf)
    return Bins(codes, cuts)


def rank_levels_by_frequency(levels: NDArray[np.intp], reference_levels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Renumber `levels` by descending frequency in `reference_levels`, so that the rarest share the last bin."""
    sizes = np.bincount(reference_levels, minlength=int(levels.max()) + 1)
    return np.argsort(np.argsort(-sizes, kind="stable"))[levels]


@kernel
def _assign_bins(
    columns: NDArray[np.float64], ordered: NDArray[np.float64], equal_width: bool, cuts: NDArray[np.float64]
) -> NDArray[np.uint8]:
    features, samples = columns.shape
    bins = cuts.shape[1] + 1
    codes = np.zeros((features, samples), np.uint8)
    for feature in range(features):
        sorted_values = ordered[feature]
        distinct = 1
        for k in range(1, samples):
            distinct += sorted_values[k] != sorted_values[k - 1]
        cut_count, start, level = 0, 0, 0
        span = sorted_values[samples - 1] - sorted_values[0]
        while start < samples:
            stop = start + 1
            while stop < samples and sorted_values[stop] == sorted_values[start]:
                stop += 1
            # Ties share the bin of their mid-rank.
            previous_level = level
            if distinct <= bins:
                level += 1
            elif equal_width:
                while level < bins - 1 and (sorted_values[start] - sorted_values[0]) * bins >= span * (level + 1):
                    level += 1
            else:
                while (start + stop - 1) * bins > 2 * (samples - 1) * (level + 1):
                    level += 1
            if start and level > previous_level:
                middle = sorted_values[start - 1] / 2 + sorted_values[start] / 2
                cuts[feature, cut_count] = middle if middle < sorted_values[start] else sorted_values[start - 1]
                cut_count += 1
            start = stop
        column, code = columns[feature], codes[feature]
        for index in range(cut_count):
            cut = cuts[feature, index]
            for k in range(samples):
                code[k] += np.uint8(column[k] > cut)
    return codes
