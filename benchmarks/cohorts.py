"""False findings and leave-one-study-out AUC on the seven colorectal cancer studies.

python -m benchmarks.cohorts [RUNS] [METHOD ...]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import engine

DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data" / "crc"


def randomize_outcome(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return `table` with an outcome that is random within each study, at case rates of 15 to 85%."""
    random, studies = np.random.default_rng(seed), table["study"].cat.codes.to_numpy()
    rates = random.permutation(np.linspace(0.15, 0.85, studies.max() + 1))
    return table.assign(status=np.where(random.random(len(table)) < rates[studies], "CRC", "control"))


def measure_null_run(table: pd.DataFrame, seed: int, methods: list[str]) -> dict[str, float]:
    result = engine.analyze(randomize_outcome(table, seed), "status", methods=["evidence", *methods], threads=1)
    figures = {
        "a pair": float(result.is_confirmed.any()),
        "a single feature": float(result.features["q"].min() <= 0.05),
    }
    if network := result.outputs.get("modules"):
        figures |= {"a link": float(len(network.edges) > 0), "a module": float(bool(network.found))}
    if lasso := result.outputs.get("lasso"):
        figures["a lasso feature"] = float(lasso.chosen > 0)
    if prediction := result.outputs.get("prediction"):
        figures |= {"a panel": float(bool(prediction.panel_features)), "AUC": prediction.performance["estimate"][0]}
    return figures


def main() -> None:
    run_count, methods = int(sys.argv[1]) if len(sys.argv) > 1 else 100, sys.argv[2:]
    table = engine.read_study(sorted(DIRECTORY.glob("*.csv.gz"))).table
    runs = pd.DataFrame([measure_null_run(table, seed, methods) for seed in range(run_count)])
    print(f"Means over {run_count} random outcomes:\n{runs.mean().round(3).to_string()}")
    if "prediction" in methods:
        start = time.process_time()
        result = engine.analyze(table, "status", threads=1)
        print(f"A default run on the real outcome: {time.process_time() - start:.1f} CPU seconds")
        validation, is_case = result.outputs["prediction"].predictor.validation, result.dataset.outcome.values
        studies = [validation.folds == fold for fold in np.unique(validation.folds)]
        for model, scores in validation.predictors.items():
            mean_auc = np.mean([roc_auc_score(is_case[rows], scores[rows, 0]) for rows in studies])
            print(f"{model}: mean AUC {mean_auc:.3f} over {len(studies)} held-out studies")


if __name__ == "__main__":
    main()
