import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import engine
from engine.methods import REGISTRY, load_methods
from engine.settings import SECTIONS

DIRECTORY = Path(__file__).parent
OLD_PROJECT = DIRECTORY.parent / "project" / "version-1.featint"


def run_python(*arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (DIRECTORY, DIRECTORY.parents[2])))}
    process = subprocess.run(
        [sys.executable, "-X", "utf8", *arguments], env=environment, capture_output=True, encoding="utf-8"
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()


@pytest.fixture
def table():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)).round(3), columns=["a", "b", "c", "outcome"])


def test_registered_method_is_run_exported_stored_and_reported(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    *terminal_lines, last_line = run_python("-m", "toy_method", tmp_path / "table.csv", tmp_path / "out", OLD_PROJECT)
    actual, expected = json.loads(last_line), table[["a", "b", "c"]].var(ddof=0)

    assert "Variances of 3 features" in terminal_lines
    assert "The numbers match those stored in the project exactly." in terminal_lines
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/variances.csv")["variance"], expected)
    summary = json.loads((tmp_path / "out/summary.json").read_text(encoding="utf-8"))
    assert summary["variance"] == {"maximum": pytest.approx(expected.max())}
    assert summary["headline"] == "No interaction was tested in 40 patients"
    assert "Variances" in actual["sheets"]
    np.testing.assert_allclose(actual["reopened"], expected)
    assert {"Feature variances", "Variances [1] used ddof 0."} <= set(actual["report"])
    assert actual["report"][-1].startswith("Fisher RA")
    assert actual["old_project"] == [["feature", "variance"], 0, None]


def test_opening_a_project_does_not_load_the_solver():
    script = f"import sys, engine.project as p; p.open_project({str(OLD_PROJECT)!r}); print(*sys.modules, sep='\\n')"
    modules = run_python("-c", script)
    assert "engine.methods.lasso.registration" in modules
    assert "engine.lasso.solver" not in modules


def test_declarations_agree_with_the_registry():
    methods = load_methods()
    names = [method.name for method in methods]
    assert sorted(names) == sorted(REGISTRY)
    for index, method in enumerate(methods):
        assert set(method.predecessors) <= set(names[:index])
        assert method.settings_section in (None, *SECTIONS)
    for attribute in ("tables", "detail_table_names", "file_writers", "references"):
        keys = [key for method in methods for key in getattr(method, attribute)]
        assert len(keys) == len(set(keys)), attribute


def test_inapplicable_method_is_skipped(table, monkeypatch):
    (forest,) = [method for method in load_methods() if method.name == "forest"]
    monkeypatch.setattr(forest, "is_applicable", lambda dataset, settings: False)
    assert list(engine.analyze(table, "outcome", methods=["forest", "evidence"]).outputs) == ["evidence"]
    with pytest.raises(engine.InputError, match="None of the methods forest applies"):
        engine.analyze(table, "outcome", methods=["forest"])
