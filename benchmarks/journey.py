"""Each step from import to export in the real window, at the usual size and at ten times it.

python -m benchmarks.journey
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.driving import Script, close_window, create_delay, measure_subprocess, run_script, wait_until_idle

SIZES = ((500, 200), (5_000, 200), (500, 2_000))


def run_workflow(window: Any, directory: Path) -> Script:
    from featint_gui.dialogs import standard as dialogs

    yield lambda: window.workspace is not None
    yield from wait_until_idle(window)  # the kernels have loaded
    session, workspace = window.session, window.workspace
    dialogs.ask_save_path = lambda parent, title, name, kinds: directory / name
    dialogs.ask_directory = lambda *question: directory
    steps = {
        "Import the CSV": lambda: window.open_files([directory / "cohort.csv"]),
        "Run all methods": workspace.sidebar.run_button.click,
        "Select a pair": lambda: session.select(session.result.members_of(0)),
        "Show the Network tab": lambda: workspace.tabs.setCurrentWidget(workspace.network),
        "Show the Groups tab": lambda: workspace.tabs.setCurrentWidget(workspace.groups),
        "Save the project": window.document.save,
        "Open the project": lambda: window.open_files([window.document.path]),
        "Export the CSV files": workspace.export_results,
        "Export the workbook": workspace.export_workbook,
        "Write the report": workspace.export_report,
    }
    for name, act in steps.items():
        yield name
        act()
        yield from wait_until_idle(window)
        yield ""
        yield create_delay(0.3)
    assert {".featint", ".xlsx", ".pdf"} <= {path.suffix for path in directory.iterdir()}
    close_window(window)


def main() -> None:
    from benchmarks.timing import print_table, simulate_table
    from engine.analysis import warm_up

    warm_up()
    rows: dict[str, dict[str, object]] = {}
    for samples, features in SIZES:
        with tempfile.TemporaryDirectory() as name:
            table = simulate_table(samples, features, seed=5).round(4).rename(index="S{}".format)
            table.to_csv(Path(name, "cohort.csv"), index_label="id")
            for step, metrics in measure_subprocess("benchmarks.journey", "journey", Path(name))["steps"].items():
                cell = f"{metrics['seconds']:.2f} ({1000 * metrics['stall']:.0f})"
                rows.setdefault(step, {"Seconds (longest stall, ms)": step})[f"{samples:,} × {features:,}"] = cell
    print_table(list(rows.values()))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(run_script(run_workflow, Path(sys.argv[2])))
    main()
