import numpy as np
import pandas as pd
import pytest
from scipy import special
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """These matrices are small, and BLAS threads that wait for a busy core cost more than they save."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def simulate():
    """Eight features; where `strength` is not 0, the effect of `a` on the outcome reverses with `b`."""

    def simulate(seed=0, patients=400, kind="binary", strength=1.2):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.lognormal(size=(patients, 8)).round(3), columns=list("abcdefgh"))
        table.index = [f"cohort{seed}-{number}" for number in range(patients)]
        liability = strength * np.sign(table.a - 1) * np.sign(table.b - 1) + 0.9 * np.log(table.c)
        noisy = liability + rng.logistic(size=patients)
        table["outcome"] = {
            "binary": np.where(rng.random(patients) < special.expit(liability), "case", "control"),
            "numeric": 20 + noisy,
            "ordinal": np.digitize(noisy, [-1.5, 0, 1.5]) + 1,
            "classes": np.where(noisy > 0.7, "gamma", rng.choice(["alpha", "beta"], patients)),
        }[kind]
        return table

    return simulate
