"""A `FigureSpec` as a Matplotlib figure, through the object API."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from engine.reporting.figures.colors import PAPER
from engine.reporting.figures.fonts import create_metrics, has_truetype_outlines, select_families
from engine.reporting.figures.layers import Band, Bars, Box, Floats, Layer, Lines, Marker, Points, Stroke, Texts
from engine.reporting.figures.page import FONT_SIZE, MARGIN, MM_PER_INCH, PageSize
from engine.reporting.figures.spec import (
    ENTRY_GAP,
    SAMPLE_GAP,
    TICK_GAP,
    TICK_LENGTH,
    FigureSpec,
    LegendRow,
    PlacedPanel,
)

STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "featint", "text.hinting": "no_hinting"}
SYMBOLS = {"circle": ("o", 2), "up": ("^", 2.1), "square": ("s", 1.7), "diamond": ("D", 1.6), "down": ("v", 2.1)}
HAIRLINE_WIDTH = 0.7  # 0.27 pt with the smallest text; presses lose lines below 0.25 pt
# Agg holds the GIL while it draws an artist, so long layers are split. Batches also interleave the marker classes.
POINT_BATCH_SIZE, MIN_POINT_BATCHES, SEGMENT_BATCH_SIZE = 1000, 8, 25

_lock = threading.Lock()  # Matplotlib's settings are global


@contextmanager
def draw_figures(pages: Sequence[tuple[FigureSpec, PageSize]]) -> Iterator[list[Figure]]:
    """Yield a figure for each specification. Save them inside the `with` block, which holds the settings."""
    with _lock, matplotlib.style.context(["default", STYLE]):
        figures = [_Renderer(spec, size).figure for spec, size in pages]
        texts = [text for figure in figures for text in figure.findobj(Text)]
        families = select_families("".join(text.get_text() for text in texts))
        for text in texts:
            text.set_fontfamily([*families, "sans-serif"])
            text.set_fontfeatures(["-liga"])  # a search for "confirmed" must find it
        # As Type 42, Matplotlib declares a CFF font (such as Noto CJK) to be TrueType, which strict readers refuse.
        matplotlib.rcParams["pdf.fonttype"] = 42 if all(map(has_truetype_outlines, families)) else 3
        matplotlib.rcParams["font.sans-serif"] = ["Arial", "Helvetica", *families]  # an SVG's fallbacks
        yield figures


class BandRenderer(RendererAgg):
    """Skips horizontal text outside its band of the image, which Agg would rasterize before clipping it."""

    def draw_text(
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, *args: Any, **kwargs: Any
    ) -> None:
        margin = 2 * self.points_to_pixels(prop.get_size_in_points())
        if angle or -margin < y < self.height + margin:
            super().draw_text(gc, x, y, s, prop, angle, *args, **kwargs)


class _Renderer:
    def __init__(self, spec: FigureSpec, size: PageSize) -> None:
        self.figure = Figure((size.width / MM_PER_INCH, size.height / MM_PER_INCH), facecolor=PAPER.base)
        self._metrics, self._points_per_unit = create_metrics(), size.text_points / FONT_SIZE
        margin, width, height = np.array([MARGIN, size.width, size.height]) / size.mm_per_unit
        self._to_fraction = Affine2D().scale(1 / width, -1 / height).translate(0, 1)
        for placed in spec.content.place(self._metrics, Box(margin, margin, width - 2 * margin, height - 2 * margin)):
            if isinstance(placed, PlacedPanel):
                self._add_panel(placed)
            elif isinstance(placed, LegendRow):
                self._add_legend(placed)
            else:
                self._add_texts(placed, np.array(placed.x), np.array(placed.y))

    def _add_panel(self, placed: PlacedPanel) -> None:
        (panel, viewport), box, unit = placed, placed.viewport.box, self._points_per_unit
        (left, bottom), (right, top) = self._to_fraction.transform([(box.left, box.bottom), (box.right, box.top)])
        axes = self.figure.add_axes((left, bottom, right - left, top - bottom), facecolor="none")
        axes.spines[["top", "right"]].set_visible(False)
        sides = (axes.xaxis, viewport.x, "bottom"), (axes.yaxis, viewport.y, "left")
        for (artist, axis, side), ticks in zip(sides, panel.get_ticks(viewport), strict=True):
            axes.spines[side].set(visible=axis.has_line, color=PAPER.muted, linewidth=unit)
            artist.set_tick_params(
                length=TICK_LENGTH * unit * axis.has_line,
                pad=unit * (TICK_GAP + TICK_LENGTH * (side == "left" and not axis.has_line)),
                width=unit,
                color=PAPER.muted,
                labelsize=FONT_SIZE * unit,
            )
            alignment: dict[str, Any] = {"va": "center", "ma": "right"} if side == "left" else {}
            artist.set_ticks(axis.to_linear([value for value, _ in ticks]), [text for _, text in ticks], **alignment)
        axes.set(xlim=viewport.x.linear_range, ylim=viewport.y.linear_range)
        for order, layer in enumerate(panel.resolve_layers(viewport)):
            if isinstance(layer, Texts):
                self._add_texts(layer, *viewport.to_pixels(layer.x, layer.y))
            else:
                self._add_layer(axes, layer, viewport.x.to_linear(layer.x), viewport.y.to_linear(layer.y), order / 1e4)

    def _add_layer(self, axes: Axes, layer: Layer, x: Floats, y: Floats, zorder: float) -> None:
        match layer:
            case Points():
                indices = layer.get_marker_indices()
                batch_count = max(len(x) // POINT_BATCH_SIZE, MIN_POINT_BATCHES if 1 < len(layer.markers) < 12 else 1)
                for batch in np.array_split(np.arange(len(x)), batch_count):
                    for index in dict.fromkeys(indices[batch].tolist()):
                        rows, style = batch[indices[batch] == index], self._style_marker(layer.markers[index])
                        axes.add_artist(Line2D(x[rows], y[rows], zorder=zorder, **style))
            case Lines():
                breaks = np.flatnonzero(np.isnan(x))[SEGMENT_BATCH_SIZE::SEGMENT_BATCH_SIZE]
                for xs, ys in zip(np.split(x, breaks), np.split(y, breaks), strict=True):
                    axes.add_artist(Line2D(xs, ys, zorder=zorder, **self._style_stroke(layer.stroke)))
            case Band():
                axes.fill_between(x, *y, facecolor=_to_rgba(layer.color, layer.opacity), zorder=zorder)
            case Bars():
                bars = PolyCollection(
                    list(np.stack([x[:, [0, 1, 1, 0]], y[:, [0, 0, 1, 1]]], axis=2)),
                    facecolors=[_to_rgba(fill, layer.opacity) for fill in layer.fills],
                    edgecolors=_to_rgba(layer.outline),
                    linewidths=self._points_per_unit * bool(layer.outline),
                    zorder=zorder,
                )
                axes.add_collection(bars, autolim=False)

    def _add_texts(self, layer: Texts, xs: Floats, ys: Floats) -> None:
        for x, y, line, label in layer.split_lines(xs, ys, self._metrics):
            left, bottom = self._to_fraction.transform((x, y))
            self.figure.text(
                left,
                bottom,
                line,
                color=PAPER.resolve(label.color),
                size=FONT_SIZE * self._points_per_unit * label.style.scale,
                weight="bold" if label.style.bold else "normal",
                ha=label.align,
                va="baseline",
                rotation=90 * label.is_vertical,
                rotation_mode="anchor",
                bbox=label.background
                and {"fc": PAPER.resolve(label.background), "lw": 0, "pad": 2 * self._points_per_unit},
            )

    def _add_legend(self, row: LegendRow) -> None:
        """Each entry is a legend of its own, as one legend gives all its samples the same width."""
        left = row.box.left
        for entry in row.entries:
            handles = [Line2D([], [], **self._style_stroke(entry.stroke))] if entry.stroke else []
            if entry.marker:
                handles += self._build_marker_handles(entry.marker)
            gap = SAMPLE_GAP * bool(handles)
            legend = self.figure.legend(  # type: ignore[call-overload]
                [tuple(handles) or Line2D([], [], linestyle="none")],
                [""],  # Matplotlib would skip a label that starts with an underscore
                loc="center left",
                bbox_to_anchor=self._to_fraction.transform((left, row.box.top + row.box.height / 2)),
                handler_map={tuple: HandlerTuple()},
                prop={"size": FONT_SIZE * self._points_per_unit, "weight": "bold" if entry.style.bold else "normal"},
                labelcolor=PAPER.resolve(entry.color),
                handlelength=entry.sample_width / FONT_SIZE,
                handletextpad=gap / FONT_SIZE,
                frameon=False,
                borderpad=0,
                borderaxespad=0,
            )
            legend.get_texts()[0].set_text(entry.text)
            legend.set_zorder(-1)  # first in a PDF's reading order
            left += entry.sample_width + gap + self._metrics.measure(entry.text, entry.style) + ENTRY_GAP

    def _build_marker_handles(self, marker: Marker) -> Iterable[Line2D]:
        yield Line2D([], [], **self._style_marker(marker))
        if marker.text:
            path, color = TextPath((0, 0), marker.text), PAPER.resolve(f"on:{marker.fill or 'base'}")
            symbol = MarkerStyle(path.transformed(Affine2D().translate(*-path.get_extents().get_points().mean(axis=0))))
            yield Line2D(
                [], [], ls="none", marker=symbol, ms=marker.radius * self._points_per_unit, color=color, mew=0.2
            )

    def _style_stroke(self, stroke: Stroke) -> dict[str, Any]:
        return {
            "color": _to_rgba(stroke.color, stroke.opacity),
            "linewidth": max(stroke.width, HAIRLINE_WIDTH) * self._points_per_unit,
            "linestyle": (0, stroke.dashes) if stroke.dashes else "solid",
            "solid_capstyle": "butt",
        }

    def _style_marker(self, marker: Marker) -> dict[str, Any]:
        symbol, size = SYMBOLS[marker.shape]
        return {
            "linestyle": "none",
            "marker": symbol,
            "markersize": size * marker.radius * self._points_per_unit,
            "markerfacecolor": _to_rgba(marker.fill, marker.opacity),
            "markeredgecolor": _to_rgba(marker.outline),
            "markeredgewidth": self._points_per_unit * bool(marker.outline),
        }


def _to_rgba(role: str | None, opacity: float = 1.0) -> tuple[float, float, float, float]:
    return to_rgba(PAPER.resolve(role) if role else "none", opacity)
