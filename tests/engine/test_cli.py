import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import engine
from benchmarks.timing import simulate_table
from engine.cli import run_command
from engine.examples.tables import PLANTED_PAIR, simulate_hay_fever

EXPECTED_SUMMARIES = {
    "clinical_birthwt.csv": (189, 16, "numeric", None),
    "clinical_pbc_stage.csv": (312, 15, "ordinal", None),
    "gametes_2way.csv": (1600, 20, "binary", "1"),
    "gut_cirrhosis_qin2014.csv": (130, 119, "binary", "Cirrhosis"),
    "gut_diet_bmi_combo2011.csv": (96, 47, "numeric", None),
    "gut_metabolites_crc_sinha2016.csv.gz": (131, 616, "binary", "CRC"),
    "gut_nutrients_bmiclass_colombia2020.csv.gz": (410, 139, "ordinal", None),
    "metab_gastric_ST001047.csv": (83, 149, "binary", "GC"),
    "uci_parkinsons.csv": (195, 22, "binary", "parkinsons"),
    "uci_wdbc.csv": (569, 30, "binary", "malignant"),
}


def run_cli(*arguments):
    return run_command([str(word) for word in arguments], write_report=None)


def read_summary(output_directory):
    return json.loads((output_directory / "summary.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)


@pytest.fixture
def study_path(tmp_path):
    table = simulate_table(120, 20).rename(columns={"f1": "1,6-sugar", "f2": "C16:0", "f3": "酪酸"})
    table.set_axis([f"S{number}" for number in table.index]).to_csv(tmp_path / "study.csv", index_label="sample")
    return tmp_path / "study.csv"


@pytest.mark.parametrize("name", EXPECTED_SUMMARIES)
@pytest.mark.prediction
def test_every_real_table_runs(name, shared, tmp_path, capsys):
    assert run_cli("run", shared / "data/tables" / name, "--outcome", "outcome", "--out", tmp_path, "--trees", 100) == 0
    summary = read_summary(tmp_path)
    assert tuple(summary[key] for key in ("samples", "features", "outcome_type", "event")) == EXPECTED_SUMMARIES[name]
    assert len(pd.read_csv(tmp_path / "interactions.csv", dtype=str)) == summary["pairs"]
    assert summary["headline"] in capsys.readouterr().out


def test_exported_tables_match_the_api_result(study_path, tmp_path):
    flags = ["--trees", 40, "--seed", 3, "--no-scaled", "--covariates", "f4, f5", "--covariates", "1,6-sugar"]
    assert run_cli("run", study_path, "--outcome", "outcome", "--out", tmp_path / "new/out", *flags) == 0
    table = pd.read_csv(study_path, index_col=0)
    result = engine.analyze(table, "outcome", trees=40, seed=3, scaled=False, covariates=["f4", "f5", "1,6-sugar"])
    written = pd.read_csv(tmp_path / "new/out/interactions.csv", dtype={"sign": str})
    for column in ("feature_1", "feature_2", "sign", "evidence"):
        assert list(written[column]) == list(result.interactions[column])
    assert written["score"].to_numpy() == pytest.approx(result.interactions["score"].to_numpy())


def test_named_pairs_may_contain_the_separator(study_path, tmp_path):
    assert run_cli("run", study_path, "--outcome", "outcome", "--out", tmp_path, "--pairs", "C16:0:酪酸,f7:C16:0") == 0
    assert read_summary(tmp_path)["settings"]["pairs"] == [["C16:0", "酪酸"], ["f7", "C16:0"]]


def test_a_second_cohort_is_checked(tmp_path):
    for seed in (0, 1):
        cohort = simulate_hay_fever(seed=seed).drop(columns="Severity")
        cohort.rename(index=lambda patient, seed=seed: f"{'AB'[seed]}{patient}").to_csv(tmp_path / f"{seed}.csv")
    arguments = [
        "run",
        tmp_path / "0.csv",
        "--outcome",
        "Hay fever",
        "--out",
        tmp_path / "out",
        "--methods",
        "evidence",
    ]
    assert run_cli(*arguments, "--second-cohort", tmp_path / "1.csv") == 0
    (row,) = pd.read_csv(tmp_path / "out/replication.csv").itertuples()
    assert (row.feature_1, row.feature_2, row.verdict) == (*PLANTED_PAIR, "replicated")


def test_convert_joins_and_preserves_ids_verbatim(tmp_path):
    (tmp_path / "a.csv").write_text("id;iron\n007;0,435\n1.10;1,25\n1.1;2,5\n")
    (tmp_path / "b.csv").write_text("id,group\n1.1,case\n007,control\n1.10,case\n")
    assert run_cli("convert", tmp_path / "a.csv", tmp_path / "b.csv", "--out", tmp_path / "both.csv") == 0
    assert pd.read_csv(tmp_path / "both.csv", dtype={"id": str}).to_numpy().tolist() == [
        ["007", 0.435, "control"],
        ["1.10", 1.25, "case"],
        ["1.1", 2.5, "case"],
    ]


def test_convert_names_an_infinite_value(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("id,iron\ns1,1\ns2,inf\ns3,2\n")
    assert run_cli("convert", tmp_path / "a.csv", "--out", tmp_path / "b.csv") == 0
    assert "row “s2”, column “iron” is infinite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.csv --outcome outcome --out out", "absent.csv"),
        ("run study.csv --out out", "perhaps “outcome”"),
        ("run study.csv --outcome Outcom --out out", "Did you mean “outcome”"),
        ("run study.csv --outcome sample --out out", "“sample”"),
        ("run study.csv --outcome outcome --out out --trees many", "“trees” cannot be 'many'"),
        ("run study.csv --outcome outcome --out out --pairs f4", "joined by “:”"),
        ("run study.csv --outcome outcome --out study.csv", "cannot be written"),
        ("convert study.csv --out study.csv", "would be overwritten"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(arguments, message, study_path, monkeypatch, capsys):
    monkeypatch.chdir(study_path.parent)
    original_content = study_path.read_bytes()
    assert run_cli(*arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert study_path.read_bytes() == original_content


def test_closed_stdout_pipe_causes_no_traceback(study_path, tmp_path):
    command = [sys.executable, "-m", "main", "convert", study_path, "--out", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert len(pd.read_csv(tmp_path / "out.csv")) == 120


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_bar_is_shown_only_on_a_terminal(study_path, tmp_path):
    import pty
    import termios

    command = [sys.executable, "-m", "main", "run", study_path, "--outcome", "outcome", "--out", tmp_path]
    command += ["--methods", "forest"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    primary, secondary = pty.openpty()
    termios.tcsetwinsize(secondary, (24, 80))
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=secondary, check=True)
    assert b"%|" in os.read(primary, 100_000)
    os.close(primary)
    os.close(secondary)


def test_the_best_scores_are_printed_and_counted_against_the_threshold(study_path, tmp_path, capsys):
    output_directory = tmp_path / "out"
    assert (
        run_cli(
            "run",
            study_path,
            "--outcome",
            "outcome",
            "--out",
            output_directory,
            "--methods",
            "forest",
            "--threshold",
            2,
        )
        == 0
    )
    table, printed = pd.read_csv(output_directory / "interactions.csv"), capsys.readouterr().out
    assert f"{table['feature_1'][0]} × {table['feature_2'][0]}: {table['score'][0]:.1f}" in printed
    assert f"threshold of 2: {(table['score'] >= 2).sum()} of {len(table)}." in printed
