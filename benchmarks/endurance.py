"""Run, cancel and reload in random order, watching for crashes, stale results and growth in memory.

python -m benchmarks.endurance
"""

import gc
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.driving import (
    Script,
    close_window,
    create_delay,
    measure_subprocess,
    report_metrics,
    run_script,
    wait_until_idle,
)

FILES = ("amber", "birch")  # each prefixes its features, so that a name left over from the other one shows
SEEDS = (0, 1)
CHECK_EVERY = 10


def get_resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def get_visible_text(widget: Any) -> str:
    from PySide6.QtWidgets import QAbstractItemView, QLabel

    from featint_gui.plotting.view import FigureView

    texts = [label.text() for label in widget.findChildren(QLabel) if label.isVisible()]
    for view in filter(QAbstractItemView.isVisible, widget.findChildren(QAbstractItemView)):
        texts += [str(view.model().index(0, column).data()) for column in range(3)]
    charts = [view.figure for view in widget.findChildren(FigureView) if view.isVisible() and view.figure]
    return " ".join([*texts, *(chart.get_table().head().to_csv() for chart in charts)])


def check_consistency(window: Any, name: str, directory: Path) -> Script:
    """Check that the idle window's result equals a fresh run's, and that no tab shows stale features."""
    session, tabs = window.session, window.workspace.tabs
    yield from wait_until_idle(window)
    assert session.study.names[0].startswith(name), "the last file opened is not the one on show"
    if result := session.result:
        assert result.dataset.features.names[0].startswith(name), "the result is that of another file"
        assert session.is_stale == (result.settings.seed != session.settings.seed), "out of date, and not marked so"
        if result.lasso:  # else it was cancelled part of the way
            fresh = (directory / f"{name} {result.settings.seed}.txt").read_text()
            assert serialize_tables(result) == fresh, "not what a fresh run gives"
    for index in range(tabs.count()):
        tabs.setCurrentIndex(index)
        yield from wait_until_idle(window)
        shown = get_visible_text(window)
        assert not any(f"{other}_" in shown for other in FILES if other != name), f"stale {tabs.tabText(index)} tab"


def run_random_actions(window: Any, directory: Path, actions: int) -> Script:
    from engine.results import Result

    yield lambda: window.workspace is not None
    session, draw = window.session, random.Random(actions)
    name, memory, whole = FILES[0], [], 0
    session.open_files([directory / f"{name}.csv"])
    yield lambda: not session.is_busy
    for done in range(1, actions + 1):
        action = draw.choice(("run", "run", "cancel", "reload"))
        if action == "run":
            session.change_settings(seed=draw.choice(SEEDS))
            session.run()
        elif action == "cancel":
            session.cancel()
            name = session.paths[0].stem
        else:
            name = draw.choice(FILES)
            session.open_files([directory / f"{name}.csv"])
        yield create_delay(draw.choice((0.0, 0.01, 0.05, 0.2, 0.6)))
        window.workspace.tabs.setCurrentIndex(draw.randrange(window.workspace.tabs.count()))
        if session.result:
            session.select(session.result.members_of(draw.randrange(5)))
        if done % CHECK_EVERY == 0:
            yield from check_consistency(window, name, directory)
            whole += bool(session.result and session.result.lasso)
            memory.append(get_resident_megabytes())
    session.open_study(None)
    yield create_delay(2)
    gc.unfreeze()
    gc.collect()
    report_metrics(memory=memory, whole=whole, results_left=sum(type(thing) is Result for thing in gc.get_objects()))
    close_window(window)


def measure_endurance(actions: int, samples: int, features: int) -> dict[str, Any]:
    import engine
    from benchmarks.timing import simulate_table

    with tempfile.TemporaryDirectory() as place:
        for number, name in enumerate(FILES):
            table = simulate_table(samples, features - number, seed=number).round(4).rename(index="S{}".format)
            path = Path(place, f"{name}.csv")
            table.add_prefix(f"{name}_").rename(columns={f"{name}_outcome": "outcome"}).to_csv(path, index_label="id")
            for seed in SEEDS:
                result = engine.analyze(engine.read_study([path]), "outcome", seed=seed)
                Path(place, f"{name} {seed}.txt").write_text(serialize_tables(result))
        return measure_subprocess("benchmarks.endurance", str(actions), Path(place))


def serialize_tables(result: Any) -> str:
    return "".join(table.to_csv() for table in (result.interactions, result.modules, result.coefficients))


def main() -> None:
    from benchmarks.timing import print_table

    for actions in (200, 1000):
        metrics = measure_endurance(actions, 500, 200)
        memory, quarter = metrics["memory"], len(metrics["memory"]) // 4
        row = {"actions": actions, "whole results checked": metrics["whole"], "results left": metrics["results_left"]}
        peaks = {f"MB, quarter {part + 1}": max(memory[part * quarter :][:quarter]) for part in range(4)}
        print_table([row | peaks])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(
            run_script(
                lambda window, directory: run_random_actions(window, directory, int(sys.argv[1])), Path(sys.argv[2])
            )
        )
    main()
