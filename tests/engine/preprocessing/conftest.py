import numpy as np
import pandas as pd
import pytest

from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.preprocessing import prepare
from engine.settings import Settings


@pytest.fixture
def table():
    """60 simulated patients with three features and a binary outcome."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(size=(60, 3)), columns=["a", "b", "c"]).rename(index="s{}".format)
    return table.assign(outcome=rng.permutation([0, 1] * 30))


@pytest.fixture
def prepare_dataset():
    def prepare_dataset(table, **settings):
        study = create_study(table) if isinstance(table, pd.DataFrame) else table
        return prepare(study, Settings().replace_values(**{"outcome": "outcome"} | settings))

    return prepare_dataset


@pytest.fixture
def load_tables(tmp_path):
    """`from_files(gut=frame, diet=frame)` writes each as CSV and reads them as a study."""

    def load_tables(**tables):
        for name, table in tables.items():
            table.to_csv(tmp_path / f"{name}.csv", index_label="sample")
        return read_study([tmp_path / f"{name}.csv" for name in tables])

    return load_tables
