"""The report of a small and of a large project: from the command line, and in the window with its stalls.

python -m benchmarks.report
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.driving import Script, close_window, create_delay, measure_subprocess, run_script

SIZES = ((480, 60), (1000, 5000))
PROJECT = "study.featint"


def run_window_script(window: Any, directory: Path) -> Script:
    from featint_gui.dialogs import standard as dialogs

    session, project = window.session, directory / PROJECT
    dialogs.ask_save_path = lambda *arguments: project.with_suffix(".pdf")
    yield lambda: window.workspace is not None
    yield create_delay(8)  # the warm-up
    window.open_files([project])
    yield lambda: not session.is_busy
    yield create_delay(2)
    yield "report"
    window.workspace.export_report()
    yield lambda: not session.is_busy
    yield ""
    close_window(window)


def time_report(samples: int, features: int, directory: Path) -> dict[str, object]:
    import engine
    from benchmarks.timing import measure_best_time, simulate_table
    from engine.io.dataframes import create_study
    from engine.project import Project, save_project

    file = directory / PROJECT
    table = simulate_table(samples, features)
    table["outcome"] = table["outcome"].where((table["f20"] > 1) == (table["f40"] > 1), 1)  # to be confirmed and drawn
    study = create_study(table)
    result = engine.analyze(study, "outcome")
    save_project(Project(study, result.settings, result), file)
    main = Path(__file__).resolve().parents[1] / "main.py"
    command = [sys.executable, main, "report", file, "--out", file.with_suffix(".pdf")]
    seconds = measure_best_time(lambda: subprocess.run(command, check=True, capture_output=True))
    step = measure_subprocess("benchmarks.report", "window", directory)["steps"]["report"]
    return {
        "Project": f"{samples:,} x {features:,}",
        "Confirmed": result.confirmed_count,
        "Command, from launch (s)": seconds,
        "In the window (s)": step["seconds"],
        "Longest stall (ms)": 1000 * step["stall"],
        "PDF (kB)": file.with_suffix(".pdf").stat().st_size / 1e3,
    }


def main() -> None:
    from benchmarks.timing import print_table

    with tempfile.TemporaryDirectory() as directory:
        print_table([time_report(*size, Path(directory)) for size in SIZES])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(run_script(run_window_script, Path(sys.argv[2])))
    main()
