"""The declared versions are the tested ones."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_each_minimum_version_is_the_locked_version():
    packages = tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]
    locked = {package["name"]: f">={package['version']}" for package in packages}
    declared = {canonicalize_name(item.name): str(item.specifier) for item in map(Requirement, PROJECT["dependencies"])}
    assert declared == {name: locked[name] for name in declared}


def test_requires_python_admits_only_the_pinned_minor_version():
    pinned = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
    admitted = SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}" for minor in range(8, 30))
    assert list(admitted) == [pinned]
