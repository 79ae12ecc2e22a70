import json
from dataclasses import replace

import pytest

from engine.cli import run_command
from engine.project import open_project, save_project


@pytest.fixture
def run_cli(capsys):
    def run_cli(*arguments, status=0):
        assert run_command(["run", *map(str, arguments)], write_report=None) == status, capsys.readouterr()
        return "".join(capsys.readouterr())

    return run_cli


@pytest.fixture
def first_run(run_cli, patients, write_tables, tmp_path):
    cohort, second = write_tables(clinic=patients.iloc[:100].assign(dob="1931-03-02"), second=patients.iloc[100:])
    flags = ["--outcome", "outcome", "--trees", 30, "--seed", 4, "--resamples", 3, "--threads", 1]
    output = run_cli(cohort, "--second-cohort", second, "--out", tmp_path / "first", *flags)
    assert "holds patient data" in output and "“dob” are left out" in output
    cohort.unlink()
    return tmp_path / "first" / "analysis.featint"


def read_csv_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("*.csv")}


def test_rerun_is_byte_identical(run_cli, first_run, tmp_path):
    assert "match those stored in the project exactly" in run_cli(
        first_run, "--out", tmp_path / "again", "--threads", 3
    )
    assert read_csv_files(tmp_path / "again") == read_csv_files(first_run.parent)
    assert {"interactions.csv", "coefficients.csv", "replication.csv"} <= read_csv_files(first_run.parent).keys()


def test_differing_results_are_reported(run_cli, first_run, tmp_path):
    project = open_project(first_run)
    result = replace(project.result, settings=project.result.settings.replace_values(trees=300))
    save_project(replace(project, result=result, versions={"numpy": "0.9"}), first_run)
    output = run_cli(first_run, "--out", tmp_path / "again", status=1)
    assert "DIFFER from those stored in the project, in: interactions" in output and "numpy 0.9 then" in output
    assert not (tmp_path / "again" / "replication.csv").exists()


def test_input_is_never_overwritten(run_cli, first_run):
    before = first_run.read_bytes(), read_csv_files(first_run.parent)
    assert "left as it is" in run_cli(first_run, "--out", first_run.parent)
    assert "is an input" in run_cli(first_run, "--out", first_run.parent, "--seed", 5, status=2)
    assert (first_run.read_bytes(), read_csv_files(first_run.parent)) == before


def test_flags_are_applied_or_rejected(run_cli, first_run, tmp_path):
    out = tmp_path / "narrow"
    assert "not compared" in run_cli(first_run, "--out", out, "--involving", "iron", "--methods", "evidence")
    for directory in out, tmp_path / "again":
        run_cli(out / "analysis.featint", "--out", directory)
        summary = json.loads((directory / "summary.json").read_text(encoding="utf-8"))
        assert summary["chosen_after_look"] and summary["settings"]["seed"] == 4
    assert "--decimal says how to read" in run_cli(first_run, "--out", out, "--decimal", "comma", status=2)
    assert "without the cells" in run_cli(first_run, "--out", out, "--include", "dob", status=2)
    assert "is a project" in run_cli(first_run, out / "edges.csv", "--out", tmp_path / "other", status=2)
