"""Simulated identifiers are planted in the input, and every output is searched for them."""

import zipfile
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import engine
from engine.cli import run_command
from engine.project import open_project
from featint_gui.report import run_report_command

GIVEN = ["Zebulon", "Ottoline", "Ignatius", "Perpetua", "Barnaby", "Isolde", "Lysander", "Marisol", "Thaddeus", "Ulric"]
FAMILY = ["Quill", "Thorne", "Larkspur", "Wexcombe", "Yardley"]
NAMES = [f"{given} {family}" for given, family in product(GIVEN, FAMILY)]
FOOTER = "Withdrawn: Cordelia Fenwick born 1931-03-17"


def write_cohort(path, seed, id_kind):
    """Write 50 patients x 6 samples, and return the sample ids and the planted numbers."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(300, 4)).round(3), columns=["iron", "zinc", "fibre", "sodium"])
    table["outcome"] = (2 * table["iron"] * table["zinc"] + rng.normal(size=300)).round(3)
    table.loc[7, "outcome"] = np.nan
    birth_dates = pd.Timestamp("1930-01-01") + pd.to_timedelta(rng.integers(0, 20_000, 50), "D")
    numbers = {
        "Social Security Number": np.repeat(rng.integers(10**8, 10**9, 50), 6),
        "D.O.B.": np.repeat(birth_dates.strftime("%Y%m%d").astype(int), 6),
        "Chart #": rng.integers(10**7, 10**8, 300),
    }
    table = table.assign(**numbers, Hasta=np.repeat(NAMES, 6))
    ids = {
        "codes": [f"S{seed}x{row:03}" for row in range(300)],
        "names": [f"{name} {visit}" for name in NAMES for visit in ("one", "two", "three", "four", "five", "six")],
        "record numbers": list(map(str, numbers["Chart #"])),
    }[id_kind]
    path.write_text(table.set_axis(pd.Index(ids, name="id")).to_csv() + FOOTER + "\n", encoding="utf-8")
    return ids, np.unique(list(numbers.values()))


def read_contents(path):
    if path.suffix == ".pdf":
        return " ".join(page.extract_text() for page in PdfReader(path).pages).encode()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return path.read_bytes()


@pytest.mark.parametrize("id_kind", ["codes", "names", "record numbers"])
def test_no_output_contains_identifier(id_kind, tmp_path, capsys, qapp):
    first, second, output_directory = tmp_path / "first.csv", tmp_path / "second.csv", tmp_path / "results"
    ids, numbers = write_cohort(first, 1, id_kind)
    numbers = np.union1d(numbers, write_cohort(second, 2, id_kind)[1])
    assert "Fenwick" in " ".join(engine.read_study([first]).notes)

    flags = ["--outcome", "outcome", "--trees", "20", "--folds", "3", "--leave-out-samples", ids[20], "--workbook"]
    flags += ["--second-cohort", str(second), "--out", str(output_directory)]
    assert run_command(["run", str(first), *flags], run_report_command) == 0
    project_path = output_directory / "analysis.featint"
    assert (
        run_command(["report", str(project_path), "--out", str(output_directory / "report.pdf")], run_report_command)
        == 0
    )

    outputs = {path.name: read_contents(path) for path in output_directory.rglob("*") if path.is_file()}
    outputs["terminal"] = "".join(capsys.readouterr()).encode()
    assert {"summary.json", "results.xlsx", "replication.csv", "report.pdf"} <= outputs.keys()
    secrets = [text.encode() for text in (*GIVEN, *FAMILY, "Cordelia", "Fenwick", "1931-03-17", *map(str, numbers))]
    secrets += [np.float64(number).tobytes() for number in numbers]
    for name, contents in outputs.items():
        assert not [secret for secret in secrets if secret in contents], name

    result = open_project(project_path).result
    assert (result.dataset.features.names, result.dataset.patient_count) == (("iron", "zinc", "fibre", "sodium"), 50)
    assert {type(note) for note in result.notes} == {str}
    assert "first.csv: 1 row of totals or notes skipped: [redacted]." in result.notes
    expected_id = f"“{ids[7]}”" if id_kind == "codes" else "[redacted]"
    assert f"1 sample set aside, without an outcome: {expected_id}." in result.notes
