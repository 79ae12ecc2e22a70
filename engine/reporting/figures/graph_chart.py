"""A graph as an element of a figure. Node sizes and labels follow the zoom."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.methods.network.graph import Graph
from engine.reporting.figures.layers import (
    DASHED,
    SOLID,
    Axis,
    Bars,
    Box,
    Floats,
    Label,
    Layer,
    Lines,
    Marker,
    Points,
    Stroke,
    Texts,
    Viewport,
    measure_segment_distances,
)
from engine.reporting.figures.node_labels import LabelRequest, NodeLabel, place_labels
from engine.reporting.figures.spec import Element, Panel, Placed, PlacedPanel
from engine.reporting.figures.text import TextMetrics

CONFIRMED_MARKER = Marker("circle", 7, "confirmed", text="✓")
EDGE_COLORS = "candidate", "muted", "confirmed"  # below the threshold, passing it, confirmed
PADDING = np.array([50, 30])
MAX_FITTED_EDGE_LENGTH = 120.0  # pixels
PAPER_EDGE_LENGTH = 90.0  # with less, a name between two rows of nodes could belong to either
MIN_NOTABLE_BITS = 0.1  # no node gets the largest size for less
MIN_NUMBERED_RADIUS = 6
# Antialiased wide lines cost about 30 times as much as hairlines, so on screen only the first edges get them.
MAX_WIDE_EDGES, MAX_WIDE_LENGTH = 120, 30_000
MAX_OPAQUE_EDGES = 300  # more are drawn fainter, so that nodes stay visible among them
STRENGTH_LEVELS = 6
MAX_SCREEN_LABELS, MAX_PAPER_LABELS = 150, 300
STEEP_DROP = 20  # pixels; an edge that falls by more crosses the label below its node


@dataclass(frozen=True, eq=False)
class GraphChart(Element):
    graph: Graph
    points: Floats  # (node_count, 2), in edge lengths, y downwards
    markers: Sequence[Marker]  # their radii are set when drawn
    marker_indices: NDArray[np.intp]  # per node
    highlighted: NDArray[np.bool_] | None = None  # per node; the others are dimmed

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        """Return the lowest of a few heights that labels nearly as many nodes as any."""
        max_height = min(1.7 * width, 42 * metrics.line_height)
        extent = np.ptp(self.points[:, 1]) if len(self.points) else 0
        height = min(PAPER_EDGE_LENGTH * extent + 2 * PADDING[1] + 2 * metrics.line_height, max_height)
        if metrics.on_screen:
            return max_height
        heights, counts = np.linspace(height, min(max_height, 1.5 * height), 3), []
        for height in heights.tolist():
            chart, viewport = self._fit_box(metrics, Box(0, 0, width, height))
            counts.append(sum(1 + label.is_complete for label in chart._place_labels(viewport)))
        return float(heights[np.argmax(np.array(counts) >= 0.99 * max(counts))])

    def get_min_height(self, metrics: TextMetrics, width: float) -> float:
        return 5 * metrics.line_height

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        chart, viewport = self._fit_box(metrics, box)
        yield PlacedPanel(Panel(viewport.x, viewport.y, [chart._build_layers]), viewport)

    def find_node(self, viewport: Viewport, pixel: Floats) -> int | None:
        gaps = np.linalg.norm(self.get_pixels(viewport) - pixel, axis=1) - self.get_radii(viewport)
        return int(gaps.argmin()) if len(gaps) and gaps.min() <= 2 else None

    def find_edge(self, viewport: Viewport, pixel: Floats) -> int | None:
        starts, ends = self.get_pixels(viewport)[self.graph.ends.T]
        gaps = measure_segment_distances(starts, ends, pixel)[0] - 2 * self.graph.edges.confirmed
        return int(gaps.argmin()) if len(gaps) and gaps.min() <= 6 else None

    def get_pixels(self, viewport: Viewport) -> Floats:
        return np.column_stack(viewport.to_pixels(*self.points.T))

    def get_radii(self, viewport: Viewport) -> NDArray[np.intp]:
        information = np.nan_to_num(self.graph.nodes["information"].to_numpy(np.float64))
        sizes = 7 + 8 * np.sqrt(information / information.max(initial=MIN_NOTABLE_BITS))
        edge_length = np.abs(np.diff(viewport.to_pixels([0, 1], [0, 1]))).min()
        scale = np.clip(edge_length / 75, 0.25, 1 if viewport.metrics.on_screen else 0.85)
        return np.maximum((scale * sizes).round(), 2).astype(np.intp)

    def _fit_box(self, metrics: TextMetrics, box: Box) -> tuple[GraphChart, Viewport]:
        """On paper the graph is transposed if that enlarges it, and the last line is kept for a note."""
        if metrics.on_screen:
            return self, fit_viewport(self.points, box, metrics)
        box = box._replace(height=max(box.height - metrics.line_height, 1))
        transposed = self.points[:, ::-1]
        is_larger = _fit_edge_lengths(transposed, box).min() > 1.3 * _fit_edge_lengths(self.points, box).min()
        chart = replace(self, points=transposed) if is_larger else self
        return chart, fit_viewport(chart.points, box, metrics)

    def get_bright_nodes(self) -> NDArray[np.bool_]:
        return np.ones(len(self.points), bool) if self.highlighted is None else self.highlighted

    def _build_layers(self, viewport: Viewport) -> Iterator[Layer]:
        box, pixels, is_bright = viewport.box, self.get_pixels(viewport), self.get_bright_nodes()
        ends = pixels[self.graph.ends]
        is_crossing = ((ends.max(axis=1) > box[:2]) & (ends.min(axis=1) < (box.right, box.bottom))).all(axis=1)
        is_visible, is_bright_edge = (
            box.contains(pixels[:, 0], pixels[:, 1], margin=20),
            is_bright[self.graph.ends].all(axis=1),
        )
        if not is_bright.all():
            yield from self._build_edges(viewport, np.flatnonzero(~is_bright_edge & is_crossing))
            yield self._build_nodes(viewport, np.flatnonzero(~is_bright & is_visible))
            yield Bars([[viewport.x.start, viewport.x.end]], [[viewport.y.start, viewport.y.end]], ["base"], None, 0.7)
        yield from self._build_edges(viewport, np.flatnonzero(is_bright_edge & is_crossing))
        yield self._build_nodes(viewport, np.flatnonzero(is_bright & is_visible))

        labels = self._place_labels(viewport)
        boxes = np.reshape([label.box for label in labels], (-1, 4))
        xs, ys = viewport.to_data(boxes[:, [0]] + boxes[:, [2]] * [0, 1], boxes[:, [1]] + boxes[:, [3]] * [0, 1])
        yield Bars(xs, ys, ["base"] * len(labels), opacity=0.75)
        texts = [
            Label(lines, "text" if is_bright[node] else "candidate", "center", style)
            for node, lines, style, _ in labels
        ]
        yield Texts(xs.mean(axis=1), ys.mean(axis=1), texts)
        if not viewport.metrics.on_screen and (missing_count := len(pixels) - len(labels)):
            note = f"No room for {missing_count:,} of {len(pixels):,} names"
            offset = 0, viewport.metrics.line_height / 2
            yield Texts([viewport.x.start], [viewport.y.start], [Label([note], "muted", offset=offset)])

    def _build_edges(self, viewport: Viewport, rows: NDArray[np.intp]) -> Iterator[Layer]:
        edges, ends, box = self.graph.edges, self.points[self.graph.ends[rows]], viewport.box
        weights = np.nan_to_num(edges.weights).clip(0)
        levels = (weights[rows] / (weights.max(initial=0) or 1) * STRENGTH_LEVELS).round().astype(np.intp)
        kinds = np.where(edges.confirmed[rows], 2, edges.passing[rows])
        is_wide = np.ones(len(rows), bool)
        if viewport.metrics.on_screen:
            lengths = np.hypot(*np.diff(viewport.to_pixels(ends[..., 0], ends[..., 1]))[..., 0])
            is_wide = lengths.clip(max=box.width + box.height).cumsum() < MAX_WIDE_LENGTH
            is_wide[MAX_WIDE_EDGES:] = False
        fading = min(1.0, (MAX_OPAQUE_EDGES / max(len(rows), 1)) ** 0.9)
        styles = np.column_stack([is_wide, kinds, levels])
        for wide, kind, level in sorted(set(map(tuple, styles.tolist()))):
            strength = level / STRENGTH_LEVELS
            width = (1 + strength, 1 + 3 * strength, 2.5 + 2.5 * strength)[kind] if wide else 0
            opacity = 1.0 if kind == 2 else fading**0.6 if wide else fading * (0.5 + 0.4 * strength)
            segments = ends[(styles == (wide, kind, level)).all(axis=1)]
            stroke = Stroke(EDGE_COLORS[kind], width, SOLID if kind else DASHED, opacity)
            yield Lines.from_segments(segments[..., 0], segments[..., 1], stroke)
        midpoints = ends[kinds == 2].mean(axis=1)
        yield Points(midpoints[:, 0], midpoints[:, 1], [CONFIRMED_MARKER])

    def _build_nodes(self, viewport: Viewport, rows: NDArray[np.intp]) -> Points:
        rows = rows[np.lexsort((-rows, self.graph.nodes["module"].to_numpy()[rows] > 0))]  # modules on top
        indices, codes = pd.factorize(self.get_radii(viewport)[rows] * len(self.markers) + self.marker_indices[rows])
        markers = [
            replace(self.markers[index], radius=radius, text=self.markers[index].text * (radius >= MIN_NUMBERED_RADIUS))
            for radius, index in (divmod(code, len(self.markers)) for code in codes.tolist())
        ]
        return Points(self.points[rows, 0], self.points[rows, 1], markers, indices)

    def _place_labels(self, viewport: Viewport) -> list[NodeLabel]:
        """The most important nodes come first. One whose label fits nowhere has none until the user zooms in."""
        graph, is_bright, pixels = self.graph, self.get_bright_nodes(), self.get_pixels(viewport)
        in_panel, rows = (
            graph.nodes["in_panel"].to_numpy(),
            np.flatnonzero(viewport.box.contains(pixels[:, 0], pixels[:, 1], margin=20)),
        )
        confirmed_ends = graph.ends[graph.edges.confirmed]
        is_confirmed = np.isin(np.arange(len(pixels)), confirmed_ends)
        rows = rows[np.lexsort((~in_panel[rows], ~is_confirmed[rows], ~is_bright[rows]))]
        rows = rows[: MAX_SCREEN_LABELS if viewport.metrics.on_screen else MAX_PAPER_LABELS]
        first, second = graph.ends.T
        drops = np.sign(np.trunc((pixels[second, 1] - pixels[first, 1]) / STEEP_DROP))
        prefers_above = np.bincount(first, drops, len(pixels)) > np.bincount(second, drops, len(pixels))
        has_priority = is_bright & (is_confirmed | (not is_bright.all()))
        names, radii = graph.nodes["feature"].to_numpy(), self.get_radii(viewport)
        columns = np.arange(len(pixels)), names, *pixels.T, radii, in_panel, prefers_above, has_priority
        requests = list(map(LabelRequest, *(column[rows].tolist() for column in columns), strict=True))
        obstacles = pixels[confirmed_ends].mean(axis=1)[:MAX_SCREEN_LABELS]
        return place_labels(requests, viewport.metrics, viewport.box, obstacles)


def fit_viewport(points: Floats, box: Box, metrics: TextMetrics) -> Viewport:
    """Return the viewport in which `points`, with shape (count, 2), fill `box`."""
    x, y = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else (0, 0)
    half_width, half_height = np.array(box[2:]).clip(1) / _fit_edge_lengths(points, box) / 2
    x_axis = Axis(x - half_width, x + half_width, ticks=(), has_line=False)
    return Viewport(x_axis, replace(x_axis, start=y + half_height, end=y - half_height), box, metrics)


def _fit_edge_lengths(points: Floats, box: Box) -> Floats:
    """Return the pixels per unit of x and of y. They differ by up to 1.8 times, to fill a wide or narrow box."""
    lengths = (np.array(box[2:]) - 2 * PADDING).clip(20) / np.maximum(
        np.ptp(points, axis=0) if len(points) else 0, 1e-9
    )
    return np.minimum(lengths, min(1.8 * lengths.min(), MAX_FITTED_EDGE_LENGTH))
