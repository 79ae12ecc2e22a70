"""`FigureSpec`, and the elements that it arranges. The window and the exporter share this one layout."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.reporting.axis_scales import Ticks
from engine.reporting.figures.layers import (
    Axis,
    Box,
    DynamicLayer,
    Label,
    Layer,
    Marker,
    Points,
    Stroke,
    Texts,
    Viewport,
)
from engine.reporting.figures.text import PLAIN, TextMetrics, TextStyle

TICK_LENGTH, TICK_GAP = 4, 3
SAMPLE_GAP, ENTRY_GAP = 4, 12  # in a legend, after a sample and after its text
MIN_ROW_WIDTH = 32  # line heights; a narrower row on paper takes its fallback
MAX_NAME_WIDTH = 4.5  # line heights, of a category on a y axis
ZOOMED_TICK_LABEL = "0.055"  # the width that a y axis keeps free on screen


class Element(ABC):
    """A part of a figure. Lengths are layout units (see `TextMetrics`)."""

    @abstractmethod
    def get_height(self, metrics: TextMetrics, width: float) -> float:
        """Return the preferred height."""

    def get_min_height(self, metrics: TextMetrics, width: float) -> float:
        """Return the height below which texts would overlap."""
        return self.get_height(metrics, width)

    @abstractmethod
    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        """Yield what a renderer draws to fill `box`."""


@dataclass(frozen=True, eq=False)
class FigureSpec:
    """Immutable and free of widgets, so any thread may render it."""

    title: str  # names the file and the menu entry; not drawn, as journals want it in the caption
    content: Element
    get_table: Callable[[], pd.DataFrame]  # the numbers drawn, at full precision


class PlacedPanel(NamedTuple):
    panel: Panel
    viewport: Viewport


class LegendRow(NamedTuple):
    entries: tuple[LegendEntry, ...]
    box: Box


type Placed = PlacedPanel | LegendRow | Texts  # the positions of these `Texts` are layout units


def get_default_plot_height(metrics: TextMetrics, width: float) -> float:
    return min(0.7 * width, (8.5 if metrics.on_screen else 21) * metrics.line_height)


@dataclass(frozen=True, eq=False)
class Panel(Element):
    """Two axes and their layers; later layers lie on top."""

    x: Axis
    y: Axis
    layers: Sequence[Layer | DynamicLayer]
    tooltip: str = ""  # where no element has one
    get_plot_height: Callable[[TextMetrics, float], float] = get_default_plot_height  # of the plot area's width
    is_rigid: bool = False  # it cannot be lower than preferred
    is_square: bool = False  # on paper
    label_width: float | None = None  # for y tick labels that are already wrapped; by default they are measured

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        trial = Box(0, 0, width, 1.5 * width)
        plot = self._fit_plot(metrics, trial)[0]
        return trial.height - plot.height + self.get_plot_height(metrics, plot.width)

    def get_min_height(self, metrics: TextMetrics, width: float) -> float:
        return min(self.get_height(metrics, width), math.inf if self.is_rigid else 6 * metrics.line_height)

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        plot, x_title, y_title = self._fit_plot(metrics, box)
        x_title_y = box.bottom - len(x_title) * metrics.line_height / 2
        if self.is_square and not metrics.on_screen:
            side = min(plot.width, plot.height)
            plot, x_title_y = plot._replace(width=side, height=side), x_title_y - plot.height + side
        yield PlacedPanel(self, Viewport(self.x, self.y, plot, metrics))
        x_half, y_half = (metrics.measure("\n".join(title)) / 2 for title in (x_title, y_title))
        yield Texts(
            [min(plot.left + plot.width / 2, box.right - x_half), box.left + len(y_title) * metrics.line_height / 2],
            [x_title_y, max(plot.top + plot.height / 2, box.top + y_half)],
            [Label(x_title, align="center"), Label(y_title, align="center", is_vertical=True)],
        )

    def resolve_layers(self, viewport: Viewport) -> Iterator[Layer]:
        """Yield the static layers for `viewport`, with the texts of markers as a layer of their own."""
        for entry in self.layers:
            for layer in [entry] if isinstance(entry, Layer) else entry(viewport):
                if len(layer.x):
                    yield layer
                if isinstance(layer, Points) and any(marker.text for marker in layer.markers):
                    size, markers = viewport.metrics.font_size, [layer.markers[i] for i in layer.get_marker_indices()]
                    yield Texts.from_labels(
                        (x, y, marker.build_label(size))
                        for x, y, marker in zip(layer.x, layer.y, markers, strict=True)
                        if marker.text
                    )

    def get_ticks(self, viewport: Viewport) -> tuple[Ticks, Ticks]:
        """Return the x and y ticks. Names are wrapped to fit; numbers are never shortened, but thinned out."""
        metrics, line, (_, _, width, height) = viewport.metrics, viewport.metrics.line_height, viewport.box
        x_ticks, y_ticks = viewport.x.locate_ticks(width / (3.2 * line)), viewport.y.locate_ticks(height / (2.2 * line))
        if isinstance(self.x.ticks, Sequence):
            x_ticks = [(value, _wrap_name(metrics, text, width / len(x_ticks) - TICK_GAP)) for value, text in x_ticks]
        if isinstance(self.y.ticks, Sequence) and self.label_width is None:
            max_lines = 2 if height > 2 * line * len(y_ticks) else 1
            y_ticks = [(value, _wrap_name(metrics, text, MAX_NAME_WIDTH * line, max_lines)) for value, text in y_ticks]
        return (
            _thin_labels(viewport.x, x_ticks, width, lambda text: metrics.measure(text) + TICK_GAP),
            _thin_labels(viewport.y, y_ticks, height, lambda text: 0.8 * line),
        )

    def _fit_plot(self, metrics: TextMetrics, box: Box) -> tuple[Box, list[str], list[str]]:
        """Return the plot area that ticks and titles leave of `box`, and the lines of the x and y titles."""
        line = metrics.line_height
        x_title = metrics.wrap(self.x.title, box.width)
        y_title = metrics.wrap(self.y.title, min(box.height, self.get_plot_height(metrics, box.width) + 2 * line))
        plot = box._replace(width=max(0.8 * box.width, 1), height=max(box.height - 2.5 * line, 1))
        for _ in range(2):  # the ticks depend on the plot area, and the plot area on the ticks
            x_ticks, y_ticks = self.get_ticks(Viewport(self.x, self.y, plot, metrics))
            labels = [text for _, text in y_ticks]
            if labels and metrics.on_screen and self.y.is_zoomable and not isinstance(self.y.ticks, Sequence):
                labels.append(ZOOMED_TICK_LABEL)
            label_width = self.label_width or metrics.measure("\n".join(labels))
            left = (
                len(y_title) * line
                + TICK_GAP * bool(y_title)
                + (label_width + TICK_LENGTH + TICK_GAP + 1 if labels else 1)
            )
            overhangs = [metrics.measure(text) / 2 - (1 - self.x.to_fraction(x)) * plot.width for x, text in x_ticks]
            top = line / 2 if labels and self.y.has_line else 1
            tick_lines = max((text.count("\n") + 1 for _, text in x_ticks), default=0)
            bottom = (tick_lines + len(x_title)) * line + (TICK_LENGTH + 1) * self.x.has_line + 2
            width = box.width - left - max([2, *overhangs])
            plot = Box(box.left + left, box.top + top, max(float(width), 1), max(box.height - top - bottom, 1))
        return plot, x_title, y_title


def _wrap_name(metrics: TextMetrics, text: str, width: float, max_lines: int = 2) -> str:
    if not any(map(str.isalpha, text.replace("e", ""))) and " " not in text:
        return text
    return "\n".join(line for part in text.split("\n", 1) for line in metrics.wrap(part, width, max_lines))


def _thin_labels(axis: Axis, ticks: Ticks, length: float, get_extent: Callable[[str], float]) -> Ticks:
    """Blank each label that would overlap the one before."""
    thinned, free_from = [], -math.inf
    for value, text in sorted(ticks, key=lambda tick: float(axis.to_fraction(tick[0]))):
        center, half = axis.to_fraction(value) * length, get_extent(text) / 2
        is_free = center - half >= free_from - 1
        thinned.append((value, text if is_free else ""))
        free_from = center + half if is_free else free_from
    return thinned


@dataclass(frozen=True)
class Caption(Element):
    """A wrapped paragraph."""

    text: str
    color: str = "text"
    style: TextStyle = PLAIN
    max_lines: int = 40
    indent: float = 0
    value: str = ""  # right-aligned on the first line

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        return len(self._wrap_text(metrics, width)) * metrics.line_height

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        labels = (
            Label(self._wrap_text(metrics, box.width), self.color, style=self.style),
            Label([self.value], align="right"),
        )
        yield Texts(
            [box.left + self.indent, box.right], [box.top + box.height / 2, box.top + metrics.line_height / 2], labels
        )

    def _wrap_text(self, metrics: TextMetrics, width: float) -> list[str]:
        width -= self.indent + (metrics.measure(self.value) + ENTRY_GAP if self.value else 0)
        return metrics.wrap(self.text, width, self.max_lines, self.style)


@dataclass(frozen=True)
class LegendEntry:
    text: str
    marker: Marker | None = None
    stroke: Stroke | None = None
    color: str = "text"  # of the text
    style: TextStyle = PLAIN

    @property
    def sample_width(self) -> float:
        return 22 if self.stroke else 2.4 * self.marker.radius if self.marker else 0


@dataclass(frozen=True)
class Legend(Element):
    """Neither library wraps a legend, so each gets one legend for each row."""

    entries: Sequence[LegendEntry]
    is_on_screen: bool = True

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        return max((row.box.bottom + 4 for row in self.place(metrics, Box(0, 0, width, 0))), default=0)

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[LegendRow]:
        rows: list[list[LegendEntry]] = []
        used_width = math.inf
        for entry in self.entries if self.is_on_screen or not metrics.on_screen else ():
            indent = entry.sample_width + SAMPLE_GAP
            text = metrics.elide(entry.text, box.width - indent, entry.style)
            width = indent + metrics.measure(text, entry.style)
            if used_width + width > box.width:
                rows.append([])
                used_width = 0
            rows[-1].append(replace(entry, text=text))
            used_width += width + ENTRY_GAP
        for index, row in enumerate(rows):
            top = box.top + 2 + index * metrics.line_height
            yield LegendRow(tuple(row), box._replace(top=top, height=metrics.line_height))


@dataclass(frozen=True)
class Column(Element):
    """Elements from top to bottom. Those that can shrink share any lack or surplus of height."""

    children: Sequence[Element]
    gap: float = 0

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        return sum(child.get_height(metrics, width) + self.gap for child in self.children) - self.gap

    def get_min_height(self, metrics: TextMetrics, width: float) -> float:
        return sum(child.get_min_height(metrics, width) + self.gap for child in self.children) - self.gap

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        heights = np.array([child.get_height(metrics, box.width) for child in self.children], np.float64)
        slack = heights - [child.get_min_height(metrics, box.width) for child in self.children]
        weights = slack if slack.any() else heights == heights.max()
        heights += (box.height - self.gap * (len(heights) - 1) - heights.sum()) * weights / weights.sum()
        top = box.top
        for child, height in zip(self.children, heights.tolist(), strict=True):
            yield from child.place(metrics, Box(box.left, top, box.width, max(height, 0)))
            top += height + self.gap


@dataclass(frozen=True)
class Row(Element):
    """Elements of equal width from left to right, or `fallback` on narrow paper."""

    children: Sequence[Element]
    fallback: Element | None = None
    gap: float = 14

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        children, width = self._divide_width(metrics, width)
        return max(child.get_height(metrics, width) for child in children)

    def get_min_height(self, metrics: TextMetrics, width: float) -> float:
        children, width = self._divide_width(metrics, width)
        return max(child.get_min_height(metrics, width) for child in children)

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        children, width = self._divide_width(metrics, box.width)
        for index, child in enumerate(children):
            yield from child.place(metrics, box._replace(left=box.left + index * (width + self.gap), width=width))

    def _divide_width(self, metrics: TextMetrics, width: float) -> tuple[Sequence[Element], float]:
        if self.fallback and not metrics.on_screen and width < MIN_ROW_WIDTH * metrics.line_height:
            return [self.fallback], width
        return self.children, (width + self.gap) / len(self.children) - self.gap
