"""A default run from start to finish, through Python and the command line, as the table grows."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import engine
from benchmarks.timing import measure_best_time, measure_peak_memory, print_table, simulate_table
from engine.io.writers.csv import write_csv

SIZES = [(130, 600), (500, 200), (5000, 200), (500, 2000), (50_000, 200), (1000, 20_000)]


def analyse_simulated(samples: int, features: int) -> None:
    engine.analyze(simulate_table(samples, features, seed=2), "outcome")


def time_command(samples: int, features: int, compiled: bool = True) -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        write_csv(simulate_table(samples, features, seed=2).round(4), path)
        command = [sys.executable, "-m", "main", "run", path, "--outcome", "outcome", "--out", directory]
        environment = os.environ | ({} if compiled else {"NUMBA_CACHE_DIR": directory})
        return measure_best_time(
            lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment), 1
        )


def measure_size(samples: int, features: int) -> dict[str, object]:
    seconds, megabytes = measure_peak_memory(analyse_simulated, samples, features)
    if seconds < 10:  # else loading the libraries is a small part of it
        table = simulate_table(samples, features, seed=2)
        seconds = measure_best_time(lambda: engine.analyze(table, "outcome"))
    return {
        "samples × features": f"{samples:,} × {features:,}",
        "`engine.analyze` (s)": seconds,
        "peak MB": megabytes,
        "`featint run` (s)": time_command(samples, features),
    }


def compare_with_sklearn(outcome: str) -> dict[str, object]:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    table = simulate_table(500, 200, outcome, seed=2)
    kind = RandomForestClassifier if outcome == "binary" else RandomForestRegressor
    forest = kind(2000, max_features="sqrt", n_jobs=-1, random_state=0)
    ours = measure_best_time(lambda: engine.analyze(table, "outcome"))
    theirs = measure_best_time(lambda: forest.fit(table.drop(columns="outcome"), table["outcome"]))
    times = {"all methods (s)": ours, "scikit-learn fits 2,000 trees (s)": theirs, "times faster": theirs / ours}
    return {"500 × 200": outcome} | times


if __name__ == "__main__":
    analyse_simulated(100, 20)
    print_table([compare_with_sklearn(outcome) for outcome in ("binary", "numeric")])
    print_table([measure_size(*size) for size in SIZES])
    print(f"The first run after installing, which compiles: {time_command(500, 200, compiled=False):.0f} s")
