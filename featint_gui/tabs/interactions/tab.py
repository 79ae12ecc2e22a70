"""The Interactions tab: search, sorting, copying and export."""

from functools import partial

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QMenu, QPushButton, QStackedLayout, QWidget

from engine.errors import InputError
from featint_gui import export_actions
from featint_gui.dialogs import standard as dialogs
from featint_gui.listing import EVIDENCE_ORDER, Listing, ListingBuilder, format_placeholder_text, list_rows
from featint_gui.session import Session
from featint_gui.tabs.interactions.model import COLUMN_INDICES, COLUMNS, InteractionModel
from featint_gui.tabs.interactions.view import InteractionView
from featint_gui.widgets.basic import Label, Placeholder, create_button, create_column, create_row, format_tooltip
from featint_gui.widgets.tables import to_clipboard_text

DESCENDING_COLUMNS = ("score", "observed", "expected", "sd")
MAX_COPIED_ROWS = 2_000


class InteractionsTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._order, self._descending = EVIDENCE_ORDER, False
        self._last_request: tuple = ()
        self.listing_builder = ListingBuilder(session, self)
        self.model = InteractionModel()
        self.view = InteractionView(self.model)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header = self.view.horizontalHeader()
        header.setSortIndicatorShown(True)

        self.search = QLineEdit(placeholderText="Find features", clearButtonEnabled=True)
        self.search.setToolTip(
            format_tooltip("Parts of one or more names. Finds rows below the threshold too. (Ctrl+F)")
        )
        self.by_evidence = self._create_order_button(
            "Evidence", "The best evidence first, look-alikes under their lead."
        )
        self.by_score = self._create_order_button("Forest score", "The highest forest score first.")
        self.copy_button = create_button("Copy", "Copy the selected rows for a spreadsheet. (Ctrl+C)", self.copy)
        self.export_button = create_button("Export…", "Save the rows of this list, in this order, as CSV.", self.export)
        sorting = create_row(Label("Sort by", "muted"), self.by_evidence, self.by_score, spacing=4)
        tools = create_row(
            self.search, sorting, create_row(self.copy_button, self.export_button, spacing=4), spacing=16
        )
        self.caption = Label(role="muted", wrap=True)
        self._content = QWidget()
        self._content.setLayout(create_column(tools, self.view, self.caption, margin=12))
        self.placeholder = Placeholder()
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.placeholder)
        self._pages.addWidget(self._content)

        self.listing_builder.listed.connect(self._show_listing)
        self.search.textChanged.connect(self._request_listing)
        self.by_evidence.clicked.connect(lambda: self.sort(EVIDENCE_ORDER))
        self.by_score.clicked.connect(lambda: self.sort("score", descending=True))
        header.sectionClicked.connect(self._sort_by_section)
        self.view.copy_requested.connect(self.copy)
        self.view.customContextMenuRequested.connect(self._show_menu)
        self.view.selectionModel().selectionChanged.connect(self._publish_selection)
        session.result_changed.connect(self._request_listing)
        session.settings_changed.connect(self._request_listing)
        session.study_changed.connect(self._reset_filters)
        session.busy_changed.connect(self._update_placeholder)
        session.selection_changed.connect(self._scroll_to_selection)
        self._update_placeholder()
        self.sort(EVIDENCE_ORDER)

    def sort(self, order: str, descending: bool = False) -> None:
        self._order, self._descending = order, descending
        direction = Qt.SortOrder.DescendingOrder if descending else Qt.SortOrder.AscendingOrder
        self.view.horizontalHeader().setSortIndicator(
            -1 if order == EVIDENCE_ORDER else COLUMN_INDICES[order], direction
        )
        self._update_order_buttons()
        self._request_listing()

    def copy(self) -> None:
        """Copy the selected rows at full precision, with a column per feature, as in the exported file."""
        listing, selection = self.model.listing, self.view.selectionModel().selection()
        if listing is None or selection.isEmpty():
            return
        spans = (selection.at(index) for index in range(selection.count()))
        selected = np.zeros(len(listing.rows), bool)
        for span in spans:
            selected[span.top() : span.bottom() + 1] = True
        rows = listing.rows[selected]
        if len(rows) > MAX_COPIED_ROWS:
            cause = f"{len(rows):,} rows are too many to copy; the limit is {MAX_COPIED_ROWS:,}."
            dialogs.show_error(self, InputError(cause, "Use Export instead."))
            return
        QGuiApplication.clipboard().setText(to_clipboard_text(listing.result.interactions.take(rows)))
        self._session.announced.emit(f"Copied {len(rows):,} {'row' if len(rows) == 1 else 'rows'}.")

    def export(self) -> None:
        if listing := self.model.listing:
            export_actions.export_rows(self, self._session, listing.result, listing.rows)

    def _create_order_button(self, text: str, tip: str) -> QPushButton:
        order_button = QPushButton(text)
        order_button.setCheckable(True)
        order_button.setToolTip(format_tooltip(tip))
        return order_button

    def _update_order_buttons(self) -> None:
        """Check the button of the current order. Without the evidence test, the default is by score."""
        is_default_order, is_tested = self._order == EVIDENCE_ORDER, self.by_evidence.isEnabled()
        self.by_evidence.setChecked(is_default_order and is_tested)
        self.by_score.setChecked(self._order == "score" or (is_default_order and not is_tested))

    def _sort_by_section(self, section: int) -> None:
        order = COLUMNS[section].name
        descending = not self._descending if order == self._order else order in DESCENDING_COLUMNS
        self.sort(order, descending and order != EVIDENCE_ORDER)

    def _reset_filters(self) -> None:
        if self._session.result is None:
            self.search.clear()
            self.sort(EVIDENCE_ORDER)

    def _request_listing(self) -> None:
        result, threshold, search = self._session.result, self._session.settings.threshold, self.search.text()
        request = (result, threshold, search, self._order, self._descending)
        if request != self._last_request:
            self._last_request = request
            build_listing = partial(
                list_rows, threshold=threshold, search=search, order=self._order, descending=self._descending
            )
            self.listing_builder.request_listing(result, build_listing)

    def _show_listing(self, listing: Listing | None) -> None:
        self.model.set_listing(listing)
        self._pages.setCurrentWidget(
            self._content if listing and len(listing.result.interactions) else self.placeholder
        )
        if listing:
            self.caption.setText(_format_caption(listing, bool(self.search.text().strip())))
            self.by_evidence.setEnabled(listing.result.findings is not None)
            self.by_score.setEnabled(listing.result.scored)
            self._update_order_buttons()
            self.view.scrollToTop()
            self._sync_selection()
        self._update_placeholder()

    def _update_placeholder(self) -> None:
        if self._session.result is None or self._session.is_running:
            self.placeholder.setText(format_placeholder_text(self._session, "The list of candidates"))
        else:
            self.placeholder.setText("This run has no list. It comes from the evidence test and the forest score.")

    def _publish_selection(self) -> None:
        listing, current = self.model.listing, self.view.currentIndex()
        selection = self.view.selectionModel()
        self.copy_button.setEnabled(selection.hasSelection())
        is_current = listing and self._session.result and listing.result.dataset is self._session.result.dataset
        if listing and is_current and selection.isSelected(current):
            self._session.select(listing.result.members_of(listing.rows[current.row()]))

    def _scroll_to_selection(self) -> None:
        if (row_index := self._sync_selection()) is not None:
            self.view.scrollTo(self.model.index(row_index, max(0, self.view.columnAt(1))))

    def _sync_selection(self) -> int | None:
        selection, listing = self.view.selectionModel(), self.model.listing
        row_index = listing.find_index(self._session.selection) if listing else None
        if row_index is None:
            selection.clear()
        elif row_index != self.view.currentIndex().row() or not selection.hasSelection():
            flags = QItemSelectionModel.SelectionFlag
            self.view.setAutoScroll(False)  # stay at the top after sorting
            selection.setCurrentIndex(self.model.index(row_index, 0), flags.NoUpdate)
            selection.select(self.model.index(row_index, 0), flags.ClearAndSelect | flags.Rows)
            self.view.setAutoScroll(True)
        self.copy_button.setEnabled(selection.hasSelection())
        return row_index

    def _show_menu(self, point: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy", self.copy).setEnabled(self.copy_button.isEnabled())
        menu.addAction("Select all", self.view.selectAll)
        menu.addAction("Export the list…", self.export)
        sorting = menu.addMenu("Sort by")  # the keyboard cannot reach the header
        for section in range(len(COLUMNS)):
            if not self.view.isColumnHidden(section):
                title = self.model.headerData(section, Qt.Orientation.Horizontal)
                sorting.addAction(title, partial(self._sort_by_section, section))
        menu.popup(self.view.viewport().mapToGlobal(point))


def _format_caption(listing: Listing, is_search: bool) -> str:
    result, shown = listing.result, f"{len(listing.rows):,} of {len(listing.result.interactions):,} rows"
    if is_search:
        return f"{shown} match, whatever their score." if len(listing.rows) else "No row matches. Check the spelling."
    if not result.scored:
        return f"{shown}, with no forest score."
    caution = "A high score alone does not show an interaction."
    best = "the best by evidence" if result.findings else "the best few"
    if not listing.passing_count:
        return f"No score reaches the threshold of {listing.threshold:g}, so these are {best}: {shown}. {caution}"
    also = f", and {best}" if len(listing.rows) > listing.passing_count else ""
    return f"{shown}: those that score {listing.threshold:g} or more{also}. {caution}"
