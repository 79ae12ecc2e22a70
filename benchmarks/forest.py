"""The whole forest method against the fit alone of scikit-learn and ranger, at equal trees, leaf size and threads.

Needs R with ranger (Debian: r-cran-ranger) and the `peers` group. Takes about five minutes, mostly the peers'.
"""

import subprocess
import tempfile
from pathlib import Path

import pandas as pd

import engine
from benchmarks.forest_quality import compare_forests, create_sklearn_forest
from benchmarks.timing import measure_best_time, measure_peak_memory, print_table, simulate_table
from engine.methods.forest.method import compute_default_leaf_size
from engine.parallel import count_available_cores

TREES = 2000
CASES = [(500, 200, "binary"), (100, 2000, "binary"), (5000, 100, "binary"), (500, 200, "numeric")]
HELD_OUT = 2000


def time_ranger(table: pd.DataFrame, classes: int, leaf_size: int, threads: int, repeats: int) -> list[float]:
    # ranger 0.14 has no leaf size, only a node size at or under which it does not split; this is the one ours implies.
    node_size = 2 * leaf_size - 1
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        table.to_csv(path, index=False)
        script = Path(__file__).with_name("ranger_fit.R")
        command = ["Rscript", script, path, *map(str, (classes, TREES, node_size, threads, repeats))]
        return [float(word) for word in subprocess.check_output(command, text=True).split()]


def compare_speed(samples: int, features: int, outcome: str, leaf_size: int) -> dict[str, object]:
    table, threads = simulate_table(samples, features, outcome, seed=1), count_available_cores()
    classes, repeats = 2 * (outcome == "binary"), 3 if samples < 1000 else 1

    def time_featint(threads: int, **options: object) -> float:
        settings = {"methods": ["forest"], "trees": TREES, "threads": threads} | options
        return measure_best_time(lambda: engine.analyze(table, "outcome", **settings), 5)

    interaction_seconds = time_featint(threads)
    forest_seconds = time_featint(threads, model="forest", leaf_size=leaf_size)
    peer = create_sklearn_forest(classes, TREES, leaf_size, samples, threads)
    scikit = measure_best_time(lambda: peer.fit(table.drop(columns="outcome"), table["outcome"]), repeats)
    ranger, ranger_branches = time_ranger(table, classes, leaf_size, threads, repeats)
    return {
        "table": f"{samples:,} × {features:,}, {outcome}",
        "leaf size": leaf_size,
        "interaction (s)": interaction_seconds,
        "forest (s)": forest_seconds,
        "scikit-learn (s)": scikit,
        "ranger (s)": ranger,
        "interaction × ranger": ranger / interaction_seconds,
        "forest × ranger": ranger / forest_seconds,
        "ranger's branches": ranger_branches,
    }


def compare_quality(samples: int, features: int, outcome: str, leaf_size: int) -> dict[str, object]:
    table = simulate_table(samples + HELD_OUT, features, outcome, seed=1)
    target = table.pop("outcome").to_numpy(float)
    ours, peer = compare_forests(table.to_numpy(), target, 2 * (outcome == "binary"), samples, 300, leaf_size)
    return {
        "table": f"{samples:,} × {features:,}, {outcome}",
        "leaf size": leaf_size,
        "accuracy or R²": ours.accuracy,
        "scikit-learn's": peer.accuracy,
        "branches per tree": ours.branches,
        "scikit-learn's branches": peer.branches,
    }


def compare_boosting(samples: int, features: int) -> dict[str, object]:
    """Time both on one thread, at equal trees, depth, bins and sampling."""
    import lightgbm

    table = simulate_table(samples, features, seed=1)
    settings = {"methods": ["forest"], "model": "boosting", "trees": TREES, "threads": 1}
    seconds = measure_best_time(lambda: engine.analyze(table, "outcome", **settings))
    peer = lightgbm.LGBMClassifier(
        n_estimators=TREES,
        learning_rate=0.01,
        max_depth=4,
        max_bin=64,
        min_child_samples=1,
        subsample=0.7,
        subsample_freq=1,
        feature_fraction_bynode=features**-0.5,
        n_jobs=1,
        verbose=-1,
    )
    peer_seconds = measure_best_time(lambda: peer.fit(table.drop(columns="outcome"), table["outcome"]), 1)
    return {"table": f"{samples:,} × {features:,}", "boosting (s)": seconds, "LightGBM (s)": peer_seconds}


def run_wide() -> None:
    engine.analyze(simulate_table(1000, 20_000), "outcome", methods=["forest"])


def main() -> None:
    cases = [(*case, compute_default_leaf_size(case[0], case[2] == "binary")) for case in CASES]
    cases.insert(3, (5000, 100, "binary", 1))
    print_table([compare_speed(*case) for case in cases])
    print_table([compare_quality(*case) for case in cases])
    print_table([compare_boosting(400, 300)])
    print("1,000 × 20,000: {:.1f} s, peak {:,.0f} MB".format(*measure_peak_memory(run_wide)))


if __name__ == "__main__":
    main()
