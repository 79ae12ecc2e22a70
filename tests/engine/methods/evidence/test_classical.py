import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import engine
from benchmarks.classical_power import simulate_factorial, simulate_slopes, simulate_violation
from engine.explain.product_term import compute_product_term_p
from engine.outcomes import Outcome
from engine.stats.f_test import compute_checked_f_test


def run_evidence(table, outcome="outcome", **settings):
    return engine.analyze(table, outcome, methods=["evidence"], **settings)


def run_public_table(shared, name):
    cases = json.loads((shared / "data/interactions/reference.json").read_text())
    case = next(case for case in cases if case["file"] == f"{name}.csv")
    result = run_evidence(engine.read_study([shared / "data/interactions" / case["file"]]), case["outcome"])
    pair = tuple(sorted(map(result.dataset.features.names.index, case["pair"])))
    return result, pair, case["classical_p"]


def test_factorial_experiment_gets_the_p_value_of_the_f_test():
    table = simulate_factorial(np.random.default_rng(0), 0.6)
    expected = sm.stats.anova_lm(smf.ols("outcome ~ a * b", table).fit()).loc["a:b", "PR(>F)"]
    row = run_evidence(table).interactions.iloc[0]
    assert row["p"] == row["q"] == pytest.approx(expected, rel=1e-5)


def test_joint_test_agrees_with_the_likelihood_ratio_test_and_ignores_the_level_order():
    table = simulate_slopes(np.random.default_rng(0), 0.7, is_binary=True).astype({"outcome": int})
    reduced, full = (smf.logit(f"outcome ~ a {operator} b", table).fit(disp=0).llf for operator in "+*")
    p = run_evidence(table).interactions["p"][0]
    assert np.log(p) == pytest.approx(stats.chi2.logsf(2 * (full - reduced), 5), abs=0.7)
    relabelled = table.assign(a=table["a"].astype(str).map(dict(zip("uvwxyz", "zxvywu", strict=True))))
    assert run_evidence(relabelled).interactions["p"][0] == pytest.approx(p, rel=0.02)


@pytest.mark.parametrize("violation", ["variance rises with a member", "effects multiply"])
def test_f_test_is_refused_if_its_assumptions_fail(violation):
    table = simulate_violation(np.random.default_rng(0), violation, 300)
    a, b, outcome = table.to_numpy().T
    members = np.array([a, b])
    assert compute_checked_f_test(outcome, np.vstack([np.ones(300), members]), (a * b)[None], members) is None


def test_normal_outcomes_are_seldom_taken_for_skewed():
    rng = np.random.default_rng(0)

    def compute_flagged_fraction(samples):
        outcomes = (Outcome("y", "numeric", values, (), None) for values in samples)
        return np.mean([len(outcome.family.create_null_models()) > 1 for outcome in outcomes])

    assert compute_flagged_fraction(rng.normal(size=(500, 60))) <= 0.06
    assert compute_flagged_fraction(rng.lognormal(0, 0.7, size=(500, 60))) >= 0.95


@pytest.mark.parametrize(
    ("name", "is_significant"),
    [("toothgrowth", True), ("cowles", True), ("support", True), ("wells", True), ("credit", False), ("esoph", False)],
)
def test_public_tables_get_the_published_answer_and_the_classical_p_value(shared, name, is_significant):
    result, pair, classical_p = run_public_table(shared, name)
    row = result.interactions.iloc[result.find_row(pair)]
    assert row["evidence"] == "confirmed" if is_significant else not result.confirmed_count
    assert "reverses" not in row["pattern"]
    explanation = engine.explain.explain(result, pair)
    assert compute_product_term_p(result.dataset, pair, explanation.rows)[0] == pytest.approx(classical_p, rel=0.01)
    assert "classical product-term test" in explanation.notes[-1]


@pytest.mark.parametrize("kind", ["classes", "ordinal", "survival"])
def test_product_term_p_matches_statsmodels(kind):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    latent = table["a"] + 0.3 * table["a"] * table["b"] + rng.logistic(size=200)
    codes, times = np.digitize(latent, [-1, 1]), np.exp(-latent)
    designs = table.to_numpy(), np.column_stack([table, table["a"] * table["b"]])
    if kind == "survival":
        events = rng.integers(0, 2, 200)
        result = run_evidence(table.assign(outcome=events, days=times), time="days")
        reduced, full = (sm.PHReg(times, design, events, ties="efron").fit().llf for design in designs)
    else:
        result = run_evidence(table.assign(outcome=codes), outcome_type=kind)
        models = (
            OrderedModel(codes, design, distr="logit")
            if kind == "ordinal"
            else sm.MNLogit(codes, sm.add_constant(design))
            for design in designs
        )
        reduced, full = (model.fit(method="newton", disp=0).llf for model in models)
    expected = stats.chi2.sf(2 * (full - reduced), 2 if kind == "classes" else 1)
    assert compute_product_term_p(result.dataset, (0, 1), np.arange(200))[0] == pytest.approx(expected, rel=0.01)
