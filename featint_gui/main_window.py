"""The main window: a start screen that shows immediately, and a workspace that loads in the background."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QMimeData, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from engine.errors import InputError
from engine.project_paths import is_project_path
from featint_gui import crash_log
from featint_gui.dialogs import standard as dialogs
from featint_gui.menus import Menus
from featint_gui.preferences import add_recent_study, get_preferences
from featint_gui.projects.document import Document
from featint_gui.projects.recovery import Recovery
from featint_gui.projects.recovery_store import Orphan, find_orphans
from featint_gui.session import Session
from featint_gui.session.tasks import Task, stop_all_jobs
from featint_gui.start_screen import StartScreen
from featint_gui.widgets.status_bar import StatusBar

if TYPE_CHECKING:
    from featint_gui.workspace import Workspace

INITIAL_SIZE = QSize(1440, 860)
CLOSE_TIMEOUT_SECONDS = 0.3  # how long closing waits for cancelled jobs to exit


class MainWindow(QMainWindow):
    ready = Signal()  # the workspace is built

    def __init__(self, session: Session | None = None) -> None:
        super().__init__()
        self.session = session or Session(self)
        self.workspace: Workspace | None = None
        self._deferred_action: Callable[[], None] | None = None
        self._is_close_confirmed = False
        self.document = Document(self.session, self)
        self.recovery = Recovery(self.session, self.document)
        self.start_screen = StartScreen()
        self.status = StatusBar(self.session)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.start_screen)
        self.setCentralWidget(self._pages)
        self.setStatusBar(self.status)
        self.menus = Menus(self, self.session, self.document)
        self.setAcceptDrops(True)
        self.resize(INITIAL_SIZE.boundedTo(self.screen().availableSize() - QSize(0, 32)))
        if isinstance(geometry := get_preferences().value("geometry"), QByteArray):
            self.restoreGeometry(geometry)

        for source in self.start_screen, self.menus:
            source.open_requested.connect(self.choose_files)
            source.example_chosen.connect(self.open_example)
            source.files_chosen.connect(self.open_files)
        self.menus.add_requested.connect(self.choose_more_files)
        self.menus.history_cleared.connect(self.start_screen.refresh)
        self.start_screen.recovery_prompt.recover_chosen.connect(self._recover_orphan)
        self.start_screen.recovery_prompt.discard_chosen.connect(self._confirm_discard)
        self.document.changed.connect(self._update_title)
        self.session.study_changed.connect(self._show_study)
        self.session.opened.connect(self._on_opened)
        self.session.close_requested.connect(
            lambda: self.document.run_after_save_prompt(lambda: self.session.open_study(None))
        )
        self.session.failed.connect(self._show_failure)
        self._show_study()

        self._import_task = Task(self)
        self._import_task.succeeded.connect(self._build_workspace)
        self._import_task.failed.connect(self._show_failure)
        QTimer.singleShot(0, self, lambda: self._import_task.start(lambda _: import_module("featint_gui.workspace")))

    def choose_files(self) -> None:
        if paths := dialogs.ask_open_paths(self, "Open one or more tables, or a project"):
            self.open_files(paths)

    def choose_more_files(self) -> None:
        if paths := dialogs.ask_open_paths(self, "Add tables of the same patients"):
            self.session.add_files(paths)

    def open_files(self, paths: Sequence[Path]) -> None:
        self._replace_study(lambda: self.session.open_files(paths))

    def open_example(self, key: str) -> None:
        self._replace_study(lambda: self.session.open_example(key))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_local_paths(event.mimeData()):
            event.acceptProposedAction()
            self.start_screen.set_drop_highlight(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.start_screen.set_drop_highlight(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self.start_screen.set_drop_highlight(False)
        paths = _get_local_paths(event.mimeData())
        event.acceptProposedAction()
        prediction, has_project = (
            self.workspace.prediction if self.workspace else None,
            any(map(is_project_path, paths)),
        )
        if prediction and prediction.has_model and prediction.isVisible() and not has_project:
            prediction.predict_files(paths)
            return
        if not self.session.paths or has_project:
            self.open_files(paths)
            return
        question = "Do these belong with the open files? If so, their columns are joined by sample id."
        answers: dict[str, Callable[[], object]] = {
            "Add to the open files": lambda: self.session.add_files(paths),
            "Open instead": lambda: self.open_files(paths),
        }
        if prediction and prediction.has_model:
            answers["Predict these patients"] = lambda: prediction.predict_files(paths)
        dialogs.ask_question(self, question, answers)

    def close_without_asking(self) -> None:
        self._is_close_confirmed = True
        self.close()

    def interrupt(self) -> None:
        """Close immediately. The user is not asked about unsaved work, so its recovery copy is kept."""
        self.recovery.close(keep=self.document.has_unsaved_work)
        self.close_without_asking()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._is_close_confirmed and (self.document.has_unsaved_work or self.document.is_saving):
            event.ignore()
            self.document.run_after_save_prompt(self.close_without_asking)
            return
        get_preferences().setValue("geometry", self.saveGeometry())
        self.hide()
        self._import_task.cancel()
        self.session.cancel()
        self.recovery.close()
        stop_all_jobs(CLOSE_TIMEOUT_SECONDS)

    def _replace_study(self, action: Callable[[], None]) -> None:
        if self.workspace is None:
            # Concurrent imports of one package can see it partly initialised, so defer reading until it is loaded.
            self._deferred_action = action
            self.status.set_message("Starting…")
        else:
            self.document.run_after_save_prompt(action)

    def _recover_orphan(self, orphan: Orphan) -> None:
        self._replace_study(lambda: self.recovery.recover(orphan))

    def _confirm_discard(self, orphan: Orphan) -> None:
        def discard_orphan() -> None:
            self.recovery.discard(orphan)
            self.start_screen.refresh()

        dialogs.ask_question(
            self, f"Discard the unsaved work on “{orphan.metadata.name}” for good?", {}, {"Discard": discard_orphan}
        )

    def _build_workspace(self) -> None:
        from featint_gui.workspace import Workspace

        workspace = Workspace(self.session)
        self._pages.addWidget(workspace)
        self._continue_building(workspace, workspace.build())

    def _continue_building(self, workspace: Workspace, steps: Iterator[object]) -> None:
        """Run one build step per event loop iteration, so that the start screen stays responsive."""
        if next(steps, None) is not None:
            QTimer.singleShot(1, self, lambda: self._continue_building(workspace, steps))
            return
        self.workspace = workspace
        self.menus.attach_workspace(workspace)
        workspace.sidebar.files.add_requested.connect(self.choose_more_files)
        workspace.headline.report_requested.connect(lambda: workspace.export_report())
        self._show_study()
        if self._deferred_action:
            self._deferred_action()
            self.session.opened.connect(self._notify_about_orphans, Qt.ConnectionType.SingleShotConnection)
        self.ready.emit()

    def _show_study(self) -> None:
        study = self.session.study
        if self.session.paths and all(path.is_absolute() for path in self.session.paths):
            add_recent_study(self.session.paths)
        self._update_title()
        if study and self.workspace:
            self._pages.setCurrentWidget(self.workspace)
        else:
            self.start_screen.refresh()
            self._pages.setCurrentWidget(self.start_screen)

    def _on_opened(self, path: Path | None) -> None:
        if path and path == self.document.path:  # and not a recovery copy
            add_recent_study((path,))
        if path and self.workspace and self.session.result:
            self.workspace.tabs.setCurrentWidget(self.workspace.summary)

    def _notify_about_orphans(self) -> None:
        """Notify a user who launched FeatInt with a file, and so never saw the start screen."""
        if find_orphans():
            self.session.notice_posted.emit("A crash left other work unsaved. To recover it, choose File > Close.")

    def _update_title(self) -> None:
        """Include the run's stage in the title, so that progress is visible in the task bar."""
        session = self.session
        name = self.document.name.replace("[*]", "[*][*]")  # Qt replaces a lone [*] by the modified marker
        stage = ("First results – " if session.has_first_result else "Analysing… – ") if session.is_running else ""
        self.setWindowTitle(f"{stage}{name}[*] – FeatInt" if session.study else "FeatInt")
        self.setWindowModified(self.document.has_unsaved_work)

    def _show_failure(self, error: BaseException) -> None:
        if not self.isVisible():
            return  # closed while a job was still exiting
        if isinstance(error, MemoryError):
            error = InputError(
                "This computer ran out of memory.", "Close other programs, or use fewer features or a narrower search."
            )
        if isinstance(error, InputError):
            dialogs.show_error(self, error)
        else:
            crash_log.report_error(self, error)


def _get_local_paths(mime_data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]
