import numpy as np
import pandas as pd
import pytest

import engine
from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.preprocessing import prepare, read_outcome, summarize_preprocessing
from engine.preprocessing.duplicate_rows import find_duplicates
from engine.preprocessing.samples import DUPLICATE_REASON
from engine.settings import Settings


def make_table(values, rng):
    return pd.DataFrame(values).add_prefix("x").assign(outcome=rng.integers(0, 2, len(values)))


def append_copies(table, count):
    return pd.concat([table, table.iloc[:count]], ignore_index=True)


def prepare_table(table, **settings):
    return prepare(create_study(table), Settings(outcome="outcome", **settings))


def simulate_correlated(rng, row_count, column_count, correlation):
    shared, own = rng.normal(size=(row_count, 1)), rng.normal(size=(row_count, column_count))
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * own


def simulate_derived(rng):
    height, weight = rng.normal(170, 8, 1000).round(), rng.normal(75, 12, 1000).round()
    derived = height / 2.54, weight * 2.2, weight / height**2, (height * weight) ** 0.5, (weight - 75) ** 2
    return np.column_stack([height, weight, *derived])


@pytest.fixture
def simulate_noise():
    rng = np.random.default_rng(0)
    return make_table(rng.normal(size=(150, 20)), rng)


@pytest.mark.parametrize("copy_count", [1, 75])
@pytest.mark.parametrize(
    "simulate",
    [
        lambda rng: rng.normal(size=(150, 5)),
        lambda rng: rng.normal(size=(150, 20)).round(1),
        lambda rng: simulate_correlated(rng, 150, 20, 0.9),
        lambda rng: np.where(rng.random((150, 20)) < 0.25, np.nan, rng.normal(size=(150, 20))),
        lambda rng: rng.integers(1, 500, (150, 300)) * (rng.random((150, 300)) < 0.2),
        lambda rng: rng.binomial(2, 0.3, (150, 200)),
    ],
    ids=["few", "rounded", "correlated", "missing", "sparse", "genotypes"],
)
def test_pasted_rows_are_removed(simulate, copy_count):
    rng = np.random.default_rng(1)
    table = make_table(simulate(rng), rng)
    actual, expected = prepare_table(append_copies(table, copy_count)), prepare_table(table)
    np.testing.assert_array_equal(actual.features.values, expected.features.values)
    assert actual.flow.samples_set_aside == {DUPLICATE_REASON: copy_count}
    assert actual.subjects is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "simulate",
    [
        lambda rng: rng.integers(0, 2, (2000, 18)),
        lambda rng: simulate_correlated(rng, 1000, 60, 0.8) > 0,
        lambda rng: np.clip(simulate_correlated(rng, 1000, 30, 0.8).round(), -2, 2),
        lambda rng: np.maximum(simulate_correlated(rng, 500, 40, 0.7), 0.5),
        lambda rng: rng.poisson(0.03, (1000, 100)),
        lambda rng: np.repeat(rng.integers(0, 30, (300, 2)), 10, axis=1) * rng.random(20),
        lambda rng: rng.normal(size=(3000, 3)).round(1),
        simulate_derived,
    ],
    ids=["binary", "linked", "likert", "detection limit", "sparse", "redundant", "rounded", "derived"],
)
def test_rows_equal_by_chance_are_kept(simulate, seed):
    rng = np.random.default_rng(seed)
    table = make_table(simulate(rng).astype(float), rng)
    assert table.drop(columns="outcome").duplicated().any()
    dataset = prepare_table(table)
    assert len(dataset.samples) == dataset.patient_count == len(table)


@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize("ids", ["same", "new", "none"])
def test_ids_and_dates_do_not_hide_copies(simulate_noise, tmp_path, ids, independent):
    table = append_copies(simulate_noise, 75).assign(visit_date=pd.date_range("2020-01-01", periods=225))
    if ids != "none":
        table.insert(0, "patient_id", [f"P{row % 150 if ids == 'same' else row:03}" for row in range(225)])
    table.to_csv(tmp_path / "cohort.csv", index=False)
    settings = Settings(outcome="outcome", independent=independent)
    for study in read_study([tmp_path / "cohort.csv"]), create_study(table):
        dataset = prepare(study, settings)
        assert dataset.patient_count == len(dataset.samples) == 150
        assert summarize_preprocessing(study, settings).sample_count == len(read_outcome(study, settings).values) == 150
        assert any(f"75 samples set aside, {DUPLICATE_REASON}" in str(note) for note in dataset.notes)


@pytest.mark.parametrize("id_count", [150, 225])
def test_copies_in_joined_files_are_removed(simulate_noise, tmp_path, id_count):
    table = (
        append_copies(simulate_noise, 75).set_axis([f"S{row % id_count:03}" for row in range(225)]).rename_axis("id")
    )
    table.iloc[:, :10].to_csv(tmp_path / "first.csv")
    table.iloc[:id_count, 10:].to_csv(tmp_path / "second.csv")
    study = read_study([tmp_path / "first.csv", tmp_path / "second.csv"])
    assert len(prepare(study, Settings(outcome="outcome")).samples) == 150


def test_duplicates_are_detected_with_and_without_ignored_columns(simulate_noise):
    table = append_copies(simulate_noise.assign(a=simulate_noise["x0"] > 0, b=simulate_noise["x1"] > 0), 75)
    assert len(prepare_table(table, ignore=tuple(simulate_noise.columns[:20])).samples) == 150
    assert len(prepare_table(table.assign(extra=np.sin(np.arange(225))), ignore=("extra",)).samples) == 150


def test_copies_with_different_outcomes_are_kept_as_one_patient(simulate_noise):
    table = append_copies(simulate_noise, 75)
    table.loc[150, "outcome"] = 1 - table.loc[0, "outcome"]
    dataset = prepare_table(table, independent=True)
    assert (len(dataset.samples), dataset.patient_count) == (151, 150)
    assert dataset.subjects[0] == dataset.subjects[150]
    assert any("different outcomes" in str(note) for note in dataset.notes)


def test_repeated_samples_and_technical_replicates_are_kept(simulate_noise):
    rng = np.random.default_rng(2)
    baseline = simulate_noise.iloc[np.repeat(np.arange(50), 3)].rename_axis("patient").reset_index()
    for table in (
        baseline.assign(marker=rng.normal(size=150)),
        baseline.assign(outcome=rng.integers(0, 2, 150)),
        baseline.assign(x0=baseline["x0"] + rng.normal(0, 1e-3, 150)),
    ):
        dataset = prepare_table(table, subject="patient")
        assert (len(dataset.samples), dataset.patient_count) == (150, 50)


def test_pasted_noise_gives_the_q_values_of_the_original(simulate_noise):
    tables = simulate_noise, append_copies(simulate_noise, 75)
    expected, actual = (engine.analyze(table, "outcome", methods=["evidence"]).interactions["q"] for table in tables)
    pd.testing.assert_series_equal(actual, expected)


@pytest.mark.parametrize("name", ["interactions/glow500.csv", "survival/colon.csv", "survival/byar_prostate.csv"])
def test_a_pasted_block_of_coarse_clinical_rows_adds_no_patient(shared, name):
    table = pd.read_csv(shared / "data" / name).rename(columns={"death": "outcome", "fracture": "outcome"})
    assert prepare_table(append_copies(table, len(table) // 2)).patient_count == len(table)


def test_public_tables_keep_every_row(shared):
    data = shared / "data"
    paths = [*data.glob("interactions/*.csv"), data / "tables/gametes_2way.csv", data / "tables/clinical_birthwt.csv"]
    for path in paths:
        study = read_study([path])
        rows = np.arange(len(study.ids))
        for outcome in study.names[0], study.names[-1]:
            duplicates = find_duplicates(study, Settings(outcome=outcome), rows)
            assert not duplicates.is_copy.any(), path.name
            assert (duplicates.clusters == rows).all(), path.name


@pytest.mark.parametrize("number_format", ["%.1f", "%.2f", "%.6f", "%.3g", "%.7g"])
def test_rounded_copies_are_excluded(number_format):
    rng = np.random.default_rng(0)
    table = make_table(rng.normal(size=(150, 20)) * rng.choice([1, 10, 100], 20), rng)
    copies = table.iloc[:75].map(lambda value: float(number_format % value))
    dataset = prepare_table(pd.concat([table, copies], ignore_index=True))
    assert dataset.samples == tuple(map(str, range(150)))


def test_rounded_copy_with_another_outcome_is_the_same_subject():
    rng = np.random.default_rng(0)
    table = make_table(rng.normal(size=(150, 20)), rng)
    copy = table.iloc[:1].round(2).assign(outcome=1 - table.outcome[0])
    subjects = prepare_table(pd.concat([table, copy], ignore_index=True)).subjects
    assert subjects.tolist() == [*range(150), 0]


@pytest.mark.parametrize(("column_count", "correlation"), [(2, 0), (4, 0), (6, 0.95), (20, 0.99)])
def test_distinct_rows_of_lower_precision_are_kept(column_count, correlation):
    rng = np.random.default_rng(0)
    values = simulate_correlated(rng, 1000, column_count, correlation)
    values[500:] = values[500:].round(1)
    assert len(prepare_table(make_table(values, rng)).samples) == 1000


@pytest.mark.parametrize("spelling", ["float32", "15 digits", "percent"])
def test_copies_from_another_export_are_excluded(spelling):
    rng = np.random.default_rng(0)
    values = rng.dirichlet(np.ones(20), 150) * 100 * (rng.random((150, 20)) < 0.6)
    table = make_table(values, rng)
    number_format = {"float32": "%.8g", "15 digits": "%.15g", "percent": "%.1f"}[spelling]
    copies = table.iloc[:75].astype(np.float32 if spelling == "float32" else float)
    copies = copies.map(lambda value: float(number_format % value))
    assert len(prepare_table(pd.concat([table, copies], ignore_index=True)).samples) == 150


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e12, 1e14])
def test_rows_with_a_large_offset_are_not_rounded_copies(offset):
    rng = np.random.default_rng(0)
    dataset = prepare_table(make_table(offset + rng.normal(size=(500, 8)), rng))
    assert len(dataset.samples) == 500 and dataset.subjects is None
