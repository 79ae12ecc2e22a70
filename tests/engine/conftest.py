import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulate_cohort():
    def simulate(kind, seed=0):
        """Return 240 patients whose outcome `y` depends on `a` x `b`, on `c`, `skewed` and `age`, and on no other."""
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.standard_normal((240, 7)), columns=[*"abcdef", "age"])
        table["skewed"], table["region"] = random.lognormal(size=240), random.choice(["x", "y", "z"], 240)
        risk = 2 * table.a * table.b + table.c - np.log(table.skewed) + table.age / 2 + random.standard_normal(240)
        table.loc[:9, "d"] = np.nan
        outcomes = {
            "numeric": risk,
            "skewed": np.exp(risk / 4),
            "binary": np.where(risk > 0, "case", "control"),
            "classes": np.array(["cat", "dog", "owl"])[np.digitize(risk, [-1, 1])],
        }
        return table.assign(y=outcomes[kind])

    return simulate
