"""How often the evidence test confirms a pair in simulated survival cohorts that have no interaction.

python -m benchmarks.survival_calibration [--runs 200] [--features 12] [--seed 50000] [SCENARIO...]
"""

import argparse

import numpy as np
import pandas as pd

import engine
from benchmarks.survival_cohorts import SCENARIOS, simulate_cohort
from benchmarks.timing import print_table


def has_confirmed_pair(table: pd.DataFrame) -> bool:
    subject = "subject" if "subject" in table else None
    result = engine.analyze(table, outcome="event", time="time", subject=subject, methods=["evidence"], threads=1)
    return bool((result.interactions["evidence"] == "confirmed").any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS)
    parser.add_argument("--runs", type=int, default=200, help="cohorts per scenario")
    parser.add_argument("--features", type=int, default=12)
    parser.add_argument("--seed", type=int, default=50_000)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.scenarios or SCENARIOS:
        seeds = range(arguments.seed, arguments.seed + arguments.runs)
        alarms = [has_confirmed_pair(simulate_cohort(SCENARIOS[name], arguments.features, seed)) for seed in seeds]
        rows.append({"Scenario": name, "Cohorts": len(alarms), "False alarms": f"{np.mean(alarms):.1%}"})
    print_table(rows)


if __name__ == "__main__":
    main()
