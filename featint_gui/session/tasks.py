"""Background threads for jobs that would block the event loop."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QDeadlineTimer, QObject, QThread, Signal

from engine.errors import Cancelled

MIN_REPORT_INTERVAL_SECONDS = 0.05  # throttles progress signals, as a job may report thousands of times a second
NICENESS = 5  # added for job threads, so that the GUI thread never waits for a core
STACK_BYTES = 16 << 20  # the compiler recurses deeply, and some systems give a thread only 512 KiB


class JobThread(QThread):
    """Runs one job, and serves as its `engine.parallel.Progress`."""

    message_posted = Signal(object)  # (this thread, the name of a signal of Task, its arguments)

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.setStackSize(STACK_BYTES)
        self._job: Job | None = job
        self._stage = ""
        self._reported_at = 0.0
        self._is_stop_requested = False

    def report(self, stage: str, fraction: float) -> None:
        now = time.monotonic()
        if stage != self._stage or now - self._reported_at >= MIN_REPORT_INTERVAL_SECONDS:
            self._stage, self._reported_at = stage, now
            self._post_message("progressed", stage, float(fraction))

    def cancelled(self) -> bool:
        return self._is_stop_requested

    def stop(self) -> None:
        self._is_stop_requested = True

    def emit_partial_result(self, partial_result: object) -> None:
        """Emit a partial result while the job continues."""
        self._post_message("delivered", partial_result)

    def run(self) -> None:
        job, self._job = self._job, None
        assert job is not None
        if sys.platform == "linux":  # where Qt's priorities do nothing
            with suppress(OSError):
                niceness = os.getpriority(os.PRIO_PROCESS, os.getpid()) + NICENESS
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)
        try:
            self._post_message("succeeded", job(self))
        except Cancelled:
            self._post_message("cancelled")
        except Exception as error:
            self._post_message("failed", error)

    def _post_message(self, signal: str, *arguments: object) -> None:
        self.message_posted.emit((self, signal, arguments))


Job = Callable[[JobThread], Any]

# Qt aborts if a running QThread is destroyed, so threads are referenced here and not only by their Task.
_threads: set[JobThread] = set()


class Task(QObject):
    """Runs `job(progress)` in a thread. Signals from a cancelled or superseded job are discarded."""

    progressed = Signal(str, float)
    delivered = Signal(object)
    succeeded = Signal(object)
    failed = Signal(object)
    cancelled = Signal()
    running_changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._thread: JobThread | None = None

    @property
    def is_running(self) -> bool:
        return self._thread is not None

    def start(self, job: Job) -> None:
        _threads.difference_update([thread for thread in _threads if thread.isFinished()])
        if self._thread is not None:
            self._thread.stop()
        self._thread = JobThread(job)
        self._thread.message_posted.connect(self._dispatch_message)
        _threads.add(self._thread)
        self._thread.start(QThread.Priority.LowPriority)
        self.running_changed.emit()

    def cancel(self) -> None:
        """Return immediately: a job inside a library call exits later, and its signals are discarded."""
        if self._thread is not None:
            self._thread.stop()
            self._finish_job("cancelled", ())

    def _dispatch_message(self, message: tuple[JobThread, str, tuple]) -> None:
        thread, signal, arguments = message
        if thread is not self._thread:
            return
        if signal in ("progressed", "delivered"):
            getattr(self, signal).emit(*arguments)
        else:
            self._finish_job(signal, arguments)

    def _finish_job(self, signal: str, arguments: tuple) -> None:
        self._thread = None
        getattr(self, signal).emit(*arguments)
        self.running_changed.emit()


def stop_all_jobs(timeout_seconds: float) -> bool:
    """Request that every job stop, and wait up to `timeout_seconds`. Return whether all have exited."""
    for thread in _threads:
        thread.stop()
    deadline = QDeadlineTimer(int(timeout_seconds * 1000))
    return all(thread.wait(deadline) for thread in list(_threads))
