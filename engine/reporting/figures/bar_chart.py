"""Horizontal bars. Only the rows that fit are read, so a million scroll as fast as ten."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.reporting.figures.layers import DASHED, Axis, Bars, Box, Label, Lines, Rule, Stroke, Texts
from engine.reporting.figures.spec import Element, Panel, Placed
from engine.reporting.figures.text import PLAIN, TextMetrics, TextStyle

ROW_GAP, LABEL_GAP = 6, 4
DEFAULT_ROW_COUNT = 20  # on paper, unless another height is chosen


@dataclass(frozen=True)
class Bar:
    names: Sequence[str]  # joined by ×
    value: float  # NaN for no bar
    color: str
    label: str = ""  # beyond its end
    label_color: str = "muted"
    label_style: TextStyle = PLAIN
    tooltip: str = ""
    starts_section: bool = False  # a line separates it from the bar above


@dataclass(frozen=True, eq=False)
class BarChart(Element):
    """Row `i` spans `i` to `i + 1` on the y axis."""

    row_count: int
    get_bar: Callable[[int], Bar]
    axis: Axis  # from the lowest value or 0 to the highest or 0; the width of the labels is added
    threshold: tuple[float, str] | None = None  # the value and the label of a dashed line
    first_row: int = 0
    selected_row: int | None = None

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        row_count = min(self.row_count - self.first_row, DEFAULT_ROW_COUNT)
        return row_count * self._get_pitch(metrics, width) + self._get_frame_height(metrics, width) + 2

    def get_min_height(self, metrics: TextMetrics, width: float) -> float:
        return self._get_pitch(metrics, width) + self._get_frame_height(metrics, width)

    def count_fitting_rows(self, metrics: TextMetrics, width: float, height: float) -> int:
        return max(1, int((height - self._get_frame_height(metrics, width)) / self._get_pitch(metrics, width)))

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        stop = min(self.first_row + self.count_fitting_rows(metrics, box.width, box.height), self.row_count)
        rows = np.arange(self.first_row, stop)
        bars = [self.get_bar(row) for row in rows.tolist()]
        pitch, line_count = self._get_pitch(metrics, box.width), self._count_name_lines(metrics, box.width)
        rows_height = max(box.height - self._get_frame_height(metrics, box.width), 1)
        pitch = pitch if metrics.on_screen else min(rows_height / len(bars), 2 * pitch)

        # The top rows are measured too, so that the axis stays still while the chart scrolls.
        measured, max_width = [*bars, *self._top_bars], _get_max_name_width(metrics, box.width)
        names = ["\n".join(metrics.wrap_names(bar.names, max_width, line_count)) for bar in measured]
        name_width = max(map(metrics.measure, names))
        start, end = self._fit_range(metrics, measured, max(box.width - name_width - 12, 1))
        top, bottom = self.first_row - bool(self.threshold) * metrics.line_height / pitch, rows[0] + rows_height / pitch

        values, centers = np.nan_to_num([bar.value for bar in bars]), rows + 0.5
        thickness = min(0.66, 0.9 * metrics.line_height * line_count**0.5 / pitch)
        section_rows = [row for row, bar in zip(rows[1:], bars[1:], strict=True) if bar.starts_section]
        backgrounds = [self.threshold and ("selection" if row == self.selected_row else "base") for row in rows]
        labels = [
            Label([bar.label], bar.label_color, style=bar.label_style, offset=(LABEL_GAP, 0), background=background)
            for bar, background in zip(bars, backgrounds, strict=True)
        ]
        yield from Panel(
            Axis(start, end, self._get_title(metrics, stop)),
            Axis(bottom, top, ticks=list(zip(centers, names, strict=False)), has_line=False, is_zoomable=False),
            [
                *(Rule(row, Stroke("border"), is_vertical=False) for row in section_rows),
                Bars(
                    values[:, None] * [0, 1],
                    centers[:, None] + [-thickness / 2, thickness / 2],
                    [bar.color for bar in bars],
                ),
                Lines([0, 0], [self.first_row, bottom], Stroke("muted")),
                *(
                    [Rule(self.threshold[0], Stroke("text", dashes=DASHED), self.threshold[1])]
                    if self.threshold
                    else []
                ),
                Texts(values.clip(0), centers, labels),
            ],
            label_width=name_width,
        ).place(metrics, box)

    @cached_property
    def _top_bars(self) -> list[Bar]:
        return [self.get_bar(row) for row in range(min(self.row_count, DEFAULT_ROW_COUNT))]

    def _get_pitch(self, metrics: TextMetrics, width: float) -> float:
        return self._count_name_lines(metrics, width) * metrics.line_height + ROW_GAP

    def _get_frame_height(self, metrics: TextMetrics, width: float) -> float:
        title = metrics.wrap(self._get_title(metrics, self.row_count - 1), width)
        return (bool(self.threshold) + 1 + len(title)) * metrics.line_height + 8

    def _get_title(self, metrics: TextMetrics, stop: int) -> str:
        """Paper has no scroll bar, so there the title says which rows are shown."""
        if metrics.on_screen or stop - self.first_row == self.row_count:
            return self.axis.title
        shown = f"{self.first_row + 1:,} to {stop:,}" if self.first_row else f"first {stop:,}"
        return f"{self.axis.title} ({shown} of {self.row_count:,})"

    def _count_name_lines(self, metrics: TextMetrics, width: float) -> int:
        """One if the top rows' names all fit, else one a member. At least two on paper, which has no tooltips."""
        max_width = _get_max_name_width(metrics, width) - 2
        counts = [len(bar.names) for bar in self._top_bars if metrics.measure(" × ".join(bar.names)) > max_width]
        return min(max([1 if metrics.on_screen else 2, *counts]), 3) if counts else 1

    def _fit_range(self, metrics: TextMetrics, bars: Sequence[Bar], width: float) -> tuple[float, float]:
        """Start no lower than `bars` need, and leave width for each label to the right of its bar, or of zero."""
        threshold = self.threshold[0] if self.threshold else 0
        start = max(self.axis.start, min(0, threshold, *(bar.value for bar in bars if bar.value < 0)))
        span = 1.03 * (self.axis.end - start) or 1.0
        for bar in bars:
            free_fraction = max(1 - (metrics.measure(bar.label, bar.label_style) + LABEL_GAP + 4) / width, 0.1)
            span = max(span, ((0 if math.isnan(bar.value) else max(bar.value, 0)) - start) / free_fraction)
        return start - span / width, start + span


def _get_max_name_width(metrics: TextMetrics, width: float) -> float:
    return width * (0.46 if metrics.on_screen else 0.58)
