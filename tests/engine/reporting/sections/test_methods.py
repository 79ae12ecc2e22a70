import re
from dataclasses import replace

import pytest

from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.methods.forest.report import REFERENCES
from engine.project import Project
from engine.reporting.blocks import Text
from engine.settings import Settings

# A value for each setting, the method that uses it, and what the paragraph must then say.
EXPECTED_PHRASES = {
    "event": ("control", "forest", "“control” as the event against “case”"),
    "covariates": (["e"], "forest", "Adjustment was for e;"),
    "independent": (True, "forest", "declared to be another patient"),
    "blocks": ({"a..b": "lab"}, "forest", "by hand to the blocks “lab”"),
    "types": ({"grade": "category"}, "forest", "“grade” were treated as categories"),
    "column_missing": ({"grade": "2"}, "forest", "declared for “grade”"),
    "max_missing": (0.2, "forest", "over 20% empty"),
    "log": (["a", "b"], "forest", "logarithms were taken of 2 columns"),
    "abundance": ({"study": "clr"}, "forest", "centred log-ratios [1]"),
    "prevalence": ({"study": 0.25}, "forest", "at least 25% of samples"),
    "energy": ({"study": "f"}, "forest", "residual method [1]"),
    "order": (3, "forest", "set of up to 3 features"),
    "involving": ("a", "forest", "those that involve “a”"),
    "pairs": ([("a", "c")], "evidence", "1 named pair: a × c"),
    "trees": (17, "forest", "of 17 trees"),
    "shuffles": (12, "forest", "from 12 shuffles"),
    "threshold": (3.5, "forest", "threshold of 3.5"),
    "model": ("boosting", "forest", "gradient-boosting"),
    "scaled": (False, "forest", "among its nodes [2]"),
    "leaf_size": (9, "forest", "leaf size of at least 9"),
    "min_auc": (0.62, "modules", "exceeded 0.62"),
    "validation_repeats": (1, "modules", "1 × 10-fold"),
    "panel_size": (4, "modules", "at most 4 features"),
    "bins": (3, "modules", "at most 3 bins"),
    "binning": ("width", "modules", "of equal width"),
    "edge_rule": ("gap", "modules", "first wide gap"),
    "panel_rule": ("accuracy", "modules", "cross-validated accuracy"),
    "alpha": (0.9, "lasso", "alpha 0.9"),
    "lam": (0.031, "lasso", "set to 0.031"),
    "group_by": ("blocks", "lasso", "the blocks of the data"),
    "groups": ({"a": ("x", "y"), "b": "x"}, "lasso", "a coefficient in each"),
    "lambda_rule": ("best", "lasso", "the one of lowest error"),
    "folds": (4, "lasso", "4-fold"),
    "resamples": (6, "lasso", "6 random halves"),
    "seed": (42, "forest", "seed 42"),
}
TESTED_BELOW = {
    "outcome",
    "outcome_type",
    "outcome_order",
    "log_outcome",
    "subject",
    "between",
    "against",
    "log_skewed",
}
TESTED_ELSEWHERE = {
    "treatment",
    "reference",
    "subgroups",
    "cohort",
    "detect_cohort",
    "adjust_network",
    "time",
    "start",
    "last_contact",
    "group_tests",
    "methods",
    "rank",
    "ignore",
    "include",
    "leave_out_samples",
    "leave_out_classes",
}


def test_every_result_affecting_setting_is_covered():
    assert set(Settings.model_fields) - {"threads"} == EXPECTED_PHRASES.keys() | TESTED_BELOW | TESTED_ELSEWHERE


@pytest.mark.parametrize("name", EXPECTED_PHRASES)
def test_a_setting_is_reported_only_if_it_was_used(analyse_and_report, simulate_patients, name):
    value, method, phrase = EXPECTED_PHRASES[name]
    study = create_study(simulate_patients(90).assign(grade=[0, 1, 2] * 30), "study")

    assert phrase in analyse_and_report(study, methods=[method], **{name: value}).methods
    assert phrase not in analyse_and_report(study, methods=[method]).methods


def test_the_outcome_is_described_as_it_was_modelled(analyse_and_report, simulate_patients):
    graded = analyse_and_report(simulate_patients(90, "ordinal"), outcome_order=["4", "3", "2", "1"]).methods
    assert "from “4” to “1”" in graded
    assert "proportional-odds" in graded
    assert "multinomial" in analyse_and_report(simulate_patients(90, "ordinal"), outcome_type="classes").methods
    logged = analyse_and_report(simulate_patients(90, "numeric"), log_outcome=True).methods
    assert "“log outcome”, a number. It was the natural logarithm of “outcome”" in logged
    assert "robust linear regression" in logged
    counts = simulate_patients(90).assign(outcome=lambda table: (3 * table.c**2).round())
    assert "quasi-Poisson" in analyse_and_report(counts).methods
    assert "quasi-Poisson" not in logged


def test_reports_subjects_search_restriction_and_lasso_log_transform(analyse_and_report, simulate_patients):
    table = simulate_patients(90).assign(patient=[f"P{number // 3}" for number in range(90)])
    report = analyse_and_report(table, between=["a"], against=["b", "c"], methods=["evidence", "lasso"])

    assert "90 samples from 30 patients, grouped by “patient”" in report.methods
    assert "one member from “a” and another from “b” and “c”" in report.methods
    assert "logarithms were taken of 6 skewed features" in report.methods
    assert "logarithms were taken" not in analyse_and_report(table, log_skewed=False, methods=["lasso"]).methods


def test_values_below_a_detection_limit_are_declared(analyse_and_report, simulate_patients, tmp_path):
    table = simulate_patients(90)
    table.assign(d=table.d.astype(object).mask(table.d < 0.3, "<0.3")).to_csv(tmp_path / "lab.csv")

    methods = analyse_and_report(read_study([tmp_path / "lab.csv"])).methods
    assert "Cells below a detection limit were counted as low (in 1 column)" in methods


def test_later_edits_and_newer_versions_are_not_reported(analyse_and_report, inspect_report, simulate_patients):
    study = create_study(simulate_patients(90), "first")
    result = analyse_and_report(study, methods=["forest"], seed=7).result
    later = result.settings.replace_values(trees=999, seed=8, methods=["lasso"])
    versions = {"featint": "0.0.9", "numpy": "1.2.3"}
    report = inspect_report(
        Project(replace(study, name="second"), later, result, earlier_study=study, versions=versions)
    )

    assert "of 20 trees" in report.methods
    assert "FeatInt 0.0.9 (NumPy 1.2.3), with the random seed 7" in report.methods
    assert report.report.subtitle.endswith("first")


def test_citations_are_sequential_and_have_references(analyse_and_report, simulate_patients):
    report = analyse_and_report(simulate_patients(), methods=["evidence", "forest", "modules", "lasso"])
    cited = list(dict.fromkeys(re.findall(r"\[\d+\]", report.methods)))
    listed = {block.marker: block.text for block in report.blocks if isinstance(block, Text) and "[" in block.marker}

    assert cited == list(listed) == [f"[{number}]" for number in range(1, 10)]
    assert listed[re.search(r"adapted from (\[\d+\])", report.methods)[1]] == REFERENCES["hornung"]


def test_no_filter_is_reported_for_pretransformed_taxa(analyse_and_report, simulate_patients):
    study = create_study(simulate_patients(90).assign(a=lambda table: table.a - 1), "study")

    assert "kept if found" not in analyse_and_report(study, methods=["forest"], prevalence={"study": 0.25}).methods
