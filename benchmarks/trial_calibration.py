"""False positives and power of the treatment x feature search in simulated randomised trials.

python -m benchmarks.trial_calibration --outcome survival --arms 3 --modifier none --trials 400 --seed 100000
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from engine.analysis import run_stages
from engine.io.dataframes import create_study
from engine.settings import Settings

OUTCOMES = ("survival", "binary", "continuous")
MODIFIERS = {
    "none": lambda values: np.zeros(len(values)),
    "linear": lambda values: values,
    "threshold": lambda values: 2.3 * (values > 0.67),
    "u-shaped": lambda values: np.minimum(values**2, 4),
}
ARMS = ("placebo", "drug A", "drug B")
ARM_EFFECTS = np.array([0.0, -1.0, -0.4])  # on the log hazard, the log-odds or the mean


def simulate_trial(
    outcome: str, arm_count: int, seed: int, modifier: str = "none", strength: float = 0.5, patient_count: int = 400
) -> pd.DataFrame:
    """Return a trial with 15 features, five strongly prognostic. x1 modifies drug A in the shape `modifier`."""
    random = np.random.default_rng(seed)
    x = 0.45 * random.standard_normal((patient_count, 1)) + 0.89 * random.standard_normal((patient_count, 12))
    table = pd.DataFrame(x, columns=[f"x{number}" for number in range(1, 13)])
    table["marker"] = random.lognormal(size=patient_count)
    table["sex"] = random.choice(["female", "male"], patient_count)
    table["stage"] = random.choice(["early", "local", "spread"], patient_count, p=[0.5, 0.35, 0.15])
    arms = random.integers(arm_count, size=patient_count)
    table["arm"] = np.array(ARMS)[arms]
    predictor = ARM_EFFECTS[arms] + 0.6 * x[:, 0] + 0.4 * x[:, 1] ** 2 + 0.9 * (x[:, 2] > 0.5)
    predictor += 0.5 * np.log(table["marker"].to_numpy()) + 1.0 * (table["stage"] == "spread").to_numpy()
    predictor += strength * (arms == 1) * MODIFIERS[modifier](x[:, 0])
    if outcome == "survival":
        times, censoring = random.weibull(1.3, patient_count) * np.exp(-predictor / 1.3), random.uniform(0.3, 2, len(x))
        return table.assign(outcome=(times <= censoring).astype(int), time=np.minimum(times, censoring))
    if outcome == "binary":
        return table.assign(outcome=(predictor + random.logistic(size=patient_count) > 0.6).astype(int))
    return table.assign(outcome=predictor + random.standard_normal(patient_count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outcome", nargs="+", choices=OUTCOMES, default=OUTCOMES)
    parser.add_argument("--arms", nargs="+", type=int, choices=(2, 3), default=(2, 3))
    parser.add_argument("--modifier", nargs="+", choices=MODIFIERS, default=("none",))
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    arguments = parser.parse_args()
    for outcome, arm_count, modifier in product(arguments.outcome, arguments.arms, arguments.modifier):
        false_count = true_count = any_count = 0
        for seed in range(arguments.seed, arguments.seed + arguments.trials):
            table = simulate_trial(outcome, arm_count, seed, modifier)
            time = "time" if "time" in table else None
            settings = Settings(outcome="outcome", time=time, treatment="arm", methods=("evidence",), threads=1)
            result = next(run_stages(create_study(table), settings))  # the verdicts, before the subgroup tables
            found = set(result.interactions.loc[result.is_confirmed, ["feature_1", "feature_2"]].to_numpy().ravel())
            planted = {"arm"} if modifier == "none" else {"arm", "x1"}
            false_count += bool(found - planted)
            any_count += bool(found) or (result.group_interactions["evidence"] == "confirmed").any()
            true_count += "x1" in found & planted
        print(
            f"{outcome}, {arm_count} arms, modifier {modifier}: a false one in {false_count / arguments.trials:.1%}"
            f" and the planted one in {true_count / arguments.trials:.1%} of {arguments.trials} trials;"
            f" any pair or group interaction in {any_count / arguments.trials:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
