"""Small shared widgets. Qt renders anything that looks like HTML; these display user text literally."""

import html
import math
import unicodedata
from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFontMetrics, QIcon, QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QLayout, QPushButton, QToolButton, QVBoxLayout, QWidget

from resources import RESOURCE_DIRECTORY

WINDOW_FRAME = QSize(16, 48)


def format_tooltip(text: str) -> str:
    """Escape plain `text` as a tooltip that wraps and keeps its line breaks."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape ampersands, which would mark a mnemonic in a button, menu or tab."""
    return text.replace("&", "&&")


def to_search_key(text: str) -> str:
    """Normalise `text` for searching: fold case and full-width letters, and treat underscores as spaces."""
    return unicodedata.normalize("NFKC", text).casefold().replace("_", " ")


def elide_names(names: Sequence[str], metrics: QFontMetrics, width: int) -> str:
    """Join `names` as “A × B” within `width` pixels, eliding the longest first so that all stay recognisable."""
    available_width = width - metrics.horizontalAdvance(" × ") * (len(names) - 1)
    names = [" ".join(name.splitlines()) for name in names]  # a spreadsheet header may contain line breaks
    elided = list(names)
    shortest_first = sorted(range(len(names)), key=lambda index: metrics.horizontalAdvance(names[index]))
    for done_count, index in enumerate(shortest_first):
        elided[index] = metrics.elidedText(
            names[index], Qt.TextElideMode.ElideMiddle, available_width // (len(names) - done_count)
        )
        available_width -= metrics.horizontalAdvance(elided[index])
    return " × ".join(elided)


def wrap_names(names: Sequence[str], metrics: QFontMetrics, width: int, line_count: int) -> str:
    """Like `elide_names`, but wrap over up to `line_count` lines if one line exceeds `width` pixels."""
    if line_count == 1 or metrics.horizontalAdvance(" × ".join(names)) <= width:
        return elide_names(names, metrics, width)
    step, available_width = math.ceil(len(names) / line_count), width - metrics.horizontalAdvance(" ×")
    return " ×\n".join(
        elide_names(names[index : index + step], metrics, available_width) for index in range(0, len(names), step)
    )


class Label(QLabel):
    """Plain text. Roles: title, headline, heading, section, muted, warning, confirmed."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False, tip: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        self.setToolTip(format_tooltip(tip))
        if wrap:
            self.setMinimumWidth(40)  # else one long name would widen the whole window


class ElidedLabel(Label):
    """A single-line label that elides its text. The tooltip has the full text."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(text, role, tip=text)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(format_tooltip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, area.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


class Placeholder(Label):
    """The message that an empty tab shows."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text, "muted", wrap=True)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setMargin(32)


def create_button(text: str, tip: str, on_click: Callable[[], object], role: str = "") -> QPushButton:
    """Create a push button with the tooltip `tip`. `role` is a style sheet role: "primary", "link" or ""."""
    widget = QPushButton(escape_mnemonics(text))
    widget.setToolTip(format_tooltip(tip))
    widget.setProperty("role", role)
    widget.setAutoDefault(False)
    widget.clicked.connect(lambda: on_click())
    if role == "link":
        widget.setCursor(Qt.CursorShape.PointingHandCursor)
    return widget


def create_close_button(tip: str, on_click: Callable[[], object]) -> QToolButton:
    widget = QToolButton()
    widget.setIcon(QIcon(str(RESOURCE_DIRECTORY / "icons" / "close.svg")))
    widget.setIconSize(QSize(13, 13))
    widget.setToolTip(format_tooltip(tip))
    widget.setAccessibleName(tip)
    widget.clicked.connect(lambda: on_click())
    return widget


def resize_within_screen(dialog: QWidget, width: int, height: int) -> None:
    """Resize `dialog` to `width` × `height` pixels at most, so that its buttons stay on a small screen."""
    dialog.resize(QSize(width, height).boundedTo(dialog.screen().availableSize() - WINDOW_FRAME))


def set_style_properties(widget: QWidget, **properties: object) -> None:
    """Set properties that the style sheet reads, such as `role`, and repolish `widget`."""
    for name, value in properties.items():
        widget.setProperty(name, value)
    widget.style().unpolish(widget)
    widget.style().polish(widget)


def create_row(*items: QWidget | QLayout | None, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    """Create a horizontal layout of `items`, where None is a stretch. `spacing` and `margin` are in pixels."""
    return _populate_layout(QHBoxLayout(), items, spacing, margin)


def create_column(*items: QWidget | QLayout | None, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    """Create a vertical layout of `items`, where None is a stretch. `spacing` and `margin` are in pixels."""
    return _populate_layout(QVBoxLayout(), items, spacing, margin)


def wrap_layout(layout: QLayout) -> QWidget:
    """Wrap `layout` in a widget, so that Tab visits all its controls before their neighbours."""
    container = QWidget()
    container.setLayout(layout)
    return container


def clear_layout(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (inner := item.layout()) is not None:
            clear_layout(inner)


def _populate_layout(
    layout: QBoxLayout, items: tuple[QWidget | QLayout | None, ...], spacing: int, margin: int
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout
