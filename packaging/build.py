"""Build the standalone program and its archive in dist/: `python packaging/build.py`. Needs only Python and uv."""

import os
import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK_DIRECTORY = ROOT / "build"
DIST = ROOT / "dist"
ENVIRONMENT = WORK_DIRECTORY / "environment"
SYSTEM = {"linux": "linux", "win32": "windows", "darwin": "macos"}[sys.platform]


def main() -> None:
    install_dependencies()
    freeze_application()
    print(f"Built {create_archive()}")


def install_dependencies() -> None:
    """Install only the FeatInt wheel, its locked dependencies and PyInstaller, so that nothing else is bundled."""
    uv = [uv_path] if (uv_path := shutil.which("uv")) else [sys.executable, "-m", "uv"]
    options = "--locked --no-default-groups --group bundle --no-editable --reinstall-package featint --quiet"
    variables = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    variables["UV_PROJECT_ENVIRONMENT"] = str(ENVIRONMENT)
    subprocess.run([*uv, "sync", "--no-compile-bytecode", *options.split()], cwd=ROOT, env=variables, check=True)


def freeze_application() -> None:
    python = ENVIRONMENT / ("Scripts" if SYSTEM == "windows" else "bin") / "python"
    options = ["--noconfirm", "--clean", "--log-level", "WARN", "--workpath", WORK_DIRECTORY, "--distpath", DIST]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # Outside the root, so that the installed FeatInt is found and not the checkout's.
    command = [python, "-m", "PyInstaller", *options, ROOT / "packaging" / "featint.spec"]
    subprocess.run(command, cwd=ENVIRONMENT, env=variables | {"PYTHONHASHSEED": "0"}, check=True)


def create_archive() -> Path:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    name = f"FeatInt-{version}-{SYSTEM}-{platform.machine().lower()}"
    if SYSTEM == "windows":
        return Path(shutil.make_archive(str(DIST / name), "zip", DIST, "FeatInt"))
    if SYSTEM == "macos":  # ditto keeps the links and the signature
        path = DIST / f"{name}.zip"
        subprocess.run(["ditto", "-c", "-k", "--keepParent", DIST / "FeatInt.app", path], check=True)
        return path
    path = DIST / f"{name}.tar.xz"
    options = ["--owner=0", "--group=0", "--numeric-owner", "--mode=a+rX,go-w", "--sort=name"]
    variables = {"XZ_OPT": "--threads=0 --x86 --lzma2", **os.environ}  # XZ_OPT=-0 is quicker, and larger
    subprocess.run(["tar", *options, "-cJf", path, "-C", DIST, "FeatInt"], env=variables, check=True)
    return path


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
