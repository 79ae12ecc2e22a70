import sys
from unittest.mock import Mock

import pytest

import engine
import main
from benchmarks.timing import simulate_table
from engine import export
from engine.cli import run, run_command
from engine.errors import Cancelled, InputError
from engine.io.writers.xlsx import write_sheets
from engine.project import Project, save_project

FLAGS = "--outcome outcome --methods forest --trees 5"


def run_cli(command):
    return run_command(command.split(), write_report=None)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    table = simulate_table(60, 20).rename(index="S{}".format)
    table.to_csv("study.csv", index_label="id")
    return table


def test_repeat_keeps_a_source_workbook_in_the_output_directory(table, tmp_path):
    write_sheets({"Data": table.reset_index(names="id")}, source := tmp_path / "out/results.xlsx")
    expected = source.read_bytes()
    assert run_cli(f"run out/results.xlsx {FLAGS} --out out") == 0
    assert run_cli("run out/analysis.featint --out out") == 0
    assert run_cli("run out/analysis.featint --out out --workbook") == 2
    assert run_cli(f"run out/results.xlsx {FLAGS} --out out --seed 2") == 0
    assert source.read_bytes() == expected


@pytest.mark.parametrize("name", ["groups.csv", "features.csv", "summary.json", "analysis.featint", "details"])
def test_user_file_is_refused_before_the_analysis(table, tmp_path, monkeypatch, capsys, name):
    (tmp_path / "out" / name).write_text("mine")
    monkeypatch.setattr(run, "analyze", lambda *arguments, **options: pytest.fail("the analysis started"))
    assert run_cli(f"run study.csv {FLAGS} --out out") == 2
    assert name in capsys.readouterr().err
    assert read_files(tmp_path / "out") == {tmp_path / "out" / name: b"mine"}


def test_second_run_deletes_only_its_own_obsolete_files(table, tmp_path):
    user_files = {tmp_path / "out" / name: b"mine" for name in ("replication.csv", "network.graphml")}
    for path, content in user_files.items():
        path.write_bytes(content)
    assert run_cli(f"run study.csv {FLAGS} --out out --workbook") == 0
    assert run_cli(f"run study.csv {FLAGS} --out out --seed 2") == 0
    assert not (tmp_path / "out/results.xlsx").exists()
    assert user_files.items() <= read_files(tmp_path / "out").items()


def test_failure_in_the_last_file_keeps_the_old_results(table, tmp_path, monkeypatch):
    def cancel(*arguments):
        raise Cancelled

    assert run_cli(f"run study.csv {FLAGS} --out out --workbook") == 0
    expected = read_files(tmp_path)
    monkeypatch.setattr(export.ResultWriter, "write_workbook", cancel)
    with pytest.raises(Cancelled):
        run_cli(f"run study.csv {FLAGS} --out out --workbook --seed 2")
    assert read_files(tmp_path) == expected


def test_workbook_reuses_the_derived_tables(table, monkeypatch):
    spies = {name: Mock(wraps=getattr(export, name)) for name in ("overview", "build_detail_tables")}
    for name, spy in spies.items():
        monkeypatch.setattr(export, name, spy)
    assert run_cli(f"run study.csv {FLAGS} --out out --workbook") == 0
    assert [spy.call_count for spy in spies.values()] == [1, 1]


@pytest.mark.parametrize("name", ["new.biom", "new.xlsx", "new.tsv", "new.csv.gz", "mine.csv"])
def test_convert_refuses_other_formats_and_user_files(table, tmp_path, name):
    (tmp_path / "mine.csv").write_text("mine")
    expected = read_files(tmp_path)
    assert run_cli(f"convert study.csv --out {name}") == 2
    assert read_files(tmp_path) == expected


def test_convert_replaces_its_own_table(table, tmp_path):
    for row_count in (60, 60, 30):
        table.head(row_count).to_csv("study.csv", index_label="id")
        assert run_cli("convert study.csv --out table.csv") == 0
        assert len((tmp_path / "table.csv").read_bytes().splitlines()) == row_count + 1


def test_python_writers_replace_only_their_own_files(table, tmp_path):
    study = engine.read_study(["study.csv"])
    result = engine.analyze(study, "outcome", methods=["forest"], trees=5)
    writers = {
        "out/features.csv": lambda: export.write_results(result, "out"),
        "book.xlsx": lambda: export.write_workbook(result, "book.xlsx"),
        "a.featint": lambda: save_project(Project(study, result.settings, result), "a.featint"),
    }
    for name, write in writers.items():
        write()
        write()
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError, match="would be overwritten"):
            write()
        assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("arguments", ["reprot", "reprot study.csv --out out"])
def test_unknown_subcommand_gets_a_suggestion_and_status_2(arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["featint", *arguments.split()])
    monkeypatch.setattr(main, "gc", Mock())
    with pytest.raises(SystemExit, match="2"):
        main.main()
    assert "maybe you meant 'report'" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [[], ["study.csv"], ["cohort", "study.csv"], ["missing.csv"]])
def test_paths_open_the_window(table, tmp_path, monkeypatch, arguments):
    (tmp_path / "cohort").touch()
    monkeypatch.setattr(sys, "argv", ["featint", *arguments])
    monkeypatch.setitem(sys.modules, "featint_gui.app", app := Mock())
    main.main()
    app.open_window.assert_called_once_with(arguments)
