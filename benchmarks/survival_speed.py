"""The survival methods beside R's survival, ranger and glmnet, in CPU time on one thread.

python -m benchmarks.survival_speed [pairs] [forest] [path]
"""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import engine
from benchmarks.forest_quality import predict_leaf_values
from benchmarks.survival_cohorts import Scenario, simulate_cohort
from benchmarks.timing import print_table
from engine.lasso.solver import Problem, solve_path
from engine.methods.forest.method import compute_default_leaf_size
from engine.outcomes import Outcome
from engine.parallel import open_workers
from engine.stats.concordance import Concordance
from engine.stats.glm import Floats
from engine.stats.risk_sets import PartialLikelihood, RiskSets
from engine.stats.trees.binning import bin_columns
from engine.stats.trees.grower import grow_forest

SAMPLE_COUNT, FEATURE_COUNT, TEST_COUNT = 400, 300, 1500
TIMED_PAIRS = 3000  # of the loop in R, whose time is scaled to all pairs
TREE_COUNT = 200
OUTCOME = ["time", "event"]


def run_peer(method: str, repeats: int, number: int = 0, **tables: pd.DataFrame) -> tuple[float, Floats]:
    """Return the seconds and the answer of survival_peers.R; `tables` become its input files."""
    with tempfile.TemporaryDirectory() as directory:
        for name, table in tables.items():
            table.to_csv(Path(directory, f"{name}.csv"), index=False)
        command = [
            "Rscript",
            Path(__file__).with_name("survival_peers.R"),
            method,
            directory,
            str(repeats),
            str(number),
        ]
        return float(subprocess.check_output(command)), pd.read_csv(Path(directory, "answer.csv")).to_numpy()


def measure_cpu_time(job: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(job, timer=time.process_time, repeat=repeats, number=1))


def simulate_table(sample_count: int = SAMPLE_COUNT, seed: int = 7000) -> pd.DataFrame:
    return simulate_cohort(Scenario(sample_count=sample_count), FEATURE_COUNT, seed, interaction=0.5)


def time_analysis(table: pd.DataFrame, method: str) -> float:
    settings = {"methods": [method], "model": "forest", "trees": TREE_COUNT, "threads": 1}
    return measure_cpu_time(lambda: engine.analyze(table, outcome="event", time="time", **settings), 4)


def compare_pairs() -> list[dict[str, object]]:
    table = simulate_table()
    seconds = time_analysis(table, "evidence")
    peer_seconds = run_peer("pairs", 1, TIMED_PAIRS, table=table)[0] * comb(FEATURE_COUNT, 2) / TIMED_PAIRS
    return [{"FeatInt (s)": seconds, "coxph.fit (s)": peer_seconds, "Speedup": peer_seconds / seconds}]


def compare_forests(seeds: range = range(7001, 7002)) -> list[dict[str, object]]:
    rows = []
    for seed in seeds:
        table = simulate_table(SAMPLE_COUNT + TEST_COUNT, seed)
        training, test = table[:SAMPLE_COUNT], table[SAMPLE_COUNT:]
        times, events = training[OUTCOME].to_numpy(float).T
        target = Outcome("event", "survival", events, ("0", "1"), "1", times, "time").family.create_tree_target()
        with open_workers(1) as workers:
            bins = bin_columns(table.drop(columns=OUTCOME).to_numpy(), workers)
            parameters = {"trees": TREE_COUNT, "leaf_size": compute_default_leaf_size(SAMPLE_COUNT, 0), "seed": 0}
            nodes = grow_forest(bins[:, :SAMPLE_COUNT].copy(), *target, **parameters, workers=workers)
        seconds, concordance = time_analysis(training, "forest"), Concordance(*test[OUTCOME].to_numpy(float).T)
        peer_seconds, peer_risks = run_peer("forest", 1, TREE_COUNT, table=training, test=test.drop(columns=OUTCOME))
        rows.append(
            {
                "FeatInt (s)": seconds,
                "ranger (s)": peer_seconds,
                "Speedup": peer_seconds / seconds,
                "C": concordance.compute_index(predict_leaf_values(nodes, bins[:, SAMPLE_COUNT:]).mean(axis=0)),
                "ranger's C": concordance.compute_index(peer_risks[:, 0]),
            }
        )
    return rows


def compare_path(lambda_count: int, min_ratio: float) -> dict[str, object]:
    table = simulate_table()
    logs = np.log(table.drop(columns=OUTCOME))
    table[logs.columns] = (logs - logs.mean()) / logs.std(ddof=0)
    X, y = table[logs.columns].to_numpy(), table[OUTCOME].to_numpy(float)
    groups = [[column] for column in range(FEATURE_COUNT)]
    lambdas = Problem(X, y, groups, 1, "cox").largest_lambda * np.geomspace(1, min_ratio, lambda_count)
    peer_seconds, peer_coefficients = run_peer("path", 2, table=table, lambdas=pd.DataFrame(lambdas))
    lambdas, risk_sets = lambdas[: len(peer_coefficients)], RiskSets(*y.T, efron=False)

    def solve() -> Floats:
        return solve_path(Problem(X, y, groups, 1, "cox"), lambdas).coefficients[:, 0]

    def compute_objectives(coefficients: Floats) -> Floats:
        losses = [PartialLikelihood(risk_sets, X @ row).event_losses.sum() / len(X) for row in coefficients]
        return losses + lambdas * np.abs(coefficients).sum(axis=1)

    seconds = measure_cpu_time(solve, 3)
    return {
        "Lambdas": f"{len(lambdas)}, down to {min_ratio:g}",
        "FeatInt (s)": seconds,
        "glmnet (s)": peer_seconds,
        "Speedup": peer_seconds / seconds,
        "Largest excess objective": float(np.max(compute_objectives(solve()) - compute_objectives(peer_coefficients))),
    }


def compare_paths() -> list[dict[str, object]]:
    return [compare_path(*grid) for grid in ((100, 0.01), (50, 0.05), (21, 0.1), (100, 0.1))]


def main() -> None:
    comparisons = {"pairs": compare_pairs, "forest": compare_forests, "path": compare_paths}
    with threadpool_limits(1):
        for name in sys.argv[1:] or comparisons:
            print_table(comparisons[name]())


if __name__ == "__main__":
    main()
