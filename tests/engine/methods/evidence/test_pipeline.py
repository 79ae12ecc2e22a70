import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
import engine.stats.additive.triples
from benchmarks import evidence_cohorts as cohorts
from engine.errors import InputError
from engine.examples import EXAMPLES
from engine.methods.evidence.pipeline import ALPHA_FRACTION


def run_evidence(table, outcome="outcome", **settings):
    return engine.analyze(table, outcome, methods=["evidence"], **{"threads": 1} | settings)


def get_confirmed_sets(result):
    names = result.dataset.features.names
    rows = np.flatnonzero(result.findings.rows["evidence"] == "confirmed")
    return [{names[member] for member in result.members_of(row)} for row in rows]


def simulate_uniform_table(effect, samples=800, seed=100):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((samples, 6)), columns=list("ABCDEF"))
    return table.assign(outcome=effect(table) + 0.4 * rng.standard_normal(samples))


@pytest.mark.parametrize("shape", cohorts.SHAPES)
@pytest.mark.parametrize("kind", cohorts.BOTH)
def test_a_planted_pair_of_any_shape_comes_first(shape, kind):
    cohort = cohorts.simulate_pair(np.random.default_rng(100), kind, 2500, shape)
    assert get_confirmed_sets(run_evidence(cohort.table))[0] == cohort.planted


def test_false_positive_rate_is_controlled():
    false_positives = []
    for index, (kinds, simulate) in enumerate(cohorts.WITHOUT_INTERACTION.values()):
        for kind in kinds:
            cohort = simulate(np.random.default_rng([100, index]), kind)
            false_positives.append(
                any(
                    found != cohort.planted
                    for found in get_confirmed_sets(run_evidence(cohort.table, **cohort.settings))
                )
            )
    assert sum(false_positives) <= 4


@pytest.mark.parametrize(
    ("effect", "pattern"),
    [
        (lambda t: (t.A > 0.5) & (t.B > 0.5), "higher when both are high"),
        (lambda t: -1.0 * ((t.A > 0.7) & (t.B < 0.4)), "lower when A is high and B is low"),
        (lambda t: (t.A > 0.5) ^ (t.B > 0.5), "higher when one is high and the other low"),
        (
            lambda t: np.where(t.B > 0.5, 1.5 + (t.A > 0.5), -1.0 * (t.A > 0.5)),
            "the effect of A reverses with B: positive when high, negative when low",
        ),
        (lambda t: (t.A > 0.5) * (0.8 + (t.B > 0.5)) + 3 * (t.B > 0.5), "the effect of A is stronger when B is high"),
        (lambda t: t.A.between(0.22, 0.78) & (t.B > 0.5), "higher when A is mid-range and B is high"),
    ],
)
def test_pattern_describes_the_interaction(effect, pattern):
    assert run_evidence(simulate_uniform_table(effect)).findings.rows["pattern"][0] == pattern


def test_cut_points_are_found_in_the_units_of_the_data():
    table = simulate_uniform_table(lambda t: 1.5 * ((t.A > 0.71) & (t.B < 0.37))).assign(A=lambda t: 100 * t.A)
    row = run_evidence(table[[*"FEDCBA", "outcome"]]).findings.rows.iloc[0]
    assert (row.member_1, row.member_2, row.direction) == (4, 5, -1)
    np.testing.assert_allclose([row.cut_1, row.cut_2 / 100], [0.37, 0.71], atol=0.04)


def test_a_level_of_a_categorical_feature_can_gate_another_feature():
    table = simulate_uniform_table(lambda t: (t.A > 0.75) & (t.B > 0.5))
    table["A"] = np.array(["north", "south", "west", "east"])[(4 * table.A).astype(int)]
    result = run_evidence(table)
    assert get_confirmed_sets(result) == [{"A", "B"}]
    assert result.findings.rows["pattern"][0] == "higher when A is east and B is high"


def test_a_feature_with_two_values_is_described_by_them():
    table = simulate_uniform_table(lambda t: (t.A > 0.5) & (t.B > 0.5))
    findings = run_evidence(table.assign(A=(table.A > 0.5).astype(int))).findings
    assert findings.rows["pattern"][0] == "higher when A is 1 and B is high"
    assert findings.main_effects.set_index("feature").direction["A"] == "higher when it is 1"


def test_with_several_classes_the_pattern_names_the_class():
    table = simulate_uniform_table(lambda t: (t.A > 0.5) & (t.B > 0.5))
    table["outcome"] = np.where(table.outcome > 0.6, "colitis", np.where(table.index % 2, "healthy", "polyps"))
    result = run_evidence(table)
    row = result.findings.rows.iloc[0]
    assert (row.evidence, row.pattern) == ("confirmed", "colitis: higher when both are high")
    assert result.dataset.outcome.levels[row.level] == "colitis"


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (lambda y: np.digitize(y, [0, 0.5, 1]), {"outcome_type": "ordinal"}),
        (np.exp, {}),
        (lambda y: np.exp(1.5 * y).round(), {"outcome_type": "numeric"}),
        (lambda y: y.clip(0.2), {}),
    ],
)
def test_an_interaction_is_found_in_graded_skewed_and_floored_outcomes(change, settings):
    table = simulate_uniform_table(lambda t: (t.A > 0.5) ^ (t.B > 0.5))
    assert get_confirmed_sets(run_evidence(table.assign(outcome=change(table.outcome)), **settings))[0] == {"A", "B"}


def test_interaction_is_found_with_clustering_missing_values_and_a_covariate():
    table = simulate_uniform_table(lambda t: ((t.A > 0.5) ^ (t.B > 0.5)) + t.F**2, samples=450)
    table["outcome"] += np.repeat(np.random.default_rng(101).normal(0, 0.5, 150), 3)
    table["patient"] = np.repeat(np.arange(150), 3).astype(str)
    table.loc[::7, "A"] = np.nan
    assert get_confirmed_sets(run_evidence(table, subject="patient", covariates=["F"])) == [{"A", "B"}]


def test_proxies_are_listed_under_their_lead():
    table = simulate_uniform_table(lambda t: ((t.A > 0.5) ^ (t.B > 0.5)) + 0.7 * ((t.C > 0.5) ^ (t.D > 0.5)))
    table["E"] = table.A + np.random.default_rng(101).normal(0, 0.1, len(table))
    result = run_evidence(table)
    rows = result.findings.rows
    assert get_confirmed_sets(result) == [{"A", "B"}, {"C", "D"}]
    assert (rows["evidence"][1], rows["lead"][1], result.members_of(1)) == ("look-alike", 0, (1, 4))


def test_every_pair_has_a_row_and_a_p():
    findings = run_evidence(cohorts.simulate_pair(np.random.default_rng(100), "binary", 400, "product").table).findings
    rows = findings.rows
    assert len(rows[["member_1", "member_2"]].drop_duplicates()) == len(rows) == findings.pairs_tested == 780
    assert (rows.member_1 < rows.member_2).all()
    assert rows.p.between(0, 1).all()
    assert 0 < rows.full_test.mean() < rows.p[~rows.full_test].min() < 0.2
    assert (rows.q[~rows.full_test] == 1).all()
    assert (rows.q >= rows.p).all()
    assert rows.q[rows.lead < 0].is_monotonic_increasing
    assert ((rows.q <= 0.05) == (rows.evidence == "confirmed")).all()


@pytest.mark.parametrize(("repeats", "order"), [(1, 2), (5, 2), (1, 3)])
def test_the_p_of_screened_rows_is_conservative(repeats, order):
    rng = np.random.default_rng(300)
    table = pd.DataFrame(rng.standard_normal((100, 71))).add_prefix("f").rename(columns={"f70": "outcome"})
    table = table.assign(patient=[f"p{row}" for row in range(100)]).iloc[np.repeat(np.arange(100), repeats)]
    settings = {"subject": "patient"} if repeats > 1 else {}
    table = table if settings else table.drop(columns="patient")
    p = run_evidence(table.reset_index(drop=True), order=order, **settings).interactions.p
    assert p.between(0, 1).all()
    for level in (0.01, 0.05, 0.5):
        assert (p <= level).mean() <= level
    assert (p <= 0.5).mean() > 0.025


def test_a_narrower_search_corrects_for_fewer_pairs():
    table = cohorts.simulate_pair(np.random.default_rng(100), "numeric", 400, "exactly one high").table
    searches = [
        {},
        {"involving": "f5"},
        {"between": ["f5", "f6"], "against": ["f6", "f10"]},
        {"pairs": [("f10", "f5")]},
    ]
    found = [run_evidence(table, **search).findings for search in searches]
    assert (
        [len(findings.rows) for findings in found] == [findings.pairs_tested for findings in found] == [780, 39, 3, 1]
    )
    assert (np.diff([findings.rows.q[0] for findings in found]) < 0).all()
    assert (np.diff([findings.detectable_p for findings in found]) > 0).all()
    assert found[-1].rows.q[0] == pytest.approx(found[-1].rows.p[0] / ALPHA_FRACTION)


def test_result_is_invariant_to_column_order_and_thread_count():
    table = cohorts.simulate_pair(np.random.default_rng(100), "binary", 400, "both high").table.assign(
        twin=lambda t: t.f5
    )
    first, second = run_evidence(table).interactions, run_evidence(table.iloc[:, ::-1], threads=3).interactions
    assert (first.feature_1 == second.feature_2).all()
    pd.testing.assert_frame_equal(first[["p", "q", "evidence"]], second[["p", "q", "evidence"]], check_exact=True)


def test_a_triple_with_no_lower_order_signal_is_confirmed():
    cohort = cohorts.simulate_triple(np.random.default_rng(100))
    result = run_evidence(cohort.table, **cohort.settings)
    assert get_confirmed_sets(result) == [cohort.planted]
    assert (result.findings.triples_tested, len(result.findings.rows)) == (1140, 1140 + 190)


def test_three_interacting_pairs_are_no_triple():
    result = run_evidence(simulate_uniform_table(lambda t: 4 * (t.A * t.B + t.B * t.C - t.A * t.C)), order=3)
    assert sorted(map(sorted, get_confirmed_sets(result))) == [["A", "B"], ["A", "C"], ["B", "C"]]


def test_large_triple_search_is_restricted_by_main_effects(monkeypatch):
    monkeypatch.setattr(engine.stats.additive.triples, "MAX_TRIPLE_WORK", 1)
    rng = np.random.default_rng(100)
    table = pd.DataFrame(rng.random((800, 30))).add_prefix("x")
    table["outcome"] = 2 * (table[["x7", "x18", "x29"]] > 0.5).all(axis=1) + rng.normal(0, 0.5, 800)
    result = run_evidence(table, order=3)
    assert result.findings.triples_tested == 120
    assert {"x7", "x18", "x29"} in get_confirmed_sets(result)
    assert any("among the 10 features" in note for note in result.notes)


def test_main_effects_have_a_direction_and_are_adjusted():
    table = simulate_uniform_table(lambda t: t.A - t.B - 4 * (t.C - 0.5) ** 2 + 2 * t.F)
    table["D"] = table.F + 0.3 * table.D
    assert run_evidence(table).findings.main_effects.set_index("feature").q["D"] < 1e-6
    effects = run_evidence(table, covariates=["F"]).findings.main_effects
    assert dict(effects.loc[effects.q < 0.01, ["feature", "direction"]].to_numpy()) == {
        "A": "higher when it is high",
        "B": "lower when it is high",
        "C": "higher when it is mid-range",
    }


@pytest.mark.parametrize("effect", [lambda t: t.A, lambda t: t.A + 3 * t.B, lambda t: (t.A + t.B > 1).astype(int)])
def test_an_additive_outcome_with_no_noise_gives_no_finding(effect):
    assert get_confirmed_sets(run_evidence(simulate_uniform_table(effect).assign(outcome=effect))) == []


@pytest.mark.filterwarnings("error")
@given(st.integers(100, 10_000), st.sampled_from([6, 12, 25, 110]), st.sampled_from([2, 3, 1000]), st.booleans())
def test_tiny_and_degenerate_tables_give_valid_numbers(seed, samples, levels, adjusted):
    rng = np.random.default_rng(seed)
    plain = rng.standard_normal(samples)
    table = pd.DataFrame(
        {
            "plain": plain,
            "twin": plain,
            "huge": 1e200 * rng.standard_normal(samples),
            "once": np.arange(samples) == 0,
            "gappy": np.where(np.arange(samples) % 4, rng.integers(0, 3, samples), np.nan),
            "kind": rng.choice(list("abc"), samples),
            "age": rng.random(samples),
            "who": (np.arange(samples) // 3).astype(str),
            "outcome": rng.permutation(samples) % levels,
        }
    )
    settings = {"covariates": ["age"], "subject": "who"} if adjusted else {"ignore": ["who"], "independent": True}
    try:
        findings = run_evidence(table, order=3, **settings).findings
    except InputError:
        assert samples < 25
        return
    assert findings.rows.q.between(0, 1).all()
    assert findings.main_effects.p.between(0, 1).all()


@pytest.mark.parametrize("outcome", ["Hay fever", "Severity"])
def test_the_hay_fever_example_gives_its_planted_pair_alone(outcome):
    assert get_confirmed_sets(run_evidence(EXAMPLES["hay-fever"].load(), outcome)) == [{"Ruminococcus", "Copper (mg)"}]


@pytest.mark.parametrize(("name", "expected"), [("gametes_2way", [{"P1", "P2"}]), ("uci_wdbc", [])])
def test_public_tables_give_the_expected_findings(shared, name, expected):
    assert (
        get_confirmed_sets(run_evidence(pd.read_csv(shared / "data" / "tables" / f"{name}.csv", index_col=0)))
        == expected
    )


def test_dataset_is_not_mutated():
    table = simulate_uniform_table(lambda t: 4 * t.A * t.B)
    table.loc[::7, "A"] = np.nan
    result = run_evidence(table)
    assert get_confirmed_sets(result) == [{"A", "B"}]
    assert np.isfinite(result.dataset.features.values).all()
