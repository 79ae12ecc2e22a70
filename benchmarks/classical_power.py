"""The evidence test beside the classical test, on simulated experiments in which the classical model is right or wrong.

python -m benchmarks.classical_power [--runs 400] [--seed 1000] [--only WORD]
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.special import expit

import engine
from benchmarks.timing import print_table
from engine.stats.glm import LogisticLoss, fit_glm

type Simulator = Callable[[Generator, float], pd.DataFrame]  # columns a, b, any others, and outcome


def create_levels(count: int, sample_count: int, run_length: int = 1) -> pd.Categorical:
    return pd.Categorical.from_codes(np.arange(sample_count) // run_length % count, list("uvwxyz"[:count]))


def simulate_factorial(rng: Generator, size: float) -> pd.DataFrame:
    a, b = create_levels(2, 72), create_levels(3, 72, 2)
    mean = 0.5 * a.codes + 0.3 * b.codes + size * 0.75 * a.codes * np.array([1, -1, 0])[b.codes]
    return pd.DataFrame({"a": a, "b": b, "outcome": mean + rng.normal(size=72)})


def simulate_slopes(rng: Generator, size: float, is_binary: bool = False) -> pd.DataFrame:
    count = 600 if is_binary else 180
    a, b = create_levels(6, count), rng.normal(size=count)
    mean = 0.2 * a.codes - 0.5 + b * (0.4 + size * 0.4 * np.linspace(-1, 1, 6)[a.codes] * (1.2 if is_binary else 1))
    outcome = rng.random(count) < expit(mean) if is_binary else mean + rng.normal(size=count)
    return pd.DataFrame({"a": a, "b": b, "outcome": outcome})


def simulate_product(rng: Generator, size: float, is_binary: bool = False, columns: str = "ab") -> pd.DataFrame:
    count = 400 if is_binary else 120
    table = pd.DataFrame(rng.normal(size=(count, len(columns))), columns=list(columns))
    mean = 0.4 * table["a"] - 0.3 * table["b"] + size * (0.3 if is_binary else 0.25) * table["a"] * table["b"]
    return table.assign(outcome=rng.random(count) < expit(mean) if is_binary else mean + rng.normal(size=count))


def simulate_violation(rng: Generator, violation: str, count: int) -> pd.DataFrame:
    """Return an additive experiment in which the classical model is wrong."""
    a, b, noise = rng.normal(size=(3, count))
    table = pd.DataFrame({"a": a, "b": b})
    match violation:
        case "variance rises with a member":
            return table.assign(outcome=0.5 * a + noise * np.exp(0.4 * a))
        case "variance rises at both ends":
            return table.assign(outcome=0.5 * a + noise * np.sqrt(0.5 + 0.5 * b**2))
        case "small groups vary most":
            group = rng.choice(4, count, p=[0.12, 0.18, 0.3, 0.4])
            levels = pd.Categorical.from_codes(group, list("uvwx"))
            return table.assign(a=levels, outcome=0.5 * b + noise * np.array([2, 1.5, 1, 1])[group])
        case "correlated members, one curved":
            return table.assign(b=0.5 * a + 0.87 * b, outcome=0.5 * a + 0.25 * a**2 + noise)
        case "heavy tails, skewed members":
            return table.assign(a=np.exp(0.5 * a), b=np.exp(b), outcome=0.5 * a + rng.standard_t(3, count))
    return table.assign(outcome=np.exp(0.3 * a + 0.3 * b + 0.3 * noise))


EXPERIMENTS: dict[str, Simulator] = {
    "2 x 3 experiment, 72": simulate_factorial,
    "A slope over six levels, 180": simulate_slopes,
    "A slope over six levels, binary, 600": lambda rng, size: simulate_slopes(rng, size, True),
    "Product term, 120": simulate_product,
    "Product term, binary, 400": lambda rng, size: simulate_product(rng, size, True),
    "Product term, three pairs, 120": lambda rng, size: simulate_product(rng, size, columns="abc"),
}
VIOLATIONS = (
    "variance rises with a member",
    "variance rises at both ends",
    "small groups vary most",
    "correlated members, one curved",
    "heavy tails, skewed members",
    "effects multiply",
)


def run_classical_test(table: pd.DataFrame) -> bool:
    """Return whether a x b passes the F or likelihood-ratio test, Bonferroni-corrected for all pairs."""
    outcome, features = table["outcome"].to_numpy(float), table.drop(columns="outcome")
    terms = {name: pd.get_dummies(features[[name]], drop_first=True).to_numpy(float) for name in features}
    main = np.column_stack([np.ones(len(table)), *terms.values()])
    products = (terms["a"][:, :, None] * terms["b"][:, None]).reshape(len(table), -1)
    designs, degrees = (main, np.hstack([main, products])), products.shape[1]
    if table["outcome"].dtype == bool:
        fitted = [fit_glm(LogisticLoss(), design, outcome).fitted for design in designs]
        reduced, full = (stats.bernoulli.logpmf(outcome, probabilities).sum() for probabilities in fitted)
        p = stats.chi2.sf(2 * (full - reduced), degrees)
    else:
        fitted = [design @ np.linalg.lstsq(design, outcome)[0] for design in designs]
        reduced, full = (np.sum((outcome - values) ** 2) for values in fitted)
        residual_degrees = len(table) - designs[1].shape[1]
        p = stats.f.sf((reduced / full - 1) * residual_degrees / degrees, degrees, residual_degrees)
    return bool(p * len(terms) * (len(terms) - 1) / 2 <= 0.05)


def run_both_tests(table: pd.DataFrame) -> tuple[bool, bool, bool]:
    """Return whether FeatInt finds a x b, whether it finds any pair, and whether the classical test finds a x b."""
    rows = engine.analyze(table, "outcome", methods=["evidence"], threads=1).interactions
    found = rows[rows["evidence"] == "confirmed"]
    return ((found["feature_1"] + found["feature_2"]) == "ab").any(), len(found) > 0, run_classical_test(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--only", default="", help="just the rows whose name holds this")
    arguments = parser.parse_args()

    def estimate_rates(simulate: Callable[..., pd.DataFrame], *parameters: object) -> list[str]:
        rng = np.random.default_rng(arguments.seed)
        results = [run_both_tests(simulate(rng, *parameters)) for _ in range(arguments.runs)]
        return [f"{rate:.1%}" for rate in np.mean(results, axis=0)]

    rows = []
    for name in filter(lambda name: arguments.only in name, EXPERIMENTS):
        (power, _, classical), (_, size, _) = (estimate_rates(EXPERIMENTS[name], effect) for effect in (1.0, 0.0))
        rows.append({"Experiment": name, "Power": power, "Classical power": classical, "False findings": size})
    if rows:
        print_table(rows)
    rows = []
    for name in filter(lambda name: arguments.only in name, VIOLATIONS):
        rates = {count: estimate_rates(simulate_violation, name, count) for count in (60, 300)}
        rows.append(
            {"False findings (classical)": name} | {f"{n} patients": f"{r[0]} ({r[2]})" for n, r in rates.items()}
        )
    if rows:
        print_table(rows)


if __name__ == "__main__":
    main()
