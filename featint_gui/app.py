"""Start-up and shut-down. Nothing imported here loads NumPy, pandas or numba."""

import gc
import os
import signal
import sys
import threading
from importlib import import_module, metadata
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from featint_gui.main_window import MainWindow
from featint_gui.preferences import get_preferences
from featint_gui.session.tasks import JobThread, Task, stop_all_jobs
from featint_gui.theme import MODES, theme
from featint_gui.widgets.focus import install_keyboard_navigation
from resources import ICON

SWITCH_INTERVAL_SECONDS = 0.0005  # GIL switch interval: bounds the GUI thread's wait; Python's default is 0.005
POOL_THREAD_PREFIX = "featint"  # thread name prefix used by engine.parallel
GC_INTERVAL_MILLISECONDS = 250
FULL_GC_PERIOD = 120  # in collection intervals
EXPORT_MODULES = ("engine.reporting.figures.matplotlib_renderer", "matplotlib.backends.backend_pdf", "pypdf")


class GarbageCollector(QObject):
    """Collects garbage in the GUI thread only, as a Qt object that is destroyed in another thread can crash the app."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._tick_count = 0
        self.is_loading = True
        gc.disable()
        timer = QTimer(self, interval=GC_INTERVAL_MILLISECONDS)
        timer.timeout.connect(self._collect_garbage)
        timer.start()

    def finish_loading(self) -> None:
        self.is_loading = False

    def _collect_garbage(self) -> None:
        self._tick_count += 1
        gc.collect(2 if self._tick_count % FULL_GC_PERIOD == 0 else 0)
        if self.is_loading:
            gc.freeze()  # libraries and kernels are permanent, and traversing them again would stall the GUI thread


def start_application(arguments: list[str]) -> MainWindow:
    """Show the main window and open the file paths in `arguments`. The caller runs the event loop."""
    application = QApplication.instance() or QApplication(sys.argv[:1])
    application.setApplicationName("FeatInt")
    application.setApplicationVersion(_get_version())
    QApplication.setWindowIcon(QIcon(str(ICON)))
    mode = str(get_preferences().value("theme"))
    theme.apply(mode if mode in MODES else "system")
    install_keyboard_navigation()

    window = MainWindow()
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    sys.excepthook = lambda kind, error, trace: window.session.failed.emit(error)
    threading.excepthook = lambda failure: window.session.failed.emit(failure.exc_value)

    warm_up_task = Task(window)
    warm_up_task.failed.connect(window.session.failed)
    collector = GarbageCollector(window)
    warm_up_task.succeeded.connect(collector.finish_loading)
    warm_up_task.failed.connect(collector.finish_loading)
    warm_up_task.running_changed.connect(lambda: window.status.set_warming_up(warm_up_task.is_running))
    window.ready.connect(lambda: warm_up_task.start(_warm_up))
    window.show()
    if arguments:
        window.open_files([Path(argument) for argument in arguments])
    return window


def open_window(arguments: list[str]) -> int:
    """Run the application with the file paths in `arguments`, and return its exit status."""
    window = start_application(arguments)
    signal.signal(signal.SIGINT, lambda number, frame: window.interrupt())
    status = QApplication.exec()
    is_pool_busy = any(thread.name.startswith(POOL_THREAD_PREFIX) for thread in threading.enumerate())
    if not stop_all_jobs(0) or is_pool_busy:
        # A thread is inside the compiler or a library and cannot be interrupted. A normal exit would wait for it.
        get_preferences().sync()
        os._exit(status)
    return status


def _warm_up(progress: JobThread) -> None:
    from engine.analysis import warm_up

    warm_up(progress)
    for module in EXPORT_MODULES:
        import_module(module)


def _get_version() -> str:
    try:
        return metadata.version("featint")
    except metadata.PackageNotFoundError:
        return "(not installed)"
