"""The colours, light and dark. Read `theme.colors` when painting, and repaint on `theme.changed`."""

from dataclasses import asdict
from string import Template

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from engine.reporting.figures.colors import DARK, LIGHT, Colors
from resources import RESOURCE_DIRECTORY

MODES = ("system", "light", "dark")


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.colors = LIGHT
        self.mode: str | None = None

    def apply(self, mode: str) -> None:
        """Style the whole application in one of MODES."""
        hints = QGuiApplication.styleHints()
        if self.mode is None:
            QApplication.setStyle("Fusion")
            hints.colorSchemeChanged.connect(self._update_style)
        self.mode = mode
        schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
        hints.setColorScheme(schemes.get(mode, Qt.ColorScheme.Unknown))  # for the title bar and native dialogs
        self._update_style()

    def _update_style(self) -> None:
        application = _get_application()
        system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        colors = DARK if self.mode == "dark" or (self.mode == "system" and system_is_dark) else LIGHT
        if colors is self.colors and application.styleSheet():
            return
        self.colors = colors
        application.setStyleSheet("")  # replacing a style sheet directly takes twice as long
        application.setPalette(_build_palette(colors))
        self.changed.emit()
        if shown := [window for window in application.topLevelWidgets() if window.isVisible()]:
            # Clearing and setting a style sheet are both slow, so they run in separate event loop iterations.
            for window in shown:
                window.setUpdatesEnabled(False)
            QTimer.singleShot(1, self, self._apply_style_sheet)
        else:
            self._apply_style_sheet()

    def _apply_style_sheet(self) -> None:
        sheet = Template((RESOURCE_DIRECTORY / "style.qss").read_text(encoding="utf-8"))
        _get_application().setStyleSheet(
            sheet.substitute(asdict(self.colors), icons=(RESOURCE_DIRECTORY / "icons").as_posix())
        )
        for window in QApplication.topLevelWidgets():
            window.setUpdatesEnabled(True)


def _get_application() -> QApplication:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return application


def _build_palette(colors: Colors) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colors.base), QColor(colors.window))
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)
    for color, roles in (
        (colors.text, texts),
        (colors.base, (role.Base, role.Button, role.ToolTipBase)),
        (colors.window, (role.Window, role.AlternateBase)),
        (colors.muted, (role.PlaceholderText,)),
        (colors.selection, (role.Highlight,)),
        (colors.accent, (role.Accent, role.Link, role.LinkVisited)),
        (colors.border, (role.Mid,)),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    for color_role in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(colors.candidate))
    return palette


theme = Theme()
