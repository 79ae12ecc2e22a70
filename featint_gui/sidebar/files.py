"""The open files."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from featint_gui.session import Session
from featint_gui.widgets.basic import (
    ElidedLabel,
    Label,
    clear_layout,
    create_button,
    create_close_button,
    create_column,
    create_row,
    format_tooltip,
)


class FileList(QWidget):
    add_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        tip = "Join another table of the same patients to these, by sample id."
        self.add_button = create_button("Add a file…", tip, self.add_requested.emit, "link")
        self._rows = create_column(spacing=0)
        self.setLayout(
            create_column(create_row(Label("DATA", "section"), None, self.add_button), self._rows, spacing=2)
        )
        session.study_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        clear_layout(self._rows)
        self.add_button.setVisible(bool(session.paths))
        for path in session.paths:
            name = ElidedLabel(path.name)
            name.setToolTip(format_tooltip(str(path)))
            remove = create_close_button("Take this file out of the study.", partial(session.remove_file, path))
            self._rows.addLayout(create_row(name, remove))
        if session.study and not session.paths:
            close = create_close_button("Close this table.", session.request_close)
            self._rows.addLayout(create_row(ElidedLabel(session.study.name), close))
