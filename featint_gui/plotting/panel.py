"""One panel of a figure: a `ViewBox` with its two axes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtWidgets import QGraphicsItem

from engine.reporting.figures.layers import Layer, Stroke, Viewport
from engine.reporting.figures.spec import TICK_GAP, TICK_LENGTH, PlacedPanel
from engine.reporting.figures.text import PLAIN
from featint_gui.plotting.items import UNBOUNDED, ScreenMetrics, create_item, depends_on_zoom, make_pen

MIN_ZOOM, MAX_ZOOM = 0.5, 500


class TickAxis(pg.AxisItem):
    def boundingRect(self) -> QRectF:
        return UNBOUNDED  # the layout has left space for the labels; pyqtgraph would drop those that overhang


class PanelItem(pg.ViewBox):
    """Keeps its zoom while its content is replaced, until `reset_zoom`."""

    redrawn = Signal()

    def __init__(self, scene: pg.GraphicsScene) -> None:
        super().__init__(enableMenu=False, defaultPadding=0)
        self.placed: PlacedPanel
        self.viewport: Viewport  # as zoomed
        self.layers: dict[Layer, QGraphicsItem] = {}
        self.is_zoomed = False
        self.axes = TickAxis("bottom"), TickAxis("left")
        self.axes[0].setHeight(1)
        self.axes[1].setWidth(1)
        self.disableAutoRange()
        for item in (self, *self.axes):
            scene.addItem(item)
        self.sigRangeChangedManually.connect(self.hold_range)

    @property
    def metrics(self) -> ScreenMetrics:
        assert isinstance(self.placed.viewport.metrics, ScreenMetrics)
        return self.placed.viewport.metrics

    def show_panel(self, placed: PlacedPanel) -> None:
        self.placed, (x_axis, y_axis, box) = placed, (placed.viewport.x, placed.viewport.y, placed.viewport.box)
        self.setGeometry(*box)
        self.axes[0].setGeometry(box.left, box.bottom, box.width, 1)
        self.axes[1].setGeometry(box.left - 1, box.top, 1, box.height)
        self.setMouseEnabled(x_axis.is_zoomable, y_axis.is_zoomable)
        self.invertX(x_axis.start > x_axis.end)
        self.invertY(y_axis.start > y_axis.end)
        ranges = [
            current if self.is_zoomed and axis.is_zoomable else sorted(axis.linear_range)
            for axis, current in zip((x_axis, y_axis), self.viewRange(), strict=True)
        ]
        self.setRange(xRange=ranges[0], yRange=ranges[1])
        self.redraw()

    def hold_range(self, *axes: object) -> None:
        """Take the current range as the user's choice."""
        self.is_zoomed = True
        self.redraw()

    def reset_zoom(self) -> None:
        self.is_zoomed = False
        self.show_panel(self.placed)

    def zoom(self, factor: float, center: QPointF | None = None) -> None:
        """`center`, in linear coordinates, stays in place; by default the middle does."""
        if any(is_enabled := self.mouseEnabled()):
            self.scaleBy([1 / factor if enabled else 1 for enabled in is_enabled], center)
            self.hold_range()

    def pan(self, right: float, down: float) -> None:
        """Move the visible range by pixels."""
        if any(is_enabled := self.mouseEnabled()):
            viewport = self.viewport
            spans = np.ravel([np.diff(viewport.x.linear_range), np.diff(viewport.y.linear_range)])
            self.translateBy((spans * [right, -down] / viewport.box[2:] * is_enabled).tolist())
            self.hold_range()

    def scaleBy(self, s: Any = None, center: Any = None, x: float | None = None, y: float | None = None) -> None:
        """Limits the zoom of each axis, which keeps their ratio; `setLimits` would also stop panning."""
        factors = np.array([factor or 1 for factor in ((x, y) if s is None else (s[0], s[1]))])
        home = self.placed.viewport
        zooms = np.ptp([home.x.linear_range, home.y.linear_range], axis=1) / np.ptp(self.viewRange(), axis=1)
        super().scaleBy(factors.clip(np.minimum(zooms / MAX_ZOOM, 1), np.maximum(zooms / MIN_ZOOM, 1)).tolist(), center)

    def clear_layers(self) -> None:
        self._replace_layers({})

    def redraw(self) -> None:
        self.updateMatrix()  # pyqtgraph leaves this to the next paint, but maps the pointer with it
        panel, home = self.placed
        x_axis, y_axis = (
            axis.with_linear_range(*sorted(bounds, reverse=axis.start > axis.end))
            for axis, bounds in zip((home.x, home.y), self.viewRange(), strict=True)
        )
        self.viewport = viewport = replace(home, x=x_axis, y=y_axis)
        for item, axis, ticks in zip(self.axes, (x_axis, y_axis), panel.get_ticks(viewport), strict=True):
            text_offset = TICK_GAP + (TICK_LENGTH - 1 if item is self.axes[1] else -1) * (not axis.has_line)
            item.setStyle(tickLength=TICK_LENGTH * axis.has_line, tickAlpha=255 * axis.has_line)
            item.setStyle(tickFont=self.metrics.get_font(PLAIN), tickTextOffset=text_offset)
            item.setPen(make_pen(Stroke("muted") if axis.has_line else None))
            item.setTextPen(make_pen(Stroke("text")))
            item.setRange(*axis.linear_range)
            item.setTicks([[(float(axis.to_linear(value)), text) for value, text in ticks]])
        reusable = {layer: item for layer, item in self.layers.items() if not depends_on_zoom(layer)}
        layers = panel.resolve_layers(viewport)
        self._replace_layers({layer: reusable.get(layer) or create_item(layer, viewport) for layer in layers})
        self.redrawn.emit()

    def _replace_layers(self, layers: dict[Layer, QGraphicsItem]) -> None:
        old_items, new_items, self.layers = set(self.layers.values()), set(layers.values()), layers
        for item in old_items - new_items:
            self.removeItem(item)
            item.deleteLater()  # type: ignore[attr-defined]
        for order, item in enumerate(layers.values()):
            if item not in old_items:
                self.addItem(item, ignoreBounds=True)
            item.setZValue(order)
