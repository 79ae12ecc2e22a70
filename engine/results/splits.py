"""Dichotomisation of a feature, and labels for the two sides."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.data.transforms import Transform
from engine.reporting.formatting import format_number, join_items
from engine.results.effects import Floats

MAX_LISTED_VALUES = 3  # up to this many distinct values, a side is named by listing them


@dataclass(frozen=True)
class Split:
    """A prepared value is on the second side if cut < value <= upper. Pairs of texts are (first side, second side)."""

    feature: int
    name: str  # the display name; a long one is shortened
    cut: float
    upper: float
    sides: tuple[str, str]  # "low", "high"; "absent", "present"; "0 or 1", "2"
    ranges: tuple[str, str]  # "≤ 0.2%", "> 0.2%"; empty where the side's name says it all

    def is_second_side(self, values: Floats) -> NDArray[np.bool_]:
        return (values > self.cut) & (values <= self.upper)

    def format_condition(self, side: int, verb: str = " is") -> str:
        """Return a text such as "Fibre is high (> 21)" for `side` 0 or 1."""
        detail = f" ({self.ranges[side]})" if self.ranges[side] else ""
        return f"{self.name}{verb} {self.sides[side]}{detail}"


def invert_transform(values: Floats, transform: Transform) -> tuple[Floats, str]:
    """Return `values` with the logarithm undone and proportions as percentages, and their unit suffix."""
    if Transform.LOG in transform:
        values, transform = np.exp(values), transform ^ Transform.LOG
    return (values * 100, "%") if transform == Transform.RELATIVE else (values, f" {transform.unit}".rstrip())


def format_value(features: Columns, feature: int, row: int) -> str:
    if levels := features.levels.get(feature):
        return levels[int(features.values[row, feature])]
    (value,), suffix = invert_transform(features.values[row : row + 1, feature], features.transforms[feature])
    return format_number(value, 4) + suffix


def get_observed_values(features: Columns, feature: int) -> Floats:
    return features.values[~features.missing[:, feature], feature]


def split_feature(features: Columns, feature: int, cut: float = math.nan, upper: float = math.inf) -> Split:
    """Split the column `feature` at `cut` and `upper` or, if `cut` is NaN, as evenly as possible."""
    distinct, counts = np.unique(get_observed_values(features, feature), return_counts=True)
    levels = features.levels.get(feature)
    is_treatment = feature == features.treatment_index
    if math.isnan(cut) and levels:
        chosen = distinct[-1 if len(distinct) == 2 or is_treatment else counts.argmax()]
        cut, upper = chosen - 0.5, chosen + 0.5
    elif math.isnan(cut):
        cut, upper = distinct[np.abs(np.cumsum(counts) - counts.sum() / 2).argmin()], math.inf
    if is_treatment:
        distinct = np.array([0, int(upper)])
    inside = (distinct > cut) & (distinct <= upper)
    transform = features.transforms[feature]
    if levels or (len(distinct) <= MAX_LISTED_VALUES and not transform):
        names = np.array([levels[int(value)] if levels else format_number(value, 6) for value in distinct])
        sides, ranges = _label_discrete_sides(names[~inside].tolist(), names[inside].tolist()), ("", "")
    elif (
        distinct[0] == 0 and np.array_equal(inside, distinct > 0) and transform in (Transform.NONE, Transform.RELATIVE)
    ):
        sides, ranges = ("absent", "present") if transform else ("zero", "above zero"), ("", "")
    else:
        sides, ranges = _label_continuous_sides(distinct, cut, upper, transform)
    return Split(feature, features.names[feature], float(cut), float(upper), sides, ranges)


def _label_discrete_sides(outside: list[str], inside: list[str]) -> tuple[str, str]:
    chosen = join_items(inside, "or") or "anything else"
    return join_items(outside, "or") if 0 < len(outside) <= 2 else f"not {chosen}", chosen


def _label_continuous_sides(
    distinct: Floats, cut: float, upper: float, transform: Transform
) -> tuple[tuple[str, str], tuple[str, str]]:
    display_values, suffix = invert_transform(distinct, transform)
    lowest, highest = (
        format_cut_point(display_values, invert_transform(np.array([min(bound, distinct[-1])]), transform)[0][0])
        + suffix
        for bound in (cut, upper)
    )
    if upper < distinct[-1] and cut < distinct[0]:
        return ("high", "low"), (f"> {highest}", f"≤ {highest}")
    if upper < distinct[-1]:
        return ("low or high", "mid-range"), (f"≤ {lowest} or > {highest}", f"> {lowest} and ≤ {highest}")
    return ("low", "high"), (f"≤ {lowest}", f"> {lowest}")


def format_cut_point(distinct: Floats, cut: float) -> str:
    """Return the shortest number that partitions the sorted values `distinct` exactly as `cut` does."""
    above = int(np.searchsorted(distinct, cut, side="right"))
    if above in (0, len(distinct)):
        return format_number(cut)
    # Twelve digits, as 0.07 * 100 is not quite 7.
    last, following = (Decimal(f"{value:.12g}") for value in distinct[above - 1 : above + 1])
    for digits in range(2, 13):
        rounded = last.quantize(Decimal(1).scaleb(last.adjusted() - digits + 1), ROUND_CEILING)
        if rounded < following:
            break
    return format_number(float(rounded), digits)
