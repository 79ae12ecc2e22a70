import numpy as np
import pandas as pd
import pytest

import engine
from engine.errors import InputError
from engine.explain import check_in_second_cohort


def analyze_table(table, **settings):
    return engine.analyze(table, "outcome", methods=["evidence"], threads=1, **settings)


@pytest.fixture(scope="module")
def result(simulate):
    return analyze_table(simulate())


def get_verdict(replication):
    (row,) = replication.table.itertuples()
    return row


@pytest.mark.parametrize("kind", ["binary", "numeric", "ordinal", "classes"])
def test_a_real_interaction_replicates_whatever_the_order_of_the_columns(simulate, kind):
    check = check_in_second_cohort(analyze_table(simulate(kind=kind)), simulate(1, kind=kind).iloc[:, ::-1])
    row = get_verdict(check)
    assert (row.feature_1, row.feature_2, row.verdict, row.samples) == ("a", "b", "replicated", 400)
    assert row.second_low > (1 if kind in ("binary", "classes") else 0)
    assert check.headline == "1 of 1 interaction replicated in 400 other patients"
    assert check.warnings == ()


@pytest.mark.parametrize("strength", [0, -1.2])
def test_absent_or_reversed_interaction_does_not_replicate(simulate, result, strength):
    assert get_verdict(check_in_second_cohort(result, simulate(1, strength=strength))).verdict == "not replicated"


def test_a_missing_feature_is_named(simulate, result):
    check = check_in_second_cohort(result, simulate(1).drop(columns="b"))
    assert get_verdict(check).verdict == "not testable"
    assert check.warnings[0].startswith("Not in the second cohort: b.")


@pytest.mark.parametrize("factor", [100, 0.001])
def test_unit_mismatch_warns_and_is_inconclusive(simulate, result, factor):
    second = simulate(1)
    check = check_in_second_cohort(result, second.assign(a=second.a * factor))
    assert get_verdict(check).verdict == "not testable"
    assert "“a” seems to be in other units" in check.warnings[0]


def test_location_shift_is_not_a_unit_mismatch(simulate, result):
    second = simulate(1)
    assert check_in_second_cohort(result, second.assign(a=second.a * 1.5)).warnings == ()


@pytest.mark.parametrize(
    "disguise",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=0).reset_index(drop=True),
        lambda table: table.round(1),
        lambda table: table[["a", "b", "outcome"]].reset_index(drop=True),
    ],
)
def test_the_same_patients_are_refused(simulate, result, disguise):
    with pytest.raises(InputError, match="same patients"):
        check_in_second_cohort(result, disguise(simulate()))


def test_overlapping_patients_are_excluded(simulate, result):
    check = check_in_second_cohort(result, pd.concat([simulate().head(300), simulate(1, patients=200, strength=0)]))
    assert (get_verdict(check).verdict, get_verdict(check).samples) == ("not replicated", 200)
    assert "300 samples" in check.warnings[0]


def test_other_patients_may_have_the_same_ids(simulate, result):
    check = check_in_second_cohort(result, simulate(1).set_axis(simulate().index))
    assert (get_verdict(check).samples, check.warnings) == (400, ())


def test_missing_values_are_excluded(simulate, result):
    second = simulate(1)
    second.iloc[:250, 0] = np.nan
    assert get_verdict(check_in_second_cohort(result, second)).samples == 150


def test_a_result_with_nothing_confirmed_has_nothing_to_check(simulate):
    with pytest.raises(InputError, match="none to check"):
        check_in_second_cohort(analyze_table(simulate(patients=30, strength=0)), simulate(1))


def test_coincident_genotypes_are_not_overlap(simulate):
    first, second = (table.assign(**np.sign(table.iloc[:, :8] - 1)) for table in (simulate(), simulate(1)))
    result = analyze_table(first)
    assert check_in_second_cohort(result, second).warnings == ()
    with pytest.raises(InputError, match="same patients"):
        check_in_second_cohort(result, first)


def test_logged_features_and_covariates_are_prepared_as_in_the_first_cohort(simulate):
    result = analyze_table(simulate(), log=["a", "b"], covariates=["c"])
    check = check_in_second_cohort(result, simulate(1))
    assert (get_verdict(check).verdict, check.warnings) == ("replicated", ())
    with pytest.raises(InputError, match="no column “c”"):
        check_in_second_cohort(result, simulate(1).drop(columns="c"))


def test_a_table_with_none_of_the_members_is_refused(simulate, result):
    with pytest.raises(InputError, match="no column named a or b"):
        check_in_second_cohort(result, simulate(1).drop(columns=["a", "b"]))


def test_recoded_binary_feature_warns(simulate):
    first, second = (table.assign(a=(table.a > 1) * 1) for table in (simulate(), simulate(1)))
    check = check_in_second_cohort(analyze_table(first), second.assign(a=second.a + 1))
    assert get_verdict(check).verdict == "not testable"
    assert "from 0 to 1 in the first cohort, but from 1 to 2" in check.warnings[0]


def test_a_triple_with_a_category_and_repeated_samples_replicates(simulate):
    def simulate_cohort(seed, names):
        table = simulate(seed, patients=600, kind="numeric", strength=0)[["a", "b", "c", "h", "outcome"]]
        table["outcome"] += 1.5 * np.sign(table.a - 1) * np.sign(table.b - 1) * np.sign(table.h - 1)
        table["h"] = np.where(table.h > 1, *names)
        return table.assign(patient=np.arange(600) // 2)

    result = analyze_table(simulate_cohort(0, ("smoker", "never")), order=3, subject="patient")
    check = check_in_second_cohort(result, simulate_cohort(1, ("Smoker", "NEVER")))
    row = get_verdict(check)
    assert (row.feature_3, row.verdict) == ("h", "replicated")
    assert row.second_size == pytest.approx(row.first_size, rel=0.25)
    assert "300 other patients" in check.headline
