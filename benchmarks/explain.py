"""Do the summary's statements about power hold? Simulated cohorts, put through the real test.

python -m benchmarks.explain [RUNS]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

import engine
from benchmarks.timing import print_table
from engine.explain import check_in_second_cohort, overview
from engine.reporting.formatting import format_number
from engine.stats.glm import LogisticLoss, SquaredLoss, fit_glm

DESIGNS = [  # outcome, patients, features, samples a patient, share of cases
    ("binary", 130, 120, 1, 0.5),
    ("binary", 480, 60, 1, 0.35),
    ("binary", 1000, 30, 1, 0.1),
    ("binary", 150, 30, 3, 0.5),
    ("numeric", 96, 90, 1, None),
    ("numeric", 400, 60, 1, None),
    ("numeric", 100, 30, 3, None),
    ("ordinal", 300, 30, 1, None),
    ("classes", 400, 30, 1, 0.33),
]


def simulate_cohort(design: tuple, shift: float, rng: np.random.Generator) -> pd.DataFrame:
    """Give f2 a main effect; add `shift` to the liability where f0 and f1 agree in sign, else subtract it."""
    kind, patients, features, visits, cases = design
    subjects = np.repeat(np.arange(patients), visits)
    values = rng.standard_normal((patients, features))[subjects]
    own = 0.0
    if visits > 1:
        values += 0.5 * rng.standard_normal(values.shape)
        own = rng.standard_normal(patients)[subjects]
    table = pd.DataFrame(np.exp(values)).add_prefix("f")
    liability = shift * np.sign(values[:, 0] * values[:, 1]) + 0.8 * values[:, 2] + own
    liability += rng.logistic(size=len(table))
    if cases:
        case = liability > np.quantile(liability, 1 - cases)
        others = rng.choice(["control", "healthy"] if kind == "classes" else ["control"], len(table))
        table["outcome"] = np.where(case, "case", others)
    else:
        table["outcome"] = np.digitize(liability, [-2, 0, 2]) if kind == "ordinal" else liability
    return table.assign(patient=subjects) if visits > 1 else table


def analyse_table(table: pd.DataFrame, **settings: object) -> engine.Result:
    subject = "patient" if "patient" in table else None
    return engine.analyze(table, "outcome", methods=["evidence"], subject=subject, threads=1, **settings)


def estimate_effect_size(design: tuple, shift: float, seed: int) -> float:
    """The planted interaction in a very large cohort, adjusted for f2. A ratio is given as its logarithm."""
    table = simulate_cohort((design[0], 20_000, 3, *design[3:]), shift, np.random.default_rng(seed))
    binary = design[4] is not None
    outcome = (table.outcome == "case" if binary else table.outcome).to_numpy(float)
    terms = np.column_stack([np.ones(len(table)), (table.f0 > 1) == (table.f1 > 1), np.log(table.f2)])
    return 2 * fit_glm(LogisticLoss() if binary else SquaredLoss(), terms, outcome).coefficients[1]


def estimate_power(design: tuple, runs: int, scale: float = 1.0, seed: int = 0) -> tuple[float, float]:
    """Return the detectable size stated for null cohorts, and the power at `scale` times that size."""
    rng = np.random.default_rng(seed)
    stated = np.median(
        [overview(analyse_table(simulate_cohort(design, 0, rng)))["detectable"]["size"] or np.inf for _ in range(7)]
    )
    shifts = np.linspace(0, 3, 13)
    sizes = [estimate_effect_size(design, shift, seed) for shift in shifts]
    shift = np.interp(scale * (np.log(stated) if design[4] else stated), sizes, shifts)
    best = [analyse_table(simulate_cohort(design, shift, rng)).interactions.iloc[0] for _ in range(runs)]
    found = [(row.feature_1, row.feature_2, row.evidence) == ("f0", "f1", "confirmed") for row in best]
    return stated, np.mean(found)


def is_replicated(result: engine.Result, lead: dict, second: pd.DataFrame) -> bool:
    if lead["evidence"] == "confirmed":
        table = check_in_second_cohort(result, second).table
        return table.query("feature_1 == 'f0' and feature_2 == 'f1'").verdict.item() == "replicated"
    return analyse_table(second, pairs=[("f0", "f1")]).confirmed_count == 1


def estimate_follow_up_power(design: tuple, shift: float, runs: int, seed: int = 0) -> dict[str, float]:
    """Estimate the replication rate of the planted lead at the stated and the naive sample size."""
    rng = np.random.default_rng(seed)
    trials = []
    while len(trials) < runs:
        result = analyse_table(simulate_cohort(design, shift, rng))
        parts = overview(result)
        for lead in parts["confirmed"] + parts["leads"]:
            if lead["features"] == ["f0", "f1"] and lead["follow_up_patients"]:
                naive = max(40, round(design[1] * (2.8 / special.ndtri(lead["p"] / 2)) ** 2))
                sizes = lead["follow_up_patients"], naive
                seconds = (simulate_cohort((design[0], size, 3, *design[3:]), shift, rng) for size in sizes)
                trials.append([*sizes, *(is_replicated(result, lead, second) for second in seconds)])
    stated, naive, stated_found, naive_found = np.array(trials).T
    return {
        "stated": np.median(stated),
        "stated_success": stated_found.mean(),
        "naive": np.median(naive),
        "naive_success": naive_found.mean(),
    }


def main(runs: int) -> None:
    report_detectable_effects(runs)
    report_follow_up_power(runs)


def report_detectable_effects(runs: int) -> None:
    rows = []
    for design in DESIGNS:
        size, power = estimate_power(design, runs)
        described = dict(zip(("Outcome", "Patients", "Features", "Samples each"), design[:4], strict=True))
        rows.append(described | {"Stated size": format_number(size, 2), "Confirmed": f"{power:.0%}"})
    print_table(rows)


def report_follow_up_power(runs: int) -> None:
    rows = []
    for design, shift in product((("binary", 300, 20, 1, 0.4), ("numeric", 200, 20, 1, None)), (0.35, 0.6)):
        found = estimate_follow_up_power(design, shift, runs)
        rows.append(
            {
                "Outcome": design[0],
                "Patients": design[1],
                "True shift": shift,
                "Stated size": f"{found['stated']:.0f}",
                "Succeeds": f"{found['stated_success']:.0%}",
                "Plain size": f"{found['naive']:.0f}",
                "That succeeds": f"{found['naive_success']:.0%}",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
