"""Simulated cohorts in which a, b, the level "x" of region, and the product of c and d determine the outcome."""

import numpy as np
import pandas as pd

KINDS = ("binary", "classes", "ordinal", "numeric", "survival")


def simulate_table(kind="binary", sample_count=300, seed=0, effect=1.0, noise_count=6):
    random = np.random.default_rng(seed)
    names = ["a", "b", "c", "d", *(f"noise_{index}" for index in range(noise_count))]
    table = pd.DataFrame(random.normal(size=(sample_count, len(names))), columns=names)
    table["region"] = random.choice(["x", "y", "z"], sample_count)
    score = effect * (1.5 * table["a"] - table["b"] + 2 * table["c"] * table["d"] + (table["region"] == "x"))
    table["a"], table["b"] = np.exp(table["a"]), 100 + 10 * table["b"]
    latent = score + random.logistic(size=sample_count)
    if kind == "survival":
        times = random.exponential(np.exp(-score / 1.5))
        censoring = random.exponential(3, sample_count)
        table["time"], table["y"] = np.minimum(times, censoring), (times < censoring).astype(int)
    else:
        grades = np.searchsorted([-1, 1.5], latent)
        table["y"] = {
            "binary": (latent > 0).astype(int),
            "classes": np.array(["cat", "dog", "eel"])[grades],
            "ordinal": grades + 1,
            "numeric": 50 + 5 * latent,
        }[kind]
    return table.set_axis([f"S{seed}x{index}" for index in range(sample_count)])


def get_settings(kind):
    return {"outcome": "y", "methods": ["prediction"]} | ({"time": "time"} if kind == "survival" else {})
