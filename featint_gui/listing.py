"""Filtering and sorting of result rows for the score chart and the interaction table."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QFontMetrics

from engine.data.search_space import NO_MEMBER
from engine.results import Result
from engine.results.result import FALLBACK_ROW_COUNT, POST_HOC
from featint_gui.session import Session
from featint_gui.session.tasks import Task
from featint_gui.widgets.basic import to_search_key

EVIDENCE_ORDER = "evidence"
MAX_SYNCHRONOUS_ROWS = 30_000  # longer tables are sorted in a worker thread

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Listing:
    result: Result
    rows: Rows  # indices into `result.interactions` in display order, shape (visible_row_count,)
    threshold: float
    passing_count: int  # number of rows in the whole result that reach `threshold`

    def find_index(self, members: tuple[int, ...] | None) -> int | None:
        """Return the display index of the feature set `members`, or None if it is not listed."""
        row = self.result.find_row(members) if members else None
        found = np.flatnonzero(self.rows == (-1 if row is None else row))
        return int(found[0]) if len(found) else None

    def get_names(self, index: int) -> list[str]:
        return [self.result.dataset.features.names[member] for member in self.result.members_of(self.rows[index])]

    def measure_names_width(self, metrics: QFontMetrics) -> int:
        longest = heapq.nlargest(self.result.settings.order, self.result.dataset.features.names, key=len)
        return metrics.horizontalAdvance(" × ".join(longest))

    def count_name_lines(self, metrics: QFontMetrics, width: int) -> int:
        """Return the text lines per row: one if all names fit in `width` pixels, else one per two members."""
        return 1 if self.measure_names_width(metrics) <= width else (self.result.settings.order + 1) // 2


def list_rows(
    result: Result, threshold: float, search: str = "", order: str = EVIDENCE_ORDER, descending: bool = False
) -> Listing:
    """Filter and sort the rows of `result` for the table.

    Args:
        threshold: Minimum forest score. Ignored while searching, so that any named pair can be found.
        search: Space-separated substrings of feature names, or a verdict.
        order: EVIDENCE_ORDER, "features" or a column of `result.interactions`.
    """
    phrase = to_search_key(search.replace("×", " ")).strip()
    words = [phrase] if phrase == POST_HOC else phrase.split()
    rows = np.flatnonzero(_match_rows(result, words) if words else result.get_visible_mask(threshold))
    if order == "features":
        rows = _sort_by_name(result, rows)[:: -1 if descending else 1]
    elif order != EVIDENCE_ORDER:
        rows = _sort_by_column(result, rows, order, descending)
    return Listing(result, rows, threshold, int(result.get_threshold_mask(threshold).sum()))


def list_chart_rows(result: Result, threshold: float) -> Listing:
    """List confirmed rows, then the others, each by score. The top scores are included even below `threshold`."""
    by_score = _sort_by_column(result, np.arange(len(result.interactions)), "score", descending=True)
    shown = result.get_visible_mask(threshold)
    shown[by_score[:FALLBACK_ROW_COUNT]] = True
    rows = by_score[shown[by_score]]
    confirmed = result.is_confirmed[rows]
    rows = np.concatenate([rows[confirmed], rows[~confirmed]])
    return Listing(result, rows, threshold, int(result.get_threshold_mask(threshold).sum()))


def format_placeholder_text(session: Session, content_name: str) -> str:
    return (
        f"{content_name} will appear here in a moment."
        if session.is_running
        else f"Press Run to see {content_name.lower()} here."
    )


class ListingBuilder(QObject):
    """Builds listings, asynchronously for large results. Emits only the most recently requested one."""

    listed = Signal(object)

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._task = Task(self)
        self._task.succeeded.connect(self.listed)
        self._task.failed.connect(session.failed)

    @property
    def is_running(self) -> bool:
        return self._task.is_running

    def request_listing(self, result: Result | None, build_listing: Callable[[Result], Listing]) -> None:
        self._task.cancel()
        if result is not None and len(result.interactions) > MAX_SYNCHRONOUS_ROWS:
            self._task.start(lambda progress: build_listing(result))
        else:
            self.listed.emit(build_listing(result) if result is not None else None)


def _match_rows(result: Result, words: list[str]) -> NDArray[np.bool_]:
    """Return a mask, shape (row_count,), of rows where each word is in a member's name or equals the verdict."""
    names = [to_search_key(name) for name in result.dataset.features.names]
    matching = np.ones(len(result.members), bool)
    for word in words:
        contains_word = np.array([*(word in name for name in names), False])  # NO_MEMBER indexes the last
        found = np.logical_or.reduce([contains_word[member] for member in result.members.T])
        matching &= found | (result.interactions["evidence"] == word).to_numpy()
    return matching


def _sort_by_name(result: Result, rows: Rows) -> Rows:
    ranks = np.append(np.argsort(np.argsort([name.casefold() for name in result.dataset.features.names])), NO_MEMBER)
    for member in result.members.T[::-1]:
        rows = rows[np.argsort(ranks[member[rows]].astype(np.int32), kind="stable")]
    return rows


def _sort_by_column(result: Result, rows: Rows, name: str, descending: bool) -> Rows:
    """Sort `rows` by the column `name`. Ties keep the evidence order, and missing values always go last."""
    column = result.interactions[name]
    if not pd.api.types.is_numeric_dtype(column):
        codes, labels = pd.factorize(column)
        column = pd.Series(np.append(np.where(labels == "", np.nan, labels.argsort().argsort()), np.nan)[codes])
    keys = column.to_numpy(np.float64)[rows]
    return rows[np.argsort(-keys if descending else keys, kind="stable")]
