"""FeatInt as the README installs it, used outside the checkout. Not collected by default: it needs a package index."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from engine.examples.tables import simulate_hay_fever
from tests.packaging.desktop import TIMEOUT_SECONDS, Program, open_virtual_screen

ROOT = Path(__file__).resolve().parents[2]
ICON_BLUE = (0xB2, 0x66, 0x0B)


def run_uv(*arguments, cwd=ROOT, **variables):
    command = [os.environ.get("UV") or shutil.which("uv"), "--quiet", *arguments]
    subprocess.run(command, cwd=cwd, env=os.environ | variables, check=True)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """FeatInt's own metadata must bring its libraries. They are constrained to their locked versions."""
    directory = tmp_path_factory.mktemp("installed")
    options = ["--frozen", "--no-default-groups", "--no-emit-project", "--no-hashes"]
    run_uv("export", *options, "-o", directory / "locked.txt")
    return directory


@pytest.fixture(scope="module", params=["wheel", "git"])
def featint(request, environment):
    if request.param == "wheel":
        run_uv("build", "--out-dir", environment)  # by way of the source distribution
        (source,) = environment.glob("*.whl")
    else:
        source = f"git+{ROOT.as_uri()}"
    command = re.search(r"uv (tool install .*) \.$", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)[1]
    target = environment / request.param
    directories = {"UV_TOOL_DIR": str(target), "UV_TOOL_BIN_DIR": str(target / "bin")}
    run_uv(*command.split(), "--constraints", "locked.txt", source, cwd=environment, **directories)
    # The checkout's compiled kernels save a minute. numba takes them only if the installed source is the same.
    (packages,) = target.glob("featint/lib/*/site-packages")
    for kernel in ROOT.glob("engine/**/__pycache__/*.nb[ic]"):
        (packages / kernel.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(kernel, packages / kernel.relative_to(ROOT))
    return target / "bin/featint"


def test_window_opens_with_icon_and_help(featint, tmp_path):
    with open_virtual_screen() as screen, Program(screen, [featint], {"HOME": str(tmp_path)}, cwd=tmp_path) as program:
        program.wait_until_shown()
        program.wait_for("icon", lambda: (screen.pixels[:200, :, :3] == ICON_BLUE).all(axis=2).sum() > 1000)
        program.open_example(0, "Hay fever")
        assert screen.run_xdotool("getwindowname", program.open_window("F1")) == "FeatInt help"
        program.quit()
    assert not list(tmp_path.rglob("errors.log"))


def test_run_finds_planted_pair(featint, tmp_path):
    simulate_hay_fever().drop(columns="Severity").to_csv(tmp_path / "simulated.csv")
    command = [featint, "run", "simulated.csv", "--outcome", "Hay fever", "--out", "out"]
    subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True, timeout=TIMEOUT_SECONDS)
    best = pd.read_csv(tmp_path / "out/interactions.csv").iloc[0]
    assert best["evidence"] == "confirmed" and "Ruminococcus" in best["feature_1"] + best["feature_2"]
    assert all(len(pd.read_csv(tmp_path / f"out/{name}.csv")) for name in ("edges", "coefficients"))
    assert (tmp_path / "out/analysis.featint").is_file()
