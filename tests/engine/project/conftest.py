import dataclasses
import io
import json
import zipfile
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest

import engine
from engine.project import Project, open_project, save_project

FAST_SETTINGS = {"trees": 30, "threads": 1, "folds": 3}


def assert_deep_equal(actual, expected, key_path="project"):
    """Compare recursively by the classes' own fields, which detects a field that the schema omits."""
    if dataclasses.is_dataclass(actual):
        for field in dataclasses.fields(actual):
            assert_deep_equal(getattr(actual, field.name), getattr(expected, field.name), f"{key_path}.{field.name}")
    elif isinstance(actual, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, check_dtype=len(actual) > 0, obj=key_path)
    elif isinstance(actual, np.ndarray):
        np.testing.assert_array_equal(actual, expected, key_path, strict=True)
    elif isinstance(actual, Mapping):
        assert list(actual) == list(expected), key_path
        for key in actual:
            assert_deep_equal(actual[key], expected[key], f"{key_path}[{key}]")
    elif isinstance(actual, tuple):
        assert isinstance(expected, tuple) and len(actual) == len(expected), key_path
        for one, other in zip(actual, expected, strict=True):
            assert_deep_equal(one, other, key_path)
    else:
        assert actual == expected or (actual != actual and expected != expected), key_path


@pytest.fixture
def assert_equal():
    return assert_deep_equal


@pytest.fixture
def patients():
    """Simulated: iron and zinc interact."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(150, 5)).round(3), columns=["iron", "zinc", "fibre", "age", "sodium"])
    table["outcome"] = np.where(3 * table["iron"] * table["zinc"] + rng.logistic(size=150) > 0, "case", "control")
    table["smoker"] = rng.choice(["never", "former", "current"], 150)
    table.loc[::17, "fibre"] = np.nan
    return table.set_axis(pd.Index([f"S{number:03}" for number in range(150)], name="id"))


@pytest.fixture
def write_tables(tmp_path):
    """`write_tables(name=table, ...)` writes each name.csv to a directory whose name must not be stored."""

    def write_tables(**tables):
        (directory := tmp_path / "Dr Okonkwo").mkdir(exist_ok=True)
        for name, table in tables.items():
            table.to_csv(directory / f"{name}.csv")
        return [directory / f"{name}.csv" for name in tables]

    return write_tables


@pytest.fixture
def analyse_files():
    def analyse_files(paths, choices=None, outcome="outcome", **settings):
        study = engine.read_study(paths, choices)
        result = engine.analyze(study, outcome, **FAST_SETTINGS | settings)
        return Project(study, result.settings, result)

    return analyse_files


@pytest.fixture
def file(tmp_path):
    return tmp_path / "study.featint"


@pytest.fixture
def save_and_open(file):
    def save_and_open(project):
        save_project(project, file)
        return open_project(file)

    return save_and_open


@pytest.fixture
def rewrite_archive(file):
    """`rewrite_archive(change)` applies `change` to the members (JSON, arrays or bytes) and rewrites the zip."""

    def rewrite_archive(change):
        with zipfile.ZipFile(file) as archive:
            load = {"json": json.load, "npy": np.load}
            members = {name: load[name.split(".")[-1]](archive.open(name)) for name in archive.namelist()}
        change(members)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, member in members.items():
                if isinstance(member, np.ndarray):
                    np.save(packed := io.BytesIO(), member)
                    member = packed.getvalue()
                archive.writestr(name, member if isinstance(member, bytes) else json.dumps(member))

    return rewrite_archive
