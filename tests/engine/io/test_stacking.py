"""Files that are stacked as cohorts, on simulated data."""

import numpy as np
import pandas as pd
import pytest

from engine.io.cached_sources import CachedSources
from engine.io.sources import read_study

TAXA = [f"k__Bacteria|p__Firmicutes|g__Genus{index}" for index in range(6)]


def simulate_table(prefix, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(100 * random.dirichlet(np.ones(6), 12), columns=TAXA).round(3)
    clinical = {"id": [f"{prefix}{row}" for row in range(12)], "status": ["case", "control"] * 6}
    return pd.DataFrame(clinical | {"glucose": random.normal(5, 0.5, 12).round(2)}).join(table)


@pytest.fixture
def read_tables(tmp_path):
    def read(**tables):
        for name, table in tables.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        study = read_study([tmp_path / f"{name}.csv" for name in tables])
        study.raise_if_invalid()
        return study

    return read


def get_notes(study, code):
    return " ".join(note for note in study.notes if note.code == code)


def test_stacked_values_equal_the_concatenation(read_tables):
    first, second = simulate_table("A"), simulate_table("B", 1)
    study = read_tables(north=first, south=second.iloc[:, [0, *range(8, 0, -1)]].rename(columns={"glucose": "Glucose"}))
    expected = pd.concat([first, second]).set_index("id")
    assert study.table[list(expected)].astype(object).equals(expected.astype(object))
    assert study.table["cohort"].tolist() == ["north"] * 12 + ["south"] * 12
    assert not get_notes(study, "stacked_units") + get_notes(study, "stacked_gaps")


def test_absent_taxon_is_zero_and_absent_measurement_is_missing(read_tables):
    second = simulate_table("B", 1).drop(columns=["glucose", TAXA[0]])
    table = read_tables(north=simulate_table("A"), south=second.rename(columns=lambda n: n.replace("|", ";"))).table
    assert list(table) == ["cohort", "status", "glucose", *TAXA]
    assert table["glucose"][12:].isna().all() and table[TAXA[0]][12:].eq(0).all()
    assert table[TAXA[1]][12:].tolist() == second[TAXA[1]].tolist()


def test_units_and_repeated_samples_are_reported(read_tables):
    second = simulate_table("B", 1).replace("B3", "A3")
    expected = second[TAXA].to_numpy()
    second[TAXA], second["glucose"] = expected / 100, second["glucose"] * 18
    study = read_tables(north=simulate_table("A"), south=second)
    assert "glucose" in get_notes(study, "stacked_units") and "A3" in get_notes(study, "stacked_twice")
    np.testing.assert_allclose(study.table[TAXA][12:], expected)


def test_study_column_separates_equal_ids(read_tables):
    study = read_tables(a=simulate_table("S").assign(study="X"), b=simulate_table("S", 1).assign(study="Y"))
    assert study.ids[::12] == ("X S0", "Y S0") and "cohort" not in study.names


def test_cohorts_of_several_files_are_stacked_joined_and_rebuilt(read_tables):
    first, second = simulate_table("A"), simulate_table("B", 1)
    study = read_tables(
        north_clinic=first.iloc[:, :3],
        south_gut=second[["id", *TAXA]][::-1],
        north_gut=first[["id", *TAXA]],
        south_clinic=second.iloc[:, :3],
    )
    assert study.block_names == ("clinic", "gut") and study.levels["cohort"] == ("north", "south")
    assert list(study.table) == ["cohort", "status", "glucose", *TAXA]
    np.testing.assert_array_equal(study.table[TAXA], pd.concat([first, second])[TAXA])
    paths = [source.path for source in study.sources]
    for cached_paths in (paths, paths[1:], paths[:2]):
        rebuilt = read_study(paths, cached=CachedSources.from_study(study, cached_paths, {}))
        assert rebuilt.table.loc[list(study.ids), list(study.names)].equals(study.table)
        assert len(rebuilt.names) == len(study.names)


def test_crc_studies_are_stacked(shared):
    study = read_study(sorted((shared / "data" / "crc").glob("*.csv.gz")))
    assert study.problem is None and study.values.shape == (1076, 762) and len(study.levels["study"]) == 7
