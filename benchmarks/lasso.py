"""Speed of a 50-lambda path, down to 1% of the largest, beside other solvers; what the skip saves; memory.

    python -m benchmarks.lasso [SECTION ...] [--adelie PYTHON] [--groupyr PYTHON]

One thread, CPU time, compiling excluded. PYTHON is the interpreter of an environment that holds that package.
"Objective" is the largest amount, over the path, by which ours exceeds the peer's, as a share of it; "peer's" is the
reverse. Tables are simulated unless they are named by a file.
"""

import argparse
import os
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import engine
from benchmarks import lasso_peers
from benchmarks.timing import SHARED, print_table, simulate_table
from engine.lasso.solver import Problem, group_columns_by_label, lasso_path, solve_path

SIZES = ((200, 2000), (500, 10_000), (5000, 500))


@dataclass(frozen=True)
class Case:
    name: str
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    logistic: bool = False
    alpha: float = 0.5
    tolerance: float | None = None

    def problem(self) -> Problem:
        members = group_columns_by_label(self.groups, len(self.groups))
        loss = "logistic" if self.logistic else "squared"
        return Problem(self.X, self.y, members, self.alpha, loss, intercept=False)

    @cached_property
    def lambdas(self) -> np.ndarray:
        return self.problem().largest_lambda * np.geomspace(1, 0.01, 50)

    @property
    def arguments(self) -> dict:
        return {"X": self.X, "y": self.y, "groups": self.groups, "alpha": self.alpha, "lambdas": self.lambdas}

    @property
    def label(self) -> dict:
        shape = "{:,} x {:,}".format(*self.X.shape)
        return {"table": self.name, "size": shape, "loss": "logistic" if self.logistic else "squared"}

    def solve(self) -> np.ndarray:
        path = solve_path(self.problem(), self.lambdas, tolerance=self.tolerance)
        assert path.converged.all()
        return path.coefficients[:, 0]

    def compute_objectives(self, values: np.ndarray) -> np.ndarray:
        linear = values @ self.X.T
        losses = np.logaddexp(0, linear) - self.y * linear if self.logistic else (self.y - linear) ** 2 / 2
        norms = np.sqrt([np.bincount(self.groups, row**2) * np.bincount(self.groups) for row in values]).sum(axis=1)
        return losses.mean(axis=1) + self.lambdas * (self.alpha * np.abs(values).sum(axis=1) + (1 - self.alpha) * norms)

    def compare_with_peer(self, peer: str, seconds: float, path: np.ndarray) -> dict:
        ours, found = time_job(self.solve, 3)
        excess = self.compute_objectives(found) / self.compute_objectives(path) - 1
        peer += f"; ours at {self.tolerance:g}" if self.tolerance else ""
        times = {"peer": peer, "FeatInt, s": ours, "peer, s": seconds, "times faster": seconds / ours}
        return (
            self.label | times | {"objective": f"{max(0, excess.max()):.0e}", "peer's": f"{max(0, -excess.min()):.0e}"}
        )


def time_job(job: Callable, repeats: int = 1) -> tuple:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


def simulate_case(
    samples: int, features: int, structure: str = "blocks", logistic: bool = False, seed: int = 1
) -> Case:
    """Groups of 10; five features matter in each of ten groups; the signal's variance is four times the noise's."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((features, samples))
    if structure == "blocks":  # correlation 0.5 within a group
        X += rng.standard_normal((features // 10, samples)).repeat(10, axis=0)
    elif structure == "common factor":  # 0.5 between all features
        X += rng.standard_normal(samples)
    elif structure == "chain":  # 0.8 between neighbours
        for feature in range(1, features):
            X[feature] = 0.8 * X[feature - 1] + 0.6 * X[feature]
    X /= X.std(axis=1, keepdims=True)
    causes = (10 * rng.choice(features // 10, 10, replace=False)[:, None] + np.arange(0, 10, 2)).ravel()
    signal = rng.standard_normal(50) @ X[causes]
    y = signal / signal.std() + 0.5 * rng.standard_normal(samples)
    return Case(structure, X.T, (y > 0) * 1.0 if logistic else y, np.arange(features) // 10, logistic)


def load_real_cases() -> list[Case]:
    """Load the standardised tables. A multiclass outcome becomes the majority class against the rest."""
    cases = []
    for listing in sorted((SHARED / "data" / "tables").glob("*.groups.csv")):
        name = listing.name.removesuffix(".groups.csv")
        table = pd.read_csv(next(listing.parent.glob(f"{name}.csv*")), index_col=0)
        groups = pd.read_csv(listing, keep_default_na=False).sort_values("group", kind="stable")
        X, outcome = table[groups["feature"]].to_numpy(float), table["outcome"]
        logistic = outcome.dtype.kind != "f"
        y = outcome == outcome.mode()[0] if logistic else (outcome - outcome.mean()) / outcome.std()
        X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
        cases.append(Case(name, X, y.to_numpy(float), pd.factorize(groups["group"])[0], logistic))
    return cases


def compare_with_skglm(case: Case, as_shipped: bool = True) -> dict:
    as_shipped &= not case.logistic  # its logistic loss ships with step sizes for single columns, not for groups
    options = case.arguments | {"logistic": case.logistic, "as_shipped": as_shipped}
    lasso_peers.solve_with_skglm(**options | {"lambdas": case.lambdas[:3]})  # compiles
    name = "skglm" if as_shipped else "skglm, step sizes kept"
    return case.compare_with_peer(name, *time_job(lambda: lasso_peers.solve_with_skglm(**options)))


def compare_with_external(case: Case, name: str, python: str, **options: float) -> dict:
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "problem.npz"), Path(directory, "answer.npz")
        np.savez(input_path, **case.arguments, **options)
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([python, "-P", lasso_peers.__file__, name, input_path, output_path], check=True, env=one_thread)
        with np.load(output_path) as found:
            label = f"{name}, tol {options['tol']:g}" if "tol" in options else name
            return case.compare_with_peer(label, float(found["seconds"]), found["path"])


def benchmark_squared() -> None:
    print_table(
        [compare_with_skglm(simulate_case(*size), as_shipped) for size in SIZES for as_shipped in (True, False)]
    )


def benchmark_structures() -> None:
    cases = [simulate_case(*size, kind, seed=2) for kind in ("independent", "chain") for size in SIZES]
    cases += [simulate_case(*size, "common factor", seed=2) for size in SIZES]
    print_table([compare_with_skglm(case) for case in cases])


def benchmark_logistic() -> None:
    print_table([compare_with_skglm(simulate_case(*size, logistic=True)) for size in ((500, 200), *SIZES)])


def benchmark_real() -> None:
    print_table([compare_with_skglm(case) for case in load_real_cases()])


def benchmark_skip() -> None:
    rows = []
    for case in (simulate_case(*SIZES[0]), simulate_case(*SIZES[1]), simulate_case(*SIZES[0], logistic=True)):
        problem = case.problem()
        for accelerate in (False, True):
            solvers = [
                partial(solve_path, problem, case.lambdas, skip=on, accelerate=accelerate) for on in (False, True)
            ]
            runs = [time_job(solver) for _ in range(7 if accelerate else 1) for solver in solvers]  # interleaved
            without, seconds = (min(run[0] for run in runs[side::2]) for side in (0, 1))
            path = runs[-1][1]
            row = {"solver": "full" if accelerate else "plain descent", "no skip, s": without, "skip, s": seconds}
            saved = {"checks saved": f"{path.skipped / path.checks:.0%}", "time saved": f"{1 - seconds / without:.0%}"}
            rows.append(case.label | row | saved)
    print_table(rows)


def benchmark_memory() -> None:
    case, table = simulate_case(500, 50_000), simulate_table(500, 50_000)
    jobs = {
        "`lasso_path`": partial(lasso_path, **case.arguments),
        "`analyze`: clusters, folds, all cores": partial(engine.analyze, table, "outcome", methods=["lasso"]),
    }
    rows = []
    for name, job in jobs.items():
        seconds = time_job(job)[0]
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append({"500 x 50,000": name, "CPU, s": seconds, "peak beside X, times X": peak / case.X.nbytes})
    print_table(rows)


def main() -> None:
    benchmarks = (
        benchmark_squared,
        benchmark_structures,
        benchmark_logistic,
        benchmark_real,
        benchmark_skip,
        benchmark_memory,
    )
    sections = {function.__name__.removeprefix("benchmark_"): function for function in benchmarks}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    parser.add_argument("--adelie", metavar="PYTHON")
    parser.add_argument("--groupyr", metavar="PYTHON")
    requested = parser.parse_args()
    with threadpool_limits(1):
        for name in requested.sections:
            sections[name]()
        if requested.adelie:
            cases = [
                replace(simulate_case(*size, logistic=kind), alpha=0.0) for kind in (False, True) for size in SIZES
            ]
            runs = [(case, {"logistic": case.logistic, "tol": tol}) for case in cases for tol in (1e-7, 1e-13)]
            runs += [(replace(case, tolerance=1e-2), {"tol": 1e-7}) for case in cases[:2]]  # as rough as its default
            print_table([compare_with_external(case, "adelie", requested.adelie, **options) for case, options in runs])
        if requested.groupyr:
            print_table([compare_with_external(simulate_case(*SIZES[0]), "groupyr", requested.groupyr)])


if __name__ == "__main__":
    main()
