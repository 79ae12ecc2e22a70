"""Checks that a new table measures what the model was fitted to."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.errors import InputError
from engine.messages import Message, quote_cells
from engine.methods.prediction.formula import locate_column
from engine.preprocessing.columns import POOLED, find_matching_levels
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.stats.glm import Floats
from engine.text import format_count, format_list

MAX_UNUSABLE_IMPORTANCE = 0.5
MAX_UNUSABLE_FRACTION = 0.4  # of the model's columns
MAX_UNLISTED_PREVALENCE = 0.8  # a profile lists only the taxa that it found, but it finds most of the common ones
MIN_BATCH_SIZE = 5
TAIL_FRACTION = 0.025
OUTLIER_RATIO = 2.0
MAX_NAMED = 20


def check_columns(
    dataset: Dataset, matrix: FeatureMatrix, importance: Floats
) -> tuple[list[Message], NDArray[np.bool_]]:
    """Return notes that name the mismatches between `matrix` and the training `dataset`, and the absent columns.

    `importance` (columns,) sums to 1, and is 0 for a column that no model uses. Raises InputError for too many.
    """
    assert dataset.preprocessor is not None
    taxa = {name for transform in dataset.preprocessor.taxon_transforms for name in transform.feature_names}
    rows = dict(zip(matrix.names, matrix.values, strict=True))
    absent, unlisted, shifted, unknown = (dict[int, str]() for _ in range(4))  # each maps a column to its name
    level_notes = []
    prevalence = np.zeros(len(importance))
    for column in np.argsort(-importance, kind="stable")[: np.count_nonzero(importance)].tolist():
        columns, index = locate_column(dataset, column)
        name, training = columns.names[index], columns.values[~columns.missing[:, index], index]
        known = rows[name][~np.isnan(rows[name])] if name in rows else np.empty(0)
        if not len(known):
            absent[column] = name
        elif name in taxa:
            prevalence[column] = np.mean(training > training.min())
            unlisted |= {column: name} if name in matrix.absent else {}
        elif index in columns.levels:
            levels = columns.levels[index]
            labels = [matrix.levels[name][code] for code in np.unique(known).astype(int)]
            if unseen := [label for label in labels if not find_matching_levels(label, levels)]:
                treatment = f"“{POOLED}”" if POOLED in levels else "missing"
                text = t"“{name}” has levels that the model lacks, which count as {treatment}: {quote_cells(unseen)}."
                level_notes.append(Message("unseen_levels", text))
                unknown |= {column: name} if len(unseen) == len(labels) and POOLED not in levels else {}
        elif _is_shifted(known, training):
            shifted[column] = name
    if prevalence[list(unlisted)].sum() > MAX_UNLISTED_PREVALENCE * prevalence.sum():
        absent, unlisted = absent | unlisted, {}
    notes = [*_describe_columns(absent, shifted, unlisted), *level_notes]
    unusable = [*absent, *shifted, *unknown]
    if importance[unusable].sum() > MAX_UNUSABLE_IMPORTANCE or len(unusable) > MAX_UNUSABLE_FRACTION * np.count_nonzero(
        importance
    ):
        causes = {"Absent or empty": absent, "In other units, it seems": shifted, "With only unknown levels": unknown}
        lists = " ".join(f"{cause}: {_list_names(names)}." for cause, names in causes.items() if names)
        raise InputError(
            f"The table lacks too much of what the model needs: {len(unusable):,} of its "
            f"{np.count_nonzero(importance):,} columns, with {importance[unusable].sum():.0%} of its weight. {lists}",
            "Give the same columns as in the analysis, with the same names, units and levels.",
        )
    return notes, np.isin(np.arange(len(importance)), list(absent))


def _describe_columns(absent: dict[int, str], shifted: dict[int, str], unlisted: dict[int, str]) -> Iterator[Message]:
    if absent:
        count = format_count(len(absent), "column")
        text = t"{count} absent or empty, and imputed with the training median or mode: {_list_names(absent)}."
        yield Message("absent_features", text)
    if shifted:
        yield Message(
            "other_units", t"Check the units of {_list_names(shifted)}: the values lie outside the training range."
        )
    if unlisted:
        count = format_count(len(unlisted), "taxon", "taxa")
        yield Message("unlisted_taxa", t"{count} absent from the table, and taken as zero: {_list_names(unlisted)}.")


def _list_names(names: dict[int, str]) -> str:
    return format_list(list(names.values()), MAX_NAMED)


def _is_shifted(values: Floats, training: Floats) -> bool:
    """Return whether the median of `values` is implausible under `training`; a few samples must be far outside."""
    low, high = float(training.min()), float(training.max())
    if len(values) < MIN_BATCH_SIZE:
        low, high = max(low - (high - low), low / OUTLIER_RATIO if low > 0 else -np.inf), high + (high - low)
    elif np.ptp(limits := np.quantile(training, [TAIL_FRACTION, 1 - TAIL_FRACTION])):
        low, high = limits
    return not low <= np.median(values) <= high
