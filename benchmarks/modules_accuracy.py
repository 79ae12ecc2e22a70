"""How well the panel predicts, and how little the module search finds in noise.

python -m benchmarks.modules_accuracy [--repeats 3] [--shuffles 20]
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import engine
from benchmarks.timing import SHARED, print_table, simulate_table
from engine.methods.network.result import Network

TABLES = (
    "gametes_2way.csv",
    "gut_cirrhosis_qin2014.csv",
    "gut_metabolites_crc_sinha2016.csv.gz",
    "metab_gastric_ST001047.csv",
    "uci_wdbc.csv",
)
METRICS = (
    "accuracy",
    "sensitivity",
    "specificity",
    "auc",
    "sensitivity_at_balanced_cut",
    "specificity_at_balanced_cut",
)
# By default noise gives no panel, and so an AUC of exactly 0.5. These settings force one, which would show a leak.
UNCHECKED = {"edge_rule": "gap", "min_auc": 0.5}


def read_table(name: str) -> pd.DataFrame:
    return pd.read_csv(SHARED / "data" / "tables" / name, index_col=0)


def fit_network(table: pd.DataFrame, **settings: Any) -> Network:
    network = engine.analyze(table, outcome="outcome", methods=["modules"], **settings).network
    assert network is not None
    return network


def permute_outcome(table: pd.DataFrame, seed: int, subject: str | None = None) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    if subject is None:
        return table.assign(outcome=random.permutation(table["outcome"].to_numpy()))
    outcomes = table.groupby(subject)["outcome"].first()
    return table.assign(
        outcome=table[subject].map(dict(zip(outcomes.index, random.permutation(outcomes), strict=True)))
    )


def report_accuracy(repeats: int, threads: int | None) -> None:
    rows = []
    for name in TABLES:
        table = read_table(name)
        real = fit_network(table, validation_repeats=repeats, threads=threads).build_summary()["validation"]
        noise = fit_network(permute_outcome(table, 0), validation_repeats=1, threads=threads).build_summary()[
            "validation"
        ]
        unchecked = fit_network(permute_outcome(table, 0), validation_repeats=1, threads=threads, **UNCHECKED)
        figures = {metric: real[metric]["estimate"] for metric in METRICS}
        extras = {"median panel": real["median_panel_size"], "auc, shuffled": noise["auc"]["estimate"]}
        extras["auc, shuffled, gap rule"] = unchecked.build_summary()["validation"]["auc"]["estimate"]
        rows.append({"table": name.split(".")[0], **figures, **extras})
    print_table([*rows, {"table": "mean", **pd.DataFrame(rows).mean(numeric_only=True).to_dict()}])


def generate_null_cases() -> Iterator[tuple[str, pd.DataFrame, str | None]]:
    for name in (*TABLES, "clinical_pbc_stage.csv", "gut_diet_bmi_combo2011.csv"):
        yield name.split(".")[0], read_table(name), None
    voices = read_table("uci_parkinsons.csv")
    yield "uci_parkinsons, by subject", voices.assign(person=voices.index.str.rsplit("_", n=1).str[0]), "person"
    yield "simulated, 80 x 3,000", simulate_table(80, 3000), None


def report_null_results(shuffles: int, threads: int | None) -> None:
    rows = []
    for name, table, subject in generate_null_cases():
        networks = [
            fit_network(permute_outcome(table, seed, subject), subject=subject, seed=seed, threads=threads)
            for seed in range(shuffles)
        ]
        edges, modules = np.array([(len(network.edges), len(network.found)) for network in networks]).T
        rows.append(
            {
                "shuffled table": name,
                "runs": shuffles,
                "with an edge": (edges > 0).sum(),
                "most edges": edges.max(),
                "with a module": (modules > 0).sum(),
                "most modules": modules.max(),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of the 10-fold cross-validation; 0 leaves it out")
    parser.add_argument("--shuffles", type=int, default=20, help="of each table's outcome; 0 leaves them out")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    if arguments.repeats:
        report_accuracy(arguments.repeats, arguments.threads)
    if arguments.shuffles:
        report_null_results(arguments.shuffles, arguments.threads)
