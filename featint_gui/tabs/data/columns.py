"""The Columns page: role, type and histogram of each column. Edits apply to the selection."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QCheckBox, QLineEdit, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from engine.data.study import Study
from engine.errors import InputError
from engine.preprocessing import PreprocessingSummary
from engine.preprocessing.cohorts import resolve_cohort
from engine.preprocessing.column_profiles import ColumnProfile, compute_profile
from engine.preprocessing.columns import Role, get_non_feature_roles
from engine.preprocessing.subjects import resolve_subject
from engine.settings import Settings
from featint_gui.session import Session
from featint_gui.tabs.data.controls import ChoiceComboBox, CommitLineEdit, describe_control, get_selected_rows
from featint_gui.tabs.data.edits import get_block_changes, get_blocks, get_role_changes, update_entries, update_members
from featint_gui.tabs.data.preview import ALIGNMENT, DISPLAY, FOREGROUND, RIGHT, TOOLTIP
from featint_gui.theme import theme
from featint_gui.widgets.basic import Label, create_column, create_row, format_tooltip
from featint_gui.widgets.tables import FixedColumnModel, Index, TableView

ROLES = {
    "feature": "Feature",
    "outcome": "Outcome",
    "time": "Follow-up",
    "endpoint": "Endpoint",
    "covariate": "Adjust for",
    "subject": "Subject",
    "ignore": "Ignore",
}
HEADINGS = {  # title: (width, tooltip)
    "Column": (190, "The name in the file."),
    "Block": (110, "The columns that are prepared together: a file, or its taxa, nutrients and other columns."),
    "Role": (88, "What the analysis does with the column."),
    "Type": (82, "Numbers have an order and a size; categories are only alike or different."),
    "Missing": (68, "How many samples have no value. A feature's missing values are imputed, blind to the outcome."),
    "Histogram": (112, "How the values are spread, lowest on the left; for a category, the size of each level."),
    "Values": (220, "The range and the median, or the levels with their counts."),
    "Notes": (160, "Why the column is set aside, and cells that were not plain values."),
}
NAME, BLOCK, ROLE, TYPE, MISSING, HISTOGRAM, VALUES, NOTES = range(len(HEADINGS))


class ColumnsModel(FixedColumnModel):
    columns: ClassVar = {title: tip for title, (_, tip) in HEADINGS.items()}

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.roles: dict[str, Role] = {}
        self.blocks: Mapping[str, str] = {}
        self._study: Study | None = None
        self._settings = Settings()
        self._profiles: dict[str, ColumnProfile] = {}
        self._exclusion_reasons: dict[str, str] = {}

    def show_columns(self, study: Study | None, settings: Settings, names: list[str]) -> None:
        is_new = study is not self._study or names != self.names
        if is_new:
            self.beginResetModel()
        self._study, self._settings, self.names, self._profiles = study, settings, names, {}
        try:
            self.roles = (
                get_non_feature_roles(study, resolve_subject(study, resolve_cohort(study, settings))) if study else {}
            )
        except InputError:  # the tab reports the error when the review finishes
            self.roles = {}
        if is_new:
            self.endResetModel()
        self._emit_data_changed()

    def show_summary(self, summary: PreprocessingSummary | None) -> None:
        reasons = summary.excluded_columns if summary else {}
        self._exclusion_reasons = {name: reason for reason, names in reasons.items() for name in names}
        self._emit_data_changed()

    def _emit_data_changed(self) -> None:
        if self.names:
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.names) - 1, NOTES))

    def get_profile(self, row_index: int) -> ColumnProfile:
        name = self.names[row_index]
        if name not in self._profiles:
            assert self._study is not None
            self._profiles[name] = compute_profile(self._study, self._settings, name)
        return self._profiles[name]

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.names)

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role == DISPLAY:
            return self._format_cell(index.row(), index.column())
        if role == TOOLTIP:
            return format_tooltip(
                self._format_cell(index.row(), VALUES if index.column() == HISTOGRAM else index.column())
            )
        if role == FOREGROUND and self.names[index.row()] in self._exclusion_reasons:
            return QColor(theme.colors.muted)
        return RIGHT if role == ALIGNMENT and index.column() == MISSING else None

    def _format_cell(self, row_index: int, field: int) -> str:
        assert self._study is not None
        name, column_profile = self.names[row_index], self.get_profile(row_index)
        if field != NOTES:
            kind = "Number" if column_profile.is_number else "Category"
            role = ROLES[self.roles.get(name, "feature")]
            return (
                name,
                self.blocks[name],
                role,
                kind,
                f"{column_profile.missing_count:,}",
                "",
                column_profile.summary,
            )[field]
        codes = self._settings.column_missing.get(name)
        notes = [
            name in self._exclusion_reasons and f"Set aside: {self._exclusion_reasons[name]}",
            name in self._study.withheld and "Its cells were left out of the project file",
            name in self._settings.log and "Logged",
            codes and f"Missing codes: {codes}",
            "; ".join(self._study.remarks.get(name, ())),
            " › ".join(filter(None, self._study.taxa.get(name, ())[-3:])),
        ]
        return ". ".join(note for note in notes if note)


class HistogramDelegate(QStyledItemDelegate):
    def __init__(self, model: ColumnsModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        column_profile = self._model.get_profile(index.row())
        area = QRectF(option.rect).adjusted(8, 4, -8, -4)
        step = area.width() / max(len(column_profile.bin_counts), 6)
        color = QColor(theme.colors.accent if column_profile.is_number else theme.colors.candidate)
        for bin_index, count in enumerate(column_profile.bin_counts):
            if count:
                height = max(1.0, area.height() * count / max(column_profile.bin_counts))
                painter.fillRect(
                    QRectF(area.left() + bin_index * step, area.bottom() - height, step - 1, height), color
                )


class ColumnsPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.model = ColumnsModel()
        self.view = TableView()
        self.view.setModel(self.model)
        self.view.setItemDelegateForColumn(HISTOGRAM, HistogramDelegate(self.model))
        self.view.horizontalHeader().setStretchLastSection(True)
        for index, (width, _) in enumerate(HEADINGS.values()):
            self.view.setColumnWidth(index, width)
        self.search = QLineEdit(placeholderText="Find columns", clearButtonEnabled=True)
        self.search.setToolTip(
            format_tooltip("List only the columns whose name or block holds this. Ctrl+A selects them all.")
        )
        self.role = ChoiceComboBox({role: title for role, title in ROLES.items() if role != "endpoint"}, self._set_role)
        self.role.setPlaceholderText("Role")
        self.role.setToolTip(format_tooltip("What the analysis does with the selected columns."))
        self.type = ChoiceComboBox({"number": "Number", "category": "Category"}, self._set_type)
        self.type.setPlaceholderText("Type")
        self.codes = CommitLineEdit(self._set_codes, placeholder="Missing codes")
        self.block = CommitLineEdit(self._set_block, placeholder="Block")
        self.block.setMaximumWidth(110)
        self.log = QCheckBox("Log")
        controls = (self.block, "blocks"), (self.type, "types"), (self.codes, "column_missing"), (self.log, "log")
        for control, name in controls:
            describe_control(control, Settings, name)
        self.block.setToolTip(
            format_tooltip("Move the selected columns to this block, new or existing. Empty undoes that.")
        )
        self.codes.setMaximumWidth(130)
        self.search.setMaximumWidth(260)
        self.count = Label("", "muted")
        bar = create_row(self.search, None, self.count, self.block, self.role, self.type, self.codes, self.log)
        bar.setStretch(0, 2)
        layout = create_column(bar, self.view)
        layout.setContentsMargins(0, 8, 0, 0)
        self.setLayout(layout)
        self.search.textChanged.connect(self.refresh)
        self.log.clicked.connect(self._set_log)
        self.view.selectionModel().selectionChanged.connect(self._show_selection)

    def refresh(self) -> None:
        study, query = self._session.study, self.search.text().strip().casefold()
        blocks = get_blocks(study, self._session.settings).by_column if study else {}
        sizes = Counter(blocks.values())
        names = [name for name, block in blocks.items() if query in name.casefold() or query in block.casefold()]
        names.sort(key=lambda name: sizes[blocks[name]])  # or the clinical columns come after thousands of taxa
        self.model.blocks = blocks
        self.model.show_columns(study, self._session.settings, names)
        self.view.setColumnHidden(BLOCK, len(sizes) <= 1)
        self._show_selection()

    def invalidate(self) -> None:
        self.model.show_columns(None, self._session.settings, [])

    def _get_selected_names(self) -> list[str]:
        return [self.model.names[index] for index in get_selected_rows(self.view)]

    def _show_selection(self) -> None:
        study, settings, names = self._session.study, self._session.settings, self._get_selected_names()
        for control in (self.block, self.role, self.type, self.codes, self.log):
            control.setEnabled(bool(names))
        self.count.setText(f"{len(names):,} selected" if names else "Select to change")
        levels = study.levels if study else {}

        def get_common_value(values: set[Any]) -> Any:
            return values.pop() if len(values) == 1 else None

        self.block.setText(get_common_value({self.model.blocks[name] for name in names}) or "")
        self.role.show_value(get_common_value({self.model.roles.get(name, "feature") for name in names}))
        self.type.show_value(
            get_common_value({settings.types.get(n, "category" if n in levels else "number") for n in names})
        )
        self.codes.setText(get_common_value({settings.column_missing.get(name) for name in names}) or "")
        logged = {*settings.log, settings.outcome if settings.log_outcome else None}
        self.log.setChecked(bool(names) and logged.issuperset(names))

    def _set_role(self, role: Role) -> None:
        assert self._session.study is not None
        try:
            changes = get_role_changes(
                self._session.study, self._session.settings, self._get_selected_names(), role, self.model.roles
            )
        except InputError as error:
            self._session.failed.emit(error)
        else:
            self._session.change_settings(**changes)
        self._show_selection()

    def _set_block(self, block: str) -> None:
        assert self._session.study is not None
        try:
            changes = get_block_changes(self._session.study, self._session.settings, self._get_selected_names(), block)
        except InputError as error:
            self._session.failed.emit(error)
        else:
            self._session.change_settings(**changes)
        self._show_selection()

    def _set_type(self, kind: str) -> None:
        self._session.change_settings(
            types=update_entries(self._session.settings.types, self._get_selected_names(), kind)
        )

    def _set_codes(self, codes: str) -> None:
        entries = update_entries(self._session.settings.column_missing, self._get_selected_names(), codes or None)
        self._session.change_settings(column_missing=entries)

    def _set_log(self, is_logged: bool) -> None:
        settings, names = self._session.settings, self._get_selected_names()
        self._session.change_settings(
            log=update_members(settings.log, [name for name in names if name != settings.outcome], is_logged),
            log_outcome=is_logged if settings.outcome in names else settings.log_outcome,
        )
