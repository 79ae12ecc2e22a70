"""Axes, and the layers that a panel draws on them. Positions are data coordinates; colours are roles of `Colors`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.reporting.axis_scales import TickLocator, Ticks, format_ticks
from engine.reporting.figures.text import PLAIN, TextMetrics, TextStyle, to_single_line

Floats = NDArray[np.float64]

DASHES = ((), (4.0, 3.0), (1.0, 2.0), (5.0, 2.0, 1.0, 2.0))  # in line widths
SOLID, DASHED = DASHES[:2]
SHAPES = ("circle", "up", "square", "diamond", "down")
HOVER_RADIUS = 7


class Box(NamedTuple):
    """In layout units, y downwards."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def contains(self, x: Any, y: Any, margin: float = 0) -> Any:
        """`x` and `y` are numbers or arrays."""
        in_width = (x >= self.left - margin) & (x <= self.right + margin)
        return in_width & (y >= self.top - margin) & (y <= self.bottom + margin)


@dataclass(frozen=True)
class Axis:
    """`start` is at the left or the bottom, and may exceed `end`."""

    start: float
    end: float
    title: str = ""
    is_log: bool = False
    ticks: Ticks | TickLocator | None = None  # round numbers by default; a sequence names categories
    has_line: bool = True
    is_zoomable: bool = True

    @classmethod
    def from_values(cls, values: ArrayLike, title: str = "", is_log: bool = False, margin: float = 0.05) -> Self:
        """Span the finite `values`, with the fraction `margin` of their range added at both ends."""
        axis = cls(0, 1, title, is_log)
        linear = axis.to_linear(values)
        linear = linear[np.isfinite(linear)]
        low, high = (linear.min(), linear.max()) if len(linear) else (0.0, 1.0)
        padding = margin * (high - low) if high > low else abs(low) / 10 or 1.0
        return axis.with_linear_range(low - padding, high + padding)

    @property
    def linear_range(self) -> Floats:
        return self.to_linear([self.start, self.end])

    def with_linear_range(self, start: float, end: float) -> Self:
        start, end = self.from_linear([start, end]).tolist()
        return replace(self, start=start, end=end)

    def to_linear(self, values: ArrayLike) -> Floats:
        """Renderers draw on linear axes: a log axis gives them the decimal logarithm."""
        return np.log10(np.asarray(values, np.float64)) if self.is_log else np.asarray(values, np.float64)

    def from_linear(self, values: ArrayLike) -> Floats:
        return 10 ** np.asarray(values, np.float64) if self.is_log else np.asarray(values, np.float64)

    def to_fraction(self, values: ArrayLike) -> Any:
        """Return 0 at `start` and 1 at `end`, in the shape of `values`."""
        start, end = self.linear_range
        return (self.to_linear(values) - start) / (end - start)

    def from_fraction(self, fractions: ArrayLike) -> Floats:
        start, end = self.linear_range
        return self.from_linear(start + np.asarray(fractions) * (end - start))

    def locate_ticks(self, max_count: float) -> Ticks:
        (low, high), count = sorted((self.start, self.end)), max(2, int(max_count))
        if self.ticks is None:
            return list(zip(*format_ticks(low, high, count, self.is_log), strict=True))
        ticks = self.ticks(low, high, count) if callable(self.ticks) else self.ticks
        return [(value, label) for value, label in ticks if low <= value <= high]


@dataclass(frozen=True)
class Viewport:
    """The visible ranges of a panel, and the box that they fill."""

    x: Axis
    y: Axis
    box: Box
    metrics: TextMetrics

    def to_pixels(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        box = self.box
        return box.left + self.x.to_fraction(x) * box.width, box.bottom - self.y.to_fraction(y) * box.height

    def to_data(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        box = self.box
        return (
            self.x.from_fraction(np.subtract(x, box.left) / box.width),
            self.y.from_fraction(np.subtract(box.bottom, y) / box.height),
        )


@dataclass(frozen=True)
class Stroke:
    color: str
    width: float = 1.0  # 0 is a hairline, which the screen draws many times faster
    dashes: tuple[float, ...] = SOLID
    opacity: float = 1.0


@dataclass(frozen=True)
class Marker:
    shape: str  # one of SHAPES
    radius: float
    fill: str | None
    outline: str | None = None
    opacity: float = 1.0  # of the fill
    text: str = ""  # a number or a sign, written on the marker

    def build_label(self, font_size: float) -> Label:
        scale = min(12, int(self.radius * 2.8 / max(2, len(self.text)))) / font_size
        return Label([self.text], f"on:{self.fill or 'base'}", "center", TextStyle(scale, bold=True))


@dataclass(frozen=True)
class Label:
    """Plain text, never markup. The middle of its lines is level with its position."""

    lines: Sequence[str]
    color: str = "text"  # "on:ROLE" is black or white, to contrast with that role
    align: Literal["left", "center", "right"] = "left"
    style: TextStyle = PLAIN
    offset: tuple[float, float] = (0, 0)  # in layout units
    is_vertical: bool = False
    background: str | None = None


@dataclass(frozen=True, eq=False)
class Layer:
    """`x` and `y` have shape (element_count,) unless the subclass says otherwise."""

    x: Any
    y: Any
    _: KW_ONLY
    get_tooltip: Callable[[int], str] | None = None  # of an element's index; plain text, shown only on screen

    def get_anchors(self, viewport: Viewport) -> tuple[Floats, Floats]:
        return viewport.to_pixels(self.x, self.y)

    def measure_distances(self, viewport: Viewport, x: float, y: float) -> Floats:
        """Return each element's distance from a pixel; up to HOVER_RADIUS counts as a hit."""
        xs, ys = self.get_anchors(viewport)
        return np.nan_to_num(np.hypot(xs - x, ys - y), nan=np.inf)


@dataclass(frozen=True, eq=False)
class Points(Layer):
    markers: Sequence[Marker]
    marker_indices: NDArray[np.intp] | None = None  # per point; by default all have the first marker

    def get_marker_indices(self) -> NDArray[np.intp]:
        return np.zeros(len(self.x), np.intp) if self.marker_indices is None else self.marker_indices


@dataclass(frozen=True, eq=False)
class Lines(Layer):
    """A polyline, which NaN interrupts."""

    stroke: Stroke

    @classmethod
    def from_segments(cls, x: ArrayLike, y: ArrayLike, stroke: Stroke) -> Self:
        """Separate segments, such as intervals. `x` and `y` have shape (segment_count, 2)."""
        xs, ys = (np.insert(np.asarray(ends, np.float64).reshape(-1, 2), 2, np.nan, axis=1).ravel() for ends in (x, y))
        return cls(xs, ys, stroke)

    @classmethod
    def from_steps(cls, x: ArrayLike, y: ArrayLike, stroke: Stroke, get_tooltip: Callable[[int], str]) -> Self:
        """A step function that is `y[i]` from `x[i]` to `x[i + 1]`."""
        return cls(np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1], stroke, get_tooltip=lambda index: get_tooltip(index // 2))

    def measure_distances(self, viewport: Viewport, x: float, y: float) -> Floats:
        """A segment counts for its nearer vertex."""
        vertices = np.column_stack(self.get_anchors(viewport))
        distances = super().measure_distances(viewport, x, y)
        to_segments, fractions = measure_segment_distances(vertices[:-1], vertices[1:], np.array([x, y]))
        np.fmin.at(distances, np.arange(len(fractions)) + (fractions > 0.5), to_segments)
        return distances + 1  # points on a line take precedence


@dataclass(frozen=True, eq=False)
class Band(Layer):
    """The area between two curves. `y` has shape (2, len(x))."""

    color: str
    opacity: float = 0.18


@dataclass(frozen=True, eq=False)
class Bars(Layer):
    """Rectangles. `x` and `y` hold their edges, with shape (bar_count, 2)."""

    fills: Sequence[str | None]
    outline: str | None = None
    opacity: float = 1.0

    def get_anchors(self, viewport: Viewport) -> tuple[Floats, Floats]:
        xs, ys = viewport.to_pixels(self.x, self.y)
        return xs.mean(axis=1), ys.mean(axis=1)

    def measure_distances(self, viewport: Viewport, x: float, y: float) -> Floats:
        xs, ys = viewport.to_pixels(self.x, self.y)
        return np.where(((xs - x).prod(axis=1) <= 0) & ((ys - y).prod(axis=1) <= 0), HOVER_RADIUS, np.inf)


@dataclass(frozen=True, eq=False)
class Texts(Layer):
    labels: Sequence[Label]

    @classmethod
    def from_labels(cls, placed_labels: Iterable[tuple[Any, Any, Label]]) -> Self:
        rows = list(placed_labels)
        return cls(*([row[column] for row in rows] for column in range(3)))

    def split_lines(self, xs: Floats, ys: Floats, metrics: TextMetrics) -> Iterator[tuple[float, float, str, Label]]:
        """Yield each line with the pixel of its baseline's anchor, given the pixels `xs` and `ys` of the labels."""
        for x, y, label in zip(xs.tolist(), ys.tolist(), self.labels, strict=True):
            x, y, scale = x + label.offset[0], y + label.offset[1], label.style.scale
            for index, line in enumerate(label.lines):
                shift = scale * ((index - (len(label.lines) - 1) / 2) * metrics.line_height + 0.36 * metrics.font_size)
                if line:
                    yield *((x + shift, y) if label.is_vertical else (x, y + shift)), to_single_line(line), label


DynamicLayer = Callable[[Viewport], Iterable[Layer]]  # depends on the zoom or on the size of the panel


@dataclass(frozen=True)
class Rule:
    """A dynamic layer: a vertical or horizontal line across the whole panel. A vertical one may have a label."""

    value: float
    stroke: Stroke
    label: str = ""
    is_vertical: bool = True
    has_handle: bool = False  # on screen, to show that it can be dragged

    def __call__(self, viewport: Viewport) -> Iterator[Layer]:
        if not self.is_vertical:
            yield Lines([viewport.x.start, viewport.x.end], [self.value] * 2, self.stroke)
        elif 0 <= viewport.x.to_fraction(self.value) <= 1:
            box, metrics, x = viewport.box, viewport.metrics, viewport.to_pixels(self.value, viewport.y.end)[0]
            top = viewport.to_data(x, box.top + metrics.line_height * bool(self.label))[1]
            yield Lines([self.value] * 2, [viewport.y.start, top], self.stroke)
            if self.has_handle and metrics.on_screen:
                handle_y = viewport.to_data(x, box.top + metrics.line_height + 4)[1]
                yield Points([self.value], [handle_y], [Marker("down", 5.5, self.stroke.color)])
            half_width = metrics.measure(self.label) / 2 + 3
            shift = float(np.clip(x, box.left + half_width, box.right - half_width) - x)
            label = Label([self.label], align="center", offset=(shift, metrics.line_height / 2))
            yield Texts([self.value], [viewport.y.end], [label])


def measure_segment_distances(starts: Floats, ends: Floats, point: Floats) -> tuple[Floats, Floats]:
    """Return the distance of `point` from each segment, and the fraction along it of the nearest point.

    `starts` and `ends` have shape (segment_count, 2).
    """
    directions = ends - starts
    fractions = np.clip(((point - starts) * directions).sum(axis=1) / ((directions**2).sum(axis=1) + 1e-9), 0, 1)
    return np.linalg.norm(starts + fractions[:, None] * directions - point, axis=1), fractions
