"""False alarms and power of the evidence test, on simulated cohorts.

python -m benchmarks.evidence_calibration [--runs 400] [--seed 1000] [--only WORD]
"""

import argparse
import zlib
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial

import numpy as np
from numpy.random import Generator

import engine
from benchmarks.evidence_cohorts import (
    BOTH,
    SHAPES,
    WITHOUT_INTERACTION,
    Cohort,
    simulate_additive,
    simulate_pair,
    simulate_triple,
)
from benchmarks.timing import print_table

SIZES = (60, 120, 250, 500, 1000)
POWER_RUN_FRACTION = 0.05  # of the runs, for each shape, size and type of outcome


def simulate_null_cohort(rng: Generator, name: str, kind: str) -> Cohort:
    return WITHOUT_INTERACTION[name][1](rng, kind)


def evaluate_cohort(make: Callable[[Generator], Cohort], seed: tuple[int, ...]) -> tuple[bool, bool, bool]:
    """Return whether the planted set ranks first, is significant, and whether any other set is."""
    cohort = make(np.random.default_rng(seed))
    result = engine.analyze(cohort.table, "outcome", methods=["evidence"], threads=1, **cohort.settings)
    names = result.dataset.features.names

    def is_planted(row: int) -> bool:
        return {names[member] for member in result.members_of(row)} == cohort.planted

    confirmed = [is_planted(row) for row in np.flatnonzero(result.interactions["evidence"] == "confirmed")]
    return is_planted(0), any(confirmed), not all(confirmed)


def estimate_rates(pool: Executor, seed: int, runs: int, make: Callable[..., Cohort], **options: object) -> np.ndarray:
    seeds = [(seed, zlib.crc32(repr(options).encode()), run) for run in range(runs)]
    return np.mean(list(pool.map(partial(evaluate_cohort, partial(make, **options)), seeds, chunksize=5)), axis=0)


def report_false_positives(measure: Callable[..., np.ndarray], runs: int, only: str) -> None:
    rows = []
    for name, (kinds, _) in WITHOUT_INTERACTION.items():
        if only.casefold() in name.casefold():
            found = {kind: measure(runs, simulate_null_cohort, name=name, kind=kind)[2] for kind in kinds}
            columns = {"Numeric" if kind == "numeric" else "Classes or grades": found[kind] for kind in kinds}
            rows.append(
                {"Scenario": name, "Classes or grades": "", "Numeric": ""}
                | {column: f"{rate:.1%}" for column, rate in columns.items()}
            )
    print(f"Cohorts with a false finding, of {runs} each\n")
    print_table(rows)


def report_power(measure: Callable[..., np.ndarray], runs: int) -> None:
    few = max(1, round(runs * POWER_RUN_FRACTION))
    power = np.array(
        [
            [[measure(few, simulate_pair, kind=k, samples=n, shape=shape) for shape in SHAPES] for k in BOTH]
            for n in SIZES
        ]
    )
    print(f"By size: {runs // 2} cohorts a cell with nothing planted, {few * len(SHAPES)} with a pair\n")
    print_table(
        [
            {"Patients": size, "Outcome": kind}
            | {"False finding": f"{measure(runs // 2, simulate_additive, kind=kind, samples=size)[2]:.1%}"}
            | {
                column: f"{rate:.0%}"
                for column, rate in zip(("First", "Confirmed", "Another confirmed"), power[i, j].mean(0), strict=True)
            }
            for j, kind in enumerate(BOTH)
            for i, size in enumerate(SIZES)
        ]
    )
    print(f"Planted pair confirmed, by shape: {2 * few} cohorts a cell, half of them binary\n")
    print_table(
        [
            {"Shape": shape} | {f"{size} patients": f"{power[i, :, k, 1].mean():.0%}" for i, size in enumerate(SIZES)}
            for k, shape in enumerate(SHAPES)
        ]
    )
    _, confirmed, other = measure(2 * few, simulate_triple)
    print(f"A planted triple, {2 * few} cohorts: confirmed in {confirmed:.0%}, anything else in {other:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="cohorts for each rate of false findings")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--only", help="just the scenarios without interaction whose name holds this")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        measure = partial(estimate_rates, pool, arguments.seed)
        report_false_positives(measure, arguments.runs, arguments.only or "")
        if arguments.only is None:
            report_power(measure, arguments.runs)


if __name__ == "__main__":
    main()
