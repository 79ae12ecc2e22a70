import re

import numpy as np
import pandas as pd
import pytest

from engine.io.dataframes import create_study
from engine.reporting.blocks import Table

COHORT = "The cohort by"


def parse_numbers(cell):
    return [float(figure) for figure in re.findall(r"[\d.]+", cell)]


def compute_quartiles(values):
    return pytest.approx(list(values.quantile([0.5, 0.25, 0.75])), rel=0.006)


def test_statistics_use_observed_values_in_original_units(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(sex=["f", "m", "m"] * 100)
    table.iloc[:12, 0] = np.nan
    report = analyse_and_report(table, covariates=["sex"], log=["b"])
    groups = [table, table[table.outcome == "control"], table[table.outcome == "case"]]

    assert report.find_table(COHORT).header == ("", "All", "control", "case (event)")
    assert report.find_row(COHORT, "Patients") == tuple(str(len(group)) for group in groups)
    for name in "abc":
        assert list(map(parse_numbers, report.find_row(COHORT, name))) == [
            compute_quartiles(group[name]) for group in groups
        ]
    assert report.find_row(COHORT, "not measured") == tuple(str(group.a.isna().sum()) for group in groups)
    men = [group.sex == "m" for group in groups]
    assert report.find_row(COHORT, "sex: m") == tuple(f"{is_man.sum()} ({is_man.mean():.0%})" for is_man in men)


def test_repeated_samples_count_once_per_patient(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(patient=[f"P{n}" for n in [*range(100), *[0] * 100, *range(100)]])
    table["sex"] = np.where(table.patient == "P0", "m", "f")
    report = analyse_and_report(table, subject="patient", covariates=["sex", "d"])

    assert (report.find_row(COHORT, "Patients")[0], report.find_row(COHORT, "Samples")[0]) == ("100", "300")
    assert parse_numbers(report.find_row(COHORT, "d")[0]) == compute_quartiles(table.groupby("patient").d.median())
    assert report.find_row(COHORT, "sex: m")[0] == "1 (1%)"


def test_numeric_outcome_is_binned_into_tertiles(analyse_and_report, simulate_patients):
    table = simulate_patients(kind="numeric")
    report = analyse_and_report(table)

    assert report.find_row(COHORT, "Patients") == ("300", "100", "100", "100")
    assert parse_numbers(report.find_row(COHORT, "a")[3]) == compute_quartiles(table.nlargest(100, "outcome").a)


def test_many_classes_are_split_across_tables(analyse_and_report, simulate_patients):
    table = simulate_patients(kind="classes")
    parts = [
        block for block in analyse_and_report(table).blocks if isinstance(block, Table) and COHORT in block.caption
    ]

    counts = {
        title.split()[0]: int(cell)
        for part in parts
        for title, cell in zip(part.header[1:], part.rows[0].cells[1:], strict=True)
    }
    assert len(parts) == 2
    assert counts == {"All": 300, **table.outcome.value_counts()}


def test_small_values_are_rescaled_to_one_unit(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(d=lambda table: table.d * 3e-6, e=lambda table: table.e * 2e-3)
    report = analyse_and_report(table, covariates=["d", "e"])

    assert parse_numbers(report.find_row(COHORT, "d, in millionths")[0]) == compute_quartiles(table.d * 1e6)
    assert parse_numbers(report.find_row(COHORT, "e, in thousandths")[0]) == compute_quartiles(table.e * 1e3)


def test_rare_taxon_is_reported_per_million(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(c=lambda table: table.c * 1e-5)
    report = analyse_and_report(create_study(table, "gut"), abundance={"gut": "relative"}, pairs=[("c", "d")])
    shares = pd.Series(report.result.dataset.features.values[:, 2])

    assert parse_numbers(report.find_row(COHORT, "c, per million")[0]) == compute_quartiles(shares * 1e6)


def test_log_inversion_preserves_zeros(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(d=lambda table: table.d.mask(table.d < 0.8, 0), e=[1, 1, 2, 3, 4] * 60)
    report = analyse_and_report(table, covariates=["d", "e"], log=["d", "e"])

    for name in "de":
        assert parse_numbers(report.find_row(COHORT, name)[0]) == compute_quartiles(table[name])


def test_single_patient_class_is_suppressed(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(patient=[f"P{number // 6}" for number in range(300)], sex=["f", "m"] * 150)
    table.loc[table.patient == "P0", "outcome"] = "rare"
    cohort_table = analyse_and_report(table, subject="patient", covariates=["sex", "d"]).find_table(COHORT)
    column = cohort_table.header.index(next(title for title in cohort_table.header if title.startswith("rare")))

    assert {row.cells[column] for row in cohort_table.rows if len(row.cells) > 1} == {"1", "6", "–"}


def test_two_patient_cohort_reports_only_counts(analyse_and_report, simulate_patients):
    table = simulate_patients().assign(patient=["P1", "P2"] * 150)
    rows = analyse_and_report(table, subject="patient", covariates=["d"]).find_table(COHORT).rows

    assert [row.cells[0] for row in rows] == ["Patients", "Samples"]
