"""The table view that every tab uses, and the model of a table with fixed columns."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd
from PySide6.QtCore import (
    QAbstractItemModel,
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QSize,
    Qt,
)
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence, QPaintEvent, QStandardItem
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView, QWidget

from engine.errors import InputError
from engine.io.writers.csv import escape_formulas
from featint_gui.dialogs import standard as dialogs
from featint_gui.widgets.basic import format_tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
MAX_COPIED_CELLS = 20_000  # each is fetched from the model in the GUI thread


def to_clipboard_text(table: pd.DataFrame) -> str:
    return escape_formulas(table).to_csv(sep="\t", index=False, lineterminator="\n")


def create_text_item(text: str, tip: str) -> QStandardItem:
    """Create a read-only cell or header item with the tooltip `tip`."""
    item = QStandardItem(text)
    item.setEditable(False)
    item.setToolTip(format_tooltip(tip))
    return item


class FixedColumnModel(QAbstractTableModel):
    columns: ClassVar[Mapping[str, str]]  # heading -> tooltip

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        title, tip = list(self.columns.items())[section]
        return title if role == Role.DisplayRole else format_tooltip(tip) if role == Role.ToolTipRole else None


class Header(QHeaderView):
    """Sized by one section. Qt would measure 200, with thousands of model calls that each wait for the GIL."""

    def __init__(self, orientation: Qt.Orientation, parent: QWidget) -> None:
        super().__init__(orientation, parent)
        self.setSectionsClickable(True)
        self.largest_section = 0

    def sizeHint(self) -> QSize:
        return (
            self.sectionSizeFromContents(min(self.largest_section, self.count() - 1)) if self.count() else QSize(0, 0)
        )


class TableView(QTableView):
    """Read-only rows of one height. Ctrl+C copies the selection, with its headings, for a spreadsheet."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.row_header = Header(Qt.Orientation.Vertical, self)
        self.setVerticalHeader(self.row_header)
        self.setHorizontalHeader(Header(Qt.Orientation.Horizontal, self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 11)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setResizeContentsPrecision(50)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)

    def setModel(self, model: QAbstractItemModel | None) -> None:
        super().setModel(model)
        # To paint itself, a header that shares the selection asks the model about every selected row.
        for header in (self.horizontalHeader(), self.verticalHeader()):
            if model is not None:
                header.setSelectionModel(QItemSelectionModel(model, header))

    def copy(self) -> None:
        model, selection = self.model(), self.selectionModel().selection()
        spans = [selection.at(index) for index in range(selection.count())]
        if sum(span.width() * span.height() for span in spans) > MAX_COPIED_CELLS:
            dialogs.show_error(self, InputError("That is too much to copy at once.", "Select fewer rows."))
        elif spans:
            rows = sorted({row for span in spans for row in range(span.top(), span.bottom() + 1)})
            columns = sorted({column for span in spans for column in range(span.left(), span.right() + 1)})
            cells = [[model.index(row, column).data() for column in columns] for row in rows]
            headings = [model.headerData(column, Qt.Orientation.Horizontal) for column in columns]
            QGuiApplication.clipboard().setText(to_clipboard_text(pd.DataFrame(cells, columns=headings).fillna("")))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.key() == Qt.Key.Key_Down and self.currentIndex().isValid() and not self._has_selection():
            self.setCurrentIndex(self.currentIndex())  # Qt would skip the row that Tab arrived at
        else:
            super().keyPressEvent(event)

    def _has_selection(self) -> bool:
        return self.selectionMode() == self.SelectionMode.NoSelection or self.selectionModel().hasSelection()

    def paintEvent(self, event: QPaintEvent) -> None:
        # Entering Python here acquires the GIL once. Otherwise each of a thousand model calls waits for it.
        super().paintEvent(event)
