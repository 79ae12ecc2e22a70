"""The heat map and the list of the pairs of groups."""

from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd
from PySide6.QtCore import Signal
from PySide6.QtGui import QMouseEvent

from engine.explain.evidence_status import Q_MEANING
from engine.explain.group_interactions import format_verdict
from engine.methods.evidence.groups.result import GroupFindings
from engine.reporting.figures.builders.group_interactions import HeatMap, build_heat_map_figure
from engine.reporting.figures.layers import Axis
from engine.reporting.figures.spec import Column, Element
from engine.reporting.formatting import format_number
from featint_gui.plotting.view import FigureView
from featint_gui.widgets.basic import format_tooltip
from featint_gui.widgets.tables import FixedColumnModel, Index, Role


class HeatMapView(FigureView):
    row_activated = Signal(int)
    help_text = f"{FigureView.help_text} Select a pair in the list below."
    _findings: GroupFindings | None = None
    _zoomed_axes: tuple[Axis, Axis] | None = None

    def __init__(self) -> None:
        super().__init__("Each cell is a pair of groups; darker is a smaller p-value. Click one to see it in detail.")

    def show_findings(self, findings: GroupFindings | None, selected_row: int | None) -> None:
        keep_zoom, self._findings = findings is self._findings, findings
        self.show_figure(build_heat_map_figure(findings, selected_row) if findings else None, keep_zoom)

    def get_content(self) -> Element | None:
        if not isinstance(content := super().get_content(), Column):
            return content
        children = [
            replace(child, zoomed_axes=self._zoomed_axes) if isinstance(child, HeatMap) else child
            for child in content.children
        ]
        return replace(content, children=children)

    def _show_zoom_state(self) -> None:
        super()._show_zoom_state()
        axes = next(((panel.viewport.x, panel.viewport.y) for panel in self._panels if panel.is_zoomed), None)
        if axes != self._zoomed_axes:
            self._zoomed_axes = axes
            self.invalidate_layout()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        is_on_grid = self.panels and self.panels[0].viewport.box.contains(event.position().x(), event.position().y())
        if is_on_grid and self.figure and isinstance(content := self.figure.content, Column):
            heat_map = next(child for child in content.children if isinstance(child, HeatMap))
            x, y = self.panels[0].viewport.to_data(event.position().x(), event.position().y())
            if (row := heat_map.find_row(float(x), float(y))) is not None:
                self.row_activated.emit(row)


class GroupPairModel(FixedColumnModel):
    columns: ClassVar = {
        "Groups": "Two groups of features, or one feature and a group. Look-alikes are indented under their lead.",
        "p": "Before correction for the number of pairs of groups.",
        "q": Q_MEANING,
        "Evidence": "Significant is at a 5% false discovery rate among the pairs of groups.",
    }
    table = pd.DataFrame()

    def set_table(self, table: pd.DataFrame) -> None:
        self.beginResetModel()
        self.table = table
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.table)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        first, second, p, q, evidence = self.table.iloc[index.row()]
        indent = "    " * (evidence == "look-alike")
        text = (f"{indent}{first} × {second}", format_number(p, 2), format_number(q, 2), format_verdict(evidence))[
            index.column()
        ]
        return text if role == Role.DisplayRole else format_tooltip(text.strip())
