import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from engine.outcomes.categorical import ProportionResponse
from engine.outcomes.quantitative import MeanResponse
from engine.results.contingency import build_contingency_tables
from engine.stats.intervals import ContrastEstimator, estimate_mean, estimate_proportion


def simulate_cohort(seed, binary, patients=240, visits=1, interaction=0.9):
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(patients), visits)
    age = rng.standard_normal(patients)[subjects]
    first = (rng.standard_normal(patients)[subjects] + 0.6 * age > 0).astype(int)
    second = (rng.random(patients) < 0.4).astype(int)[subjects]
    linear = -0.8 + 0.5 * first + 0.4 * second + interaction * first * second + 0.5 * age
    own = rng.standard_normal(patients)[subjects] * (visits > 1)
    noise = rng.exponential(1, len(subjects)) * (1 + first * second) - (1 + first * second)
    outcome = (rng.random(len(subjects)) < special.expit(linear + own)) * 1.0 if binary else linear + own + noise
    design = np.column_stack([np.ones(len(subjects)), first, second, first * second, age])
    return 2 * first + second, outcome, design, subjects


def create_response(values, is_binary):
    return (ProportionResponse if is_binary else MeanResponse)(values, None, "")


def from_counts(events, totals):
    cells = np.repeat(np.arange(len(totals)), totals)
    outcome = np.concatenate([np.arange(total) < count for count, total in zip(events, totals, strict=True)]) * 1.0
    return build_contingency_tables(
        cells, len(totals) // 4, create_response(outcome, True), np.empty((len(cells), 0)), None
    )


def get_bounds(estimate):
    return [estimate.low, estimate.high]


def test_adjusted_odds_ratios_and_expected_rates_match_statsmodels():
    cells, outcome, design, _ = simulate_cohort(0, binary=True)
    (table,) = build_contingency_tables(cells, 1, create_response(outcome, True), design[:, 4:], None).layers
    fit = sm.Logit(outcome, design).fit(disp=0)
    contrasts = [[0, 1, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 1, 0]]
    for estimate, contrast in zip([*table.first_effects, *table.second_effects, table.interaction], contrasts):  # noqa: B905
        test = fit.t_test(contrast)
        assert [estimate.value, *get_bounds(estimate)] == pytest.approx(np.exp([test.effect[0], *test.conf_int()[0]]))
    additive = sm.Logit(outcome, np.delete(design, 3, axis=1)).fit(disp=0).predict()
    assert [cell.expected for cell in table.cells] == pytest.approx([additive[cells == c].mean() for c in range(4)])


def test_cell_intervals_match_wilson_and_student():
    rate = estimate_proportion(np.arange(40) < 7, None)
    assert get_bounds(rate) == pytest.approx(proportion_confint(7, 40, method="wilson"))
    values = np.random.default_rng(0).exponential(size=15)
    assert get_bounds(estimate_mean(values, None)) == pytest.approx(DescrStatsW(values).tconfint_mean())


def test_duplicated_samples_do_not_narrow_intervals():
    values = np.random.default_rng(0).exponential(size=15)
    copies = estimate_mean(np.repeat(values, 4), np.repeat(np.arange(15), 4))
    assert get_bounds(copies) == pytest.approx(get_bounds(estimate_mean(values, None)))


def test_numeric_errors_are_hc3():
    _, outcome, design, _ = simulate_cohort(1, binary=False)
    intervals = ContrastEstimator(create_response(outcome, False).fit_model(design), None)
    assert list(map(intervals.compute_standard_error, np.eye(5))) == pytest.approx(sm.OLS(outcome, design).fit().HC3_se)


@pytest.mark.parametrize("binary", [True, False])
def test_clustered_errors_are_those_of_bias_reduced_gee(binary):
    _, outcome, design, subjects = simulate_cohort(2, binary, patients=60, visits=3)
    family = sm.families.Binomial() if binary else sm.families.Gaussian()
    gee = sm.GEE(outcome, design, subjects, family=family).fit(cov_type="bias_reduced")
    intervals = ContrastEstimator(create_response(outcome, binary).fit_model(design), subjects)
    assert list(map(intervals.compute_standard_error, np.eye(5))) == pytest.approx(gee.bse, rel=1e-5)


@pytest.mark.parametrize(("binary", "visits"), [(False, 1), (False, 4), (True, 4)])
def test_intervals_cover_the_truth(binary, visits):
    covered = []
    for seed in range(200):
        cells, outcome, design, subjects = simulate_cohort(seed, False, patients=60, visits=visits, interaction=0)
        if binary:  # the patient's own level, with no effect of either feature
            outcome = (
                outcome - design @ [-0.8, 0.5, 0.4, 0, 0.5] + np.random.default_rng(seed).normal(size=60)[subjects]
            )
            outcome = (outcome > 0) * 1.0
        (table,) = build_contingency_tables(
            cells, 1, create_response(outcome, binary), design[:, 4:], subjects if visits > 1 else None
        ).layers
        covered.append(table.interaction.low < binary < table.interaction.high)
    assert 0.91 <= np.mean(covered) <= 0.995


def test_reri_matches_the_hand_calculation_and_its_interval_covers():
    (table,) = from_counts([10, 20, 25, 60], [100] * 4).layers
    assert table.reference == 0
    assert table.reri.value == pytest.approx(13.5 - 3 - 2.25 + 1)
    draws = np.random.default_rng(0).binomial(100, [0.1, 0.2, 0.25, 0.6], (200, 4))
    tables = [from_counts(events, [100] * 4).layers[0] for events in draws]
    assert 0.91 <= np.mean([one.reri.low < 9.25 < one.reri.high for one in tables if one.reference == 0]) <= 0.99


def test_reri_does_not_depend_on_which_side_is_called_high():
    (table,), (flipped,) = (from_counts(events, [100] * 4).layers for events in ([10, 20, 25, 60], [25, 60, 10, 20]))
    assert flipped.reference == 2
    assert [flipped.reri.value, *get_bounds(flipped.reri)] == pytest.approx([table.reri.value, *get_bounds(table.reri)])


def test_zero_event_cell_matches_firth_correction():
    tables = from_counts([0, 5, 6, 20], [30, 20, 25, 20])
    assert tables.penalised
    odds = np.array([0.5 / 30.5, 5.5 / 15.5, 6.5 / 19.5, 20.5 / 0.5])
    assert tables.layers[0].interaction.value == pytest.approx(odds[0] * odds[3] / odds[1] / odds[2])
    assert [cell.is_thin for cell in tables.layers[0].cells] == [True, False, False, True]


def test_empty_cell_leaves_only_estimable_effects():
    (table,) = from_counts([5, 10, 6, 0], [20, 20, 20, 0]).layers
    assert table.interaction is table.reri is table.first_effects[1] is table.second_effects[1] is None
    assert table.second_effects[0].value == pytest.approx(3)
    assert [cell.expected for cell in table.cells] == [None] * 4


def test_the_three_way_contrast_is_the_ratio_of_the_layers():
    tables = from_counts([10, 20, 25, 60, 30, 35, 40, 15], [100] * 8)
    assert tables.three_way.value == pytest.approx(
        tables.layers[1].interaction.value / tables.layers[0].interaction.value
    )


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=8, max_size=8), st.booleans(), st.booleans())
def test_small_tables_have_correct_counts_and_ordered_intervals(counts, binary, clustered):
    cells = np.repeat(np.arange(8), [sum(pair) for pair in counts])
    outcome = np.concatenate([np.repeat([1.0, 0.0], pair) for pair in counts])
    covariate = np.cos(np.arange(len(cells)))[:, None]
    tables = build_contingency_tables(
        cells, 2, create_response(outcome, binary), covariate, np.arange(len(cells)) // 2 if clustered else None
    )
    assert [cell.samples for table in tables.layers for cell in table.cells] == [sum(pair) for pair in counts]
    for table in tables.layers:
        observed = [cell.observed for cell in table.cells]
        for estimate in filter(None, [*table.first_effects, table.interaction, table.reri, *observed]):
            assert np.isfinite(estimate.value)
            assert np.isnan(estimate.low) or estimate.low - 1e-9 <= estimate.value <= estimate.high + 1e-9
