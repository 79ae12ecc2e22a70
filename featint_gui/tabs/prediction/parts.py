"""The tables that the tab and the dialog share."""

from typing import Any

import pandas as pd
from PySide6.QtCore import QAbstractTableModel, QObject, Qt
from PySide6.QtWidgets import QGridLayout, QHeaderView

from engine.methods.prediction.result import COVARIATES, FOREST, FULL, LASSO, PANEL, SVM_RFE, Validation
from engine.reporting.blocks import capitalise_first
from engine.reporting.formatting import format_number
from featint_gui.widgets.basic import Label, format_tooltip
from featint_gui.widgets.tables import Index, Role, TableView

MODEL_TOOLTIPS = {
    FULL: "A weighted mean of a lasso, a ridge regression and forests, with any significant interactions.",
    PANEL: "A regression on at most 20 features, with a formula that a paper can print.",
    COVARIATES: "A regression on the columns that were adjusted for. The other models include them.",
    LASSO: "For comparison: the full model's lasso on its own.",
    FOREST: "For comparison: the full model's forest on its own.",
    SVM_RFE: "For comparison: a linear support vector machine, pruned to the panel's size.",
}


def create_performance_grid(validation: Validation) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(18)
    grid.setVerticalSpacing(3)
    grid.setColumnStretch(2, 1)
    for row, (model, text) in enumerate(validation.format_metrics().items()):
        role = "" if model in validation.predictors else "muted"
        for column, cell in enumerate((capitalise_first(model), text)):
            grid.addWidget(Label(cell, role, tip=MODEL_TOOLTIPS.get(model, "")), row, column)
    return grid


class FrameModel(QAbstractTableModel):
    def __init__(self, table: pd.DataFrame, digits: int, parent: QObject) -> None:
        super().__init__(parent)
        self._headings, self._cells, self._digits = list(table.columns), table.to_numpy(object), digits

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self._cells)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        return self._headings[section] if (orientation, role) == (Qt.Orientation.Horizontal, Role.DisplayRole) else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        cell = self._cells[index.row(), index.column()]
        if role == Role.DisplayRole:
            return format_number(cell, self._digits) if isinstance(cell, float) else cell
        return format_tooltip(str(cell)) if role == Role.ToolTipRole else None


def create_table_view(table: pd.DataFrame, name: str, digits: int, max_rows: int) -> TableView:
    """Return a view, with the accessible `name`, that is as high as `table` or `max_rows` of it."""
    view = TableView()
    view.setAccessibleName(name)
    view.setToolTip(format_tooltip(name))
    view.setModel(FrameModel(table, digits, view))
    header = view.horizontalHeader()
    header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    header.setStretchLastSection(True)
    row_count = min(len(table), max_rows) + 1  # one for a scroll bar
    view.setFixedHeight(header.sizeHint().height() + row_count * view.verticalHeader().defaultSectionSize())
    return view
