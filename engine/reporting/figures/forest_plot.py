"""A forest plot: rows of estimates with their intervals, between columns of text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.reporting.axis_scales import Ticks, format_ticks
from engine.reporting.figures.layers import (
    DASHED,
    Axis,
    Box,
    DynamicLayer,
    Label,
    Layer,
    Lines,
    Marker,
    Points,
    Rule,
    Stroke,
    Texts,
    Viewport,
)
from engine.reporting.figures.spec import Element, Panel, Placed, PlacedPanel
from engine.reporting.figures.text import BOLD, PLAIN, TextMetrics, TextStyle
from engine.stats.intervals import Estimate

ROW_GAP, COLUMN_GAP, INDENT = 2, 12, 10
MIN_PLOT_WIDTH, MIN_LABEL_WIDTH = 8, 5  # line heights
MAX_LABEL_FRACTION = 0.28
MAX_INTERVAL_RATIO = 2.5  # an interval that reaches further than this many typical ones runs off the axis


@dataclass(frozen=True)
class ForestColumn:
    heading: str  # may have several lines
    is_leading: bool = False  # left of the plot
    is_optional: bool = False  # omitted if the figure is too narrow


@dataclass(frozen=True)
class ForestRow:
    label: str
    cells: Sequence[str] = ()  # one for each column, or none
    estimate: Estimate | None = None
    is_heading: bool = False  # bold
    is_indented: bool = False
    is_summary: bool = False  # a diamond, such as the overall or the pooled effect
    weight: float = 1.0  # the area of its marker, from 0 to 1
    color: str = "text"
    tooltip: str = ""


def create_effect_axis(estimates: Sequence[Estimate], title: str, is_ratio: bool) -> Axis:
    """Return an axis, logarithmic if `is_ratio`, that spans no effect, `estimates` and all but outlying intervals."""
    values = np.array([[one.value, one.low, one.high] for one in estimates]).reshape(-1, 3)
    values = np.log(values) if is_ratio else values
    widths = values[:, 2] - values[:, 1]
    if np.isfinite(widths).any():
        reach = MAX_INTERVAL_RATIO * np.nanmedian(widths) / 2
        precise = values[~(widths > 2 * reach), 0]
        values = values.clip(np.nanmin(precise) - reach, np.nanmax(precise) + reach)
    spanned = np.append(values, 0)
    axis = Axis.from_values(np.exp(spanned) if is_ratio else spanned, title, is_ratio)
    return Axis(axis.start, axis.end, title, is_ratio, _locate_ratio_ticks if is_ratio else None)


def _locate_ratio_ticks(low: float, high: float, max_count: int) -> Ticks:
    """Powers of two, which are symmetric about 1, wherever at least three are in range."""
    step = math.ceil(math.log2(high / low) / (max_count + 1))
    powers = 2.0 ** (step * np.arange(math.ceil(math.log2(low) / step), math.floor(math.log2(high) / step) + 1))
    if len(powers) < 3 or step > 2:
        return list(zip(*format_ticks(low, high, max_count, True), strict=True))
    return [(power, f"{power:.3g}" if power < 100 else f"{power:,.0f}") for power in powers.tolist()]


@dataclass(frozen=True, eq=False)
class ForestPlot(Element):
    """Row `i` spans `i` to `i + 1` on the y axis. A solid line marks no effect: 1 on a log axis, else 0."""

    label_heading: str
    columns: Sequence[ForestColumn]
    rows: Sequence[ForestRow]
    axis: Axis  # see `create_effect_axis`
    guide: float = math.nan  # a dashed line, such as the overall effect

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        plot_width = self._divide_width(metrics, width)[2]
        axis_height = (1 + len(metrics.wrap(self.axis.title, plot_width))) * metrics.line_height + 8
        return self._get_header_height(metrics) + len(self.rows) * (metrics.line_height + ROW_GAP) + axis_height

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        label_width, widths, plot_width = self._divide_width(metrics, box.width)
        header_height = self._get_header_height(metrics)
        plot_left = box.left + label_width + sum(width for i, width in widths.items() if self.columns[i].is_leading)
        plot_box = Box(plot_left + COLUMN_GAP, box.top + header_height, plot_width, box.height - header_height)
        panel, *titles = self._build_panel().place(metrics, plot_box)
        assert isinstance(panel, PlacedPanel)
        yield from (panel, *titles)

        ys = panel.viewport.to_pixels(self.axis.start, np.arange(len(self.rows)) + 0.5)[1].tolist()

        def place_heading(x: float, label: Label) -> tuple[float, float, Label]:
            return x, plot_box.top - ROW_GAP - len(label.lines) * metrics.line_height / 2, label

        labels = [place_heading(box.left, Label([self.label_heading], "muted", style=BOLD))]
        for y, row in zip(ys, self.rows, strict=True):
            indent, style = INDENT * row.is_indented, _get_style(row)
            text = metrics.elide(row.label, label_width - indent, style)
            labels.append((box.left + indent, y, Label([text], row.color if row.is_heading else "text", style=style)))
        edges = {True: box.left + label_width, False: plot_box.right}
        for index, width in widths.items():
            column = self.columns[index]
            x = edges[column.is_leading] = edges[column.is_leading] + width
            labels.append(place_heading(x, Label(column.heading.split("\n"), "muted", "right", BOLD)))
            labels += [
                (x, y, Label([row.cells[index]], row.color if row.is_heading else "text", "right"))
                for y, row in zip(ys, self.rows, strict=True)
                if row.cells
            ]
        yield Texts.from_labels(labels)

    def _get_header_height(self, metrics: TextMetrics) -> float:
        return max((one.heading.count("\n") + 1 for one in self.columns), default=1) * metrics.line_height + 2 * ROW_GAP

    def _divide_width(self, metrics: TextMetrics, width: float) -> tuple[float, dict[int, float], float]:
        """Return the width of the labels, of each drawn column by index with its gap, and of the plot."""
        labels = [metrics.measure(row.label, _get_style(row)) + INDENT * row.is_indented for row in self.rows]
        label_width = min(max(metrics.measure(self.label_heading, BOLD), *labels), MAX_LABEL_FRACTION * width)
        widths = {
            index: COLUMN_GAP
            + max(
                [metrics.measure(column.heading, BOLD)]
                + [metrics.measure(row.cells[index]) for row in self.rows if row.cells]
            )
            for index, column in enumerate(self.columns)
        }
        available_width, min_plot_width = width - COLUMN_GAP - 2, MIN_PLOT_WIDTH * metrics.line_height
        for index in reversed(range(len(self.columns))):
            if (
                self.columns[index].is_optional
                and label_width + sum(widths.values()) + min_plot_width > available_width
            ):
                del widths[index]
        available_width -= sum(widths.values())
        label_width = min(label_width, max(available_width - min_plot_width, MIN_LABEL_WIDTH * metrics.line_height))
        return label_width, widths, max(available_width - label_width, 1)

    def _build_panel(self) -> Panel:
        drawn = [(y + 0.5, row, row.estimate) for y, row in enumerate(self.rows) if row.estimate]
        drawn = [entry for entry in drawn if math.isfinite(entry[2].value)]
        markers = [
            Marker("diamond", 6, row.color) if row.is_summary else Marker("square", 2 + 3 * row.weight**0.5, row.color)
            for _, row, _ in drawn
        ]
        intervals = [
            Lines.from_segments(
                [(estimate.low, estimate.high) for _, row, estimate in drawn if row.color == color],
                [(y, y) for y, row, _ in drawn if row.color == color],
                Stroke(color, 1.3),
            )
            for color in dict.fromkeys(row.color for _, row, _ in drawn)
        ]
        layers: list[Layer | DynamicLayer] = [
            Rule(float(self.axis.is_log), Stroke("muted")),
            Rule(self.guide, Stroke("muted", dashes=DASHED)),
            *intervals,
            Points(
                [estimate.value for _, _, estimate in drawn],
                [y for y, _, _ in drawn],
                markers,
                np.arange(len(markers)),
                get_tooltip=lambda index: drawn[index][1].tooltip,
            ),
            partial(_mark_truncated_intervals, drawn),
        ]
        return Panel(self.axis, Axis(len(self.rows), 0, ticks=(), has_line=False, is_zoomable=False), layers)


def _get_style(row: ForestRow) -> TextStyle:
    return BOLD if row.is_heading or row.is_summary else PLAIN


def _mark_truncated_intervals(
    drawn: Sequence[tuple[float, ForestRow, Estimate]], viewport: Viewport
) -> Iterator[Lines]:
    """Yield an arrowhead for each end of an interval that lies beyond the axis."""
    for y, row, estimate in drawn:
        for edge, inward, is_beyond in (
            (viewport.x.start, 1, estimate.low < viewport.x.start),
            (viewport.x.end, -1, estimate.high > viewport.x.end),
        ):
            if is_beyond:
                tip_x, tip_y = viewport.to_pixels(edge, y)
                xs, ys = viewport.to_data(tip_x + inward * np.array([6, 1, 6]), tip_y + np.array([-3.5, 0, 3.5]))
                yield Lines(xs, ys, Stroke(row.color, 1.3))
