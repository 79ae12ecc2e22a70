"""Shared benchmark utilities: timing, peak memory, simulated tables and Markdown output."""

import multiprocessing
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"


def measure_best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum of `repeats` runs in seconds; two or more exclude compilation and cold caches."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def _measure_call(function: Callable[..., object], arguments: tuple[Any, ...]) -> tuple[float, float]:
    seconds = measure_best_time(lambda: function(*arguments), 1)
    # getrusage would count the parent's peak too, as it survives exec.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return seconds, int(status["VmHWM"].split()[0]) * 1024 / 1e6


def measure_peak_memory(function: Callable[..., object], *arguments: Any) -> tuple[float, float]:
    """Seconds and peak resident MB of a module-level function, run in a new process. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_call, function, arguments).result()


def simulate_table(samples: int, features: int, outcome: str = "binary", seed: int = 0) -> pd.DataFrame:
    """Skewed features correlated in tens; "outcome" has three main effects and the interaction f3 x f14."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((features, samples))
    for start in range(0, features, 10):
        values[start : start + 10] += 0.7 * rng.standard_normal(samples)
    effect = 0.7 * values[0] - 0.6 * values[11] + 0.5 * values[-1] + 0.6 * values[3] * values[14]
    effect += rng.logistic(size=samples)
    table = pd.DataFrame(np.exp(values, out=values).T, columns=[f"f{i}" for i in range(features)], copy=False)
    table["outcome"] = (effect > 0).astype(int) if outcome == "binary" else effect
    return table


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([_format_cell(row.get(name, "")) for name in columns] for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
