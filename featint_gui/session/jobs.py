"""Cancellable background jobs whose progress shows in the status bar."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Signal

from featint_gui.session.tasks import Job, JobThread, Task


class JobManager(QObject):
    busy_changed = Signal()
    progressed = Signal(str, float)
    failed = Signal(object)  # an exception; the window explains an InputError and logs any other
    announced = Signal(str)  # a message for the status bar

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._tasks: list[Task] = []
        self._on_side_job_done: Callable[[Any], object] = lambda result: None
        self._side_job = self.create_task()
        self._side_job.succeeded.connect(self._finish_side_job)

    @property
    def is_busy(self) -> bool:
        return any(task.is_running for task in self._tasks)

    def run_job(self, stage: str, job: Job, on_done: Callable[[Any], object]) -> None:
        """Run `job(progress)` in a thread, labelled `stage`, then call `on_done(result)` in the GUI thread.

        Errors are emitted by `failed`. Another such job, a new run or a new study cancels it.
        """
        self._on_side_job_done = on_done
        self._side_job.start(job)
        self.progressed.emit(stage, 0.0)

    def run_save_job(self, job: Callable[[JobThread], str]) -> None:
        """Run a file-writing `job` in a thread, and announce the message that it returns. Only `cancel` stops it."""
        task = self.create_task()
        task.succeeded.connect(lambda message: self.announced.emit(message))
        task.start(job)

    def cancel(self) -> None:
        if self.is_busy:
            for task in self._tasks:
                task.cancel()
            self.announced.emit("Cancelled.")

    def create_task(self) -> Task:
        task = Task(self)
        task.progressed.connect(self.progressed)
        task.failed.connect(self.failed)
        task.running_changed.connect(self.busy_changed)
        self._tasks.append(task)
        return task

    def _finish_side_job(self, result: object) -> None:
        self._on_side_job_done(result)
