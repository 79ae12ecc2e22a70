import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

from engine import analyze
from engine.explain import check_in_second_cohort, explain, overview
from engine.io.dataframes import create_study
from engine.parallel import open_workers
from engine.project import Project
from engine.reporting.blocks import Picture, Table
from engine.reporting.detail_tables import build_detail_tables
from engine.reporting.figures.builders.survival import build_survival_figure
from engine.reporting.figures.export import fit_page, render_svg
from engine.reporting.figures.layers import Box, Viewport
from engine.reporting.sections import build_report


def simulate_cohort(seed, sample_count=500, log_ratio=1.5, follow_up=60):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(0, 2, (sample_count, 3)), columns=list("abc"))
    table["age"] = random.normal(60, 10, sample_count)
    times = 30 * random.exponential(np.exp(-log_ratio * table.a * table.b - 0.03 * (table.age - 60)))
    ends = random.uniform(0, follow_up, sample_count)
    return table.assign(months=np.ceil(np.minimum(times, ends)), death=(times <= ends).astype(int))


TABLE = simulate_cohort(0)


@pytest.fixture(scope="module")
def result():
    return analyze(TABLE, "death", covariates=["age"], methods=["evidence"])


def fit_reference(terms):
    design = np.column_stack([*terms, TABLE.age])
    return PHReg(TABLE.months, design, TABLE.death, ties="efron").fit()


def assert_matches(estimate, fit, index):
    expected = np.exp([fit.params[index], *fit.conf_int()[index]])
    np.testing.assert_allclose([estimate.value, estimate.low, estimate.high], expected, rtol=1e-5)


def test_hazard_ratios_match_statsmodels(result):
    table, a, b = explain(result, (0, 1)).layers[0].table, TABLE.a, TABLE.b
    by_b, by_a = fit_reference([a * (1 - b), a * b, b]), fit_reference([b * (1 - a), a * b, a])
    for side in (0, 1):
        assert_matches(table.first_effects[side], by_b, side)
        assert_matches(table.second_effects[side], by_a, side)
    assert_matches(table.interaction, fit_reference([a * b, a, b]), 0)


def test_a_triple_has_curves_in_each_stratum_and_the_three_way_ratio(result):
    explanation, a, b, c = explain(result, (0, 1, 2)), TABLE.a, TABLE.b, TABLE.c
    assert_matches(explanation.three_way, fit_reference([a * b * c, a * b, a * c, b * c, a, b, c]), 0)
    for side, layer in enumerate(explanation.layers):
        for index, cell in enumerate(layer.table.cells):
            rows = TABLE[(2 * a + b == index) & (c == side)]
            expected = SurvfuncRight(rows.months, rows.death)
            np.testing.assert_allclose(cell.curve.evaluate(expected.surv_times), expected.surv_prob, atol=1e-12)
            np.testing.assert_array_equal(cell.curve.count_at_risk(expected.surv_times), expected.n_risk)


def test_repeated_samples_do_not_narrow_the_interval(result):
    repeated = pd.concat([TABLE.assign(patient=TABLE.index, c=copy) for copy in range(4)], ignore_index=True)
    clustered = analyze(repeated, "death", covariates=["age"], subject="patient", methods=["evidence"])
    estimates = [explain(one, (0, 1)).layers[0].table.interaction for one in (result, clustered)]
    assert np.log(estimates[1].high / estimates[1].low) == pytest.approx(
        np.log(estimates[0].high / estimates[0].low), rel=0.1
    )


def test_the_figure_prints_the_numbers_at_risk_and_exports_its_curves(result):
    explanation = explain(result, (0, 1))
    spec = build_survival_figure(explanation, explanation.layers[0])
    svg = str(render_svg(spec, fit_page(spec, 90)))
    for _, rows in TABLE.groupby(["a", "b"]):
        assert f">{len(rows)}<" in svg
        assert f">{(rows.months >= 20).sum()}<" in svg
    curves = build_detail_tables(result)["survival_curves"]
    pd.testing.assert_frame_equal(curves.drop(columns="interaction"), spec.get_table())
    assert (curves.events.sum(), curves.censored.sum()) == (TABLE.death.sum(), (1 - TABLE.death).sum())


def test_numbers_at_risk_follow_the_zoom(result):
    explanation = explain(result, (0, 1))
    panel = build_survival_figure(explanation, explanation.layers[0]).content.children[1]
    viewport = Viewport(panel.x.with_linear_range(10, 16), panel.y, Box(0, 0, 400, 300), metrics=None)
    *_, last_cell = panel.layers[-1](viewport)
    months = TABLE.query("a == 1 and b == 1").months
    assert panel.x.is_zoomable and len(last_cell.x) >= 2 and all(10 < time < 16 for time in last_cell.x)
    assert [label.lines[0] for label in last_cell.labels] == [str((months >= time).sum()) for time in last_cell.x]


def test_power_follows_the_events(result):
    summary = overview(result)
    sparse = overview(analyze(simulate_cohort(0, follow_up=8), "death", covariates=["age"], methods=["evidence"]))
    assert f"500 patients ({TABLE.death.sum()} events)" in summary["detectable"]["text"]
    assert sparse["detectable"]["size"] > 2 * summary["detectable"]["size"]
    assert "events)" in summary["confirmed"][0]["follow_up_text"]


def test_a_large_second_cohort_with_few_events_refutes_nothing(result):
    assert check_in_second_cohort(result, simulate_cohort(1)).table.verdict.tolist() == ["replicated"]
    second = simulate_cohort(2, 2000, log_ratio=0, follow_up=1.5)
    replication = check_in_second_cohort(result, second)
    assert replication.headline.endswith(f"2,000 other patients ({second.death.sum()} events)")
    assert "does not refute it" in replication.table.explanation[0]


def test_the_report_has_the_events_and_the_curves(result):
    with open_workers(1) as workers:
        blocks = build_report(Project(create_study(TABLE), result.settings, result), workers).blocks
    assert "curves" in [block.subject for block in blocks if isinstance(block, Picture)]
    (cohort,) = [block for block in blocks if isinstance(block, Table) and block.caption.startswith("The cohort")]
    reverse = SurvfuncRight(TABLE.months, 1 - TABLE.death)
    assert f"{TABLE.death.sum()} events" in cohort.note
    assert f"median follow-up {reverse.quantile(0.5):g} months" in cohort.note
