"""The help window and the About box."""

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QFont,
    QIcon,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextFrameFormat,
    QTextLength,
    QTextTable,
)
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QListWidget, QListWidgetItem, QTextBrowser, QWidget

from featint_gui.dialogs import standard as dialogs
from featint_gui.manual import Topic, find_topic, read_topics, to_anchor
from featint_gui.theme import theme
from featint_gui.widgets.basic import (
    create_button,
    create_column,
    create_row,
    format_tooltip,
    resize_within_screen,
    to_search_key,
)
from resources import ICON

CONTENTS_WIDTH = 260


class HelpWindow(QDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("FeatInt help")
        self.topics = read_topics()
        self._history: list[int] = []  # indices of the topics to go back to
        self.search = QLineEdit(placeholderText="Search the help", clearButtonEnabled=True)
        self.search.setToolTip(format_tooltip("List only the topics that hold these words."))
        self.contents = QListWidget()
        self.contents.setWordWrap(True)
        self.contents.setSpacing(2)
        self.contents.setFixedWidth(CONTENTS_WIDTH)
        self.contents.setAccessibleName("Topics")
        self.contents.setToolTip(format_tooltip("Choose a topic to read."))
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        bold = QFont(self.font())
        bold.setBold(True)
        for topic in self.topics:
            item = QListWidgetItem(topic.title if topic.is_page_start else f"   {topic.title}", self.contents)
            if topic.is_page_start:
                item.setFont(bold)
        self.text = QTextBrowser(openLinks=False)
        self.back = create_button("Back", "Go back to the topic whose link you followed. (Alt+Left)", self._go_back)
        self.back.setShortcut("Alt+Left")
        self.back.setEnabled(False)
        layout = create_row(create_column(create_row(self.search, self.back), self.contents), self.text, margin=10)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        resize_within_screen(self, 1060, 700)

        self.search.textChanged.connect(self._filter_topics)
        self.contents.currentRowChanged.connect(self._show_topic)
        self.text.anchorClicked.connect(self._follow_link)
        theme.changed.connect(self._show_topic)
        self.contents.setCurrentRow(0)

    @property
    def topic(self) -> Topic:
        return self.topics[self.contents.currentRow()]

    def open_link(self, link: str) -> None:
        if topic := find_topic(self.topics, link, self.topic.page):
            self.search.clear()
            self.contents.setCurrentRow(self.topics.index(topic))
            self.text.scrollToAnchor(link.partition("#")[2])

    def _follow_link(self, link: QUrl) -> None:
        self._history.append(self.contents.currentRow())
        self.back.setEnabled(True)
        self.open_link(link.toString())

    def _go_back(self) -> None:
        self.contents.setCurrentRow(self._history.pop())
        self.back.setEnabled(bool(self._history))

    def _filter_topics(self, text: str) -> None:
        words = to_search_key(text).split()
        matches = [all(word in to_search_key(topic.markdown) for word in words) for topic in self.topics]
        for index, is_match in enumerate(matches):
            self.contents.setRowHidden(index, not is_match)
        if any(matches) and not matches[self.contents.currentRow()]:
            self.contents.setCurrentRow(matches.index(True))

    def _show_topic(self) -> None:
        self.text.setMarkdown(self.topic.markdown)
        _format_document(self.text.document())


def _format_document(document: QTextDocument) -> None:
    """Add spacing and heading anchors: Qt renders Markdown without either, and ignores style sheets for it."""
    document.setDocumentMargin(20)
    for block_index in range(document.blockCount()):
        cursor = QTextCursor(document.findBlockByNumber(block_index))
        style = cursor.blockFormat()
        if style.headingLevel():
            style.setTopMargin(20 if block_index else 0)
            cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
            name = QTextCharFormat()
            name.setAnchorNames([to_anchor(cursor.selectedText())])
            name.setAnchor(True)
            cursor.mergeCharFormat(name)
        if not cursor.currentTable():
            if style.hasProperty(QTextFormat.Property.BlockCodeLanguage):
                style.setBackground(QColor(theme.colors.window))
                style.setNonBreakableLines(False)
            else:
                style.setTopMargin(max(style.topMargin(), 8))
                style.setBottomMargin(8)
            cursor.setBlockFormat(style)
    for frame in document.rootFrame().childFrames():
        if isinstance(frame, QTextTable):
            table_format = frame.format()
            table_format.setBorderCollapse(True)
            table_format.setBorder(1)
            table_format.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
            table_format.setBorderBrush(QColor(theme.colors.border))
            table_format.setCellPadding(5)
            table_format.setTopMargin(8)
            table_format.setBottomMargin(4)
            table_format.setWidth(QTextLength(QTextLength.Type.PercentageLength, 100))
            frame.setFormat(table_format)


def show_help(parent: QWidget, tab_title: str | None) -> None:
    """Show the topic on the tab `tab_title`, or the tour if it is None."""
    help_window = parent.findChild(HelpWindow) or HelpWindow(parent)
    help_window.open_link("window.md#" + to_anchor(f"The {tab_title} tab") if tab_title else "tour.md")
    help_window.show()
    help_window.raise_()
    help_window.activateWindow()


def show_about(parent: QWidget) -> None:
    box = dialogs.create_message_box(
        parent,
        f"FeatInt {QApplication.applicationVersion()}\n\n"
        "Finds which features matter together for an outcome, in which direction, and whether to believe it.\n\n"
        "A research tool: it finds associations, not causes, and is not for diagnosis. It never uses the network.",
    )
    box.setIconPixmap(QIcon(str(ICON)).pixmap(64, 64))
    box.open()
