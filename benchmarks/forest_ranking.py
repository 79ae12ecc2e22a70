"""How well the forest score alone ranks a planted interaction, for each model. Outcomes are simulated.

python -m benchmarks.forest_ranking [--runs 20] [--seed 1000] [--models interaction forest boosting]
"""

import argparse
import runpy
from collections.abc import Iterable
from typing import Any

import numpy as np

import engine
from benchmarks.evidence_cohorts import simulate_triple
from benchmarks.timing import SHARED, print_table


def rank_cohort(cohort: Any, model: str, order: int) -> tuple[bool, bool, int]:
    """Return whether the planted set has the highest score and reaches the threshold, and how many others reach it."""
    result = engine.analyze(cohort.table, "outcome", methods=["forest"], model=model, order=order, threads=1)
    names, is_passing = result.dataset.features.names, result.get_threshold_mask(result.settings.threshold)
    is_planted = np.array(
        [
            {names[member] for member in result.members_of(row)} == cohort.planted
            for row in range(min(max(1, is_passing.sum()), len(is_passing)))
        ],
        bool,
    )
    planted_passes = bool(is_planted.any() and is_passing.any())
    return bool(is_planted[:1].any()), planted_passes, int(is_passing.sum()) - planted_passes


def summarize_cohorts(name: str, cohorts: Iterable[Any], model: str, order: int = 2) -> dict[str, object]:
    outcomes = np.array([rank_cohort(cohort, model, order) for cohort in cohorts])
    first, passing, other_count = outcomes.mean(axis=0)
    return {
        "model": model,
        "planted": name,
        "cohorts": len(outcomes),
        "first": f"{first:.0%}",
        "above 10": f"{passing:.0%}",
        "other sets above 10": other_count,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=20, help="cohorts for each study, outcome type and shape")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--models", nargs="+", default=["interaction", "forest", "boosting"])
    arguments = parser.parse_args()
    truth = runpy.run_path(str(SHARED / "truth" / "planted.py"))

    rows = []
    for model in arguments.models:
        for name, kinds in {"a pair": "WITH_INTERACTION", "nothing": "WITHOUT_INTERACTION"}.items():
            cohorts = truth["cohorts"](truth[kinds], arguments.runs, arguments.seed)
            rows.append(summarize_cohorts(name, (cohort for _, cohort in cohorts), model))
        random = np.random.default_rng(arguments.seed)
        rows.append(summarize_cohorts("a triple", (simulate_triple(random) for _ in range(arguments.runs)), model, 3))
    print_table(rows)


if __name__ == "__main__":
    main()
