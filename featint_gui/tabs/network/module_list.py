"""The list of modules."""

from typing import Any

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QAbstractItemView, QHeaderView

from engine.methods.network.result import AUC_CAVEAT, Network
from engine.reporting.figures.builders.network import get_module_color
from featint_gui.theme import theme
from featint_gui.widgets.basic import format_tooltip
from featint_gui.widgets.tables import FixedColumnModel, Index, TableView

ROOT = QModelIndex()
MAX_LINES = 3
COLUMNS = {
    "Module": "Features that predict the outcome together, best first. Click one to see its ROC curve and PCA.",
    "AUC*": f"0.5 is a coin toss and 1 is perfect. {AUC_CAVEAT}",
    "Selected": "Ticked for those that predict best together. The panel to publish is in the Prediction tab.",
}


def _format_features(features: list[str]) -> list[str]:
    names = [" ".join(feature.split()) for feature in features]
    return names if len(names) <= MAX_LINES else [*names[: MAX_LINES - 1], f"{len(names) - MAX_LINES + 1} more"]


class ModuleModel(FixedColumnModel):
    columns = COLUMNS

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[tuple[list[str], float, bool]] = []
        self._has_only_single_features = False

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if self._has_only_single_features and (section, role) == (0, Qt.ItemDataRole.DisplayRole):
            return "Feature"
        return super().headerData(section, orientation, role)

    def set_network(self, network: Network | None) -> None:
        self.beginResetModel()
        self._rows = []
        self._has_only_single_features = bool(network and network.has_only_single_features)
        if network:
            for number, feature, auc, selected in network.modules.itertuples(index=False):
                if number > len(self._rows):
                    self._rows.append(([], auc, selected))
                self._rows[-1][0].append(feature)
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self._rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        features, auc, selected = self._rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return (f"{index.row() + 1}  " + "\n+ ".join(_format_features(features)), f"{auc:.2f}", "✔" * selected)[
                index.column()
            ]
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(list(COLUMNS.values())[index.column()] if index.column() else "\n".join(features))
        if role == Qt.ItemDataRole.DecorationRole and index.column() == 0:
            return QColor(theme.colors.resolve(get_module_color(index.row() + 1)))
        if role == Qt.ItemDataRole.FontRole and selected and index.column() == 0:
            font = QFont()
            font.setBold(True)
            return font
        return None


class ModuleList(TableView):
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.modules = ModuleModel()
        self.setModel(self.modules)
        self.setAccessibleName("Modules")
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setIconSize(self.fontMetrics().size(0, "x").boundedTo(self.fontMetrics().size(0, "xx")))
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.selectionModel().selectionChanged.connect(self.chosen)

    def show_modules(self, network: Network | None) -> None:
        self.modules.set_network(network)
        first_line_height, line_spacing = (
            self.verticalHeader().defaultSectionSize(),
            self.fontMetrics().lineSpacing() + 1,
        )
        for row, module in enumerate(network.found if network else ()):
            self.setRowHeight(row, first_line_height + line_spacing * (min(len(module.members), MAX_LINES) - 1))

    @property
    def selected_number(self) -> int:
        """The number of the selected module, or 0."""
        rows = self.selectionModel().selectedRows()
        return rows[0].row() + 1 if rows else 0
