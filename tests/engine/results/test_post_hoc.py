import numpy as np
import pandas as pd
import pytest

import engine
from engine.cli import run_command
from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.results.post_hoc import POST_HOC_WARNING, SearchHistory
from engine.settings import Settings

NAMES = [f"m{index}" for index in range(20)]


@pytest.fixture
def table():
    """Only the first 6 of the 20 columns occur in 40% of the samples."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(120, 20)) * (rng.random((120, 20)) < np.where(np.arange(20) < 6, 0.9, 0.15))
    return pd.DataFrame(values, columns=NAMES).assign(outcome=rng.integers(0, 2, 120))


def list_verdicts(*runs):
    """Return whether each run (study, settings) is post hoc, checking that the warning before it agrees."""
    looks, verdicts = SearchHistory(), []
    for study, values in runs:
        settings = Settings().replace_values(outcome="outcome", methods=["evidence"], **values)
        is_warned = looks.is_post_hoc(study, settings)
        verdicts.append(looks.record_search(engine.analyze(study, **dict(settings)), study).chosen_after_look)
        assert is_warned == verdicts[-1]
    return verdicts


def test_outcome_blind_preprocessing_is_not_narrowing(table):
    table.loc[:80, NAMES[6:]] = 99
    study = create_study(table)
    changes = [
        {},
        {"column_missing": dict.fromkeys(NAMES, "99")},
        {"log": NAMES},
        {"column_missing": dict.fromkeys(NAMES, "99"), "max_missing": 0.9},
    ]
    assert list_verdicts(*((study, values) for values in changes)) == [False] * 4


def test_a_prevalence_filter_is_not_narrowing_but_picking_from_its_features_is(table):
    study = create_study(table)
    filtered = {"prevalence": {study.block_names[0]: 0.4}}
    runs = (study, {}), (study, filtered), (study, filtered | {"ignore": NAMES[:3]}), (study, {})
    assert list_verdicts(*runs) == [False, False, True, False]


def test_manual_selection_is_narrowing_through_any_setting(table):
    study, extended = create_study(table), table.assign(extra=np.sin(np.arange(120)))
    runs = [
        (study, {}),
        (study, {"ignore": NAMES[16:]}),
        (study, {"ignore": NAMES[13:]}),
        (study, {"covariates": NAMES[10:]}),
        (create_study(table.drop(columns=NAMES[4:])), {}),
        (create_study(extended), {"ignore": NAMES[4:]}),
        (study, {"involving": "m0"}),
    ]
    assert list_verdicts(*runs) == [False, False, True, True, True, True, True]


def test_other_features_of_the_same_patients_are_a_new_search(table):
    renamed = table.rename(columns={name: f"other {name}" for name in NAMES[2:]})
    assert list_verdicts((create_study(table), {}), (create_study(renamed), {})) == [False, False]


def test_another_rank_is_not_narrowing_but_picking_taxa_is(tmp_path):
    rng = np.random.default_rng(1)
    lineages = [f"k__Bacteria;p__P;c__C;o__O;f__Family{index // 4};g__Genus{index}" for index in range(16)]
    table = pd.DataFrame(rng.poisson(30, (80, 16)), [f"S{row}" for row in range(80)], lineages).rename_axis("sample")
    table.to_csv(tmp_path / "taxa.csv")
    pd.DataFrame({"outcome": rng.integers(0, 2, 80)}, table.index).to_csv(tmp_path / "clinic.csv")
    study = read_study([tmp_path / "clinic.csv", tmp_path / "taxa.csv"])
    changes = [{}, {"rank": {"taxa": "family"}}, {"ignore": lineages[4:]}, {"ignore": [f"Genus{n}" for n in range(12)]}]
    assert list_verdicts(*((study, values) for values in changes)) == [False, False, True, True]


def test_correcting_a_species_table_is_not_narrowing_but_ignoring_its_block_is(shared):
    table = pd.read_csv(shared / "data/crc/GuptaA_2019.csv.gz", index_col=0).rename(columns={"status": "outcome"})
    study = create_study(table)
    as_read = {"abundance": {"taxa": "as-read"}, "prevalence": {"taxa": 0}}
    changes = [as_read, {}, {"prevalence": {"taxa": 0.6}}, {"ignore": ["taxa"]}]
    assert list_verdicts(*((study, values) for values in changes)) == [False, False, False, True]


def test_the_command_warns_before_the_analysis(table, tmp_path, capsys, monkeypatch):
    table.to_csv(tmp_path / "cohort.csv", index=False)
    flags = ["--outcome", "outcome", "--methods", "evidence", "--out", str(tmp_path / "first")]
    assert run_command(["run", str(tmp_path / "cohort.csv"), *flags], write_report=None) == 0
    printed = []

    def analyze(*arguments, **keywords):
        printed.append(capsys.readouterr().err)
        return engine.analyze(*arguments, **keywords)

    monkeypatch.setattr("engine.cli.run.analyze", analyze)
    for flag in "--log", "--involving":
        words = ["run", str(tmp_path / "first/analysis.featint"), flag, "m0", "--out", str(tmp_path / flag)]
        assert run_command(words, write_report=None) == 0
    assert [POST_HOC_WARNING in text for text in printed] == [False, True]
