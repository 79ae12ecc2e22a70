"""Column layout and painting of the interaction table."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from featint_gui.tabs.interactions.model import COLUMN_INDICES, COLUMNS, Index, InteractionModel
from featint_gui.theme import theme
from featint_gui.widgets.basic import wrap_names
from featint_gui.widgets.tables import TableView

PADDING = 7
MARGIN = 3  # at the left of a cell, as in the headings and every other table
INDENT = 16
MIN_TEXT_WIDTH = 130
MAX_NAMES_FRACTION = 0.65  # of the width available to the features and pattern columns
MAX_PATTERN_WIDTH = 420
EVIDENCE_COLUMNS = ("q", "pattern", "p")


class InteractionView(TableView):
    copy_requested = Signal()

    def __init__(self, model: InteractionModel) -> None:
        super().__init__()
        self._model = model
        self._layout = (0, True)  # the width of the longest names, and whether the rows were tested
        self._line_height = self.verticalHeader().defaultSectionSize()
        self.setModel(model)
        self.setItemDelegate(InteractionDelegate(self))
        model.modelReset.connect(self._measure_names)

    def copy(self) -> None:
        self.copy_requested.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_F10 and event.modifiers() == Qt.KeyboardModifier.ShiftModifier:
            self.customContextMenuRequested.emit(self.visualRect(self.currentIndex()).bottomLeft())
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._resize_columns()

    def _measure_names(self) -> None:
        if listing := self._model.listing:
            layout = listing.measure_names_width(self.fontMetrics()), listing.result.findings is not None
            if layout != self._layout:  # so that sorting and searching keep the widths that the user dragged
                self._layout = layout
                self._resize_columns()

    def _resize_columns(self) -> None:
        """Fit the columns up to the pattern into the viewport; the count columns need scrolling."""
        widths = [self.fontMetrics().horizontalAdvance(column.widest_text) + 2 * PADDING for column in COLUMNS]
        features, pattern = COLUMN_INDICES["features"], COLUMN_INDICES["pattern"]
        names_width, is_tested = self._layout
        for name in EVIDENCE_COLUMNS:
            self.setColumnHidden(COLUMN_INDICES[name], not is_tested)
            widths[COLUMN_INDICES[name]] *= is_tested
        available_width = self.viewport().width() - sum(widths[:pattern]) + widths[features]
        max_width = int(available_width * MAX_NAMES_FRACTION) if is_tested else available_width
        widths[features] = max(MIN_TEXT_WIDTH, min(names_width + 2 * PADDING + INDENT, max_width))
        available_width -= widths[features]
        width_without_counts = available_width - sum(widths[pattern + 1 :])
        widths[pattern] = max(
            MIN_TEXT_WIDTH, width_without_counts if width_without_counts > MAX_PATTERN_WIDTH else available_width
        )
        for index, width in enumerate(widths):
            self.setColumnWidth(index, width)
        if listing := self._model.listing:
            metrics = self.fontMetrics()
            line_count = listing.count_name_lines(metrics, widths[features] - 2 * PADDING)
            height = self._line_height + (line_count - 1) * metrics.height()
            if height != self.verticalHeader().defaultSectionSize():  # setting it visits every row
                self.verticalHeader().setDefaultSectionSize(height)


class InteractionDelegate(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model, colors = index.model(), theme.colors
        assert isinstance(model, InteractionModel)
        row, name = model.get_row(index.row()), COLUMNS[index.column()].name
        selected = option.state & QStyle.StateFlag.State_Selected
        if fill := QColor(colors.selection) if selected else model.data(index, Qt.ItemDataRole.BackgroundRole):
            painter.fillRect(option.rect, fill)
        painter.setPen(QColor(colors.grid))
        painter.drawLine(option.rect.bottomLeft(), option.rect.bottomRight())

        font = QFont(option.font)
        font.setBold(row.evidence == "confirmed" and name in ("evidence", "features", "q"))
        metrics, area = QFontMetrics(font), option.rect.adjusted(MARGIN, 0, -PADDING, 0)
        is_unproven = row.lead >= 0 or (row.evidence == "candidate" and name in ("evidence", "pattern"))
        color = colors.muted if is_unproven else colors.text
        if name == "evidence" and row.evidence in ("confirmed", "suggestive"):
            color = colors.get_verdict_color(row.evidence)
        if name == "features":
            if row.is_under_lead:
                middle, left = area.center().y(), area.left() + 3
                painter.setPen(QColor(colors.candidate))
                painter.drawLine(left, area.top() + 2, left, middle)
                painter.drawLine(left, middle, left + INDENT // 2, middle)
                area.adjust(INDENT, 0, 0, 0)
            text = wrap_names(row.names, metrics, area.width(), max(1, area.height() // metrics.height()))
        else:
            text = " ".join(row.texts[index.column()].splitlines())
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width())
        painter.setFont(font)
        painter.setPen(QColor(color))
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)
