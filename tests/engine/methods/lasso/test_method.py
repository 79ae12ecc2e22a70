from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso as PlainLasso

import engine
from benchmarks.group_selection import GROUPS, TRUE_GROUPS, simulate_grouped_table
from engine.explain import format_overview_lines, overview
from engine.explain.lasso import describe_lasso
from engine.methods.lasso import model
from engine.methods.lasso.method import add_selection_frequencies
from engine.methods.lasso.result import UNCONVERGED


def run_lasso(table, **settings):
    return engine.analyze(table, "outcome", **{"methods": ["lasso"]} | settings)


def get_selected_groups(result):
    return set(result.groups.query("norm > 0")["group"])


def standardise_columns(table):
    return (table - table.mean()) / table.std(ddof=0)


def rebuild_design(table, terms):
    """The model's columns, from nothing but what the result says of its terms."""
    columns = []
    for term in terms.itertuples():
        values = np.ones(len(table)) if term.scale == "intercept" else table[term.feature].to_numpy()
        if term.scale == "level":
            values = values == term.level
        elif term.scale == "log":
            values = np.log(np.maximum(values, term.floor))
        columns.append((values - term.mean) / term.sd)
    return np.column_stack(columns).astype(float)


def test_alpha_one_matches_sklearn_lasso_on_standardised_features():
    table = simulate_grouped_table(120, 0.5, "numeric", 0)
    found = run_lasso(table, alpha=1, lam=0.07).coefficients.set_index("feature")["coefficient"]
    features = table.drop(columns="outcome")
    expected = PlainLasso(0.07, tol=1e-12).fit(standardise_columns(features), table["outcome"]).coef_
    assert np.count_nonzero(expected) > 5
    np.testing.assert_allclose(found[features.columns], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["numeric", "ordinal", "binary", "classes"])
def test_the_stated_model_is_optimal_with_covariates_levels_logs_and_overlap(kind):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.standard_normal((200, 6)), columns=list("abcdef"))
    table["diet"], table["site"] = rng.choice(["meat", "fish", "plants"], (2, 200))
    signal = table["a"] - table["c"] + table["f"] + (table["diet"] == "fish") + rng.standard_normal(200)
    table["c"] = np.exp(1.5 * table["c"]) * (table["c"] > -1)
    cuts = {"binary": 2, "ordinal": 4, "classes": 3}
    table["outcome"] = pd.qcut(signal, cuts[kind], labels=False) if kind in cuts else signal
    groups = {"a": ["one", "two"], "b": "one", "c": "two", "d": "two"}
    result = run_lasso(table, outcome_type=kind, groups=groups, covariates=["f", "site"], lam=0.03, alpha=0.3)
    lasso, rows = result.lasso, result.coefficients

    assert dict(zip(lasso.terms["feature"], lasso.terms["scale"], strict=True))["c"] == "log"
    assert set(rows.query("feature == 'a'")["group"]) == {"one", "two"}
    assert set(rows.query("group == 'diet'")["level"]) == {"meat", "fish", "plants"}
    assert "logarithm" in rows.query("feature == 'c'")["unit"].iloc[0]
    X, free = rebuild_design(table, lasso.terms), rebuild_design(table, lasso.unpenalised_terms)
    for output, name in enumerate(lasso.classes or [""]):
        own = rows[rows["class"] == name].merge(lasso.terms.reset_index(), on=["feature", "level"])
        predicted = X[:, own["index"]] @ own["coefficient"] + free @ lasso.unpenalised[lasso.chosen, :, output]
        y = result.dataset.outcome.values == output if name else result.dataset.outcome.values
        residual = y - (predicted if lasso.loss == "squared" else 1 / (1 + np.exp(-predicted)))
        np.testing.assert_allclose(free.T @ residual / 200, 0, atol=1e-5)
        for _, group in own.groupby("group"):
            pull, b = X[:, group["index"]].T @ residual / 200, group["coefficient"].to_numpy()
            shrunk, weight = np.sign(pull) * np.maximum(np.abs(pull) - 0.009, 0), 0.021 * np.sqrt(len(b))
            if b.any():
                np.testing.assert_allclose(shrunk, weight * b / np.linalg.norm(b), atol=1e-5)
            else:
                assert np.linalg.norm(shrunk) <= weight + 1e-5
    totals = rows.groupby(["feature", "level", "class"])["coefficient"].transform("sum")
    np.testing.assert_allclose(rows["total"], totals)


@pytest.mark.parametrize("kind", ["numeric", "binary"])
def test_true_groups_come_first_and_noise_gives_an_empty_model(kind):
    table = simulate_grouped_table(200, 0.8, kind, 2)
    result = run_lasso(table, groups=GROUPS)
    assert set(result.groups["group"][:2]) == TRUE_GROUPS
    assert result.lasso.performance.low > result.lasso.performance.baseline
    assert result.headline.startswith(
        f"The lasso keeps {len(get_selected_groups(result))} of 20 groups in 200 patients"
    )
    rng = np.random.default_rng(0)
    noise = [run_lasso(table.assign(outcome=rng.permutation(table["outcome"])), groups=GROUPS) for _ in range(6)]
    assert sum(bool(get_selected_groups(result)) for result in noise) <= 1
    empty = next(result for result in noise if not get_selected_groups(result))
    assert "clearly better than none" in "\n".join(format_overview_lines(overview(empty)))


def test_result_is_invariant_to_thread_count_and_column_order():
    table = simulate_grouped_table(140, 0.9, "binary", 3)
    table.iloc[::7, 5] = np.nan
    first = run_lasso(table, threads=1, resamples=4)
    second = run_lasso(table[np.random.default_rng(0).permutation(table.columns)], threads=3, resamples=4)
    assert first.lasso.group_source == "correlation" and get_selected_groups(first)
    pd.testing.assert_frame_equal(first.coefficients, second.coefficients, check_exact=True)
    pd.testing.assert_frame_equal(first.groups, second.groups, check_exact=True)
    assert first.lasso.performance == second.lasso.performance


def test_amended_lambda_and_resampling_are_reproducible_from_settings(workers):
    table = simulate_grouped_table(100, 0.6, "numeric", 4)
    picked = run_lasso(table, groups=GROUPS).with_lambda(12)
    assert picked.lasso.performance is None
    again = run_lasso(table, groups=GROUPS, lam=picked.settings.lam, resamples=10)
    later = picked.with_output(
        "lasso", add_selection_frequencies(picked.dataset, picked.lasso, again.settings, workers)
    )
    pd.testing.assert_frame_equal(again.groups, later.groups, atol=1e-5)
    assert again.groups.set_index("group")["frequency"][sorted(TRUE_GROUPS)].min() >= 0.9


def test_copies_of_a_patient_do_not_make_noise_look_predictable():
    table = simulate_grouped_table(50, 0, "numeric", 5)
    repeated = pd.concat([table.assign(patient=range(50))] * 3, ignore_index=True)
    features = table.columns.drop("outcome")
    repeated[features] += np.random.default_rng(0).normal(0, 0.01, (150, len(features)))  # exact copies are dropped
    assert not get_selected_groups(run_lasso(repeated, subject="patient"))
    assert get_selected_groups(run_lasso(repeated.drop(columns="patient"), independent=True))


def test_one_outlier_does_not_mask_other_features():
    rng = np.random.default_rng(8)
    table = pd.DataFrame(10 + rng.standard_normal((100, 6)), columns=list("abcdef"))
    table["outcome"] = table["a"] + table["b"] + rng.standard_normal(100)
    table.loc[0, "a"] *= 100
    result = run_lasso(table)
    assert "b" in get_selected_groups(result) and result.lasso.performance.low > 0


@pytest.mark.parametrize("is_log_that_acts", [True, False])
def test_features_do_not_proxy_a_skewed_covariate(is_log_that_acts):
    rng = np.random.default_rng(9)
    logged = rng.standard_normal(300)
    cause = logged if is_log_that_acts else np.exp(logged)
    table = pd.DataFrame(cause[:, None] + rng.standard_normal((300, 7)), columns=[*"abcdef", "outcome"])
    result = run_lasso(table.assign(crp=np.exp(logged)), covariates=["crp"])
    assert not get_selected_groups(result)
    assert result.lasso.unpenalised_terms["scale"].tolist() == ["intercept", "linear", "log"]
    as_given = run_lasso(table.assign(crp=np.exp(logged)), covariates=["crp"], log_skewed=False)
    assert bool(get_selected_groups(as_given)) == is_log_that_acts


def test_description_names_the_group_source():
    def describe_groups(table, **settings):
        return describe_lasso(run_lasso(table, lam=0.1, **settings))["groups"]

    table = simulate_grouped_table(200, 0, "numeric", 0).iloc[:, [0, 10, 20, -1]]
    assert describe_groups(table).startswith("No features are correlated enough")
    assert describe_groups(table.assign(twin=table["f000"] + 0.1 * table["f010"])).startswith("Groups are clusters")
    assert describe_groups(table, methods=["evidence", "lasso"], group_by="pairs").startswith("No pair was confirmed")
    assert describe_groups(table, groups={"f000": "mine"}) == "Groups are those that you gave."


@pytest.mark.parametrize("source", ["pairs", "modules"])
def test_outcome_derived_groups_have_no_error_estimate(source):
    rng = np.random.default_rng(6)
    table = pd.DataFrame(rng.standard_normal((300, 6)), columns=list("fedcba"))
    table["outcome"] = (2 * table["a"] * table["b"] + table["a"] + 0.5 * rng.logistic(size=300) > 0).astype(int)
    result = run_lasso(table, methods=["evidence", "modules", "lasso"], group_by=source, resamples=5)
    lasso, first = result.lasso, result.coefficients.iloc[0]
    assert (lasso.curve, lasso.performance, lasso.stability) == (None, None, None)
    assert first["group"] == {"pairs": "a × b", "modules": "Module 1"}[source]
    assert first["feature"] == {"pairs": "a × b", "modules": "a"}[source] and first["coefficient"] > 0
    assert "same patients" in describe_lasso(result)["warning"]
    assert any("“Resamples” had no effect" in note for note in result.notes)
    with pytest.raises(engine.InputError, match="needs the"):
        run_lasso(table, group_by=source)


def test_nonconvergence_adds_a_note(monkeypatch):
    solve = model.solve_path

    def stop_short(*problem, **options):
        path = solve(*problem, **options)
        return replace(path, converged=~path.converged)

    monkeypatch.setattr(model, "solve_path", stop_short)
    result = run_lasso(simulate_grouped_table(60, 1, "numeric", 7))
    assert UNCONVERGED in result.notes and any("cross-validation fits" in note for note in result.notes)
    assert result.summary()["lasso"]["converged"] is False


@pytest.mark.filterwarnings("error")
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    st.integers(10, 30),
    st.sampled_from(["numeric", "binary", "classes"]),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from([None, 1e-3, 50]),
    st.sampled_from([(), ("copy",), ("level",)]),
    st.integers(0, 99),
)
def test_fit_handles_separation_duplicates_and_fold_constant_columns(samples, kind, alpha, lam, covariates, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(samples)
    table = pd.DataFrame({"x": x, "copy": x, "once": np.arange(samples) == 0, "gaps": np.exp(3 * x[::-1])}, dtype=float)
    table.loc[: samples // 3, "gaps"] = np.nan
    table["level"] = np.resize(["p", "q", "r"], samples)
    table["outcome"] = x if kind == "numeric" else pd.qcut(x, 2 if kind == "binary" else 3, labels=False)
    result = run_lasso(table, outcome_type=kind, alpha=alpha, lam=lam, covariates=covariates, resamples=2)
    assert np.isfinite(result.lasso.path).all() and np.isfinite(result.lasso.unpenalised).all()
    assert result.lasso.curve is None or np.isfinite(result.lasso.curve.error).all()
    assert bool(describe_lasso(result)["why_empty"]) == (not get_selected_groups(result))
