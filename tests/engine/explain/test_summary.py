import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from statsmodels.stats.power import NormalIndPower

import engine
from benchmarks.explain import estimate_follow_up_power, estimate_power
from engine.explain import check_in_second_cohort, format_overview_lines, overview
from engine.results.power import DICHOTOMY_EFFICIENCY, estimate_follow_up_size


def analyze_table(table, **settings):
    return engine.analyze(table, "outcome", **({"methods": ["evidence"], "threads": 1} | settings))


@pytest.mark.parametrize("kind", ["binary", "numeric", "ordinal", "classes"])
def test_the_overview_is_strict_json_and_names_what_was_planted(simulate, kind):
    parts = overview(analyze_table(simulate(kind=kind)))
    assert json.loads(json.dumps(parts, allow_nan=False)) == parts
    assert [row["features"] for row in parts["confirmed"]] == [["a", "b"]]
    assert parts["main_effects"][0]["feature"] == "c"
    assert all("nproven" in row["verdict"] for row in parts["leads"])
    assert "  a × b: Confirmed (q < 0.001)" in format_overview_lines(parts)


def test_tiny_cohort_reports_no_detectable_effect(simulate):
    parts = overview(analyze_table(simulate(patients=24, strength=0)))
    assert parts["confirmed"] == []
    assert parts["detectable"]["size"] is None
    assert "would probably have been missed" in parts["detectable"]["text"]


def test_untested_result_reports_no_findings(simulate):
    parts = overview(analyze_table(simulate(), methods=["forest"], trees=5))
    assert (parts["tested"], parts["confirmed"], parts["leads"], parts["detectable"]) == (False, [], [], None)
    assert format_overview_lines(parts)[0].endswith("none has been tested")


def test_post_hoc_result_confirms_nothing(simulate):
    result = analyze_table(simulate(), involving="a").mark_post_hoc()
    assert result.interactions["evidence"][0] == "post hoc"
    assert not {"confirmed", "suggestive"} & set(result.interactions["evidence"])
    assert (result.summary()["confirmed"], len(result.confirmed_pairs)) == (0, 0)
    assert result.headline.startswith("1 unproven lead among")
    assert check_in_second_cohort(result, simulate(seed=1)).table["verdict"].tolist() == ["replicated"]
    parts = overview(result)
    assert parts["confirmed"] == []
    assert parts["leads"][0]["features"] == ["a", "b"]
    assert parts["leads"][0]["follow_up_patients"] is None
    assert "do not hold" in parts["warning"]
    assert parts["detectable"]["text"].startswith("Had this search been chosen beforehand")


@pytest.mark.parametrize("design", [("binary", 400, 12, 1, 0.35), ("numeric", 200, 12, 1, None)])
def test_detectable_effect_has_the_stated_power(design):
    assert estimate_power(design, runs=30)[1] >= 0.6
    assert estimate_power(design, runs=20, scale=0.6)[1] <= 0.5


def test_follow_up_size_has_more_power_than_the_naive_size():
    outcome = estimate_follow_up_power(("numeric", 200, 8, 1, None), shift=0.4, runs=16)
    assert outcome["stated_success"] >= 0.6
    assert outcome["stated_success"] > outcome["naive_success"]


def test_follow_up_size_of_a_strong_effect_matches_standard_power_analysis():
    plain = NormalIndPower().solve_power(DICHOTOMY_EFFICIENCY * 10 / 50_000**0.5, alpha=0.05, power=0.8, ratio=0)
    p = 2 * special.ndtr(-10)
    assert estimate_follow_up_size(p, 1000 * p, 50_000) == pytest.approx(plain, rel=0.03)


@given(st.floats(1e-9, 1e-3), st.integers(1, 10**6), st.integers(1, 100))
def test_the_same_p_found_in_a_wider_search_needs_a_larger_follow_up(p, pairs, times):
    narrow, wide = (estimate_follow_up_size(p, min(p * count, 1), 300) for count in (pairs, pairs * times))
    assert (wide is None) == (p * (pairs * times) >= 0.5)
    assert wide is None or wide >= narrow
