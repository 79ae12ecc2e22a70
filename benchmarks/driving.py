"""Run a script against the application in a subprocess, offscreen unless QT_QPA_PLATFORM is set."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

TICK_MILLISECONDS = 2
Script = Iterator[Any]  # yields the name of a step, or a condition to wait for


def report_metrics(**metrics: object) -> None:
    print(json.dumps(metrics), flush=True)


def create_delay(seconds: float) -> Callable[[], bool]:
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() > end


def wait_until_idle(window: Any) -> Script:
    """Yield wait conditions until no background task is running, including follow-up tasks."""
    from featint_gui.session.tasks import Task

    tasks = window.findChildren(Task)
    for _ in range(2):
        yield lambda: not any(task.is_running for task in tasks)


def run_script(script: Callable[[Any, Path], Script], directory: Path) -> int:
    """Start the application, run `script` in its event loop, and report each step's longest stall."""
    from PySide6.QtCore import Qt, QTimer

    from featint_gui import app

    start = app.start_application

    def start_and_run_script(arguments: list[str]) -> Any:
        window = start(arguments)
        window.resize(1366, 736)
        window.session.failed.connect(lambda error: (report_metrics(error=repr(error)), os._exit(1)))
        steps = script(window, directory)
        state: dict[str, Any] = {"step": None, "until": lambda: True, "stall": 0.0, "own": 0.0, "last": None}

        def on_tick() -> None:
            now = time.perf_counter(), time.thread_time()
            last, state["last"] = state["last"] or now, now
            state["stall"], state["own"] = max(state["stall"], now[0] - last[0]), max(state["own"], now[1] - last[1])
            if not state["until"]():
                return
            step = next(steps, "")
            if callable(step):
                state["until"] = step
                return
            if state["step"]:
                report_metrics(
                    step=state["step"], seconds=now[0] - state["began"], stall=state["stall"], own=state["own"]
                )
            state.update(step=step, until=lambda: True, stall=0.0, own=0.0, began=now[0])

        timer = QTimer(window, interval=TICK_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(on_tick)
        timer.start()
        return window

    app.start_application = start_and_run_script
    return app.open_window([])


def close_window(window: Any) -> None:
    report_metrics(closing=time.time())
    window.close_without_asking()


def measure_subprocess(module: str, part: str, directory: Path, **variables: str) -> dict[str, Any]:
    """Run `python -m MODULE PART DIRECTORY`, which calls `run_script`, and return its metrics."""
    environment = {"QT_QPA_PLATFORM": "offscreen"} | dict(os.environ) | {"FEATINT_HOME": str(directory)} | variables
    start_time = time.time()
    command = [sys.executable, "-m", module, part, str(directory)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    end_time = time.time()
    if done.returncode:
        raise RuntimeError(f"{part} ended with status {done.returncode}: {done.stdout}{done.stderr}")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    metrics = {key: value for line in lines if "step" not in line for key, value in line.items()}
    steps = {line["step"]: line for line in lines if "step" in line}
    return metrics | {
        "steps": steps,
        "shown": metrics.get("shown", start_time) - start_time,
        "closed": end_time - metrics["closing"],
    }
