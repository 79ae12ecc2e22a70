import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.stats.proportion import confint_proportions_2indep

import engine
from benchmarks.trial_calibration import simulate_trial
from engine.examples import EXAMPLES
from engine.examples.trial import PLANTED_MODIFIER
from engine.explain import check_in_second_cohort, explain
from engine.export import write_results
from engine.io.dataframes import create_study
from engine.preprocessing.treatment import guess_reference, suggest_treatment
from engine.project import Project, open_project, save_project
from engine.results.post_hoc import SearchHistory
from engine.settings import Settings

INTERVAL = ["effect", "ci_lower", "ci_upper"]


def analyse_trial(table, outcome="outcome", **settings):
    defaults = {"treatment": "arm", "methods": ["evidence"], "time": "time" if "time" in table else None}
    return engine.analyze(table, outcome, threads=1, **defaults | settings)


def select_effects(result, arm, feature):
    table = result.outputs["treatment"].subgroups
    return table[(table["arm"] == arm) & (table["feature"] == feature)].set_index("subgroup")


@pytest.fixture(scope="module")
def colon(shared):
    return pd.read_csv(shared / "data/survival/colon.csv", index_col=0)


@pytest.fixture(scope="module")
def colon_result(colon):
    return analyse_trial(colon, "death", time="days", treatment="rx")


def test_the_table_has_the_documented_columns_and_starts_with_the_overall_effects(colon_result):
    table = colon_result.treatment_effects
    assert list(table) == ["arm", "feature", "subgroup", "n", *INTERVAL, "p_interaction", "q"]
    assert table[["arm", "feature", "n"]][:2].to_numpy().tolist() == [["Lev", "", 625], ["Lev+5FU", "", 619]]
    assert "Lev+5FU against Obs: hazard ratio 0.69 (95% CI 0.55 to 0.87). No interaction" in colon_result.headline
    assert colon_result.search.pair_count == 10


def test_hazard_ratios_match_statsmodels(colon, colon_result):
    table = colon.query("rx != 'Lev'").assign(t=lambda rows: 1 * (rows.rx != "Obs"))
    overall = PHReg.from_formula("days ~ t", table, status="death", ties="efron").fit()
    expected = np.exp([overall.params[0], *overall.conf_int()[0]])
    np.testing.assert_allclose(select_effects(colon_result, "Lev+5FU", "")[INTERVAL], [expected], rtol=1e-6)
    design = np.column_stack([table.t * (table.sex == "female"), table.t * (table.sex == "male"), table.sex == "male"])
    by_sex = PHReg(table.days, design.astype(float), table.death, ties="efron").fit()
    expected = np.exp(np.column_stack([by_sex.params, by_sex.conf_int()])[:2])
    effects = select_effects(colon_result, "Lev+5FU", "sex").loc[["female", "male"]]
    np.testing.assert_allclose(effects[INTERVAL], expected, rtol=1e-6)


def test_interactions_match_the_reference_values(shared, colon_result):
    references = json.loads((shared / "data/survival/reference.json").read_text())
    byar = pd.read_csv(shared / "data/survival/byar_prostate.csv", index_col=0)
    result = analyse_trial(byar, "death", time="months", treatment="rx")
    by_formula = {row["formula"]: row for row in references}
    for effects, expected in (
        (select_effects(colon_result, "Lev+5FU", "sex").loc[["female", "male"]], references[0]),
        (select_effects(result, "1", "bm"), by_formula["rx*bm"]),
    ):
        assert np.diff(np.log(effects["effect"]))[0] == pytest.approx(expected["coef"], abs=1e-6)
        assert effects["p_interaction"].iloc[0] == pytest.approx(expected["p"], rel=1e-5)
    assert select_effects(result, "1", "age")["p_interaction"].iloc[0] == pytest.approx(by_formula["rx*age"]["p"], 1e-5)


def test_oestrogen_by_age_is_confirmed_in_the_byar_trial(shared):
    byar = pd.read_csv(shared / "data/survival/byar_prostate.csv", index_col=0)
    result = analyse_trial(byar, "death", treatment="rx")
    assert "age" in result.interactions["feature_2"][result.is_confirmed].tolist()


def test_arms_are_never_pooled_in_patterns_or_explanations(colon, colon_result):
    assert colon_result.interactions["pattern"].str.contains(r"rx \(Lev(?:\+5FU)? against Obs\)").all()
    names = colon_result.dataset.features.names
    explanation = explain(colon_result, (names.index("rx"), names.index("age")))
    reference, arm = explanation.splits[0].sides
    assert reference == "Obs"
    assert set(colon["rx"].iloc[explanation.rows]) == {reference, arm}


def test_odds_ratios_and_risk_differences_match_statsmodels():
    table = simulate_trial("binary", 3, 1)
    result = analyse_trial(table, covariates=["x2"], subgroups=["x2"])
    pair = table.query("arm != 'drug B'").assign(t=lambda rows: 1 * (rows.arm == "drug A"))
    fit = smf.logit("outcome ~ C(stage) + t:C(stage) + x2", pair).fit(disp=0)
    terms = [name for name in fit.params.index if name.startswith("t:")]
    effects = select_effects(result, "drug A", "stage").sort_index()
    np.testing.assert_allclose(
        effects[INTERVAL],
        np.exp(np.column_stack([fit.params, fit.conf_int()]))[fit.params.index.isin(terms)],
        rtol=1e-6,
    )
    contrasts = np.array([(fit.params.index == term) - 1.0 * (fit.params.index == terms[0]) for term in terms[1:]])
    assert effects["p_interaction"].iloc[0] == pytest.approx(fit.wald_test(contrasts, scalar=True).pvalue, rel=1e-6)
    counts = pair.groupby("t")["outcome"].agg(["sum", "size"])
    expected = confint_proportions_2indep(*counts.loc[1], *counts.loc[0], method="newcomb")
    np.testing.assert_allclose(
        select_effects(result, "drug A", "")[["difference_lower", "difference_upper"]], [expected]
    )
    prespecified = select_effects(result, "drug A", "x2")
    assert len(prespecified) == 3 and prespecified["is_prespecified"].all() and prespecified["q"].isna().all()


def test_the_curve_matches_a_natural_spline_in_statsmodels():
    table = simulate_trial("continuous", 2, 2, "u-shaped").assign(t=lambda rows: 1 * (rows.arm == "drug A"))
    curve = analyse_trial(table.drop(columns="t")).outputs["treatment"].curves.query("feature == 'x1'")
    low, middle, high = table.x1.quantile([0.1, 0.5, 0.9])
    spline = f"cr(x1, knots=[{middle}], lower_bound={low}, upper_bound={high})"
    fit = smf.ols(f"outcome ~ 0 + {spline} + t:{spline}", table).fit()
    treated, control = (fit.predict(pd.DataFrame({"x1": curve["value"], "t": t})) for t in (1, 0))
    np.testing.assert_allclose(curve["effect"], treated - control, atol=1e-8)


def test_repeated_rows_of_a_patient_do_not_narrow_the_interval():
    table = simulate_trial("continuous", 2, 3).assign(patient=range(400))
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 400))
    repeated = pd.concat([table.assign(x12=table.x12 + row) for row in noise], ignore_index=True)
    once, thrice = (
        analyse_trial(rows, subject="patient").treatment_effects[INTERVAL][:1] for rows in (table, repeated)
    )
    np.testing.assert_allclose(thrice, once, rtol=1e-6)


@pytest.mark.parametrize("outcome", ["survival", "binary", "continuous", "ordinal", "classes"])
def test_a_modifier_is_attributed_to_its_own_arm(outcome):
    is_graded = outcome in ("ordinal", "classes")
    table = simulate_trial("continuous" if is_graded else outcome, 3, 4, "linear", 1.2, 900)
    if is_graded:
        table["outcome"] = pd.qcut(table["outcome"], 3, labels=False)
    result = analyse_trial(table, outcome_type=outcome if is_graded else None)
    assert "arm (drug A against placebo)" in result.interactions["pattern"].iloc[0]
    assert result.interactions["evidence"].iloc[0] == "confirmed"
    assert select_effects(result, "drug A", "x1")["q"].max() <= 0.05 < select_effects(result, "drug B", "x1")["q"].min()


def test_a_second_cohort_compares_the_same_two_arms():
    first, second = (simulate_trial("continuous", 3, seed, "linear", 1.2) for seed in (5, 6))
    table = check_in_second_cohort(analyse_trial(first), second.set_axis(second.index + 1000)).table
    assert table[["verdict", "samples"]].iloc[0].tolist() == ["replicated", (second.arm != "drug B").sum()]


def test_a_missing_arm_is_set_aside_and_a_subgroup_without_both_arms_has_no_effect():
    table = simulate_trial("survival", 2, 7)
    table.loc[(table.stage == "spread") & (table.arm == "placebo"), "arm"] = None
    result = analyse_trial(table)
    assert result.dataset.flow.samples_set_aside == {"without a treatment arm": table.arm.isna().sum()}
    assert select_effects(result, "drug A", "stage")["effect"].isna().to_dict() == {
        "early": False,
        "local": False,
        "spread": True,
    }


def test_prespecified_subgroups_are_listed_first_in_a_wide_table():
    table = simulate_trial("binary", 2, 8)
    table = table.join(pd.DataFrame(np.random.default_rng(0).normal(size=(400, 40))).add_prefix("noise"))
    worst = analyse_trial(table).interactions["feature_2"].iloc[-1]
    worst = "noise0" if worst == "arm" else worst
    assert analyse_trial(table, subgroups=[worst]).treatment_effects["feature"].iloc[1] == worst


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        (("Lev", "Obs"), "Obs"),
        (("0", "10", "20"), "0"),
        (("Drug", "PLACEBO"), "PLACEBO"),
        (("Usual care", "Exercise"), "Usual care"),
        (("1", "2"), None),
        (("A", "B"), None),
        (("placebo", "control", "drug"), None),
        (("drug + placebo", "drug + booster"), None),
    ],
)
def test_the_reference_is_guessed_only_from_one_clear_name(arms, expected):
    assert guess_reference(arms) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"treatment": "sex"}, "not clear which arm"),
        ({"reference": "sham"}, "No analysed sample is in the arm"),
        ({"treatment": "x1"}, "400 distinct values"),
        ({"treatment": None, "reference": "placebo"}, "no treatment"),
        ({"covariates": ["arm"]}, "two roles"),
        ({"subgroups": ["sexx"]}, "Did you mean “sex”"),
        ({"pairs": [("x1", "x2")]}, "without the treatment"),
    ],
)
def test_unusable_settings_name_their_cause(settings, message):
    with pytest.raises(engine.InputError, match=message):
        analyse_trial(simulate_trial("binary", 2, 9), **settings)


def test_a_treatment_search_is_post_hoc_only_after_a_look():
    table = simulate_trial("continuous", 2, 10)
    study, trial = create_study(table), analyse_trial(table)
    assert suggest_treatment(study, Settings(outcome="outcome")) == "arm"
    assert not SearchHistory().record_search(trial, study).chosen_after_look
    history = SearchHistory()
    history.record_search(analyse_trial(table, treatment=None), study)
    assert history.record_search(trial, study).chosen_after_look


def test_the_example_finds_its_modifier_and_is_stored_and_exported(tmp_path):
    example = EXAMPLES["trial"]
    study = example.load()
    result = engine.analyze(study, example.outcome, methods=["evidence"], **example.settings)
    assert result.interactions["feature_2"][result.is_confirmed].tolist() == [PLANTED_MODIFIER]
    save_project(Project(study, result.settings, result), tmp_path / "trial.featint")
    stored = open_project(tmp_path / "trial.featint").result
    pd.testing.assert_frame_equal(stored.treatment_effects, result.treatment_effects)
    assert stored.headline == result.headline
    write_results(stored, tmp_path / "out")
    exported = pd.read_csv(tmp_path / "out/treatment_effects.csv")
    np.testing.assert_allclose(exported[INTERVAL], result.treatment_effects[INTERVAL])
