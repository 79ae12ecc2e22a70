"""The start screen's prompt to recover work that a crash left unsaved."""

from functools import partial

from PySide6.QtCore import QDateTime, QLocale, Signal
from PySide6.QtWidgets import QFrame, QWidget

from featint_gui.projects.recovery_store import Orphan, find_orphans
from featint_gui.widgets.basic import ElidedLabel, Label, clear_layout, create_button, create_column, create_row

MAX_VISIBLE_ORPHANS = 2  # the others appear as these are recovered or discarded


class RecoveryPrompt(QWidget):
    recover_chosen = Signal(object)
    discard_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._cards = create_column(spacing=6)
        self.setLayout(self._cards)
        self.orphans: list[Orphan] = []

    def refresh(self) -> None:
        clear_layout(self._cards)
        self.orphans = find_orphans()
        for orphan in self.orphans[:MAX_VISIBLE_ORPHANS]:
            self._cards.addWidget(self._create_card(orphan))
        self.setVisible(bool(self.orphans))

    def _create_card(self, orphan: Orphan) -> QFrame:
        modified_at = QDateTime.fromSecsSinceEpoch(int(orphan.modified_at.timestamp()))
        timestamp = QLocale().toString(modified_at, "d MMMM yyyy, HH:mm")
        labels = create_column(
            ElidedLabel(f"Unsaved work on “{orphan.metadata.name}”", "heading"),
            Label(f"FeatInt did not close properly. This copy is from {timestamp}."),
            spacing=1,
        )
        recover = create_button(
            "Recover", "Open the work as it was.", partial(self.recover_chosen.emit, orphan), "primary"
        )
        tip = "Remove this copy, and the patient data in it, for good."
        layout = create_row(
            labels, recover, create_button("Discard…", tip, partial(self.discard_chosen.emit, orphan)), margin=10
        )
        layout.setStretch(0, 1)
        frame = QFrame()
        frame.setProperty("role", "warning")
        frame.setLayout(layout)
        return frame
