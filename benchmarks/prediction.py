"""Accuracy, false panels and speed of the prediction method: `python -m benchmarks.prediction SECTION`.

The sections are `tables`, `crc`, `crc_speed`, `noise` and `speed [SAMPLES FEATURES]`.
Times are CPU seconds on one thread.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import engine
from engine.methods.prediction.application import PredictionWarning

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
TABLES = "gametes_2way gut_cirrhosis_qin2014 gut_metabolites_crc_sinha2016 metab_gastric_ST001047 uci_wdbc"
SEED_COUNT, NOISE_RUN_COUNT = 3, 100

fit_prediction = partial(engine.analyze, methods=["prediction"], threads=1)


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def print_with_mean(rows: dict[str, pd.Series]) -> None:
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())


def read_crc() -> tuple[pd.DataFrame, pd.Series]:
    """Return the stacked studies, and each sample's study."""
    table = pd.concat(pd.read_csv(path, index_col=0) for path in sorted(DATA_DIRECTORY.glob("crc/*.csv.gz")))
    return table.drop(columns="study"), table["study"]


def simulate_table(sample_count: int, feature_count: int, effect: float, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    values = random.normal(size=(sample_count, feature_count))
    score = effect * (values[:, :5].sum(axis=1) / 2 + values[:, 5] * values[:, 6])
    return pd.DataFrame(values).add_prefix("f").assign(outcome=(score > random.logistic(size=sample_count)) * 1)


def measure_tables() -> None:
    rows = {}
    for name in TABLES.split():
        table = pd.read_csv(next(DATA_DIRECTORY.glob(f"tables/{name}.csv*")), index_col=0)
        runs = pd.concat(
            fit_prediction(table, "outcome", seed=seed).prediction_performance for seed in range(SEED_COUNT)
        )
        rows[name] = runs.groupby("model", sort=False)["estimate"].mean()
    print_with_mean(rows)


def measure_crc() -> None:
    (table, studies), rows = read_crc(), {}
    for study in studies.unique():
        result, held_out = fit_prediction(table[studies != study], "status", event="CRC"), table[studies == study]
        with warnings.catch_warnings(action="ignore", category=PredictionWarning):
            predictions = result.predict(held_out)
        rows[study] = predictions.apply(partial(roc_auc_score, held_out["status"] == "CRC"))
    print_with_mean(rows)


def measure_crc_speed() -> None:
    table, studies = read_crc()
    run_default = partial(engine.analyze, table, "status", event="CRC", threads=1)
    run_default()  # loads the kernels
    species, is_case = table.drop(columns=["status", "age", "sex", "BMI"]), table["status"] == "CRC"

    def validate_forest() -> None:
        for is_test in (studies == study for study in studies.unique()):
            forest = RandomForestClassifier(500, random_state=0).fit(species[~is_test], is_case[~is_test])
            forest.predict_proba(species[is_test])

    own_seconds, peer_seconds = map(measure_cpu_seconds, (run_default, validate_forest))
    print(f"default run {own_seconds:.1f} s, scikit-learn {peer_seconds:.1f} s")


def measure_noise() -> None:
    results = [fit_prediction(simulate_table(80, 100, 0, seed), "outcome") for seed in range(NOISE_RUN_COUNT)]
    aucs = [result.prediction_performance["estimate"][0] for result in results]
    panel_count = sum(len(result.panel_formula) > 0 for result in results)
    print(f"AUC {np.mean(aucs):.3f} (SD {np.std(aucs):.3f}); a panel in {panel_count} of {len(results)} runs")


def measure_speed(sample_count: str = "500", feature_count: str = "200") -> None:
    engine.analyze(simulate_table(200, 20, 1), "outcome", threads=1)  # loads the kernels
    table = simulate_table(int(sample_count), int(feature_count), 1)
    for methods in (["prediction"], [name for name in engine.Settings().methods if name != "prediction"]):
        seconds = measure_cpu_seconds(partial(engine.analyze, table, "outcome", methods=methods, threads=1))
        print(f"{', '.join(methods)}: {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    globals()[f"measure_{sys.argv[1]}"](*sys.argv[2:])
