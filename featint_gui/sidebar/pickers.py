"""Searchable pickers for lists of thousands of names."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractListModel, QEvent, QModelIndex, QObject, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QFont, QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QFrame, QLineEdit, QWidget

from featint_gui.sidebar.form import DropDown
from featint_gui.widgets.basic import create_button, create_column, create_row, format_tooltip, to_search_key
from featint_gui.widgets.tables import TableView

Index = QModelIndex | QPersistentModelIndex
MAX_POPUP_ROWS = 11
LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class NameModel(QAbstractListModel):
    def __init__(self, multi_select: bool) -> None:
        super().__init__()
        self.multi_select = multi_select
        self.bold: Sequence[str] = ()
        self.matches: Sequence[str] = ()
        self.selected: dict[str, None] = {}  # an ordered set

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.matches)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        name = self.matches[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return name
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(name)
        if role == Qt.ItemDataRole.FontRole and name in self.bold:
            font = QFont()
            font.setBold(True)
            return font
        if role == Qt.ItemDataRole.CheckStateRole and self.multi_select:
            return Qt.CheckState.Checked if name in self.selected else Qt.CheckState.Unchecked
        return None


class NameList(QWidget):
    """A search box over a list. A click or Enter selects a name; with `multi_select`, it toggles it."""

    changed = Signal()

    def __init__(self, multi_select: bool) -> None:
        super().__init__()
        self._names: Sequence[str] = ()
        self._model = NameModel(multi_select)
        self.search = QLineEdit(placeholderText="Type to search", clearButtonEnabled=True)
        self._anchor_name: str | None = None
        tip = "Any part of a name. Up and Down mark one, and Enter chooses it."
        self.search.setToolTip(
            format_tooltip(tip + " With Shift, all from the last one ticked are ticked too." * multi_select)
        )
        self.search.textChanged.connect(self._filter_names)
        self.search.installEventFilter(self)
        self.view = TableView()
        self.view.setModel(self._model)
        self.view.horizontalHeader().hide()
        self.view.horizontalHeader().setStretchLastSection(True)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.setFocusProxy(self.search)
        self.view.clicked.connect(lambda index: self._activate_index(index, QApplication.keyboardModifiers()))
        self.setLayout(create_column(self.search, self.view, spacing=5))

    @property
    def selected(self) -> tuple[str, ...]:
        return tuple(self._model.selected)

    @property
    def matches(self) -> Sequence[str]:
        return self._model.matches

    def set_names(self, names: Sequence[str], selected: Sequence[str] = (), bold: Sequence[str] = ()) -> None:
        self._model.bold = bold
        self._model.selected = dict.fromkeys(selected)
        self._names = list(dict.fromkeys([*selected, *names])) if self._model.multi_select else names
        self.search.clear()
        self._filter_names()

    def select_names(self, names: Sequence[str]) -> None:
        self._model.selected = dict.fromkeys(names)
        self.view.viewport().update()
        self.changed.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() in LIST_KEYS:
                return QApplication.sendEvent(self.view, event)
            if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
                self._activate_index(self.view.currentIndex(), event.modifiers())
                self.search.selectAll()  # so that the next name can be typed at once
                return True
        return False

    def _filter_names(self) -> None:
        text = to_search_key(self.search.text().strip())
        matches = [name for name in self._names if text in to_search_key(name)] if text else self._names
        self._model.beginResetModel()
        self._model.matches = matches
        self._model.endResetModel()
        if text and matches:
            self.view.selectRow(
                next((row_index for row_index, name in enumerate(matches) if to_search_key(name) == text), 0)
            )
        elif not self._model.multi_select and self.selected and self.selected[0] in matches:
            self.view.selectRow(matches.index(self.selected[0]))

    def _activate_index(self, index: QModelIndex, modifiers: Qt.KeyboardModifier) -> None:
        if not index.isValid():
            return
        name, selected = self.matches[index.row()], self.selected if self._model.multi_select else ()
        start, self._anchor_name = self._anchor_name, name
        if modifiers & Qt.KeyboardModifier.ShiftModifier and start in selected and start in self.matches:
            first, last = sorted((self.matches.index(start), index.row()))
            self.select_names([*selected, *self.matches[first : last + 1]])
        else:
            self.select_names([other for other in selected if other != name] if name in selected else [*selected, name])


class NamePicker(DropDown):
    """A combo box whose popup is a NameList."""

    picked = Signal(object)  # a tuple of names

    def __init__(self, placeholder: str, multi_select: bool = False) -> None:
        super().__init__()
        self._placeholder = placeholder
        self._multi_select = multi_select
        self._names: Sequence[str] = ()
        self._selected: tuple[str, ...] = ()
        self.addItem(placeholder)
        self.list = NameList(multi_select)
        self.list.changed.connect(self._on_selection_changed)
        self._popup = QWidget(self, Qt.WindowType.Popup)
        frame = QFrame()  # Qt applies no style sheet to a frame that is a combo box's own child
        frame.setProperty("role", "popup")
        self._popup.setLayout(create_column(frame))
        layout = create_column(self.list, margin=6)
        if multi_select:
            clear_button = create_button("Untick all", "Choose none.", lambda: self.list.select_names(()), "link")
            layout.addLayout(
                create_row(clear_button, None, create_button("Done", "Close this list.", self._popup.hide))
            )
        frame.setLayout(layout)

    def set_names(self, names: Sequence[str], selected: Sequence[str]) -> None:
        self._names, self._selected = names, tuple(selected)
        text = ", ".join(selected) or self._placeholder
        self.setItemText(0, f"{len(selected)} columns: {text}" if len(selected) > 2 else text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Open the popup on navigation keys; an alphanumeric key also starts the search."""
        is_letter = event.text().isalnum()
        if is_letter or event.key() in (*LIST_KEYS, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.showPopup()
            self.list.search.setText(event.text() if is_letter else "")
        else:
            super().keyPressEvent(event)

    def showPopup(self) -> None:
        self.list.set_names(self._names, self._selected)
        rows = min(max(len(self._names), 3), MAX_POPUP_ROWS)
        self.list.view.setFixedHeight(rows * self.list.view.verticalHeader().defaultSectionSize() + 2)
        self._popup.resize(max(320, self.width()), self._popup.sizeHint().height())
        corner, screen = self.mapToGlobal(self.rect().bottomLeft()), self.screen().availableGeometry()
        self._popup.move(corner.x(), min(corner.y() + 2, screen.bottom() - self._popup.height()))
        self._popup.show()
        self.list.search.setFocus()

    def _on_selection_changed(self) -> None:
        if not self._multi_select:
            self._popup.hide()
        self.picked.emit(self.list.selected)
