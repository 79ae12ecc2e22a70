"""Tables of plain-named taxa, as users lay them out and refer to them."""

import numpy as np
import pandas as pd
import pytest

from engine.data.lineages import COMMON_GENERA
from engine.io.dataframes import create_study
from engine.io.sources import read_study


@pytest.fixture
def counts(table):
    """Simulated read counts. Blautia is in 2 of the 60 samples, and Veillonella in 3."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(4, 2, (60, len(COMMON_GENERA))).round() * (rng.random((60, len(COMMON_GENERA))) < 0.7)
    counts = pd.DataFrame(values, table.index, sorted(COMMON_GENERA))
    return counts.assign(Blautia=[30.0] * 2 + [0] * 58, Veillonella=[0] * 57 + [9.0] * 3)


@pytest.mark.parametrize(
    "settings",
    [
        {"pairs": [("Prevotella", "Blautia")]},
        {"involving": "Blautia"},
        {"between": ["Prevotella"], "against": ["Blautia"]},
        {"covariates": ["Blautia"]},
    ],
)
def test_named_taxon_passes_the_prevalence_filter(table, counts, prepare_dataset, settings):
    dataset = prepare_dataset(counts.assign(outcome=table.outcome), **settings)
    assert {*dataset.features.names, *dataset.covariates.names} == COMMON_GENERA - {"Veillonella"}


@pytest.mark.parametrize("index", [0, 2, 17, 60])
def test_taxon_names_may_be_in_any_column(counts, tmp_path, index):
    transposed = counts.T.reset_index(drop=True)
    transposed.insert(index, "species", counts.columns)
    transposed.to_csv(tmp_path / "taxa.csv", index=False)
    study = read_study([tmp_path / "taxa.csv"])
    pd.testing.assert_frame_equal(study.table, counts, check_names=False)


@pytest.mark.parametrize("blank", ["", "NA", "-"])
@pytest.mark.parametrize("is_file", [False, True])
def test_missing_codes_among_blank_counts_stay_missing(counts, load_tables, blank, is_file):
    counts = counts.drop(columns=["Blautia", "Veillonella"])
    cells = counts.astype(object).where(counts > 0, blank)
    cells.iloc[0, 0], cells.iloc[1, 1] = "n/a", "#DIV/0!"
    expected = counts.to_numpy(copy=True)
    expected[0, 0] = expected[1, 1] = np.nan
    np.testing.assert_array_equal((load_tables(gut=cells) if is_file else create_study(cells)).values, expected)
