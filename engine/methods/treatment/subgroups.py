"""The subgroups of a feature, chosen without regard to the outcome."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.reporting.formatting import format_number
from engine.results.splits import format_cut_point, get_observed_values, invert_transform

MAX_DISCRETE_VALUES = 4  # a number with no more distinct values has a subgroup for each
CUT_QUANTILES = (1 / 3, 2 / 3)


@dataclass(frozen=True, eq=False)
class Subgroups:
    labels: tuple[str, ...]
    indices: NDArray[np.intp]  # (samples,), into `labels`; meaningless where the feature is missing
    is_continuous: bool


def create_subgroups(columns: Columns, index: int) -> Subgroups:
    """Return the levels of the column at `index` or, if it is continuous, its tertiles. Ties are never split."""
    values = columns.values[:, index]
    if levels := columns.levels.get(index):
        return Subgroups(levels, values.astype(np.intp), False)
    distinct, counts = np.unique(get_observed_values(columns, index), return_counts=True)
    displayed, suffix = invert_transform(distinct, columns.transforms[index])
    if len(distinct) <= MAX_DISCRETE_VALUES:
        labels = tuple(format_number(value, 6) + suffix for value in displayed)
        return Subgroups(labels, distinct.searchsorted(values), False)
    fractions = np.cumsum(counts)[:-1] / counts.sum()
    cuts = np.unique([np.abs(fractions - quantile).argmin() for quantile in CUT_QUANTILES])
    bounds = [format_cut_point(displayed, displayed[cut]) + suffix for cut in cuts]
    middle = (f"> {low} to {high}" for low, high in pairwise(bounds))
    return Subgroups((f"≤ {bounds[0]}", *middle, f"> {bounds[-1]}"), distinct[cuts].searchsorted(values), True)
