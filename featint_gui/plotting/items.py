"""A pyqtgraph item for each layer, and for a legend entry. All text is painted as plain text."""

from functools import cache

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem

from engine.reporting.figures.layers import Band, Bars, Label, Layer, Lines, Marker, Points, Stroke, Texts, Viewport
from engine.reporting.figures.spec import ENTRY_GAP, SAMPLE_GAP, LegendEntry, LegendRow
from engine.reporting.figures.text import TextMetrics, TextStyle
from featint_gui.theme import theme

SYMBOLS = {"circle": ("o", 2), "up": ("t1", 2.1), "square": ("s", 1.7), "diamond": ("d", 2.5), "down": ("t", 2.1)}
ALIGNMENT_SHIFTS = {"left": 0, "center": 0.5, "right": 1}
MAX_UNMERGED_POINTS = 5000  # of more, those that a later point covers are not painted until the user zooms in
UNBOUNDED = QRectF(-1e4, -1e4, 3e4, 3e4)


class ScreenMetrics(TextMetrics):
    def __init__(self, family: str, pixel_size: int) -> None:
        @cache
        def get_font(style: TextStyle) -> QFont:
            font = QFont(family)
            font.setPixelSize(max(1, round(style.scale * pixel_size)))
            font.setBold(style.bold)
            return font

        super().__init__(lambda text, style: QFontMetricsF(get_font(style)).horizontalAdvance(text), pixel_size, True)
        self.get_font = get_font


get_screen_metrics = cache(ScreenMetrics)


def make_color(role: str, opacity: float = 1.0) -> QColor:
    color = QColor(theme.colors.resolve(role))
    color.setAlphaF(opacity)
    return color


def make_brush(role: str | None, opacity: float = 1.0) -> QBrush:
    return QBrush(make_color(role, opacity)) if role else QBrush()


def make_pen(stroke: Stroke | None) -> QPen:
    if stroke is None:
        return QPen(Qt.PenStyle.NoPen)
    pen = pg.mkPen(make_color(stroke.color, stroke.opacity), width=stroke.width, dash=stroke.dashes or None)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    return pen


def make_marker_style(marker: Marker) -> tuple[str, float, QPen, QBrush]:
    symbol, size = SYMBOLS[marker.shape]
    outline = Stroke(marker.outline) if marker.outline else None
    return symbol, size * marker.radius, make_pen(outline), make_brush(marker.fill, marker.opacity)


def depends_on_zoom(layer: Layer) -> bool:
    return isinstance(layer, Texts) or (isinstance(layer, Points) and len(layer.x) > MAX_UNMERGED_POINTS)


def create_item(layer: Layer, viewport: Viewport) -> QGraphicsItem:
    """Texts are positioned in pixels, all other layers in the linear coordinates of the axes."""
    x, y = viewport.x.to_linear(layer.x), viewport.y.to_linear(layer.y)
    match layer:
        case Points():
            rows = _find_uncovered_points(layer, viewport) if depends_on_zoom(layer) else slice(None)
            styles = np.array([make_marker_style(marker) for marker in layer.markers], object)
            symbols, sizes, pens, brushes = styles[layer.get_marker_indices()[rows]].T
            return pg.ScatterPlotItem(
                x[rows], y[rows], symbol=symbols, size=sizes.astype(float), pen=pens, brush=brushes, antialias=True
            )
        case Lines():
            is_rule = len(x) == 2 and (x[0] == x[1] or y[0] == y[1])  # antialiased, it would smear over two pixels
            antialias = layer.stroke.width > 0 and not is_rule
            return pg.PlotCurveItem(x, y, pen=make_pen(layer.stroke), connect="finite", antialias=antialias)
        case Band():
            outline = np.append(x, x[::-1]), np.append(y[0], y[1, ::-1])
            brush = make_brush(layer.color, layer.opacity)
            return pg.PlotCurveItem(*outline, pen=None, brush=brush, fillLevel="enclosed", antialias=True)
        case Bars():
            brushes = {fill: make_brush(fill, layer.opacity) for fill in set(layer.fills)}
            pen = make_pen(Stroke(layer.outline) if layer.outline else None)
            edges = {"x0": x[:, 0], "x1": x[:, 1], "y0": y[:, 0], "y1": y[:, 1]}
            return pg.BarGraphItem(**edges, pen=pen, brushes=[brushes[fill] for fill in layer.fills])
    assert isinstance(layer, Texts) and isinstance(viewport.metrics, ScreenMetrics)
    return TextsItem(layer, *viewport.to_pixels(layer.x, layer.y), viewport.metrics)


def _find_uncovered_points(layer: Points, viewport: Viewport) -> np.ndarray:
    """Return the last point in each square of the viewport that is about as wide as a marker's radius."""
    (xs, ys), box = viewport.to_pixels(layer.x, layer.y), viewport.box
    size = 1.5 * min(marker.radius for marker in layer.markers)
    rows = np.flatnonzero(box.contains(xs, ys))
    last_rows = np.full((int(box.width / size) + 1, int(box.height / size) + 1), -1)
    last_rows[((xs[rows] - box.left) / size).astype(int), ((ys[rows] - box.top) / size).astype(int)] = rows
    return np.sort(last_rows[last_rows >= 0])


class TextsItem(pg.GraphicsObject):
    """Many labels in one item: a `pg.TextItem` each takes too long to create at every step of a zoom."""

    def __init__(self, layer: Texts, xs: np.ndarray, ys: np.ndarray, metrics: ScreenMetrics) -> None:
        super().__init__()
        self._lines, self._metrics = list(layer.split_lines(xs, ys, metrics)), metrics

    def boundingRect(self) -> QRectF:
        return self.viewRect() or UNBOUNDED

    def paint(self, painter: QPainter, *options: object) -> None:
        for x, y, text, label in self._lines:
            painter.resetTransform()
            painter.translate(round(x), round(y))
            paint_text(painter, text, label, self._metrics)


def paint_text(painter: QPainter, text: str, label: Label, metrics: ScreenMetrics) -> None:
    """Paint one line with the anchor of its baseline at the painter's origin."""
    width = metrics.measure(text, label.style)
    left = -ALIGNMENT_SHIFTS[label.align] * width
    if label.is_vertical:
        painter.rotate(-90)
    if label.background:
        box = QRectF(left - 1, 1 - metrics.font_size, width + 2, metrics.font_size + 2)
        painter.fillRect(box, make_color(label.background))
    painter.setFont(metrics.get_font(label.style))
    painter.setPen(make_color(label.color))
    painter.drawText(QPointF(left, 0), text)


class EntrySample(pg.ItemSample):
    """Paints the entry's text too, as `pg.LegendItem` would read it as HTML."""

    def __init__(self, entry: LegendEntry, metrics: ScreenMetrics) -> None:
        super().__init__(None)
        self._entry, self._metrics = entry, metrics
        self._indent = entry.sample_width + SAMPLE_GAP if entry.sample_width else 0
        self.setFixedWidth(self._indent + metrics.measure(entry.text, entry.style) + ENTRY_GAP)
        self.setFixedHeight(metrics.line_height)

    def boundingRect(self) -> QRectF:
        return QRectF(QPointF(), self.size())

    def paint(self, painter: QPainter, *options: object) -> None:
        entry, metrics, center = self._entry, self._metrics, self._entry.sample_width / 2
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(center, metrics.line_height / 2)
        painter.setPen(make_pen(entry.stroke))
        painter.drawLine(QPointF(-center, 0), QPointF(center, 0))
        texts = [(self._indent - center, 0, Label([entry.text], entry.color, style=entry.style))]
        if entry.marker:
            painter.save()
            pg.graphicsItems.ScatterPlotItem.drawSymbol(painter, *make_marker_style(entry.marker))
            painter.restore()
            texts.append((0, 0, entry.marker.build_label(metrics.font_size)))
        layer = Texts.from_labels(texts)
        for x, y, text, label in layer.split_lines(np.array(layer.x), np.array(layer.y), metrics):
            painter.translate(x, y)
            paint_text(painter, text, label, metrics)
            painter.translate(-x, -y)

    def mouseClickEvent(self, event: object) -> None:
        """pyqtgraph would hide the entry's layer."""


def create_legend(row: LegendRow, metrics: ScreenMetrics) -> pg.LegendItem:
    legend = pg.LegendItem(offset=None, horSpacing=0, frame=False, colCount=len(row.entries))
    legend.layout.setContentsMargins(0, 0, 0, 0)
    for column, entry in enumerate(row.entries):
        legend.layout.addItem(EntrySample(entry, metrics), 0, column)
    legend.setGeometry(row.box.left, row.box.top, 0, row.box.height)
    legend.setEnabled(False)  # else it could be dragged away
    return legend
