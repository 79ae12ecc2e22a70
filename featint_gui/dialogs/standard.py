"""Message boxes and file dialogs. Call them through the module (`dialogs.ask_save_path`), so tests can patch them."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from engine.errors import InputError, translate_write_errors
from featint_gui.preferences import get_preferences

Answers = Mapping[str, Callable[[], object]]
Role = QMessageBox.ButtonRole


def create_message_box(parent: QWidget, text: str, icon: QMessageBox.Icon = QMessageBox.Icon.Warning) -> QMessageBox:
    """Create a plain-text message box. The caller adds buttons and calls the non-blocking `open`."""
    box = QMessageBox(icon, "FeatInt", text, parent=parent.window())
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def show_error(parent: QWidget, error: InputError) -> None:
    create_message_box(parent, f"{error.cause}\n\n{error.hint}").open()


def ask_question(parent: QWidget, question: str, answers: Answers, destructive_answers: Answers | None = None) -> None:
    """Open a non-blocking question with a button per answer, and Cancel.

    Args:
        answers: Button text -> callback. The first is the default.
        destructive_answers: Likewise, for answers that lose data; never the default.
    """
    box = create_message_box(parent, question, QMessageBox.Icon.Question)
    callbacks = {box.addButton(text, Role.AcceptRole): callback for text, callback in answers.items()}
    default = next(iter(callbacks), None)
    callbacks |= {
        box.addButton(text, Role.DestructiveRole): callback for text, callback in (destructive_answers or {}).items()
    }
    cancel = box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(default or cancel)
    for answer, callback in callbacks.items():
        answer.clicked.connect(lambda checked=False, callback=callback: callback())
    box.open()


def ask_open_paths(parent: QWidget, title: str) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, title, str(_get_dialog_directory()))
    if names:
        set_dialog_directory(Path(names[0]))
    return [Path(name) for name in names]


def ask_open_path(parent: QWidget, title: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(_get_dialog_directory()))
    return Path(name) if name else None


def ask_save_path(parent: QWidget, title: str, name: str, file_filter: str) -> Path | None:
    dialog = QFileDialog(parent, title, str(_get_dialog_directory() / re.sub(r'[\\/:*?"<>|]', "_", name)), file_filter)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    if path:
        set_dialog_directory(path)
    return path


def ask_directory(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(_get_dialog_directory()))
    return Path(name) if name else None


def save_file(parent: QWidget, title: str, name: str, file_filter: str, write: Callable[[Path], object]) -> Path | None:
    """Ask for a path, proposing `name`, then call `write(path)` in the GUI thread. For quick writes only.

    Return the path, or None if the user cancelled or the write failed.
    """
    path = ask_save_path(parent, title, name, file_filter)
    if path is None:
        return None
    try:
        with translate_write_errors(path):
            write(path)
    except InputError as error:
        show_error(parent, error)
        return None
    return path


def set_dialog_directory(path: Path) -> None:
    """Make the next file dialog open in the directory that contains `path`."""
    get_preferences().setValue("folder", str(path.parent))


def _get_dialog_directory() -> Path:
    return Path(str(get_preferences().value("folder", str(Path.home()))))
