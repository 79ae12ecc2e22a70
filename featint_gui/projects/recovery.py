"""Autosave of unsaved work in the background, and its recovery after a crash."""

import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from engine.errors import InputError
from featint_gui.projects.document import Document
from featint_gui.projects.recovery_store import Orphan, RecoveryMetadata, RecoverySlot
from featint_gui.session import Session
from featint_gui.session.tasks import Task

DELAY_SECONDS = 1.0  # from a change to its autosave
COOLDOWN_FACTOR = 10  # times the last autosave's duration, so that large projects do not slow the GUI


class Recovery(QObject):
    def __init__(self, session: Session, document: Document) -> None:
        super().__init__(document)
        self._session, self._document = session, document
        self._slot = RecoverySlot()
        self._autosaved_state: tuple[object, ...] | None = None  # the state that is, or is being, written to the slot
        self._recovering: tuple[RecoverySlot, RecoveryMetadata] | None = None
        self._started_at = self._cooldown_ends_at = 0.0
        self._is_closed = False
        self._task = Task(self)
        self._task.succeeded.connect(self._start_cooldown)
        self._task.failed.connect(self._report_error)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._write_copy)
        document.changed.connect(self._schedule_autosave)
        session.opened.connect(self._on_study_opened)
        session.busy_changed.connect(self._abort_recovery)

    def recover(self, orphan: Orphan) -> None:
        slot = RecoverySlot(orphan.directory)
        if slot.try_lock() and slot.copy_path.exists():
            self._session.open_files([slot.copy_path])
            self._recovering = slot, orphan.metadata
        else:
            slot.unlock()
            self._session.failed.emit(InputError("Another window has taken that work.", "Look for it there."))

    def discard(self, orphan: Orphan) -> None:
        if (slot := RecoverySlot(orphan.directory)).try_lock():
            slot.delete_copy()

    def close(self, keep: bool = False) -> None:
        """Stop autosaving and, unless `keep`, delete the copy synchronously, as the process may exit next."""
        if not self._is_closed:
            self._is_closed = True
            self._timer.stop()
            self._task.cancel()
            if not keep:
                self._slot.delete_copy()

    def _on_study_opened(self, path: Path | None) -> None:
        if self._recovering is None or path != self._recovering[0].copy_path:
            return
        # Adopt the slot instead of copying it, so that a second crash does not lose the work either.
        (slot, metadata), self._recovering = self._recovering, None
        self._task.cancel()
        self._slot.delete_copy()
        self._slot, self._autosaved_state = slot, self._session.state
        self._document.mark_recovered(metadata.path, metadata.stamp)
        self._session.notice_posted.emit("This work was recovered, and is not saved yet.")

    def _abort_recovery(self) -> None:
        if self._recovering and not self._session.is_busy:
            self._recovering[0].unlock()
            self._recovering = None

    def _schedule_autosave(self) -> None:
        if self._is_closed:
            return
        if not self._document.has_unsaved_work:
            self._timer.stop()
            if self._autosaved_state is not None:
                self._autosaved_state = None
                self._task.start(self._slot.delete_copy)
        elif self._session.state != self._autosaved_state and not self._timer.isActive():
            self._timer.start(round(1000 * max(DELAY_SECONDS, self._cooldown_ends_at - time.monotonic())))

    def _write_copy(self) -> None:
        if self._task.is_running:
            self._schedule_autosave()
        elif self._document.has_unsaved_work:
            self._autosaved_state, self._started_at = self._session.state, time.monotonic()
            metadata = RecoveryMetadata(
                name=self._document.name, path=self._document.path, stamp=self._document.signature
            )
            self._task.start(partial(self._slot.write, self._session.create_saveable_snapshot(), metadata))

    def _start_cooldown(self) -> None:
        if self._autosaved_state is not None:
            self._cooldown_ends_at = time.monotonic() + COOLDOWN_FACTOR * (time.monotonic() - self._started_at)

    def _report_error(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self._session.notice_posted.emit(f"No recovery copy can be kept, so save your work. {error.cause}")
        else:
            self._session.failed.emit(error)
