"""Interaction gain: a pair's joint mutual information with the class, minus that of each member."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from engine.errors import InputError
from engine.methods.network.binning import Bins, bin_columns, rank_levels_by_frequency
from engine.methods.network.counting import pack_bitsets, sum_binary_cell_terms, sum_cell_terms, write_symmetric_gains
from engine.parallel import open_workers, split_range
from engine.settings import Settings

MAX_CLASSES = 20  # a numeric y with more values than this is a measurement, and is binned
MAX_MATRIX_FEATURES = 30_000  # the full matrix then takes 7 GB
TWO_CLASS_TABLE_CELL = 700  # with larger cells, a table by both counts would outgrow the cache
EXACT_BIAS_CELL = 100  # larger cells follow the chi-squared limit
CHUNK_ROWS = 32


@dataclass(frozen=True, eq=False)
class EntropyTables:
    """Look-up tables whose sum over the cells of a table is minus the entropy, in bits, of the class given the cell."""

    per_class: NDArray[np.float64]
    per_cell: NDArray[np.float64]
    two_classes: NDArray[np.float64] | None  # a whole cell's term, by its count in each class

    @classmethod
    def from_bins(cls, bins: Bins, classes: NDArray[np.intp], unbiased: bool = False) -> EntropyTables:
        """Build the tables for `classes` (samples,). `unbiased` subtracts each cell's expectation under permutation."""
        samples, sizes = len(classes), np.bincount(classes)
        counts = np.arange(samples + 1)
        per_class = counts * np.log2(np.maximum(counts, 1)) / samples
        per_cell = -per_class - (_compute_null_information(sizes) / samples if unbiased else 0.0)
        if len(sizes) != 2 or bins.max_bin_size > TWO_CLASS_TABLE_CELL:
            return cls(per_class, per_cell, None)
        side = bins.max_bin_size + 1
        by_sum = np.lib.stride_tricks.sliding_window_view(np.pad(per_cell, (0, side)), side)[:side]
        return cls(per_class, per_cell, by_sum + per_class[:side] + per_class[:side, None])


def _compute_null_information(class_sizes: NDArray[np.intp]) -> NDArray[np.float64]:
    """By cell size m: the mean of sum k log2(k / expected k) over classes, for m samples drawn without replacement."""
    samples = int(class_sizes.sum())
    cell = np.arange(samples + 1)
    information = (len(class_sizes) - 1) * (samples - cell) / (samples - 1) / (2 * np.log(2))
    information[0] = 0.0
    drawn = np.arange(min(samples, EXACT_BIAS_CELL) + 1)
    probabilities = np.zeros((len(class_sizes), len(drawn)))
    probabilities[:, 0] = 1.0
    for size in drawn[1:]:
        transitions = probabilities * np.maximum(class_sizes[:, None] - drawn, 0) / (samples - size + 1)
        probabilities -= transitions
        probabilities[:, 1:] += transitions[:, :-1]
        expected = size * class_sizes[:, None] / samples
        information[size] = (probabilities * drawn * np.log2(np.maximum(drawn, 1) / expected)).sum()
    return information


class GainCalculator:
    """Computes the gains of pairs of binned features for one labelling of the samples."""

    def __init__(self, bins: Bins, classes: NDArray[np.intp], terms: EntropyTables) -> None:
        sizes = np.bincount(classes, minlength=2)
        words = (sizes + 127) // 128 * 2
        if terms.two_classes is not None:
            words[:] = words.max()
        shape = int(bins.counts.max()), len(bins.counts)
        self._terms, self._bin_counts, self._first_word = terms, bins.counts, np.append(0, np.cumsum(words))
        self._bits = np.zeros((words.sum(), *shape), np.uint64)
        self._margins = margins = np.zeros((len(sizes), *shape), np.int32)
        pack_bitsets(bins.codes, np.argsort(classes, kind="stable"), sizes, self._first_word, self._bits, margins)
        marginal = terms.per_class[margins].sum(axis=(0, 1)) + terms.per_cell[margins.sum(axis=0)].sum(axis=0)
        prior = terms.per_class[sizes].sum() + terms.per_cell[len(classes)]
        self.information: NDArray[np.float64] = marginal - prior  # of each feature about the class, in bits
        self._marginal_terms = marginal - prior / 2

    def compute_run_gains(self, runs: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the concatenated gains of `runs`, whose rows are (feature, first partner, end of partners)."""
        terms, runs = self._terms, np.require(runs, np.intp, ["C", "W"])
        gains = np.empty((runs[:, 2] - runs[:, 1]).sum())
        if terms.two_classes is not None:
            sum_binary_cell_terms(self._bits, self._bin_counts, terms.two_classes, self._marginal_terms, runs, gains)
        else:
            count_arrays = self._bits, self._margins, self._first_word, self._bin_counts
            sum_cell_terms(*count_arrays, terms.per_class, terms.per_cell, self._marginal_terms, runs, gains)
        return gains

    def compute_pair_gains(self, pairs: NDArray[np.intp]) -> NDArray[np.float64]:
        return self.compute_run_gains(np.column_stack([pairs, pairs[:, 1] + 1]))


def interaction_gain(
    X: ArrayLike, y: ArrayLike, bins: int = 5, *, binning: str = "frequency", threads: int | None = None
) -> NDArray[np.float64]:
    """I(i, j; y) - I(i; y) - I(j; y) in bits for all columns of X, as a symmetric matrix with a zero diagonal.

    A column with at most `bins` values keeps them as its bins. Other numbers are cut into bins of equal "frequency"
    or "width", and the rarest levels of other text share a bin. `y` holds classes, or numbers with over 20 values,
    which are cut into `bins` bins of equal frequency. Rows of X and y are matched by position.
    """
    settings = Settings().replace_values(bins=bins, binning=binning, threads=threads)
    values, discrete = _encode_features(X)
    features = values.shape[1]
    classes = _encode_classes(y, len(values), settings.bins)
    binned = bin_columns(values, settings.bins, settings.binning == "width", discrete)
    gains = GainCalculator(binned, classes, EntropyTables.from_bins(binned, classes))
    matrix = np.zeros((features, features))

    def fill_rows(span: tuple[int, int]) -> None:
        rows = np.arange(*span)
        write_symmetric_gains(
            gains.compute_run_gains(np.column_stack([rows, rows + 1, np.full_like(rows, features)])), *span, matrix
        )

    with open_workers(settings.threads) as workers:
        list(workers.thread_pool.map(fill_rows, split_range(features, CHUNK_ROWS)))
    return matrix


def _encode_features(X: ArrayLike) -> tuple[NDArray[np.float64], list[int]]:
    if np.ndim(X) != 2 or 0 in np.shape(X):
        raise InputError("X is not a table.", "Give a row for each sample and a column for each feature.")
    if np.shape(X)[1] > MAX_MATRIX_FEATURES:
        raise InputError(
            f"X has over {MAX_MATRIX_FEATURES:,} columns, too many for a matrix of all pairs.",
            "Use engine.analyze, which keeps only the strongest pairs.",
        )
    table = pd.DataFrame(X, copy=False).infer_objects()
    texts = [dtype for dtype in set(table.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
    discrete = [position for position, dtype in enumerate(table.dtypes) if dtype in texts] if texts else []
    for position in discrete:
        levels = pd.factorize(table.iloc[:, position], sort=True)[0]
        table.isetitem(position, rank_levels_by_frequency(levels, levels) if levels.min() >= 0 else np.nan)
    values = table.to_numpy(np.float64, na_value=np.nan)
    finite = np.isfinite(values).all(axis=0)
    if not finite.all():
        raise InputError(
            f"Column “{table.columns[finite.argmin()]}” of X has missing or infinite values.",
            "Fill them in, or use engine.analyze, which does so.",
        )
    return values, discrete


def _encode_classes(y: ArrayLike, samples: int, bins: int) -> NDArray[np.intp]:
    if np.shape(y) not in ((samples,), (samples, 1)):
        raise InputError(f"X has {samples} rows, but y has the shape {np.shape(y)}.", "Give one outcome for each row.")
    outcome = pd.DataFrame(y).iloc[:, 0].infer_objects()
    classes, levels = pd.factorize(outcome, sort=True)
    if classes.min() < 0:
        raise InputError("y has missing values.", "Leave those samples out of both X and y.")
    if len(levels) > MAX_CLASSES and pd.api.types.is_numeric_dtype(outcome):
        return bin_columns(classes[:, None].astype(np.float64), bins).codes[:, 0].astype(np.intp)
    return classes
