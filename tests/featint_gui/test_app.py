import subprocess
import sys
from pathlib import Path

CLOSE_DURING_BLOCKED_JOB_SCRIPT = """
import sys, threading
from PySide6.QtCore import QTimer
from featint_gui import app

start = app.start_application

def start_and_close(arguments):
    window = start(arguments)
    print(window.isVisible(), [name for name in ("numpy", "pandas", "numba") if name in sys.modules], flush=True)

    is_blocked = threading.Event()
    timer = QTimer(window, interval=20)
    timer.timeout.connect(lambda: is_blocked.is_set() and window.close())
    timer.start()

    def block_forever(progress):
        from engine.parallel import open_workers
        with open_workers(1, progress) as workers:
            workers.call("Blocked", lambda: (is_blocked.set(), threading.Event().wait()))

    window.ready.connect(lambda: window.session.run_job("Blocked", block_forever, print))
    return window

app.start_application = start_and_close
sys.exit(app.open_window([]))
"""


def test_window_shows_before_heavy_imports_and_exits_despite_blocked_thread(home_directory):
    root = Path(__file__).resolve().parents[2]
    process = subprocess.run(
        [sys.executable, "-c", CLOSE_DURING_BLOCKED_JOB_SCRIPT], cwd=root, capture_output=True, text=True, timeout=60
    )
    assert (process.returncode, process.stdout) == (0, "True []\n"), process.stderr
    assert "geometry" in (home_directory / "preferences.ini").read_text()
    assert not (home_directory / "errors.log").exists()
