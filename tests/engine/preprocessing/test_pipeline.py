import numpy as np
import pandas as pd
import pytest

from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.preprocessing import (
    ID_STEM,
    find_subject_columns,
    get_outcome_reset,
    prepare_second_cohort,
    read_outcome,
    reconcile_settings,
    summarize_preprocessing,
)
from engine.settings import Settings

SHAPES = {
    "gut_cirrhosis_qin2014.csv": (130, 119, "Cirrhosis"),
    "gut_metabolites_crc_sinha2016.csv.gz": (131, 616, "CRC"),
    "gut_nutrients_bmiclass_colombia2020.csv.gz": (410, 139, None),  # without 11 rare taxa and a chloroplast
    "gut_diet_bmi_combo2011.csv": (96, 47, None),  # without 42 rare taxa
    "metab_gastric_ST001047.csv": (83, 149, "GC"),
    "uci_parkinsons.csv": (195, 22, "parkinsons"),
    "uci_wdbc.csv": (569, 30, "malignant"),
    "clinical_birthwt.csv": (189, 16, None),
    "clinical_pbc_stage.csv": (312, 15, None),
    "gametes_2way.csv": (1600, 20, "1"),
}


@pytest.mark.parametrize("name", SHAPES)
def test_public_tables_keep_their_shape(shared, prepare_dataset, name):
    dataset = prepare_dataset(read_study([shared / "data/tables" / name]))
    assert (*dataset.features.values.shape, dataset.outcome.event) == SHAPES[name]
    assert dataset.patient_count == (32 if "parkinsons" in name else len(dataset.samples))


def test_values_are_preserved_and_input_is_not_mutated(table, prepare_dataset):
    table.loc["s3", "a"] = np.nan
    before = table.copy()
    features = prepare_dataset(table).features
    assert features.values.flags.f_contiguous
    np.testing.assert_array_equal(np.where(features.missing, np.nan, features.values), table[["a", "b", "c"]])
    assert features.values[3, 0] == table["a"].median()
    pd.testing.assert_frame_equal(table, before)


def test_exclusions_are_counted(table, prepare_dataset):
    table = table.assign(
        same=1, sparse=[1, 2] * 10 + [np.nan] * 40, prose=[f"word {c}" for c in map(chr, range(256, 376, 2))]
    )
    table.loc[["s0", "s1"], "outcome"] = np.nan
    table.loc["s5", "b"] = np.nan
    dataset = prepare_dataset(table, leave_out_samples=("s9",), ignore=("c",))
    assert (dataset.features.names, len(dataset.samples)) == (("a", "b"), 57)
    notes = " ".join(dataset.notes)
    for words in (
        "2 samples set aside, without an outcome",
        "constant: “same”",
        "empty: “sparse”",
        "“prose”",
        "1 missing",
    ):
        assert words in notes
    counts = summarize_preprocessing(create_study(table), Settings(outcome="outcome"))
    assert (counts.sample_count, counts.feature_count, counts.missing_count) == (58, 3, 1)


def test_imputation_is_independent_of_outcome(table, prepare_dataset):
    table.iloc[::4, 0] = np.nan
    table["diet"] = ["fish", None, "meat", "meat"] * 15
    first, second = (prepare_dataset(table.assign(outcome=y)).features for y in (table["outcome"], [0, 0, 1] * 20))
    np.testing.assert_array_equal(first.values, second.values)
    assert first.levels[3][int(first.values[1, 3])] == "meat"


def test_types_missing_codes_and_rare_levels(table, prepare_dataset):
    table = table.assign(
        race=[1, 2, 3, 9] * 15, town=["x"] * 30 + ["y"] * 27 + list("pqr"), dose=["1", "2", "two"] * 20
    )
    features = prepare_dataset(
        table, types={"race": "category", "dose": "number"}, column_missing={"race": "9; 99"}
    ).features
    assert features.levels == {3: ("1", "2", "3"), 4: ("x", "y", "other (rare)")}
    assert features.missing.sum(axis=0).tolist() == [0, 0, 0, 15, 0, 20]


def test_rows_missing_covariate_or_subject_are_excluded(table, prepare_dataset):
    table["who"] = np.repeat(np.arange(20.0), 3)
    table.loc["s0", "who"] = table.loc["s1", "c"] = np.nan
    dataset = prepare_dataset(table, covariates=("c",), subject="who")
    assert (dataset.samples[0], dataset.features.names, dataset.covariates.names) == ("s2", ("a", "b"), ("c",))
    assert dataset.subjects[:5].tolist() == [0, 1, 1, 1, 2]


def test_subject_is_detected_unless_independent(table, prepare_dataset):
    table["Patient ID"] = np.repeat(np.arange(20), 3)
    assert (prepare_dataset(table).patient_count, prepare_dataset(table).features.names) == (20, ("a", "b", "c"))
    assert prepare_dataset(table, independent=True).subjects is None


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([f"P{row // 3}_v{row % 3}" for row in range(60)], (ID_STEM,)),
        ([f"{row // 2}{'ab'[row % 2]}" for row in range(60)], (ID_STEM,)),
        ([f"sample_{row}" for row in range(60)], ()),
        ([f"site{row % 3}-{row // 3}" for row in range(60)], ()),
        ([f"{row}_1" for row in range(60)], ()),
    ],
)
def test_subjects_within_ids(table, ids, expected):
    table = table.set_axis(ids).assign(child=[0, 1, 2, 3] * 15, sex=["f", "m"] * 30, stage=["T1", "T2", "T3"] * 20)
    assert find_subject_columns(create_study(table), Settings(outcome="outcome")) == expected


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ignore": ("a", "b")}, "needs two features"),
        ({"ignore": ("aa",)}, "Did you mean “a”"),
        ({"covariates": ("outcome",)}, "two roles"),
        ({"covariates": ("age",)}, "no column named “age”"),
        ({"subject": "who"}, "no column named “who”"),
        ({"leave_out_samples": ("t1",)}, "no sample “t1”"),
        ({"rank": {"gut": "genus"}}, "no block named “gut”"),
        ({"rank": {"table": "genus"}}, "no taxonomy"),
        ({"log": ("outcome",)}, "is the outcome"),
    ],
)
def test_no_setting_is_silently_ignored(table, prepare_dataset, settings, cause):
    with pytest.raises(InputError, match=cause):
        prepare_dataset(table, **settings)


def test_an_infinite_value_is_named(table, prepare_dataset, load_tables):
    table.loc["s7", "b"] = np.inf
    for source in table, load_tables(lab=table):
        with pytest.raises(InputError, match="row “s7”, column “b” is infinite"):
            prepare_dataset(source)
    assert prepare_dataset(table, column_missing={"b": "inf"}).features.missing[7, 1]


def test_reconciliation_drops_absent_columns(table):
    settings = Settings(outcome="y", event="1", ignore=("a", "z"), types={"z": "number"}, rank={"gut": "genus"})
    assert settings.replace_values(**reconcile_settings(create_study(table), settings)) == Settings(ignore=("a",))


def test_repeated_index_is_subject_unless_from_concat(table, prepare_dataset):
    patients = [f"P{row // 2}" for row in range(60)]
    visits = pd.MultiIndex.from_arrays([patients, [1, 2] * 30], names=["patient", "visit"])
    for index in patients, visits:
        dataset = prepare_dataset(table.set_axis(index))
        assert (dataset.features.names, len(set(dataset.subjects))) == (("a", "b", "c"), 30)
    assert prepare_dataset(table.set_axis([*range(30)] * 2)).subjects is None


@pytest.mark.parametrize(
    ("control", "case"),
    [("F", "T"), ("FALSCH", "WAHR"), ("Lean", "Obese"), ("low", "high"), ("CTRL1", "PD"), ("Healthy", "Non-Hodgkin")],
)
def test_case_is_event_even_as_majority_class(table, prepare_dataset, control, case):
    assert prepare_dataset(table.assign(outcome=[control, case, case] * 20)).outcome.event == case


def test_outcome_copy_with_errors_is_reported_as_leakage(table, prepare_dataset, load_tables):
    errors = table[["outcome"]].assign(outcome=table["outcome"].where(np.arange(60) > 9, 0), d=np.arange(60) % 7)
    assert "read off “outcome (lab)”" in prepare_dataset(load_tables(clinic=table, lab=errors)).notes[-1]


def test_a_genus_can_be_ignored_or_adjusted_for_in_both_cohorts(table, prepare_dataset, load_tables):
    names = [f"k__Bacteria;p__P;c__C;o__O;f__F;g__{genus}" for genus in ("Blautia", "Dorea", "Roseburia")]
    gut = pd.DataFrame(np.random.default_rng(0).integers(1, 99, (60, 3)), table.index, names)
    study = load_tables(gut=gut, clinic=table)
    settings = {"ignore": ("Dorea",), "covariates": ("Blautia", "a")}
    dataset = prepare_dataset(study, **settings)
    assert (dataset.features.names, dataset.covariates.names) == (("Roseburia", "b", "c"), ("Blautia", "a"))
    np.testing.assert_allclose(dataset.covariates.values[:, 0], gut[names[0]] / gut.sum(axis=1))
    second = prepare_second_cohort(study, dataset, Settings(outcome="outcome", **settings))
    np.testing.assert_allclose(second.covariates.values, dataset.covariates.values)
    with pytest.raises(InputError, match="Blautia"):
        prepare_dataset(study, ignore=("Blautya",))


def test_class_counts_exclude_samples_absent_from_feature_file(table, load_tables):
    study = load_tables(clinic=table[["a", "outcome"]], lab=table[["b", "c"]].iloc[:50])
    assert len(read_outcome(study, Settings(outcome="outcome")).values) == 50


def test_lambda_is_reset_with_outcome():
    assert Settings(outcome="bmi", lam=2.5).replace_values(**get_outcome_reset()) == Settings()
    study = create_study(pd.DataFrame({"a": [1.0, 2, 3], "b": [3.0, 1, 2]}))
    assert Settings(lam=2.5).replace_values(**reconcile_settings(study, Settings(lam=2.5))).lam == 2.5
