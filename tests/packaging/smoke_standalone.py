"""Smoke tests of the archive in dist/. Not collected by default: build, then pass this file to pytest.

It is unpacked into a read-only directory with a non-ASCII name, and run with an empty environment, by an
unprivileged user and, where the system permits, without a network. All data is simulated.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pypdfium2
import pyreadstat
import pytest
import rdata
from scipy import sparse

from engine.project import open_project
from tests.packaging.desktop import TIMEOUT_SECONDS, Program, open_virtual_screen

DIST = Path(__file__).resolve().parents[2] / "dist"
NOBODY = 65534
PATIENTS = [f"P{number:03}" for number in range(120)]
GENERA = ["Bacteroides", "Prevotella", "Blautia", "Roseburia", "Dorea", "Alistipes"]


class User:
    """An unprivileged user with a home directory and the unpacked program."""

    def __init__(self, root):
        self.home = root / "Zoë 山田"
        self.directory = root / "Programme für Ärzte 解析" / "FeatInt"
        self.home.mkdir()
        self.variables = {"HOME": str(self.home)}
        self.prefix = []
        if os.geteuid() == 0:
            os.chown(self.home, NOBODY, NOBODY)
            unshare = [shutil.which("unshare"), f"--setuid={NOBODY}", f"--setgid={NOBODY}"]
            can_isolate_network = subprocess.run([*unshare, "--net", "true"], capture_output=True).returncode == 0
            self.prefix = [*unshare, "--net"] if can_isolate_network else unshare

    def launch_window(self, screen, *files):
        return Program(screen, [*self.prefix, self.directory / "featint", *files], self.variables, cwd="/")

    def run_command(self, *command, **variables):
        return subprocess.run(
            [*self.prefix, *command],
            env=self.variables | variables,
            cwd=self.home,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
        )

    def run_featint(self, *arguments, **variables):
        process = self.run_command(self.directory / "featint", *arguments, **variables)
        assert process.returncode == 0, process.stderr
        return process.stdout


@pytest.fixture(scope="module")
def user():
    archives = sorted(DIST.glob("FeatInt-*.tar.xz"), key=os.path.getmtime)
    assert archives, "Build first: python packaging/build.py"
    with tempfile.TemporaryDirectory() as name:  # pytest's own directories are unreadable to other users
        Path(name).chmod(0o755)
        user = User(Path(name))
        user.directory.parent.mkdir()
        subprocess.run(["tar", "-xf", archives[-1], "-C", user.directory.parent], check=True)
        subprocess.run(["chmod", "-R", "a-w", user.directory], check=True)
        assert user.run_command(shutil.which("touch"), user.directory / "written").returncode != 0
        yield user
        assert [log.read_text() for log in user.home.rglob("errors.log")] == []


@pytest.fixture
def screen():
    with open_virtual_screen() as screen:
        yield screen


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": PATIENTS, "age": rng.integers(20, 80, len(PATIENTS)).astype(float)})
    table["crp"] = rng.lognormal(size=len(table)).round(2)
    return table.assign(diagnosis=np.where(table["age"] + rng.normal(0, 10, len(table)) > 50, "case", "control"))


@pytest.fixture(scope="module")
def study_files(user, patients):
    biom, spss = user.home / "Bactéries.biom", user.home / "患者 list.sav"
    counts = sparse.csr_array(np.random.default_rng(1).poisson(40, (len(GENERA), len(PATIENTS))).astype(float))
    with h5py.File(biom, "w") as file:
        file["observation/ids"], file["sample/ids"] = GENERA, PATIENTS
        for part in ("data", "indices", "indptr"):
            file.create_dataset(f"observation/matrix/{part}", data=getattr(counts, part), compression="gzip")
    pyreadstat.write_sav(patients, spss)
    return biom, spss


def extract_text(pdf):
    with closing(pypdfium2.PdfDocument(pdf)) as document:
        return " ".join(" ".join(page.get_textpage().get_text_bounded() for page in document).split())


def test_window_runs_all_methods_and_saves_report(user, screen):
    with user.launch_window(screen) as program:
        program.wait_until_shown()
        assert Path(f"/proc/{program.process.pid}").stat().st_uid != 0
        program.open_example(0, "Hay fever")
        program.run_analysis()
        project = program.save_as("ctrl+s", user.home / "hay fever.featint")
        report = program.save_as("ctrl+p", user.home / "report.pdf")
        loaded = re.findall(r" (/.*(?:python|Qt6).*)", Path(f"/proc/{program.process.pid}/maps").read_text())
        program.quit()

    assert loaded and all(Path(library).is_relative_to(user.directory) for library in loaded)
    result = open_project(project).result
    best = result.interactions.iloc[0]
    assert best["evidence"] == "confirmed" and best["score"] > 0
    assert "Ruminococcus" in best["feature_1"] + best["feature_2"]
    assert len(result.edges) and result.network is not None
    assert result.coefficients["coefficient"].any()
    text = extract_text(report)
    for phrase in ("Hay fever", "480", "Ruminococcus", "confirmed", "forest", "network", "lasso"):
        assert phrase.lower() in text.lower()


def test_window_joins_biom_and_spss_arguments(user, screen, study_files):
    with user.launch_window(screen, *study_files) as program:
        program.wait_until_shown()
        program.wait_for("study", lambda: program.title != "FeatInt")
        program.run_analysis()
        project = open_project(program.save_as("ctrl+s", user.home / "joined.featint"))
        program.quit()
    assert list(project.study.ids) == PATIENTS
    assert {*GENERA, "age", "crp"} <= set(project.result.dataset.features.names)


def test_second_example_opens(user, screen):
    with user.launch_window(screen) as program:
        program.wait_until_shown()
        program.open_example(2, "Breast cancer")
        program.quit()


def test_headless_boosting_run_writes_every_output(user, study_files):
    options = ["--outcome", "diagnosis", "--model", "boosting", "--trees", "50", "--workbook"]
    user.run_featint("run", *study_files, *options, "--out", "out")
    user.run_featint("report", "out/analysis.featint", "--out", "out/report.pdf")
    out = user.home / "out"
    assert json.loads((out / "summary.json").read_text())["settings"]["model"] == "boosting"
    assert pd.read_csv(out / "interactions.csv")["score"].notna().any()
    assert "age" in set(pd.read_excel(out / "results.xlsx", "Coefficients", engine="openpyxl")["feature"])
    assert "<graphml" in (out / "network.graphml").read_text()
    assert "diagnosis" in extract_text(out / "report.pdf")


def test_lazily_imported_reader_libraries_are_bundled(user, patients):
    """Join one file per format, each with a distinct column."""
    table = patients.set_index("id")[[]].assign(parquet=1.5, workbook=2.5, stata=3.5, sqlite=4.5, r=5.5)
    table["診断"] = ["アレルギー性鼻炎と診断された", "健康で症状はありません"] * (len(table) // 2)
    directory = user.home / "formats"
    directory.mkdir()
    table[["parquet"]].to_parquet(directory / "a.parquet")
    table[["workbook"]].to_excel(directory / "b.xlsx")
    table[["stata"]].to_stata(directory / "c.dta")
    with closing(sqlite3.connect(directory / "d.sqlite")) as database:
        table[["sqlite"]].to_sql("patients", database)
    rdata.write_rds(directory / "d2.rds", table[["r"]].reset_index().astype({"id": object}))
    table[["診断"]].to_csv(directory / "e.csv.gz", encoding="cp932")
    user.run_featint("convert", *sorted(directory.iterdir()), "--out", "joined.csv")
    pd.testing.assert_frame_equal(pd.read_csv(user.home / "joined.csv", index_col=0), table, check_names=False)


def test_kernel_cache_survives_moving_program(user, study_files):
    command = ["run", *study_files, "--outcome", "diagnosis", "--trees", "50", "--out", "again"]
    user.run_featint(*command)
    user.directory = user.directory.parent.rename(user.directory.parent.with_name("moved à côté")) / user.directory.name
    log = user.run_featint(*command, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log and "data saved" not in log


def test_desktop_entry_launches_program(user):
    assert user.run_command(user.directory / "add-to-menu.sh", PATH=os.defpath).returncode == 0
    entry = user.home / ".local/share/applications/featint.desktop"
    line = re.search(r"^Exec=(.*)", entry.read_text(), re.MULTILINE)[1].replace("\\\\", "\\")
    # Its quoting rules are the shell's.
    process = user.run_command(
        "/bin/sh", "-c", line.replace("%k", '"$0"').replace("%F", "--version"), entry, PATH=os.defpath
    )
    assert process.stdout.strip() == (user.directory / "README.txt").read_text().splitlines()[0], process.stderr


def test_bundle_has_help_plugins_and_notices_but_no_development_tools(user):
    internal_directory = user.directory / "_internal"
    assert (internal_directory / "resources/help/window.md").is_file()
    assert {"libqsvg.so", "libqtiff.so"} <= {plugin.name for plugin in internal_directory.rglob("imageformats/*")}
    notices = (user.directory / "THIRD-PARTY-NOTICES.txt").read_text(encoding="utf-8")
    listed = set(re.findall(r"^  (\S+) .*: ", notices.partition("=====")[0], re.MULTILINE))
    assert {"Python", "numba", "h5py", "PySide6_Essentials", "libxcb-cursor0"} <= listed
    assert not listed & {"pytest", "hypothesis", "mypy", "statsmodels", "setuptools"}
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices
