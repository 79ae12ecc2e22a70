"""The prompt for a corrected file to replace a source file."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from featint_gui.dialogs import standard as dialogs
from featint_gui.session import Session


def choose_replacement(parent: QWidget, session: Session, old: Path) -> None:
    if new := dialogs.ask_open_path(parent, f"Choose the file to read in place of {old.name}"):
        session.replace_file(old, new)
