"""The dialog for assigning features to groups manually."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QComboBox, QDialog, QHeaderView, QLineEdit, QWidget

from engine.data.dataset import Dataset
from engine.text import format_count
from featint_gui.session import Session
from featint_gui.widgets.basic import (
    Label,
    create_button,
    create_column,
    create_row,
    format_tooltip,
    resize_within_screen,
    to_search_key,
)
from featint_gui.widgets.tables import FixedColumnModel, Index, Role, TableView

Groups = Mapping[str, tuple[str, ...]]
COLUMNS = {
    "Feature": "Select several with Shift or Ctrl, or all that are listed with Ctrl+A.",
    "Groups": "Double-click to type. Separate several groups with semicolons; with none, a feature is its own group.",
}
ADVICE = (
    "Group features by what you knew beforehand, such as family, pathway or food. Groups chosen after a look at these "
    "results make the lasso's error estimate too good."
)


class GroupModel(FixedColumnModel):
    columns = COLUMNS

    def __init__(self, features: tuple[str, ...], groups: Groups) -> None:
        super().__init__()
        self.groups = {feature: groups.get(feature, ()) for feature in features}
        self.listed = self._ordered = sorted(features, key=lambda name: (not self.groups[name], self.groups[name]))

    def search(self, text: str) -> None:
        key = to_search_key(text.strip())
        self.beginResetModel()
        self.listed = [name for name in self._ordered if key in to_search_key("\n".join((name, *self.groups[name])))]
        self.endResetModel()

    def assign(self, changes: Groups) -> None:
        self.groups.update(changes)
        self.dataChanged.emit(self.index(0, 1), self.index(len(self.listed) - 1, 1))

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.listed)

    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) | (Qt.ItemFlag.ItemIsEditable if index.column() else Qt.ItemFlag.NoItemFlags)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in (Role.DisplayRole, Role.EditRole, Role.ToolTipRole):
            return None
        feature = self.listed[index.row()]
        text = "; ".join(self.groups[feature]) if index.column() else feature
        return format_tooltip(text) if role == Role.ToolTipRole else text

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        if value != self.data(index):  # an unedited name may contain a semicolon
            names = filter(None, map(str.strip, value.split(";")))
            self.assign({self.listed[index.row()]: tuple(dict.fromkeys(names))})
        return True


class GroupEditor(QDialog):
    def __init__(self, session: Session, dataset: Dataset, groups: Groups, parent: QWidget) -> None:
        """`dataset` is preprocessed with the current settings; `groups` is the initial assignment."""
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Edit groups")
        self._session, self._dataset_groups = session, dataset.groups
        self.model = GroupModel(dataset.features.names, groups)
        self._initial_groups = dict(self.model.groups)
        self.search = QLineEdit(placeholderText="Search features and groups", clearButtonEnabled=True)
        self.search.setToolTip(format_tooltip("Any part of the name of a feature or of a group."))
        self.table = TableView()
        self.table.setModel(self.model)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setEditTriggers(self.table.editTriggers() & ~QAbstractItemView.EditTrigger.AnyKeyPressed)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.name = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.name.setToolTip(format_tooltip("Choose a group, or type the name of a new one."))
        self.name.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.name.addItems(sorted({group for memberships in self.model.groups.values() for group in memberships}))
        self.name.setCurrentIndex(-1)
        if line := self.name.lineEdit():
            line.setPlaceholderText("Group name")
        self.selected = Label(role="muted")
        self.move_button = create_button(
            "Move to it", "Put the selected features in this group alone.", self._move_features
        )
        self.add_button = create_button(
            "Add to it", "Put them in this group as well as in their others.", self._add_group
        )
        self.ungroup_button = create_button(
            "Ungroup", "Make each selected feature a group of its own.", self._ungroup_features
        )
        self.reset_button = create_button(
            "Forget all my edits", "Go back to the groups of your files, or to clusters.", self._reset_groups, "link"
        )
        self.reset_button.setEnabled(bool(session.settings.groups or session.settings.group_by))
        self.save_button = create_button(
            "Use these groups", "The next run will use them.", self._save_groups, "primary"
        )
        tools = create_row(self.selected, self.name, self.move_button, self.add_button, self.ungroup_button)
        tools.setStretch(1, 1)
        footer = create_row(
            self.reset_button, None, create_button("Cancel", "Change nothing.", self.reject), self.save_button
        )
        self.setLayout(
            create_column(Label(ADVICE, "muted", wrap=True), self.search, self.table, tools, footer, margin=14)
        )
        resize_within_screen(self, 720, 560)

        self.search.textChanged.connect(self.model.search)
        self.model.modelReset.connect(self._update_buttons)
        self.table.selectionModel().selectionChanged.connect(self._update_buttons)
        self.name.currentTextChanged.connect(self._update_buttons)
        session.study_changed.connect(self.reject)
        self._update_buttons()

    def _get_selected_features(self) -> list[str]:
        selection = self.table.selectionModel().selection()
        spans = (selection.at(index) for index in range(selection.count()))
        return list(dict.fromkeys(name for span in spans for name in self.model.listed[span.top() : span.bottom() + 1]))

    def _get_group_name(self) -> str:
        return self.name.currentText().strip()

    def _update_buttons(self) -> None:
        count = len(self._get_selected_features())
        self.selected.setText(f"{format_count(count, 'feature')} selected")
        self.ungroup_button.setEnabled(count > 0)
        for button in (self.move_button, self.add_button):
            button.setEnabled(count > 0 and bool(self._get_group_name()))

    def _move_features(self) -> None:
        self._ungroup_features()
        self._add_group()

    def _add_group(self) -> None:
        group, groups = self._get_group_name(), self.model.groups
        self.model.assign(
            {name: tuple(dict.fromkeys((*groups[name], group))) for name in self._get_selected_features()}
        )
        if self.name.findText(group) < 0:
            self.name.addItem(group)

    def _ungroup_features(self) -> None:
        self.model.assign(dict.fromkeys(self._get_selected_features(), ()))

    def _reset_groups(self) -> None:
        self._session.change_settings(groups={}, group_by=None)
        self.accept()

    def _save_groups(self) -> None:
        groups = self.model.groups
        if groups != self._initial_groups:
            changes = {
                name: memberships
                for name, memberships in groups.items()
                if memberships != self._dataset_groups.get(name, ())
            }
            group_by = None if any(groups.values()) else "none"
            self._session.change_settings(groups=self._session.settings.groups | changes, group_by=group_by)
        self.accept()
