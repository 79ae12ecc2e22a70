"""Keyboard navigation for every window: Tab follows reading order, and a ring marks the focused control.

Qt's default is creation order, and many controls are recreated whenever the data or the result changes.
"""

from collections.abc import Iterator
from functools import cache

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QMenuBar,
    QPushButton,
    QScrollArea,
    QTabBar,
    QTextBrowser,
    QToolButton,
    QWidget,
)
from shiboken6 import isValid

from featint_gui.theme import theme

RING_GAP = 3
MAX_OVERLAP = 2  # pixels by which neighbours may overlap, as a tab bar and its page do
REFOCUS_DELAY_MILLISECONDS = 60  # time for recreated controls to be shown and laid out
GEOMETRY_EVENTS = (QEvent.Type.Move, QEvent.Type.Resize, QEvent.Type.Hide)
ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
BUTTON_TYPES = (QPushButton, QToolButton)
SHORTCUT_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier


def find_tab_stops(parent: QWidget) -> list[QWidget]:
    """Return the controls inside `parent` that accept Tab focus, in reading order."""
    stops = []
    children = parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    for child in _sort_in_reading_order(
        [candidate for candidate in children if _is_usable(candidate) and not candidate.isWindow()]
    ):
        accepts_tab = child.focusPolicy().value & Qt.FocusPolicy.TabFocus.value
        if (accepts_tab or child.hasFocus()) and child.focusProxy() is None:
            stops.append(child)
        stops += find_tab_stops(child)
    return stops


def _is_usable(widget: QWidget) -> bool:
    return isValid(widget) and widget.isVisible() and widget.isEnabled()


def _sort_in_reading_order(siblings: list[QWidget]) -> list[QWidget]:
    """Sort by recursive XY-cut: split into non-overlapping rows, else into columns, and recurse."""
    for get_extent in (lambda rect: (rect.top(), rect.bottom()), lambda rect: (rect.left(), rect.right())):
        bands: list[list[QWidget]] = []
        band_end = 0
        for widget in sorted(siblings, key=lambda candidate: get_extent(candidate.geometry())):
            start, end = get_extent(widget.geometry())
            if not bands or start > band_end - MAX_OVERLAP:
                bands.append([])
                band_end = end
            bands[-1].append(widget)
            band_end = max(band_end, end)
        if len(bands) > 1:
            return [widget for band in bands for widget in _sort_in_reading_order(band)]
    return siblings


def _iter_ancestors(widget: QWidget) -> Iterator[QWidget]:
    while not widget.isWindow() and (parent := widget.parentWidget()):
        yield (widget := parent)


def _map_rect_to_window(window: QWidget, widget: QWidget) -> QRect:
    rect = widget.tabRect(widget.currentIndex()) if isinstance(widget, QTabBar) else widget.rect()
    return rect.translated(widget.mapTo(window, QPoint()))


class FocusRing(QWidget):
    """An overlay on the window, as many controls have no margin to draw in."""

    def __init__(self, control: QWidget) -> None:
        super().__init__(control.window())
        self.control = control
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._update_timer = QTimer(self, singleShot=True, interval=0)
        self._update_timer.timeout.connect(self._update_geometry)
        for widget in (control, *_iter_ancestors(control)):
            widget.installEventFilter(self)
        if isinstance(control, QTabBar):
            control.currentChanged.connect(self._update_geometry)
        self._update_timer.start()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in GEOMETRY_EVENTS:
            self._update_timer.start()
        return False

    def _update_geometry(self) -> None:
        window = self.window()
        if not _is_usable(self.control) or self.control.window() is not window:
            self.hide()
            return
        rect = (
            _map_rect_to_window(window, self.control).adjusted(-RING_GAP, -RING_GAP, RING_GAP, RING_GAP) & window.rect()
        )
        for area in _iter_ancestors(self.control):
            if isinstance(area, QScrollArea):
                rect &= _map_rect_to_window(window, area)
        self.setGeometry(rect)
        self.show()
        self.raise_()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.colors.accent), 2))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(1, 1, -1, -1), 6, 6)


class KeyboardNavigator(QObject):
    """Filters events of the focused control only: an application-wide filter would slow every event."""

    def __init__(self, application: QApplication) -> None:
        super().__init__(application)
        self._is_keyboard_active = False  # False after a mouse click
        self._ring: FocusRing | None = None
        self._last_stop: tuple[QWidget, int] | None = None  # the last Tab target, and its index in the tab order
        self._refocus_timer = QTimer(self, singleShot=True, interval=REFOCUS_DELAY_MILLISECONDS)
        self._refocus_timer.timeout.connect(self._return_to_last_stop)
        application.focusChanged.connect(self._on_focus_changed)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() == QEvent.Type.KeyRelease:
            return False
        self._is_keyboard_active = True
        if event.modifiers() & SHORTCUT_MODIFIERS:
            self._last_stop = None  # a shortcut sets the focus itself
        elif event.type() == QEvent.Type.KeyPress and event.key() in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab):
            is_back = event.key() == Qt.Key.Key_Backtab or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            return isinstance(watched, QWidget) and self._move_focus(watched, -1 if is_back else 1)
        elif event.type() == QEvent.Type.KeyPress and event.key() in ENTER_KEYS and isinstance(watched, BUTTON_TYPES):
            watched.click()  # Qt accepts only Space, except on a dialog's default button
            return True
        return False

    def _move_focus(self, control: QWidget, step: int) -> bool:
        """Move the focus by `step`. Return False where Qt should handle Tab, such as between a page's links."""
        if isinstance(control, QMenuBar | QTextBrowser) or isinstance(control.window(), QFileDialog):
            return False
        stops = find_tab_stops(control.window())
        if control not in stops or len(stops) == 1:
            return False
        self._focus_stop(stops, (stops.index(control) + step) % len(stops), step)
        return True

    def _focus_stop(self, stops: list[QWidget], index: int, step: int = 1) -> None:
        control = stops[index]
        control.setFocus(Qt.FocusReason.TabFocusReason if step > 0 else Qt.FocusReason.BacktabFocusReason)
        self._last_stop = control, index
        for area in _iter_ancestors(control):
            if isinstance(area, QScrollArea):
                area.ensureWidgetVisible(control, 0, 24)

    def _return_to_last_stop(self) -> None:
        """After the focused control is recreated or disabled, focus the one now at its index."""
        window = QApplication.activeWindow()
        if self._last_stop and window and not window.isModal() and (stops := find_tab_stops(window)):
            self._focus_stop(stops, min(self._last_stop[1], len(stops) - 1))

    def _on_focus_changed(self, old: QWidget | None, new: QWidget | None) -> None:
        if QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._is_keyboard_active, self._last_stop = False, None
        if old is not None and _is_usable(old):
            self._refocus_timer.stop()
        elif self._last_stop and old is self._last_stop[0]:
            self._refocus_timer.start()
        if old is not None and isValid(old):
            old.removeEventFilter(self)
        if self._ring is not None and isValid(self._ring):
            self._ring.deleteLater()
        self._ring = None
        if new is not None:
            new.installEventFilter(self)
            if self._is_keyboard_active and not isinstance(new, QMenuBar) and not new.isWindow():
                self._ring = FocusRing(new)


@cache
def install_keyboard_navigation() -> KeyboardNavigator:
    """Install the application's keyboard navigation. Idempotent."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return KeyboardNavigator(application)
