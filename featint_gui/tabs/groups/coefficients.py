"""One group's coefficients as a table."""

from typing import Any

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView

from engine.methods.lasso.result import Lasso
from engine.reporting.figures.builders.lasso import format_signed, get_term_name
from featint_gui.widgets.basic import format_tooltip
from featint_gui.widgets.tables import FixedColumnModel, Index, Role, TableView

COLUMNS = {
    "Feature": "A member of the group. One with a coefficient of 0 is not kept.",
    "Coefficient": "Above 0 the outcome rises with the feature, below 0 it falls, with the other features held fixed.",
    "Per": "The step that the coefficient is for: one standard deviation (SD) of the feature, or of its logarithm.",
    "Total": "A feature that is in several groups has a share in each. This is their sum.",
}
TOTAL_COLUMN = 3


class CoefficientModel(FixedColumnModel):
    columns = COLUMNS
    table: pd.DataFrame | None = None
    log_unit = ""  # the `unit` of a log-transformed feature

    def rowCount(self, parent: Index | None = None) -> int:
        return 0 if self.table is None else len(self.table)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if self.table is None or role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        term = self.table.iloc[index.row()]
        name, unit, coefficient = get_term_name(term), term["unit"], format_signed(term["coefficient"])
        if role == Role.ToolTipRole:
            return format_tooltip(f"{name}\n{coefficient} {unit}.")
        step = "SD of log" if unit == self.log_unit else "SD"
        return (name, coefficient, step, format_signed(term["total"]))[index.column()]


class CoefficientTable(TableView):
    def __init__(self) -> None:
        super().__init__()
        self._model = CoefficientModel(self)
        self.setModel(self._model)
        self.setAccessibleName("Coefficients")
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, widest in enumerate(("Coefficient", "SD of log", "−0.0088"), 1):
            self.setColumnWidth(column, self.fontMetrics().horizontalAdvance(widest) + 20)

    def show_rows(self, table: pd.DataFrame | None, lasso: Lasso) -> None:
        self._model.beginResetModel()
        self._model.table, self._model.log_unit = table, lasso.unit("log")
        self._model.endResetModel()
        self.setColumnHidden(TOTAL_COLUMN, len(lasso.slot_terms) <= len(lasso.terms))
