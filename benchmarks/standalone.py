"""The built program, from outside: time to its window, its size, and time to the example's results. Linux only.

Run `python packaging/build.py` first. Needs the groups `bundle` and `peers`, Xvfb and xdotool.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import print_table
from tests.packaging.desktop import Program, Screen, open_virtual_screen

ROOT = Path(__file__).resolve().parents[1]
FEATINT = ROOT / "dist" / "FeatInt" / "featint"
BARE = ROOT / "build" / "bare" / "dist" / "bare" / "bare"
BARE_SOURCE = """
from PySide6.QtWidgets import QApplication
import pyqtgraph

application = QApplication([])
window = pyqtgraph.PlotWidget(background="w")
window.show()
application.exec()
"""
LAUNCHES = 9


def build_bare_window() -> None:
    directory = BARE.parents[2]
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "bare.py").write_text(BARE_SOURCE)
    optional = "colorcet h5py matplotlib numba pandas pytest scipy setuptools"  # pyqtgraph takes them if it finds them
    options = [f"--exclude-module={name}" for name in optional.split()]
    options += ["--hidden-import=PySide6.QtOpenGL", "--noconfirm", "--log-level=ERROR"]
    subprocess.run([sys.executable, "-m", "PyInstaller", *options, "bare.py"], cwd=directory, check=True)


def launch_program(screen: Screen, executable: Path, home: str) -> Program:
    while not screen.is_blank():  # the last window is still going
        time.sleep(0.01)
    return Program(screen, [executable], {"HOME": home, "LANG": "C.UTF-8"})


def measure_startup(screen: Screen, home: str) -> list[dict[str, object]]:
    """Measure the median time to the first paint, with interleaved launches."""
    seconds: dict[Path, list[float]] = {FEATINT: [], BARE: []}
    for _ in range(LAUNCHES):
        for executable, times in seconds.items():
            with launch_program(screen, executable, home) as program:
                times.append(program.wait_until_shown())
    names = {FEATINT: "FeatInt", BARE: "A bare PySide6 and pyqtgraph window"}
    bare = median(seconds[BARE])
    return [
        {"frozen program": names[executable], "window shows (s)": median(times), "ratio": median(times) / bare}
        for executable, times in seconds.items()
    ]


def measure_example(screen: Screen, home: str, name: str) -> dict[str, object]:
    """The example is chosen as soon as the window shows, and Run is pressed as soon as it is open."""
    with launch_program(screen, FEATINT, home) as program:
        program.wait_until_shown()
        program.open_example(0, "Hay fever")
        opened = time.perf_counter() - program.started
        first, whole = program.run_analysis()
        program.wait_until_idle()
    return {"launch": name, "launch to Run (s)": opened, "Run to first results (s)": first, "Run to all (s)": whole}


def get_size_mebibytes(*paths: Path) -> float:
    return sum(path.lstat().st_size for path in paths) / 2**20


if __name__ == "__main__":
    if not FEATINT.exists():
        sys.exit("Build first: python packaging/build.py")
    if not BARE.exists():
        build_bare_window()
    archive = max((ROOT / "dist").glob("*.tar.xz"), key=lambda path: path.stat().st_mtime)
    print_table(
        [{"folder (MiB)": get_size_mebibytes(*FEATINT.parent.rglob("*")), "archive (MiB)": get_size_mebibytes(archive)}]
    )
    with open_virtual_screen() as screen, TemporaryDirectory() as home:
        print_table([measure_example(screen, home, name) for name in ("first (cold)", "later (warm)")])
        print_table(measure_startup(screen, home))
