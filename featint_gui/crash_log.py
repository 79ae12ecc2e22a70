"""Reporting of unexpected errors: a dialog, and a log that holds only code locations and is safe to share."""

import platform
import traceback
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from featint_gui.dialogs import standard as dialogs
from featint_gui.preferences import get_log_directory

LOG_NAME = "errors.log"


def format_traceback(error: BaseException) -> str:
    """Format types and code locations only: messages, notes and local variables may contain patient data."""
    lines: list[str] = []
    seen: list[BaseException] = []
    current: BaseException | None = error
    while current is not None and current not in seen:
        lines.append(f"{'after ' if seen else ''}{type(current).__module__}.{type(current).__qualname__}")
        for frame, line in traceback.walk_tb(current.__traceback__):
            lines.append(f"    {frame.f_globals.get('__name__')}, line {line}, in {frame.f_code.co_name}")
        seen.append(current)
        current = current.__cause__ or current.__context__
    return "\n".join(lines)


def log_error(error: BaseException) -> Path | None:
    """Append `error` to the log. Return the log's path, or None if it cannot be written."""
    path = get_log_directory() / LOG_NAME
    system = f"FeatInt {QApplication.applicationVersion()}, Python {platform.python_version()}, {platform.system()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now():%Y-%m-%d %H:%M:%S}  {system}\n{format_traceback(error)}\n\n")
    except OSError:
        return None
    return path


def report_error(parent: QWidget, error: BaseException) -> None:
    if any(box.isVisible() for box in parent.findChildren(QMessageBox, LOG_NAME)):
        return  # an error in a paint event would recur with every new dialog
    text = "Something went wrong inside FeatInt. Your files and your last results are unharmed."
    if path := log_error(error):
        text += f"\n\nA log for the developers, with none of your data in it, is at\n{path}"
    box = dialogs.create_message_box(parent, text, QMessageBox.Icon.Critical)
    box.setObjectName(LOG_NAME)
    box.setDetailedText(format_traceback(error))
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Close))
    if path:
        box.addButton("Show the log", QMessageBox.ButtonRole.ActionRole).clicked.connect(open_log_directory)
    box.open()


def open_log_directory() -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(get_log_directory()))
