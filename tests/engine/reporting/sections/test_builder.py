from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from engine.errors import InputError
from engine.explain import explain, overview
from engine.io.dataframes import create_study
from engine.messages import remove_hint
from engine.methods.lasso.result import UNCONVERGED
from engine.project import Project
from engine.reporting.blocks import Picture
from engine.settings import Settings

PHRASES = {"evidence": "score tests", "forest": "interaction forest", "modules": "bins", "lasso": "lasso"}
SECTIONS = {"evidence": "Features on their own", "modules": "Network and modules", "lasso": "Groups"}


def test_significant_pair_has_sentence_figure_and_table(analyse_and_report, simulate_patients):
    table = simulate_patients()
    report = analyse_and_report(table)
    explanation = explain(report.result, (0, 1))
    high_a, high_b = (table[split.name] > split.cut for split in explanation.splits)

    assert report.blocks[0].lead == "1 interaction confirmed among 15 pairs in 300 patients."
    assert "“outcome”, with “case” as the event against “control”" in report.blocks[0].text
    assert explanation.sentence in report.text
    assert [block.subject for block in report.blocks if isinstance(block, Picture)] == ["patients"]
    rows = report.find_table("Rate of outcome “case” by a and b").rows
    odds = {}
    for row, b in zip(rows, (True, False), strict=False):
        for cell, a in zip(row.cells[1:3], (False, True), strict=True):
            cases = table.outcome[(high_a == a) & (high_b == b)] == "case"
            assert cell.startswith(f"{cases.mean():.0%} (")
            assert f"\n{cases.sum()} of {len(cases)}" in cell
            odds[a, b] = cases.sum() / (~cases).sum()
        assert float(row.cells[3].split()[0]) == pytest.approx(odds[True, b] / odds[False, b], rel=0.05)
    for cell, a in zip(rows[2].cells[1:3], (False, True), strict=True):
        assert float(cell.split()[0]) == pytest.approx(odds[a, True] / odds[a, False], rel=0.05)
    assert "a × b" not in [row.cells[0] for row in report.find_table("The best unconfirmed").rows]


def test_null_result_reports_detectable_effect(analyse_and_report, simulate_patients):
    report = analyse_and_report(simulate_patients(strength=0))

    assert report.blocks[0].lead.startswith("No interaction stands out from chance")
    assert overview(report.result)["detectable"]["text"] in [
        block.text for block in report.blocks[:4] if hasattr(block, "text")
    ]
    assert "Confirmed" not in report.text
    assert "Top candidates: not findings" in report.headings
    assert "Wilson intervals" not in report.methods


def test_post_hoc_results_are_not_called_confirmed(analyse_and_report, inspect_report, simulate_patients):
    table = simulate_patients()
    result = analyse_and_report(table, involving="a").result.mark_post_hoc()
    report = inspect_report(Project(create_study(table), result.settings, result))

    assert report.headings.index("Unproven leads, chosen after a look") + 1 == report.headings.index("a × b")
    assert "Confirmed" not in report.text
    assert "q" not in report.find_table("Unproven leads").header + report.find_table("The best unconfirmed").header
    assert "nothing counts as confirmed" in report.methods


@pytest.mark.parametrize("method", ["evidence", "forest", "modules", "lasso"])
@pytest.mark.parametrize("kind", ["binary", "classes", "ordinal", "numeric"])
def test_only_methods_that_ran_are_reported(analyse_and_report, simulate_patients, method, kind):
    report = analyse_and_report(simulate_patients(150, kind), methods=[method])

    for other, phrase in PHRASES.items():
        assert (phrase in report.methods) == (other == method)
    assert all((heading in report.headings) == (other == method) for other, heading in SECTIONS.items())
    assert ("nothing here has been told apart from chance" in report.text) == (method != "evidence")
    assert not {"nan", "None", "inf"} & set(report.text.replace("None of", "").replace("None has", "").split())


def test_truncated_test_does_not_call_candidates_noise(analyse_and_report, inspect_report, simulate_patients):
    result = analyse_and_report(simulate_patients()).result
    result = result.with_output("evidence", replace(result.findings, was_cut_short=True))
    report = inspect_report(Project(create_study(simulate_patients()), result.settings, result))

    assert "pure noise" not in report.text.lower()
    assert "Selection stopped at its limit" in report.methods


def test_prespecified_pairs_are_always_listed(analyse_and_report, simulate_patients):
    report = analyse_and_report(simulate_patients(strength=0), pairs=list(combinations("abcdef", 2)))

    assert len(report.find_table("The best unconfirmed").rows) == 15 - report.result.confirmed_count


def test_triple_is_stratified_by_third_member(analyse_and_report):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((600, 5)), columns=list("abcde"))
    table["outcome"] = 2 * np.sign(table.a * table.b * table.c) + rng.standard_normal(600)
    report = analyse_and_report(table, order=3)

    pictures = [block for block in report.blocks if isinstance(block, Picture)]
    assert "a × b × c" in report.headings
    assert sum(picture.layer[1].shown.sum() for picture in pictures[:2]) == 600
    assert "The three-way difference is" in report.text
    assert "10 pairs and 10 triples" in report.methods


def test_target_leakage_warning_is_on_first_page(analyse_and_report, simulate_patients):
    table = simulate_patients()
    report = analyse_and_report(table.assign(treated=np.where(table.outcome == "case", "yes", "no")))

    assert report.blocks[1].text.startswith("The outcome can be read off “treated”")


def test_project_without_result_is_rejected(inspect_report, simulate_patients):
    with pytest.raises(InputError, match="no results"):
        inspect_report(Project(create_study(simulate_patients()), Settings()))


def test_gui_hints_are_omitted(analyse_and_report, simulate_patients):
    report = analyse_and_report(simulate_patients(), methods=["modules"], min_auc=0.99)
    finding, advice = report.result.network.why_empty.split(". ")
    assert finding in report.text and advice not in report.text

    few = simulate_patients(5, "numeric").assign(outcome=[1.5, 2.7, 3.1, 4.9, 9.2])
    text = analyse_and_report(few, methods=["lasso"], outcome_type="numeric").text
    assert "too few patients to choose lambda" in text and "Give a lambda" not in text
    assert remove_hint(UNCONVERGED).endswith("inexact.")
