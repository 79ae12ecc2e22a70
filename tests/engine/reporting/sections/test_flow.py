import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.io.sources import read_study

SAMPLES, COLUMNS = "From samples read", "From columns read"


def check_totals(table):
    """The last total, having checked that each total follows from the rows above it."""
    total = None
    for row in table.rows:
        count = int(row.cells[1].replace("−", "-").replace(",", ""))
        if row.strong:
            assert total in (None, count), table.rows
            total = count
        else:
            total += count
    return total


def get_analysed_sample_count(report):
    match = re.search(r"No sample was left out: all (\d+)", report.text)
    return int(match[1]) if match else check_totals(report.find_table(SAMPLES))


@settings(max_examples=8)
@given(
    absent=st.integers(0, 5),
    extra=st.integers(0, 5),
    repeated=st.integers(0, 3),
    missing=st.integers(0, 4),
    shared_column=st.booleans(),
    covariates=st.sampled_from([[], ["e"], ["e", "constant"]]),
)
def test_joined_file_flow_totals_are_consistent(
    analyse_and_report, simulate_patients, tmp_path_factory, absent, extra, repeated, missing, shared_column, covariates
):
    table, folder = simulate_patients(60).assign(constant=1), tmp_path_factory.mktemp("files")
    table.iloc[10 : 10 + missing, table.columns.get_loc("outcome")] = None
    table.iloc[20 : 20 + missing, table.columns.get_loc("e")] = np.nan
    lab = table[["a", "b", "c", *["d"] * shared_column]].iloc[absent:]
    pd.concat([lab, lab.assign(a=lab["a"] + 1).iloc[30 : 30 + repeated]]).to_csv(folder / "lab.csv")
    table.drop(columns=["a", "b", "c"]).iloc[: 60 - extra].to_csv(folder / "clinic.csv")

    report = analyse_and_report(
        read_study([folder / "clinic.csv", folder / "lab.csv"]), covariates=covariates, ignore=["f"]
    )

    analysed = 60 - absent - extra + repeated - missing * (1 + bool(covariates))
    assert get_analysed_sample_count(report) == analysed == len(report.result.dataset.samples)
    assert check_totals(report.find_table(COLUMNS)) == 5 - bool(covariates)
    assert report.find_row("The files", "lab")[:3] == (str(60 - absent + repeated), str(repeated), str(extra))
    labels = [row.cells[0] for row in report.find_table(COLUMNS).rows]
    assert ("in more than one file with the same values" in labels) == shared_column
    assert ("naming the patient" in labels) == bool(repeated)


def test_each_exclusion_has_its_own_row(analyse_and_report, simulate_patients):
    table = simulate_patients(80, "classes")
    table.iloc[:3, table.columns.get_loc("outcome")] = None
    left_out = int((table.outcome.iloc[5:] == "mu").sum())
    report = analyse_and_report(table, leave_out_samples=list(table.index[3:5]), leave_out_classes=["mu"])

    assert [row.cells for row in report.find_table(SAMPLES).rows] == [
        ("Read", "80"),
        ("left out by the analyst", "−2"),
        ("without an outcome", "−3"),
        ("in a class that the analyst left out", f"−{left_out}"),
        ("Analysed", str(75 - left_out)),
    ]


@pytest.mark.parametrize(
    ("files", "outcome", "rank"),
    [
        (["ibd_otutable_json.biom", "ibd_mapping.txt"], "Var", ""),
        (
            ["qiime2_feature-table.tsv", "qiime2_taxonomy.tsv", "qiime2_sample-metadata.tsv"],
            "body-site",
            "analysed at genus level, ",
        ),
    ],
)
def test_microbiome_flow_totals_are_consistent(analyse_and_report, shared, files, outcome, rank):
    report = analyse_and_report(
        read_study([shared / "data" / "formats" / name for name in files]), outcome, methods=["forest"]
    )

    assert get_analysed_sample_count(report) == len(report.result.dataset.samples)
    assert check_totals(report.find_table(COLUMNS)) == len(report.result.dataset.features)
    assert f"were {rank}expressed as relative abundances and kept if found in at least 10%" in report.methods


def test_a_flow_without_exclusions_is_a_sentence(analyse_and_report, simulate_patients):
    text = analyse_and_report(simulate_patients(80)).text

    assert "all 80 were analysed" in text and "analysed: 6 features" in text
    assert SAMPLES not in text and COLUMNS not in text
