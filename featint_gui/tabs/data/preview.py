"""The Preview page: the joined table, with controls to exclude samples."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QAbstractItemView, QWidget

from engine.data.study import Study
from engine.preprocessing import PreprocessingSummary
from featint_gui.class_menu import CLASSES_TIP, ClassMenu
from featint_gui.session import Session
from featint_gui.tabs.data.controls import get_selected_rows
from featint_gui.theme import theme
from featint_gui.widgets.basic import ElidedLabel, create_button, create_column, create_row, format_tooltip
from featint_gui.widgets.tables import Index, TableView

Role = Qt.ItemDataRole
# Qt queries eight roles per cell, and an enum lookup costs more than computing the value.
DISPLAY, TOOLTIP, ALIGNMENT, FOREGROUND, FONT = map(
    int, (Role.DisplayRole, Role.ToolTipRole, Role.TextAlignmentRole, Role.ForegroundRole, Role.FontRole)
)
RIGHT = int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
MISSING_TEXT = "–"


class PreviewModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self._study: Study | None = None
        self._outcome: str | None = None
        self._order: list[int] = []
        self._exclusion_reasons: dict[str, str] = {}
        self._strikeout_font = QFont()
        self._strikeout_font.setStrikeOut(True)

    def show_study(self, study: Study | None, outcome: str | None) -> None:
        """Display `study` with the `outcome` column first, next to the ids."""
        if study is self._study and outcome == self._outcome:
            return
        self.beginResetModel()
        self._study, self._outcome, self._exclusion_reasons = study, outcome, {}
        self._order = [study.column_indices[name] for name in study.names_by_block_size] if study else []
        if study and outcome in study.column_indices:
            self._order.insert(0, self._order.pop(self._order.index(study.column_indices[outcome])))
        self.endResetModel()

    def show_summary(self, summary: PreprocessingSummary | None) -> None:
        reasons = summary.excluded_samples if summary else {}
        self._exclusion_reasons = {sample: reason for reason, samples in reasons.items() for sample in samples}
        if self._study and self._order:
            self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))
            self.headerDataChanged.emit(Qt.Orientation.Vertical, 0, self.rowCount() - 1)

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self._study.ids) if self._study else 0

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self._order)

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        study = self._study
        if study is None:
            return None
        if role == DISPLAY:
            column_index = self._order[index.column()]
            value = study.values.item(index.row(), column_index)
            if value != value:
                return MISSING_TEXT
            if levels := study.levels.get(study.names[column_index]):
                return levels[int(value)]
            return f"{value:.0f}" if 1e5 < value < 1e15 else f"{value:.6g}"
        if role == ALIGNMENT:
            return None if study.names[self._order[index.column()]] in study.levels else RIGHT
        return self._get_row_style(study.ids[index.row()], role) if self._exclusion_reasons else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY) -> Any:
        study = self._study
        if study is None:
            return None
        if orientation == Qt.Orientation.Vertical:
            return study.ids[section] if role == DISPLAY else self._get_row_style(study.ids[section], role)
        name = study.names[self._order[section]]
        if role == DISPLAY:
            return name
        if role == ALIGNMENT:
            return None if name in study.levels else RIGHT
        if role == TOOLTIP:
            lineage = " › ".join(filter(None, study.taxa.get(name, ())))
            return format_tooltip(
                "\n".join(filter(None, [name, lineage, f"From {study.blocks[name]}", *study.remarks.get(name, ())]))
            )
        return None

    def _get_row_style(self, sample: str, role: int) -> Any:
        if sample not in self._exclusion_reasons:
            return None
        if role == FOREGROUND:
            return QColor(theme.colors.muted)
        if role == TOOLTIP:
            return format_tooltip(f"{sample} is set aside: {self._exclusion_reasons[sample]}.")
        return self._strikeout_font if role == FONT else None


class PreviewPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.model = PreviewModel()
        self.view = TableView()
        self.view.setModel(self.model)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        self.view.setShowGrid(True)
        self.view.verticalHeader().show()
        self.view.verticalHeader().setMaximumWidth(220)
        self.view.horizontalHeader().setDefaultSectionSize(122)
        self.view.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.verticalHeader().sectionPressed.connect(self.view.selectRow)
        self.exclude_button = create_button("Leave out", "Do not analyse the selected samples.", self._exclude_samples)
        self.restore_button = create_button(
            "Put back", "Analyse the selected samples again; all, if none is selected.", self._restore_samples
        )
        self.classes = create_button("Classes to analyse", CLASSES_TIP, lambda: None)
        self.class_menu = ClassMenu(session, self)
        self.classes.setMenu(self.class_menu)
        hint = ElidedLabel("As read. Samples set aside are struck through.", "muted")
        layout = create_column(
            create_row(hint, None, self.exclude_button, self.restore_button, self.classes), self.view
        )
        layout.setContentsMargins(0, 8, 0, 0)
        self.setLayout(layout)
        self.view.selectionModel().selectionChanged.connect(self._update_buttons)

    def refresh(self) -> None:
        study = self._session.study
        if study and study.ids:
            self.view.row_header.largest_section = study.ids.index(max(study.ids, key=lambda id_: len(id_.encode())))
        self.model.show_study(study, self._session.settings.outcome)
        self._update_buttons()

    def _update_buttons(self) -> None:
        self.exclude_button.setEnabled(self.view.selectionModel().hasSelection())
        self.restore_button.setEnabled(bool(self._session.settings.leave_out_samples))
        self.classes.setEnabled(bool(self.class_menu.get_level_counts()))

    def _get_selected_ids(self) -> list[str]:
        study = self._session.study
        return [study.ids[index] for index in get_selected_rows(self.view)] if study else []

    def _exclude_samples(self) -> None:
        samples = dict.fromkeys([*self._session.settings.leave_out_samples, *self._get_selected_ids()])
        self._session.change_settings(leave_out_samples=tuple(samples))

    def _restore_samples(self) -> None:
        excluded = self._session.settings.leave_out_samples
        restored = set(self._get_selected_ids() or excluded)
        self._session.change_settings(leave_out_samples=tuple(sample for sample in excluded if sample not in restored))
