"""How often the lasso keeps noise, how well it finds true groups, and whether its error estimate is honest.

python -m benchmarks.group_selection [--shuffles 60] [--cohorts 20]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import engine
from benchmarks.timing import SHARED, print_table
from engine.data.study import Study
from engine.methods.lasso.result import Lasso

TABLES = (
    "clinical_birthwt.csv",
    "gut_cirrhosis_qin2014.csv",
    "gut_diet_bmi_combo2011.csv",
    "gut_nutrients_bmiclass_colombia2020.csv.gz",
    "metab_gastric_ST001047.csv",
)
GROUPS = {f"f{column:03}": f"g{column // 10}" for column in range(200)}
TRUE_GROUPS = {"g0", "g1"}
PLANTED = (("numeric", 100, 0.25), ("numeric", 200, 0.6), ("binary", 100, 0.6), ("binary", 200, 0.4))


def simulate_grouped_table(samples: int, effect: float, kind: str, seed: int) -> pd.DataFrame:
    """Twenty groups of ten correlated features. Three features raise the outcome in one, and lower it in another."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((samples, 200)) + 0.65 * np.repeat(rng.standard_normal((samples, 20)), 10, axis=1)
    values /= np.hypot(1, 0.65)
    signal = effect * (values[:, :3].sum(axis=1) - values[:, 10:13].sum(axis=1))
    noisy = signal + (rng.standard_normal(samples) if kind == "numeric" else rng.logistic(size=samples))
    return pd.DataFrame(values, columns=list(GROUPS)).assign(outcome=noisy if kind == "numeric" else 1 * (noisy > 0))


def fit_lasso(table: pd.DataFrame | Study, **settings: object) -> Lasso:
    return engine.analyze(table, "outcome", methods=["lasso"], **settings).lasso


def get_selected_groups(lasso: Lasso) -> dict[str, set[str]]:
    steps = {"one-se": lasso.curve.one_se, "best": lasso.curve.best}
    return {rule: {lasso.group_names[group] for group in lasso.selected_groups(step)} for rule, step in steps.items()}


def measure_null_selection(shuffles: int) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    for name in TABLES:
        paths = [SHARED / "data" / "tables" / file for file in (name, f"{name.split('.')[0]}.groups.csv")]
        study, found = engine.read_study([path for path in paths if path.exists()]), []
        for seed in range(shuffles):
            values = study.values.copy(order="F")
            rng.shuffle(values[:, study.get_column_index("outcome")])
            found.append(get_selected_groups(fit_lasso(replace(study, values=values), seed=seed)))
        real = [len(get_selected_groups(fit_lasso(study, seed=seed))["one-se"]) for seed in range(5)]
        fractions = {
            f"Shuffled, any kept: {rule}": f"{np.mean([bool(one[rule]) for one in found]):.0%}" for rule in found[0]
        }
        yield {
            "Table": name.split(".")[0],
            **fractions,
            "Real outcome, groups kept in 5 seeds": ", ".join(map(str, real)),
        }


def score_test_cohort(lasso: Lasso, table: pd.DataFrame) -> float:
    from sklearn.metrics import r2_score, roc_auc_score

    terms = lasso.terms.set_index("feature")
    slopes = lasso.coefficients().set_index("feature")["coefficient"] / terms["sd"]
    predicted = (table[terms.index] - terms["mean"]) @ slopes + lasso.unpenalised[lasso.chosen, 0, 0]
    if lasso.loss == "squared":
        return r2_score(table["outcome"], predicted)
    return roc_auc_score(table["outcome"] == int(lasso.response[-2]), predicted)


def measure_group_recovery(cohorts: int) -> Iterator[dict[str, object]]:
    for kind, samples, effect in PLANTED:
        fits = [
            fit_lasso(simulate_grouped_table(samples, effect, kind, seed), groups=GROUPS) for seed in range(cohorts)
        ]
        row: dict[str, object] = {"Simulated": f"{kind}, {samples} patients, effect {effect}"}
        for rule in ("one-se", "best"):
            counts = [
                (len(own & TRUE_GROUPS), len(own - TRUE_GROUPS))
                for own in (get_selected_groups(one)[rule] for one in fits)
            ]
            row[f"True of 2, false of 18: {rule}"] = "{:.1f}, {:.1f}".format(*np.mean(counts, axis=0))
        new, judged = simulate_grouped_table(5000, effect, kind, cohorts), [one for one in fits if one.performance]
        row["Stated AUC or R²"] = float(np.mean([one.performance.value for one in judged]))
        row["On 5,000 new patients"] = float(np.mean([score_test_cohort(one, new) for one in judged]))
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shuffles", type=int, default=60)
    parser.add_argument("--cohorts", type=int, default=20)
    arguments = parser.parse_args()
    print_table(list(measure_null_selection(arguments.shuffles)))
    print_table(list(measure_group_recovery(arguments.cohorts)))


if __name__ == "__main__":
    main()
