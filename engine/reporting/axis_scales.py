"""Sample positions along a feature's axis, and tick locators."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.reporting.formatting import format_number
from engine.results.effects import Floats
from engine.results.splits import Split, invert_transform

MAX_LANES = 6  # a feature with no more distinct values gets a lane for each
JITTER_WIDTH = 0.6  # the width of the jitter, as a fraction of a lane
ZERO_LANE = (0.15, 0.4)  # the fraction of a log axis reserved for zeros, from few zeros to nearly all
MAX_TICKS = 4
MARGIN = 0.04

Ticks = Sequence[tuple[float, str]]  # positions with their labels
TickLocator = Callable[[float, float, int], Ticks]  # of the lowest and highest position, and the maximum count


@dataclass(frozen=True, eq=False)
class Axis:
    """Every position lies between 0 and 1."""

    title: str
    positions: Floats  # per sample
    ticks: tuple[tuple[float, str], ...]
    cuts: tuple[float, ...]
    zero_lane: float = 0.0  # zeros are jittered from 0 to this position, outside the log scale
    locate_ticks: TickLocator | None = None  # for any range of positions; None for lanes


def compute_axis(features: Columns, split: Split, rows: NDArray[np.intp]) -> Axis:
    """Return the axis of `split`'s feature for the samples `rows`, with shape (sample_count,).

    Few distinct values get a lane each. Otherwise the scale is logarithmic, with a lane for zeros, if that spreads
    the samples more evenly than a linear one.
    """
    prepared = features.values[rows, split.feature]
    values, suffix = invert_transform(prepared, features.transforms[split.feature])
    jitter = np.random.default_rng(split.feature).uniform(-JITTER_WIDTH / 2, JITTER_WIDTH / 2, len(values))
    distinct, first_rows = np.unique(values, return_index=True)
    levels = features.levels.get(split.feature)
    is_second_side = split.is_second_side(prepared[first_rows])
    changes = np.flatnonzero(is_second_side[1:] != is_second_side[:-1])
    if levels or len(distinct) <= MAX_LANES:
        count = max(len(distinct), 1)
        names = [levels[int(value)] if levels else format_number(value) for value in distinct]
        return Axis(
            _format_title(split.name, suffix),
            (np.searchsorted(distinct, values) + 0.5 + jitter) / count,
            tuple(((lane + 0.5) / count, name) for lane, name in enumerate(names)),
            tuple((changes + 1) / count),
        )

    is_log = distinct[0] >= 0 and _is_log_suitable(values)
    lane = float(np.interp((values == 0).mean(), (0, 1), ZERO_LANE)) if is_log and distinct[0] == 0 else 0.0
    low, high = distinct[1 if lane else 0], distinct[-1]

    def to_positions(points: Floats, floor: float = low) -> Floats:
        unit_positions = (
            np.log(np.maximum(points, floor) / low) / np.log(high / low) if is_log else (points - low) / (high - low)
        )
        return lane + MARGIN + unit_positions * (1 - lane - 2 * MARGIN)

    def locate_ticks(start: float, end: float, max_count: int) -> Ticks:
        zero_tick = [(lane / 2, "0")] if lane else []
        fractions = (np.array([max(start, lane) if lane else start, end]) - lane - MARGIN) / (1 - lane - 2 * MARGIN)
        first, last = (low * (high / low) ** fractions if is_log else low + (high - low) * fractions).tolist()
        values, labels = format_ticks(first, last, max_count, is_log)
        return [*zero_tick, *zip(to_positions(values, first).tolist(), labels, strict=True)]

    positions, distinct_positions = to_positions(values), to_positions(distinct)
    cuts = (distinct_positions[changes] + distinct_positions[changes + 1]) / 2
    if lane:
        positions = np.where(values == 0, lane * (0.5 + jitter), positions)
        cuts = np.where(changes == 0, lane, cuts)
    title, ticks = _format_title(split.name, suffix, "log scale" if is_log else ""), locate_ticks(0, 1, MAX_TICKS)
    return Axis(title, positions, tuple(ticks), tuple(cuts), lane, locate_ticks)


def format_ticks(low: float, high: float, max_count: int, is_log: bool) -> tuple[Floats, list[str]]:
    """Return about `max_count` round values from `low` to `high`, and their labels."""
    if not low < high:
        return np.empty(0), []
    values = (
        compute_log_ticks(low, high, max_count)
        if is_log and high >= 5 * low
        else compute_linear_ticks(low, high, max_count)
    )
    return values, [format_number(value, 8) for value in values.tolist()]


def _format_title(name: str, suffix: str, scale: str = "") -> str:
    details = ", ".join(filter(None, [suffix.strip(), scale]))
    return f"{name} ({details})" if details else name


def _is_log_suitable(values: Floats) -> bool:
    positive = values[values > 0]
    low, middle, high = positive.min(), np.median(positive), positive.max()
    if high < 4 * low:
        return False
    log_asymmetry = abs(math.log(middle / low) / math.log(high / low) - 0.5)
    return bool(log_asymmetry + 0.1 < 0.5 - (np.median(values) - values.min()) / np.ptp(values))


def compute_log_ticks(low: float, high: float, max_count: int = MAX_TICKS) -> Floats:
    decades = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1,), (1, 3), (1, 2, 5)):
        ticks = np.outer(decades, steps).ravel()
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        if len(ticks) >= 2:
            break
    return ticks[:: -math.ceil(len(ticks) / max_count)][::-1]


def compute_linear_ticks(low: float, high: float, max_count: int = MAX_TICKS) -> Floats:
    decade = 10.0 ** math.floor(math.log10((high - low) / max_count))
    step = next(decade * size for size in (1, 2, 5, 10) if (high - low) / (decade * size) <= max_count + 1)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
