"""Effects by cohort against statsmodels and R's metafor, on simulated data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import engine
from engine.stats.meta_analysis import pool_effects
from tests.engine.test_cohorts import simulate_cohorts
from tests.r_oracle import run_r


@pytest.fixture(scope="module")
def table():
    return simulate_cohorts(effect=1.5)


@pytest.fixture(scope="module")
def effects(table):
    return engine.analyze(table, "outcome", cohort="study", methods=["evidence"]).cohort_effects


def test_each_cohort_matches_logistic_regression(table, effects):
    rows = effects[(effects.feature_1 == "a") & (effects.feature_2 == "")].set_index("cohort")
    assert list(rows.index) == [*"PQRS", "pooled"]
    for cohort, part in table.groupby("study"):
        ranks = part.a.rank()
        fit = sm.Logit(part.outcome == "case", sm.add_constant(ranks / ranks.std(ddof=0))).fit(disp=0)
        expected = np.exp([fit.params["a"], *fit.conf_int().loc["a"]])
        np.testing.assert_allclose(rows.loc[cohort, ["effect", "ci_lower", "ci_upper"]].astype(float), expected, 1e-4)


def test_pooled_effects_match_metafor(effects):
    random = np.random.default_rng(0)
    studies = [(random.normal(0, spread, 7), random.uniform(0.1, 0.6, 7)) for spread in (0.05, 0.4, 2.0)]
    actual = [(pooled.value, pooled.standard_error, pooled.i_squared) for pooled in (pool_effects(*s) for s in studies)]
    assert ("a", "b") in zip(effects.feature_1, effects.feature_2, strict=True)
    for _, part in effects.dropna(subset="effect").groupby(["feature_1", "feature_2"]):
        values, errors = np.log(part.effect.to_numpy()), np.log(part.ci_upper / part.effect).to_numpy() / 1.959964
        studies.append((values[:-1], errors[:-1]))
        actual.append((values[-1], errors[-1], part.i_squared.iloc[-1]))
    frame = pd.concat(pd.DataFrame({"k": index, "y": y, "s": s}) for index, (y, s) in enumerate(studies))
    script = (
        "for (p in split(d, d$k)) { f <- metafor::rma(p$y, sei=p$s, "
        "control=list(threshold=1e-9, stepadj=0.5, maxiter=5000));"
        "emit(c(f$b, f$se, f$I2)) }"
    )
    np.testing.assert_allclose(actual, run_r(frame, script), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", ["binary", "numeric", "survival", "classes"])
def test_cohort_without_the_measurement_has_no_estimate(table, kind):
    random, settings = np.random.default_rng(1), {}
    table = table.assign(a=table.a.where(table.study != "S"))
    score = (table.a - table.groupby("study").a.transform("mean")).fillna(0) + random.normal(size=400)
    if kind == "survival":
        table, settings = table.assign(days=np.exp(-score), outcome=random.random(400) < 0.8), {"time": "days"}
    elif kind == "classes":
        table["outcome"], settings = np.array(["x", "y", "z"])[np.digitize(score, [-1, 1])], {"event": "z"}
    elif kind == "numeric":
        table["outcome"] = score
    effects = engine.analyze(table, "outcome", methods=["evidence"], **settings).cohort_effects
    rows = effects[(effects.feature_1 == "a") & (effects.feature_2 == "")].set_index("cohort")
    assert rows.effect.isna().tolist() == [False, False, False, True, False]
    assert rows.ci_lower["pooled"] > (kind != "numeric")
