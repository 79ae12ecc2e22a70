"""Summary statistics and histogram of one column."""

from typing import NamedTuple

import numpy as np

from engine.data.study import Study
from engine.errors import InputError
from engine.preprocessing.columns import Column, get_typed_column
from engine.settings.data import DataSettings
from engine.text import format_count

MAX_BINS = 20


class ColumnProfile(NamedTuple):
    is_number: bool
    missing_count: int
    bin_counts: list[int]  # a histogram, or the counts of the first levels
    summary: str


def compute_profile(study: Study, settings: DataSettings, name: str) -> ColumnProfile:
    try:
        column = get_typed_column(study, settings, name)
    except InputError:
        column = Column(study.get_column(name), study.levels.get(name))
    missing_count = int(np.isnan(column.values).sum())
    values = column.values[np.isfinite(column.values)]
    if not len(values):
        return ColumnProfile(column.levels is None, missing_count, [], "empty")
    if column.levels is None:
        low, high = values.min(), values.max()
        are_few_integers = (
            high - low < MAX_BINS and not (values % 1).any()
        )  # a bar each, or empty bars would fall between
        bin_counts = (
            values - low
            if are_few_integers
            else np.minimum((values - low) / (high - low or 1) * MAX_BINS, MAX_BINS - 1)
        )
        summary = f"{_format_number(low)} to {_format_number(high)}, median {_format_number(np.median(values))}"
        return ColumnProfile(True, missing_count, np.bincount(bin_counts.astype(np.intp)).tolist(), summary)
    counts = np.bincount(values.astype(np.intp))[:MAX_BINS].tolist()
    level_text = ", ".join(f"{level} ({count:,})" for level, count in zip(column.levels, counts, strict=False) if count)
    prefix = f"{format_count(len(column.levels), 'level')}: " if len(column.levels) > 4 else ""
    return ColumnProfile(False, missing_count, counts, prefix + level_text)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
