import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from engine.errors import InputError
from engine.project import save_project
from featint_gui.dialogs import standard as dialogs
from featint_gui.report import export_report, run_report_command

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture
def saved(build_project, cohort, tmp_path):
    save_project(build_project(cohort, methods=["evidence"]), tmp_path / "study.featint")
    return tmp_path / "study.featint"


def test_the_button_reports_the_last_run_in_the_background(
    session, analyse_table, wait_until_idle, cohort, tmp_path, monkeypatch, read_pages
):
    result, news = analyse_table(cohort), []
    session.change_settings(trees=999)
    session.announced.connect(news.append)
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *arguments: tmp_path / "report.pdf")

    export_report(None, session)
    assert session.is_busy
    wait_until_idle()

    text = " ".join(read_pages(tmp_path / "report.pdf"))
    assert result.headline in text
    assert "of 200 trees" in text
    assert "not the changes made since" in news[-1]


def test_the_button_explains_a_place_that_cannot_be_written(
    session, analyse_table, wait_until_idle, failures, cohort, tmp_path, monkeypatch
):
    analyse_table(cohort, methods=["evidence"])
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *arguments: tmp_path / "gone" / "report.pdf")
    export_report(None, session)
    wait_until_idle()

    assert [type(failure) for failure in failures] == [InputError]


def test_the_command_needs_no_display(saved, tmp_path, read_pages):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name} | {
        "QT_QPA_PLATFORM": "xcb"
    }
    code = "import sys, pathlib, featint_gui.report as r; r.run_report_command(*map(pathlib.Path, sys.argv[1:]))"
    done = subprocess.run(
        [sys.executable, "-c", code, saved, tmp_path / "r.pdf"], cwd=ROOT, env=environment, capture_output=True
    )

    assert (done.returncode, done.stderr) == (0, b"")
    assert "1 interaction confirmed" in read_pages(tmp_path / "r.pdf")[0]


def test_the_command_replaces_only_its_own_report(saved, tmp_path):
    (tmp_path / "data.csv").write_text("a,b")
    (tmp_path / "paper.pdf").write_text("%PDF-1.4")
    before = saved.read_bytes()
    refusals = {
        tmp_path / "x" / ".." / saved.name: "is an input",
        tmp_path / "data.csv": "cannot verify",
        tmp_path / "paper.pdf": "cannot verify",
        tmp_path: "is a directory",
    }
    (tmp_path / "x").mkdir()
    for out, cause in refusals.items():
        with pytest.raises(InputError, match=cause):
            run_report_command(saved, out)
    for _ in range(2):
        run_report_command(saved, tmp_path / "report.pdf")

    assert (saved.read_bytes(), (tmp_path / "data.csv").read_text()) == (before, "a,b")


def test_the_command_refuses_a_project_without_results(build_project, cohort, tmp_path):
    save_project(replace(build_project(cohort, methods=["forest"]), result=None), tmp_path / "empty.featint")
    with pytest.raises(InputError, match="no results"):
        run_report_command(tmp_path / "empty.featint", tmp_path / "report.pdf")

    assert not (tmp_path / "report.pdf").exists()
