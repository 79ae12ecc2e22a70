"""False alarms, power and run time of the group tests, on simulated cohorts.

python -m benchmarks.group_tests {null,power,time} [--runs 400] [--seed 1000] [--only WORD]
"""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

import engine
from benchmarks import survival_cohorts
from benchmarks.evidence_cohorts import BOTH, FEATURES, WITHOUT_INTERACTION, Cohort
from benchmarks.group_cohorts import ADDITIVE_EFFECTS, GROUPS, WEIGHTS, simulate_correlated, simulate_planted
from benchmarks.timing import print_table, simulate_table

SKIPPED_SCENARIOS = ("One pair named in advance", "Triples searched beside one real pair")
SIZES = ((130, 119, 9), (500, 200, 5), (500, 2000, 1), (1000, 20_000, 1))  # samples, features, repeats
GROUP_SIZE = 10


def evaluate_cohort(cohort: Cohort) -> tuple[bool, bool, bool]:
    """Return whether the planted groups are significant, any other groups are, and any pair of features is."""
    result = engine.analyze(cohort.table, "outcome", methods=["evidence"], threads=1, groups=GROUPS, **cohort.settings)
    rows = result.group_interactions.query("evidence == 'confirmed'")
    found = set(map(frozenset, zip(rows["group_1"], rows["group_2"], strict=True)))
    return cohort.planted in found, bool(found - {cohort.planted}), result.confirmed_count > 0


def estimate_rates(simulate: Callable[[Generator], Cohort], label: str, seed: int, runs: int) -> list[str]:
    rng = np.random.default_rng([seed, zlib.crc32(label.encode())])
    return [f"{rate:.1%}" for rate in np.mean([evaluate_cohort(simulate(rng)) for _ in range(runs)], axis=0)]


def simulate_survival(rng: Generator, scenario_name: str) -> Cohort:
    table = survival_cohorts.simulate_cohort(
        survival_cohorts.SCENARIOS[scenario_name], FEATURES, int(rng.integers(2**31))
    )
    return Cohort(
        table.rename(columns={"event": "outcome"}),
        {"time": "time", "subject": "subject" if "subject" in table else None},
    )


def report_false_positives(seed: int, runs: int, only: str) -> None:
    scenarios = {name: entry for name, entry in WITHOUT_INTERACTION.items() if name not in SKIPPED_SCENARIOS}
    scenarios |= {
        name: (BOTH, partial(simulate_correlated, compute_effect=effect)) for name, effect in ADDITIVE_EFFECTS.items()
    }
    scenarios |= {f"Survival: {name}": ((name,), simulate_survival) for name in survival_cohorts.SCENARIOS}
    rows = []
    for name, (kinds, simulate) in scenarios.items():
        if only.casefold() in name.casefold():
            rows.append({"Scenario": name, "Other outcomes": "", "Numeric": ""})
            for kind in kinds:
                rates = estimate_rates(lambda rng: simulate(rng, kind), name + kind, seed, runs)  # noqa: B023
                rows[-1]["Numeric" if kind == "numeric" else "Other outcomes"] = rates[1]
    print_table(rows)


def report_power(seed: int, runs: int) -> None:
    rows = []
    for members in WEIGHTS:
        for kind in BOTH:
            rates = estimate_rates(partial(simulate_planted, kind=kind, members=members), members + kind, seed, runs)
            columns = "Planted groups", "Other groups", "Any pair of features"
            rows.append({"Acting": members, "Outcome": kind} | dict(zip(columns, rates, strict=True)))
    print_table(rows)


def report_time(only: str) -> None:
    """Compare the processor time of a whole run on one thread, without group tests and with them."""
    evaluate_cohort(simulate_planted(np.random.default_rng(0), "binary", "All members"))  # loads the kernels
    rows = []
    for samples, features, repeats in SIZES:
        if only not in (size := f"{samples:,} x {features:,}"):
            continue
        table = simulate_table(samples, features)
        given = {name: f"g{index // GROUP_SIZE}" for index, name in enumerate(table.columns.drop("outcome"))}
        variants = {"Pairs alone, s": {"group_tests": False}, "Groups of ten": {"groups": given}, "Clusters": {}}
        seconds = dict.fromkeys(variants, np.inf)
        for _ in range(repeats):
            for name, settings in variants.items():
                start = time.process_time()
                engine.analyze(table, "outcome", methods=["evidence"], threads=1, **settings)
                seconds[name] = min(seconds[name], time.process_time() - start)
        alone = seconds.pop("Pairs alone, s")
        rows.append(
            {"Size": size, "Pairs alone, s": alone}
            | {name: f"{value / alone - 1:+.0%}" for name, value in seconds.items()}
        )
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("null", "power", "time"))
    parser.add_argument("--runs", type=int, default=400, help="cohorts for each rate")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--only", default="", help="just the scenarios or sizes whose name holds this")
    arguments = parser.parse_args()
    if arguments.table == "null":
        report_false_positives(arguments.seed, arguments.runs, arguments.only)
    elif arguments.table == "power":
        report_power(arguments.seed, arguments.runs)
    else:
        report_time(arguments.only)


if __name__ == "__main__":
    main()
