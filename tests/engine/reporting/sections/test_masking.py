import numpy as np
import pandas as pd
import pytest

from engine.explain import check_in_second_cohort
from engine.io.sources import read_study
from engine.project import Project
from engine.reporting.blocks import Picture

EVERY_METHOD = ["evidence", "forest", "modules", "lasso"]


def test_ids_and_unparsable_cells_are_not_listed(analyse_and_report, inspect_report, simulate_patients, tmp_path):
    table = simulate_patients().astype({"d": object})
    table.iloc[7, table.columns.get_loc("d")] = "ask ZQ-nurse"
    lab = table[["a", "b", "c"]].iloc[4:]
    pd.concat([lab, lab.iloc[:2]]).to_csv(tmp_path / "lab.csv")
    table.drop(columns=["a", "b", "c"]).iloc[:-3].to_csv(tmp_path / "clinic.csv")
    study = read_study([tmp_path / "clinic.csv", tmp_path / "lab.csv"])
    result = analyse_and_report(study, leave_out_samples=[table.index[50]], methods=EVERY_METHOD).result
    second = simulate_patients(seed=1)
    second.iloc[0, -1] = None
    check = check_in_second_cohort(result, second)

    text = inspect_report(Project(study, result.settings, result, check)).text

    assert "ZQ0X" in " ".join(result.notes)
    assert "ZQ1X" in " ".join(check.notes)
    assert "1 of 1 interaction replicated" in text
    assert "ZQ" not in text
    assert tmp_path.name not in text


@pytest.mark.parametrize("name", ["Donor", "tube"])
@pytest.mark.parametrize("role", ["feature", "covariate"])
def test_categorical_codes_are_masked(analyse_and_report, simulate_patients, name, role):
    table = simulate_patients(1000, "numeric", strength=0)
    table[name] = [f"ZQ{number % 10:02}" for number in range(1000)]
    table["outcome"] += (table[name] == "ZQ03") * np.where(table.a > 1, 5, -3)
    covariates = [name] if role == "covariate" else []
    report = analyse_and_report(table, independent=True, covariates=covariates, methods=EVERY_METHOD)

    assert "ZQ" not in report.text
    assert "#4" in report.text
    assert f"The levels of “{name}” could identify people" in report.text
    if role == "feature":
        assert f"a × {name}" in report.headings
        axes = [
            axis
            for block in report.blocks
            if isinstance(block, Picture) and block.layer
            for axis in block.layer[0].axes
        ]
        assert "#4" in str([axis.ticks for axis in axes])
        assert "ZQ03" in set(report.result.coefficients["level"])
        assert "ZQ03" not in set(report.report.result.coefficients["level"])


def test_rare_names_are_masked(analyse_and_report, simulate_patients):
    table = simulate_patients(30).assign(
        who=["Abe", "Baba", "Chiba", "Doi", "Endo", "Fujii", "Goto", "Hara", "Ito", "Kato"] * 3
    )
    table["patient"] = np.arange(30) % 10

    assert "Abe" not in analyse_and_report(table, subject="patient", covariates=["who"]).text


def test_ordinary_levels_are_kept(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(site=[f"S{n % 10}" for n in range(300)], stage=["T1", "T2", "T3"] * 100)
    report = analyse_and_report(table, covariates=["site", "stage"])

    assert {"S0", "T3"} <= {row.cells[0] for row in report.find_table("The cohort by").rows}
    assert "could identify people" not in report.text
