"""How quickly the window opens, cancels and closes, and the longest that its event loop stalls.

python -m benchmarks.window
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.driving import Script, close_window, create_delay, measure_subprocess, report_metrics, run_script


def run_launch(window: Any, directory: Path) -> Script:
    from featint_gui.theme import theme

    yield lambda: window.windowHandle().isExposed()
    report_metrics(shown=time.time())
    yield "Load the libraries and build the tabs"
    yield lambda: window.workspace is not None
    yield "Open the example and run it, while warming up"
    window.open_example("hay-fever")
    yield lambda: window.session.study is not None
    window.workspace.sidebar.run_button.click()
    yield lambda: not window.session.is_busy
    yield from visit_tabs(window, "the example")
    yield ""
    window.session.change_settings(order=3, trees=100, methods=("forest",), model="forest")
    window.session.run()
    yield lambda: not window.session.is_busy
    yield create_delay(0.5)
    yield "Select triples"
    for row in (window.session.result.members[:, 2] >= 0).nonzero()[0][:3]:
        window.session.select(window.session.result.members_of(row))
        yield create_delay(0.5)
    yield "Change the theme"
    theme.apply("dark")
    yield create_delay(0.3)
    yield ""
    close_window(window)


def visit_tabs(window: Any, label: str) -> Script:
    yield f"Select a pair and visit every tab: {label}"
    window.session.select(window.session.result.members_of(0))
    for index in range(window.workspace.tabs.count()):
        yield create_delay(0.4)
        window.workspace.tabs.setCurrentIndex(index)
    yield create_delay(0.4)


def save_figure(button: Any, label: str, kind: str, directory: Path) -> Script:
    from PySide6.QtWidgets import QApplication

    from featint_gui.dialogs import standard as dialogs

    yield f"Preview and save {label}: {kind}, two columns" + ", 1,200 dpi" * (kind in ("PNG", "TIFF"))
    dialogs.ask_save_path = lambda parent, title, name, kinds: directory / name
    button.save()
    dialog: Any = QApplication.activeModalWidget()
    saved: list[str] = []
    dialog.saved.connect(saved.append)
    yield lambda: dialog.preview.image is not None
    dialog.format.setCurrentText(kind)
    for box, value in ((dialog.width_box, 175), (dialog.dpi, 1200)):
        yield create_delay(0.1)
        box.setValue(value)
    yield create_delay(0.1)
    assert dialog.save.isEnabled(), dialog.error_label.text()
    dialog.save.click()
    yield lambda: bool(saved)


def run_million_rows(window: Any, directory: Path) -> Script:
    from featint_gui.dialogs import standard as dialogs

    yield lambda: window.workspace is not None
    session, workspace = window.session, window.workspace
    tab = workspace.interactions

    def wait_until_listed() -> Script:
        yield lambda: not (tab.listing_builder.is_running or workspace.scores.listing_builder.is_running)
        yield create_delay(0.1)

    yield create_delay(3)
    yield "Read 200 x 1,500"
    window.open_files([directory / "wide.csv"])
    yield lambda: not session.is_busy
    yield create_delay(0.3)
    yield "Run it, for a million rows"
    session.change_settings(trees=300, threshold=-1e6)
    workspace.sidebar.run_button.click()
    yield lambda: not session.is_busy
    yield from wait_until_listed()
    assert len(session.result.interactions) == 1_000_000
    yield from visit_tabs(window, "a million rows")
    workspace.tabs.setCurrentWidget(tab)
    for order in ("score", "features", "pattern", "evidence"):
        yield f"Sort by {order}"
        tab.sort(order)
        yield from wait_until_listed()
    yield "Type a search, and clear it"
    for text in ("f", "f1", "f14", "f14 f3", ""):
        tab.search.setText(text)
        yield create_delay(0.12)
    yield from wait_until_listed()
    yield "Change the threshold, twice"
    for threshold in (1, -1e6):
        session.change_settings(threshold=threshold)
        yield from wait_until_listed()
    yield "Scroll the list, then select all"
    for fraction in range(1, 21):
        tab.view.verticalScrollBar().setValue(tab.view.verticalScrollBar().maximum() * fraction // 20)
        yield create_delay(0.03)
    tab.view.selectAll()
    yield create_delay(0.3)
    workspace.tabs.setCurrentWidget(workspace.scores)
    yield "Scroll the chart of scores"
    scroll_bar = workspace.scores.view.scroll_bar
    for fraction in range(20, -1, -1):
        scroll_bar.setValue(scroll_bar.maximum() * fraction // 20)
        yield create_delay(0.03)
    for kind in ("PDF", "TIFF"):
        yield from save_figure(workspace.scores.figure, "the scores", kind, directory)
    yield "Draw 5,000 links"
    workspace.tabs.setCurrentWidget(workspace.network)
    pane = workspace.network.pane
    pane.slider.setValue(pane.slider.maximum())
    yield lambda: not pane.task.is_running
    yield create_delay(0.3)
    for kind in ("SVG", "PNG"):
        yield from save_figure(workspace.network.figure, "5,000 links", kind, directory)
    workspace.tabs.setCurrentWidget(tab)
    yield "Export the list"
    dialogs.ask_save_path = lambda *question: directory / "list.csv"
    tab.export()
    yield lambda: not session.is_busy
    yield "Export all results"
    dialogs.ask_directory = lambda *question: directory
    workspace.export_results()
    yield lambda: not session.is_busy
    yield ""
    close_window(window)


def run_interruption(window: Any, directory: Path, **settings: Any) -> Script:
    yield lambda: window.workspace is not None
    yield "Open and run"
    window.open_files([directory / "wide.csv"])
    yield lambda: not window.session.is_busy
    yield create_delay(0.3)  # a user cannot do both within one event loop iteration
    window.session.change_settings(**settings)
    yield create_delay(0.3)
    window.session.run()
    yield create_delay(4)
    assert window.session.is_running
    yield "Cancel"
    window.status.cancel_button.click()
    yield lambda: window.workspace.sidebar.run_button.isEnabled()
    yield ""
    window.session.run()
    yield create_delay(1)
    close_window(window)


PARTS: dict[str, Callable[[Any, Path], Script]] = {
    "launch": run_launch,
    "million": run_million_rows,
    "forest": lambda window, directory: run_interruption(
        window, directory, methods=("forest",), model="forest", trees=100_000
    ),
    "boosting": lambda window, directory: run_interruption(
        window, directory, methods=("forest",), model="boosting", trees=100_000
    ),
    "compiling": run_interruption,
}


def measure_part(part: str, directory: Path) -> dict[str, Any]:
    variables = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(directory / "bytecode")}  # as when installed
    if part == "compiling":
        variables["NUMBA_CACHE_DIR"] = str(directory / "empty cache")
    return measure_subprocess("benchmarks.window", part, directory, **variables)


def main() -> None:
    from benchmarks.timing import print_table, simulate_table
    from engine.analysis import warm_up

    warm_up()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        simulate_table(200, 1500).round(4).rename(index="S{}".format).to_csv(directory / "wide.csv", index_label="id")
        measure_part("launch", directory)  # writes the bytecode
        launched = measure_part("launch", directory)
        million = measure_part("million", directory)
        print_table([{"Launch to a visible window (s)": launched["shown"], "Close when idle (s)": million["closed"]}])
        steps = launched["steps"] | million["steps"]
        print_table(
            [
                {
                    "Step": name,
                    "Takes (s)": step["seconds"],
                    "Longest stall (ms)": 1000 * step["stall"],
                    "Most CPU in one turn of the loop (ms)": 1000 * step["own"],
                }
                for name, step in steps.items()
            ]
        )
        moments = {"forest": "Growing trees", "boosting": "Boosting trees", "compiling": "First launch, compiling"}
        runs = {moment: measure_part(part, directory) for part, moment in moments.items()}
        print_table(
            [
                {
                    "During": moment,
                    "Longest stall (ms)": 1000 * run["steps"]["Open and run"]["stall"],
                    "Cancel (s)": run["steps"]["Cancel"]["seconds"],
                    "Close, until the process is gone (s)": run["closed"],
                }
                for moment, run in runs.items()
            ]
        )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(run_script(PARTS[sys.argv[1]], Path(sys.argv[2])))
    main()
