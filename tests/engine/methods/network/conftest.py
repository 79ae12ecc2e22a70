import numpy as np
import pandas as pd
import pytest

import engine


@pytest.fixture(scope="session")
def run_network():
    def run_network(table, **settings):
        return engine.analyze(table, outcome="outcome", **{"methods": ["modules"], "threads": 1} | settings)

    return run_network


@pytest.fixture(scope="session")
def simulate_synergy():
    """Simulated: f00 and f01 matter only together, f02 matters alone, and the rest is noise."""

    def simulate_synergy(kind="binary", samples=400, features=12, seed=0):
        random = np.random.default_rng(seed)
        values = random.standard_normal((samples, features))
        effect = 1.2 * np.sign(values[:, 0] * values[:, 1]) + values[:, 2] + 0.3 * random.standard_normal(samples)
        thirds = np.digitize(effect, np.quantile(effect, [1 / 3, 2 / 3]))
        outcomes = {
            "binary": (effect > 0).astype(int),
            "classes": np.array(["pear", "apple", "fig"])[thirds],
            "ordinal": thirds,
            "numeric": np.exp(effect),
        }
        return pd.DataFrame(values, columns=[f"f{k:02}" for k in range(features)]).assign(outcome=outcomes[kind])

    return simulate_synergy
