"""The encodings of a column: its rank, and terms that a formula can print. None of them depends on the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.parallel import Workers, split_range
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.ranks import compute_mid_ranks

type Singles = NDArray[np.float32]
type Terms = NDArray[np.void]  # of TERM

# A term's value is (f(column) - center) / scale, where `kind`, `lower` and `upper` define f.
TERM = np.dtype([("column", "i8"), ("kind", "i8"), ("lower", "f8"), ("upper", "f8"), ("center", "f8"), ("scale", "f8")])
KNOT_COUNT = 34
CLIPPED_FRACTION = 0.05  # at each end
MIN_LOG_ADVANTAGE = 0.01  # in correlation with the rank
CELLS_PER_CHUNK = 200_000


class Kind(IntEnum):
    """Project files store these values."""

    CONSTANT = 0
    LINEAR = 1  # the value, clipped to [lower, upper]
    LOG = 2  # the natural logarithm of that
    INDICATOR = 3  # 1 if lower < value <= upper


def create_constant_terms(count: int) -> Terms:
    return np.array([(0, Kind.CONSTANT, 1, 1, 0, 1)] * count, TERM)


def evaluate_terms(terms: Terms, values: Floats) -> Floats:
    """Return the values (terms, samples) of `terms` for `values` (columns, samples)."""
    result = np.ones((len(terms), values.shape[1]))
    for kind in (Kind.LINEAR, Kind.LOG, Kind.INDICATOR):
        rows = np.flatnonzero(terms["kind"] == kind)
        part, raw = terms[rows, None], values[terms["column"][rows]]
        if kind == Kind.INDICATOR:
            raw = ((part["lower"] < raw) & (raw <= part["upper"])).astype(float)
        else:
            np.clip(raw, part["lower"], part["upper"], out=raw)
        result[rows] = ((np.log(raw) if kind == Kind.LOG else raw) - part["center"]) / part["scale"]
    return result


@dataclass(frozen=True, eq=False)
class RankTable:
    """Piecewise linear maps from a column to its standardised rank, or to the standardised indicator of one level."""

    columns: Indices  # (rows,)
    knots: Floats  # (rows, KNOT_COUNT), ascending
    scores: Floats  # the map's value at each knot

    def select_rows(self, rows: Indices) -> RankTable:
        return RankTable(self.columns[rows], self.knots[rows], self.scores[rows])

    def transform(self, values: Floats) -> Singles:
        """Return the scores (rows, samples) of `values` (columns, samples)."""
        result = np.empty((len(self.columns), values.shape[1]), np.float32)
        for row, column in enumerate(self.columns):
            result[row] = np.interp(values[column], self.knots[row], self.scores[row])
        return result

    def assign_bins(self, scores: Singles, bin_count: int) -> NDArray[np.uint8]:
        """Return `scores` (rows, samples) cut into `bin_count` bins of equal width."""
        low, high = (extreme(self.scores, axis=1, keepdims=True).astype(np.float32) for extreme in (np.min, np.max))
        return ((scores - low) * ((bin_count - 0.5) / np.maximum(high - low, 1e-6))).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Encoding:
    """A row for each numeric column and for each level of a categorical one."""

    table: RankTable
    ranks: Singles  # (rows, samples): `table` applied to the training samples
    terms: Terms  # (rows,): the printable counterpart of each rank
    shapes: Terms  # further shapes: above the median, in the middle third, and the value with its tails


def stack_columns(features: Columns, covariates: Columns) -> Floats:
    """Return the values (columns, samples) of the features, followed by those of the covariates."""
    return np.vstack([features.values.T, covariates.values.T]) if len(covariates) else features.values.T


def fit_encoding(values: Floats, is_categorical: NDArray[np.bool_], order: Indices, workers: Workers) -> Encoding:
    """Encode the columns of `values` (columns, samples), with rows in the `order` of the column indices."""
    chunks = [order[start:stop] for start, stop in split_range(len(order), max(1, CELLS_PER_CHUNK // values.shape[1]))]
    parts = workers.map("Ranking the features", partial(_encode_columns, values, is_categorical), chunks)
    knots, scores, ranks, terms, shapes = map(np.concatenate, zip(*parts, strict=True))
    return Encoding(RankTable(terms["column"].astype(np.intp), knots, scores), ranks, terms, shapes)


def _encode_columns(values: Floats, is_categorical: NDArray[np.bool_], columns: Indices) -> tuple[NDArray, ...]:
    maps, terms, shapes = [], [], list[tuple]()
    quantile_indices = np.linspace(0, values.shape[1] - 1, KNOT_COUNT - 1).round().astype(np.intp)
    for column in columns.tolist():
        ordered = np.sort(values[column])
        if is_categorical[column]:
            levels = np.unique(ordered)
            for level in levels[1:] if len(levels) == 2 else levels:
                knots = level - 1.0 + np.arange(KNOT_COUNT)
                maps.append((knots, (knots == level).astype(float)))
                terms.append(_create_indicator(column, ordered, level - 0.5, level))
            continue
        # A knot at the second smallest value separates a trace amount from the zeros.
        second_index = min(int(ordered.searchsorted(ordered[0], "right")), len(ordered) - 1)
        knots = np.sort(ordered[np.append(quantile_indices, second_index)])
        maps.append((knots, compute_mid_ranks(knots, ordered)))
        terms.append(_fit_clipped_term(column, ordered, second_index, *maps[-1]))
        shapes += _create_shapes(column, ordered) if ordered[second_index] < ordered[-1] else ()
    knots, scores = map(np.array, zip(*maps, strict=True))
    main_terms = np.array(terms, TERM)
    table = RankTable(main_terms["column"], knots, scores)
    ranks = table.transform(values)
    scores = (scores - ranks.mean(axis=1, keepdims=True)) / np.maximum(ranks.std(axis=1, keepdims=True), 1e-6)
    unscaled = evaluate_terms(main_terms, values)
    main_terms["center"] += unscaled.mean(axis=1) * main_terms["scale"]
    main_terms["scale"] *= np.maximum(unscaled.std(axis=1), 1e-6)
    return knots, scores, RankTable(table.columns, knots, scores).transform(values), main_terms, np.array(shapes, TERM)


def _fit_clipped_term(column: int, ordered: Floats, second_index: int, knots: Floats, ranks: Floats) -> tuple:
    """Return the clipped value or its logarithm, whichever follows the `ranks` at the `knots` more closely."""
    above_minimum = ordered[second_index:]
    margin = int(CLIPPED_FRACTION * len(above_minimum))
    upper = above_minimum[-1 - margin]
    lower = ordered[int(CLIPPED_FRACTION * len(ordered))]
    lower = lower if lower < upper else ordered[0]
    tolerance = (upper - lower) / 200
    if not tolerance > 0:
        return column, Kind.LINEAR, lower, upper, lower, 1.0
    upper = _round_within(upper, upper + tolerance)
    if ordered[0] >= 0:
        floor = lower if lower > 0 else above_minimum[margin] / 2
        floor = _round_within(floor - min(floor / 20, tolerance), floor)
        linear, logs = (np.clip(knots, lower, upper) - lower) / (upper - lower), np.log(np.clip(knots, floor, upper))
        curves = np.array([linear - linear.mean(), logs - logs.mean(), ranks - ranks.mean()])
        products = curves @ curves.T
        correlations = products[2] / np.sqrt(products.diagonal() * products[2, 2] + 1e-300)
        if correlations[1] > correlations[0] + MIN_LOG_ADVANTAGE:
            return column, Kind.LOG, floor, upper, 0.0, 1.0
    lower = lower and _round_within(lower - tolerance, lower)
    return column, Kind.LINEAR, lower, upper, lower, upper - lower


def _create_shapes(column: int, ordered: Floats) -> Iterator[tuple]:
    def find_cut(quantile: float) -> float:
        index = int(ordered.searchsorted(ordered[int(quantile * len(ordered))], "right"))
        index = index if index < len(ordered) else int(ordered.searchsorted(ordered[-1]))
        return _round_within(ordered[index - 1], ordered[index - 1] + (ordered[index] - ordered[index - 1]) * 0.9)

    yield _create_indicator(column, ordered, find_cut(1 / 2), np.inf)
    if (lower := find_cut(1 / 3)) < (upper := find_cut(2 / 3)):
        yield _create_indicator(column, ordered, lower, upper)
    low, high = ordered[0], ordered[-1]
    low, high = low and _round_within(low - (high - low) / 50, low), _round_within(high, high + (high - low) / 50)
    scaled = (ordered - low) / (high - low)
    yield column, Kind.LINEAR, low, high, low + scaled.mean() * (high - low), scaled.std() * (high - low)


def _create_indicator(column: int, ordered: Floats, lower: float, upper: float) -> tuple:
    start, stop = ordered.searchsorted([lower, upper], "right").tolist()
    proportion = (stop - start) / len(ordered)
    return column, Kind.INDICATOR, lower, upper, proportion, (proportion * (1 - proportion)) ** 0.5 or 1.0


def _round_within(low: float, high: float) -> float:
    """Return a number in [low, high] with few significant digits, so that a printed formula is exact."""
    low, high = float(low), float(high)
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18) for value in (low, high))
    return next(candidate for candidate in candidates if low <= candidate <= high)
