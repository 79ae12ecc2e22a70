"""From a large CSV to a data set that is ready to analyse, against `pandas.read_csv` alone. Simulated tables."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import measure_best_time, measure_peak_memory, print_table, simulate_table
from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.preprocessing import prepare
from engine.settings import Settings

SETTINGS = Settings(outcome="outcome")
STYLES = ("measurements", "counts, quoted ids", "decimal commas, 5% NA")


def write_table(path: Path, style: str, samples: int, features: int) -> None:
    """Cells are drawn from a pool of spellings, which is much quicker than formatting each."""
    rng = np.random.default_rng(0)
    if style == STYLES[1]:
        pool = [str(count) for count in rng.poisson(rng.lognormal(2, 2, 100_000)) * (rng.random(100_000) < 0.3)]
    else:
        pool = [f"{value:.6g}" for value in rng.lognormal(size=100_000)]
    if style == STYLES[2]:
        pool = ["NA"] * 5_000 + [cell.replace(".", ",") for cell in pool[5_000:]]
    cells = np.array(pool, object)
    separator, quote = (";" if style == STYLES[2] else ","), '"' * (style == STYLES[1])
    with path.open("w") as file:
        print("sample", *(f"f{i}" for i in range(features)), "outcome", sep=separator, file=file)
        for row in range(samples):
            values = separator.join(cells[rng.integers(len(cells), size=features)])
            print(f"{quote}S{row}{quote}", values, rng.choice(["case", "control"]), sep=separator, file=file)


def read_with_featint(path: Path) -> None:
    prepare(read_study([path]), SETTINGS)


def prepare_frame(table: pd.DataFrame) -> None:
    prepare(create_study(table), SETTINGS)


def read_with_pandas(path: Path, style: str) -> None:
    pd.read_csv(path, index_col=0, **({"sep": ";", "decimal": ","} if style == STYLES[2] else {}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2_000)
    parser.add_argument("--features", type=int, default=20_000)
    size = parser.parse_args()
    rows: list[dict[str, object]] = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        for style in STYLES:
            write_table(path, style, size.samples, size.features)
            ours, our_memory = measure_peak_memory(read_with_featint, path)
            theirs, their_memory = measure_peak_memory(read_with_pandas, path, style)
            rows.append(
                {
                    f"{size.samples:,} x {size.features:,} CSV": style,
                    "file, MB": path.stat().st_size / 1e6,
                    "read and prepare, s": ours,
                    "pandas.read_csv, s": theirs,
                    "time against pandas": ours / theirs,
                    "peak MB": our_memory,
                    "pandas peak MB": their_memory,
                }
            )
    print_table(rows)

    rows = []
    for samples, features in (500, 200), (100, 2_000), (1_000, 20_000):
        table = simulate_table(samples, features)
        seconds = measure_best_time(partial(prepare_frame, table))
        rows.append({"DataFrame": f"{samples:,} x {features:,}", "prepare, ms": seconds * 1000})
    print_table(rows)


if __name__ == "__main__":
    main()
