"""A scrollable column of labels and figures."""

import re

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLabel, QLayout, QScrollArea, QWidget

from featint_gui.widgets.basic import create_column

MAX_UNBROKEN_LENGTH = 24  # characters
MIN_SELECTABLE_LENGTH = 100


def _insert_break_points(text: str) -> str:
    """Bind a comparison sign to its number, and insert zero-width spaces into long names so that they wrap."""
    text = re.sub(rf"(\S{{{MAX_UNBROKEN_LENGTH}}})(?=\S)", "\\1\N{ZERO WIDTH SPACE}", text)
    return re.sub("(?<![^ (\n])([≤<>]) ", "\\1\N{NO-BREAK SPACE}", text)


class Page(QScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_parts(self, *parts: QWidget | QLayout, keep_scroll_position: bool = False) -> None:
        scroll_position = self.verticalScrollBar().value() if keep_scroll_position else 0
        content = QFrame()
        content.setProperty("role", "page")
        content.setLayout(create_column(*parts, None, margin=12))
        for label in content.findChildren(QLabel):
            if label.wordWrap():
                label.setText(_insert_break_points(label.text()))
            if len(label.text()) > MIN_SELECTABLE_LENGTH:  # selectable text is slow to lay out
                label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        if previous := self.takeWidget():
            previous.deleteLater()  # one of its controls may be the sender of the current signal
        self.setWidget(content)
        self.verticalScrollBar().setValue(scroll_position)
