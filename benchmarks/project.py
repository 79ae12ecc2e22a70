"""Saving and opening a large project against importing its CSV, the window's stalls meanwhile, and kills during saves.

python -m benchmarks.project
"""

import multiprocessing
import os
import sys
import tempfile
import time
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.driving import Script, close_window, create_delay, measure_subprocess, run_script

SAMPLES, FEATURES = 1000, 5000
ROUNDS = 5
KILLS = 100


def run_window_script(window: Any, directory: Path) -> Script:
    from featint_gui.preferences import get_recovery_directory

    session = window.session
    yield lambda: window.workspace is not None
    yield create_delay(8)  # the warm-up
    yield "Open"
    window.open_files([directory / "large.featint"])
    yield lambda: not session.is_busy
    yield create_delay(2)
    yield "Write a recovery copy"
    session.change_settings(seed=1)
    yield lambda: any(get_recovery_directory().glob("*/*.featint"))
    yield "Save"
    window.document.save()
    yield lambda: not session.is_busy
    yield create_delay(0.5)
    yield ""
    close_window(window)


def time_saving(directory: Path) -> list[dict[str, object]]:
    import engine
    from benchmarks.timing import measure_best_time, simulate_table
    from engine.io.writers.csv import write_csv
    from engine.project import Project, open_project, save_project

    table, file = directory / "large.csv", directory / "large.featint"
    write_csv(simulate_table(SAMPLES, FEATURES).round(4).rename(index="S{}".format).reset_index(names="id"), table)
    study = engine.read_study([table])
    result = engine.analyze(study, "outcome")
    assert len(result.interactions) == 1_000_000
    jobs = {
        "Import the CSV": lambda: engine.read_study([table]),
        "Save the project": lambda: save_project(Project(study, result.settings, result), file),
        "Open the project": lambda: open_project(file),
    }
    rounds = [[measure_best_time(job, 1) for job in jobs.values()] for _ in range(ROUNDS)]
    return [
        {
            "Job": name,
            "Median (s)": sorted(times)[ROUNDS // 2],
            "Longest (s)": max(times),
            "MB": path.stat().st_size / 1e6,
        }
        for name, times, path in zip(jobs, zip(*rounds, strict=True), (table, file, file), strict=True)
    ]


def save_until_killed(file: Path, started: Any, saved: Any) -> None:
    from engine.project import open_project, save_project

    project = open_project(file)
    started.release()
    for number in count(project.settings.seed + 1):
        save_project(replace(project, settings=project.settings.replace_values(seed=number)), file)
        saved.value = number


def kill_during_saves(directory: Path, kills: int, features: int) -> dict[str, int]:
    """Kill a saving process `kills` times. The file must keep its table and the last or next save."""
    import numpy as np

    from benchmarks.timing import measure_best_time, simulate_table
    from engine.errors import InputError
    from engine.io.dataframes import create_study
    from engine.project import Project, open_project, save_project
    from engine.settings import Settings

    file = directory / "killed.featint"
    project = Project(create_study(simulate_table(SAMPLES, features)), Settings())
    seconds = measure_best_time(lambda: save_project(project, file))
    context = multiprocessing.get_context("forkserver" if hasattr(os, "fork") else "spawn")
    context.set_forkserver_preload(["engine.project"])
    saved, lost, at_once, left = context.RawValue("i", 0), 0, 0, 0
    for delay in np.random.default_rng(0).uniform(0, 4 * seconds, kills):
        started = context.Semaphore(0)
        saver = context.Process(target=save_until_killed, args=(file, started, saved))
        saver.start()
        assert started.acquire(timeout=120)
        time.sleep(delay)
        saver.kill()
        saver.join()
        at_once += len(list(directory.glob(".*.part")))
        try:
            opened = open_project(file)
        except InputError:
            opened = None
        is_whole = opened and np.array_equal(opened.study.values, project.study.values)
        if opened and is_whole and opened.settings.seed - saved.value in (0, 1):
            saved.value = opened.settings.seed
        else:
            lost, saved.value = lost + 1, 0
            save_project(project, file)
        left += len(list(directory.glob(".*.part")))
    counts = {"Kills": kills, "Saves completed": saved.value, "Files lost": lost}
    return counts | {"Drafts left by a kill": at_once, "Drafts left after opening": left}


def main() -> None:
    from benchmarks.timing import print_table

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        print_table(time_saving(directory))
        print_table(
            [
                {
                    "In the window": name,
                    "Longest stall (ms)": 1000 * step["stall"],
                    "Most CPU in one turn of the loop (ms)": 1000 * step["own"],
                }
                for name, step in measure_subprocess("benchmarks.project", "window", directory)["steps"].items()
            ]
        )
        print_table([kill_during_saves(directory, KILLS, FEATURES)])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(run_script(run_window_script, Path(sys.argv[2])))
    main()
