"""The control that every figure carries."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMenu, QPushButton, QToolTip

from engine.reporting.figures.export import fit_page
from engine.reporting.figures.spec import FigureSpec
from engine.reporting.figures.text import to_single_line
from engine.reporting.formatting import shorten_names
from featint_gui.dialogs.figure import FigureDialog, render_qimage
from featint_gui.dialogs.figure_options import FigureOptions
from featint_gui.session import Session
from featint_gui.session.tasks import Task
from featint_gui.widgets.basic import escape_mnemonics, format_tooltip

COPY_DPI = 300
MAX_ENTRY_LENGTH = 70


class FigureButton(QPushButton):
    """`get_figures` is called when the button is used. If it gives several, the user chooses."""

    def __init__(self, get_figures: Callable[[], Sequence[FigureSpec | None]], role: str = "") -> None:
        super().__init__("Figure")
        self._get_figures = get_figures
        self.setProperty("role", role)
        self.setAutoDefault(False)
        self.setProperty("has_menu", True)
        self.setToolTip(
            format_tooltip("Copy the chart, or save it for a journal as PDF, SVG, PNG or TIFF, with its numbers.")
        )
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        self.setMenu(self._menu)
        self._copying = Task(self)
        self._copying.succeeded.connect(self._set_clipboard)
        self._copying.failed.connect(self._raise_error)

    @property
    def figures(self) -> list[FigureSpec]:
        return [figure for figure in self._get_figures() if figure]

    def save(self) -> None:
        session = self.window().findChild(Session)
        dialog = FigureDialog(self.figures, self.window(), session.paths if session else ())
        dialog.saved.connect(self._show_message)
        dialog.open()

    def copy(self, figure: FigureSpec) -> None:
        """As an image, at the width and size of text last saved."""
        last = FigureOptions.load()
        self._copying.start(
            lambda progress: render_qimage(figure, fit_page(figure, last.width, COPY_DPI, last.text_points))
        )

    def _fill_menu(self) -> None:
        figures = self.figures
        self._menu.clear()
        self._menu.addAction("&Save…", self.save).setEnabled(bool(figures))
        for title, figure in zip(
            shorten_names([to_single_line(one.title) for one in figures], MAX_ENTRY_LENGTH), figures, strict=True
        ):
            text = "&Copy" if len(figures) == 1 else escape_mnemonics(f"Copy: {title}")
            self._menu.addAction(text, partial(self.copy, figure))

    def _set_clipboard(self, image: QImage) -> None:
        QGuiApplication.clipboard().setImage(image)
        self._show_message("Copied.")

    def _show_message(self, message: str) -> None:
        QToolTip.showText(self.mapToGlobal(self.rect().bottomLeft()), format_tooltip(message), self.window())

    def _raise_error(self, error: Exception) -> None:
        raise error  # in the window's thread, where unexpected errors are logged and shown
