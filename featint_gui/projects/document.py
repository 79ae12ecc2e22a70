"""The project file that the open study belongs to, and whether it is up to date."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.project_paths import SUFFIX, is_project_path
from featint_gui.dialogs import standard as dialogs
from featint_gui.preferences import add_recent_study
from featint_gui.session import Session
from featint_gui.session.tasks import JobThread

Action = Callable[[], object]
FILE_FILTER = f"FeatInt project (*{SUFFIX})"
FileSignature = tuple[int, int] | None  # modification time in nanoseconds, and size in bytes
MAX_NAME_LENGTH = 60  # of the study name that is proposed as the file name


class Document(QObject):
    changed = Signal()

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self._session, self._window = session, window
        self.path: Path | None = None
        self.signature: FileSignature = None  # of the file when this window last read or wrote it
        self._saved_state: tuple[object, ...] | None = session.state  # None if the state is in no user file
        self._pending_actions: list[Action] = []
        self._was_study_replaced = False  # whether another study was opened during the save
        self._notice = ""
        self._save_task = session.create_task()
        self._save_task.succeeded.connect(self._finish_saving)
        self._save_task.failed.connect(self._clear_pending_actions)
        self._save_task.cancelled.connect(self._clear_pending_actions)
        session.opened.connect(self._on_study_opened)
        for signal in (session.settings_changed, session.result_changed, session.replication_changed):
            signal.connect(self.changed)
        session.busy_changed.connect(self.changed)

    @property
    def name(self) -> str:
        study = self._session.study
        return self.path.name if self.path else study.name if study else ""

    @property
    def has_unsaved_work(self) -> bool:
        """Whether the state differs from the saved one. An example counts only once saved as a project."""
        session = self._session
        is_user_data = bool(session.paths or self.path)
        return session.study is not None and (
            self._saved_state is None or (is_user_data and session.state != self._saved_state)
        )

    @property
    def is_saving(self) -> bool:
        return self._save_task.is_running

    def save(self, on_saved: Action | None = None) -> None:
        """Save the project. `on_saved` is called once the file is on disk, and not on failure or cancellation."""
        if self._save_task.is_running:
            self._pending_actions.append(lambda: self.save(on_saved))
        elif (path := self.path) is None:
            self.save_as(on_saved)
        elif _read_signature(path) in (self.signature, None):
            self._start_saving(path, on_saved)
        else:
            question = (
                f"{path.name} has been changed since you opened or saved it, perhaps in another window or by a "
                "colleague.\n\nIf you replace it, those changes will be lost."
            )
            keep_both, overwrite = partial(self.save_as, on_saved), partial(self._start_saving, path, on_saved)
            dialogs.ask_question(
                self._window, question, {"Save under another name…": keep_both}, {"Replace it": overwrite}
            )

    def save_as(self, on_saved: Action | None = None) -> None:
        if self._save_task.is_running:
            self._pending_actions.append(lambda: self.save_as(on_saved))
            return
        name = self.path.name if self.path else f"{self.name[:MAX_NAME_LENGTH]}{SUFFIX}"
        path = dialogs.ask_save_path(self._window, "Save the project, with its patient data", name, FILE_FILTER)
        if path is None:
            return
        if is_project_path(path):
            self._start_saving(path, on_saved)
        elif (path := path.with_name(path.name + SUFFIX)).exists():  # the dialog confirmed a different name
            dialogs.ask_question(
                self._window, f"{path.name} exists already.", {"Replace it": lambda: self._start_saving(path, on_saved)}
            )
        else:
            self._start_saving(path, on_saved)

    def run_after_save_prompt(self, action: Action) -> None:
        """Call `action`, which closes the study, after any running save and a prompt about unsaved work."""
        if self._save_task.is_running:
            self._pending_actions.append(lambda: self.run_after_save_prompt(action))
        elif not self.has_unsaved_work:
            action()
        else:
            question = (
                f"Save your work on “{self.name}”?\n\nWhat is not saved will be lost. A project file holds the "
                "settings, the results and the patient data, without the columns that are ignored."
            )
            dialogs.ask_question(self._window, question, {"Save": lambda: self.save(action)}, {"Discard": action})

    def mark_recovered(self, path: Path | None, signature: FileSignature) -> None:
        """Mark the open study as an unsaved recovery copy of the project at `path` (None if never saved)."""
        self.path, self.signature, self._saved_state = path, signature, None
        self.changed.emit()

    def _on_study_opened(self, path: Path | None) -> None:
        self.path, self.signature, self._saved_state = (
            path,
            _read_signature(path) if path else None,
            self._session.state,
        )
        self._was_study_replaced, self._notice = True, ""
        self.changed.emit()

    def _start_saving(self, path: Path, on_saved: Action | None) -> None:
        project, state, is_new = self._session.create_saveable_snapshot(), self._session.state, path != self.path
        sources = self._session.paths

        def write_project(progress: JobThread) -> tuple:
            progress.report("Saving the project", 0.0)
            from engine.project import save_project
            from engine.project.redaction_plan import format_privacy_notice
            from featint_gui.export_actions import check_not_source

            check_not_source(path, sources)
            save_project(project, path, progress, overwrite=True)
            return path, _read_signature(path), state, format_privacy_notice(project), is_new

        self._pending_actions += [on_saved] if on_saved else []
        self._was_study_replaced = False
        self._save_task.start(write_project)

    def _finish_saving(self, save_result: tuple) -> None:
        path, signature, state, notice, is_new = save_result
        add_recent_study((path,))
        self._session.announced.emit(f"Saved {path}")
        if not self._was_study_replaced:
            self.path, self.signature, self._saved_state = path, signature, state
            if is_new or notice != self._notice:
                self._session.notice_posted.emit(f"Saved {path.name}. {notice}")
            self._notice = notice
        self.changed.emit()
        pending, self._pending_actions = self._pending_actions, []
        for action in pending:
            action()

    def _clear_pending_actions(self) -> None:
        self._pending_actions.clear()


def _read_signature(path: Path) -> FileSignature:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
