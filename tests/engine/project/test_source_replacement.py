from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from engine.io.cached_sources import CachedSources
from engine.io.sources import read_study
from engine.project import Project
from engine.project.source_replacement import transfer_settings
from engine.settings import Settings


@pytest.fixture
def replace_source(save_and_open, assert_equal):
    """Replace one source of a saved project, and compare the study with one read entirely from disk."""

    def replace_source(paths, index, new, **settings):
        opened = save_and_open(Project(read_study(paths), Settings().replace_values(**settings)))
        names = [new if source_index == index else Path(path.name) for source_index, path in enumerate(paths)]
        study = read_study(names, None, None, CachedSources.from_study(opened.study, names, opened.choices))
        expected = read_study([new if source_index == index else path for source_index, path in enumerate(paths)])
        assert (study.problem, set(study.ids), study.names) == (None, set(expected.ids), expected.names)
        shown = [name for name in study.names if name not in study.withheld]
        assert_equal(expected.table.loc[list(study.ids), shown], study.table[shown])
        for part in ("blocks", "ignored", "taxa", "groups"):
            assert getattr(study, part) == getattr(expected, part)
        assert [source.path for source in study.sources] == names
        return opened, study

    return replace_source


@pytest.mark.parametrize("index", [0, 1])
def test_source_is_replaced_without_other_source_files(index, patients, write_tables, replace_source):
    parts = [patients.iloc[2:, :3], patients.iloc[:-3, 3:].assign(dob="1931-03-02")]
    corrected = [patients.iloc[::-1, :3] + 1, patients.iloc[:, 3:].assign(age=7.0, dob="1931-03-02")][index]
    *paths, new = write_tables(blood=parts[0], clinic=parts[1], corrected=corrected)
    settings = {"outcome": "outcome", "log": ["blood", "clinic"], "between": ["blood"], "against": ["clinic"]}
    opened, study = replace_source(paths, index, new, **settings)
    assert study.withheld == ({"dob"} if index == 0 else set())
    transferred, lost = transfer_settings(opened.settings, opened.study, study, {Path(paths[index].name): new})
    assert (transferred.log, transferred.between + transferred.against, lost) == (
        study.block_names,
        study.block_names,
        [],
    )


def test_setting_that_names_removed_column_is_reported(patients, write_tables, replace_source):
    old, new = write_tables(clinic=patients, corrected=patients.drop(columns="age"))
    opened, study = replace_source([old], 0, new, outcome="outcome", covariates=["age", "smoker"])
    transferred, lost = transfer_settings(opened.settings, opened.study, study, {Path(old.name): new})
    assert (transferred.covariates, lost) == (("smoker",), ["Adjust for"])


@pytest.mark.parametrize("index", range(4))
def test_replacement_with_taxonomy_and_groups(index, patients, write_tables, replace_source):
    otus = pd.Index([f"Otu{number}" for number in range(6)], name="Feature ID")

    def write_version(version):
        counts = np.random.default_rng(version).poisson(30, (6, 150))
        lineages = [f"k__Bacteria; p__P; c__C; o__O; f__F{version}; g__G{number % 3}" for number in range(6)]
        return {
            f"clinic{version}": patients.assign(age=version + patients["age"]),
            f"gut{version}": pd.DataFrame(counts, otus.rename("#OTU ID"), patients.index),
            f"taxonomy{version}": pd.DataFrame({"Taxon": lineages}, otus),
            f"sets{version}": pd.DataFrame({"set": [f"metal {version}"] * 2}, pd.Index(["iron", "zinc"], name="name")),
        }

    new = write_tables(**write_version(2))[index]
    opened, study = replace_source(write_tables(**write_version(1)), index, new, outcome="outcome", covariates=["G1"])
    assert study.groups and study.taxa
    assert transfer_settings(opened.settings, opened.study, study, {})[0].covariates == ("G1",)


@pytest.mark.parametrize("index", [0, 1])
def test_replacement_with_repeated_visits(index, patients, write_tables, replace_source):
    visits = patients.iloc[:, :3].set_axis(patients.index[np.arange(150) // 2])
    *paths, new = write_tables(
        visits=visits, clinic=patients.iloc[:75, 3:], new=(visits + 1, patients.iloc[:75, 4:])[index]
    )
    replace_source(paths, index, new)


def test_pseudonymised_subject_is_not_a_join_key(patients, write_tables, save_and_open):
    samples = patients.assign(patient_id=np.random.default_rng(0).permutation(150) // 3 + 1)
    clinic = pd.DataFrame({"height": np.linspace(1.5, 2, 50)}, pd.Index(range(1, 51), name="patient_id"))
    paths = write_tables(samples=samples, clinic=clinic)
    opened = save_and_open(Project(read_study(paths), Settings()))
    names = [Path("samples.csv"), paths[1]]
    study = read_study(names, None, None, CachedSources.from_study(opened.study, names, {}))
    assert "replace them all" in study.problem.hint
