import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.data.study import Study
from engine.errors import Cancelled, InputError
from engine.explain import check_in_second_cohort
from engine.io.dataframes import create_study
from engine.parallel import NullProgress
from engine.project import Project, open_project, save_project
from engine.settings import Settings
from engine.storage.archive import Reader, Writer
from engine.storage.tables import create_table_codec

CASES = {
    "everything": {"covariates": ["age"], "validation_repeats": 1, "resamples": 4, "groups": {"iron": ("a", "b")}},
    "numeric, triples": {"outcome": "sodium", "order": 3, "leave_out_samples": ["S004"]},
    "classes, sets of five": {"outcome": "smoker", "order": 5, "methods": ["forest", "lasso"]},
    "named pairs": {"pairs": [("iron", "zinc")], "methods": ["evidence"]},
    "no list": {"methods": ["modules"], "log": ["age"]},
}


@pytest.fixture
def saved_project(patients, write_tables, analyse_files, file):
    project = analyse_files(write_tables(clinic=patients.iloc[:60]))
    save_project(project, file)
    return project


@pytest.mark.parametrize("case", CASES)
def test_round_trip_without_source_files(case, patients, write_tables, analyse_files, save_and_open, assert_equal):
    paths = write_tables(blood=patients.assign(age=patients["age"] + 50).iloc[3:, :4], clinic=patients.iloc[:, 4:])
    project = analyse_files(paths, **CASES[case])
    project = replace(project, settings=project.settings.replace_values(seed=9), versions={"featint": "0.0.1"})
    for path in paths:
        path.unlink()
    opened = save_and_open(project)
    named = tuple(replace(source, path=Path(source.path.name)) for source in project.study.sources)
    assert_equal(replace(project, study=replace(project.study, sources=named)), replace(opened, looks=()))
    assert opened.result.dataset.features.values.flags.f_contiguous
    assert_equal(opened, save_and_open(opened))


def test_round_trip_keeps_earlier_study_search_history_and_replication(patients, save_and_open, assert_equal):
    first, corrected = create_study(patients.iloc[:100]), create_study(patients)
    result = engine.analyze(first, "outcome", methods=["evidence"]).mark_post_hoc()
    project = Project(corrected, result.settings, result, check_in_second_cohort(result, patients.iloc[100:]), first)
    assert_equal(project, replace(save_and_open(project), looks=()))


def test_round_trip_without_result(patients, save_and_open, assert_equal):
    project = Project(create_study(patients), Settings(trees=7))
    assert_equal(project, save_and_open(project))


def test_archive_is_readable_with_standard_libraries(saved_project, file):
    with np.load(file, allow_pickle=False) as members:
        np.testing.assert_array_equal(members["study/values"], saved_project.study.values)
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(file).namelist()} == {"json", "npy"}


@given(
    st.lists(st.tuples(st.sampled_from([0.0, -0.0, np.nan, 1.5]), st.sampled_from([None, "", "a", "酪"])), max_size=9)
)
def test_table_codec_round_trip(rows):
    numbers, texts = zip(*rows, strict=True) if rows else ((), ())
    frame = pd.DataFrame({"x": np.array(numbers, float), "t": pd.array(texts, "str")})
    out, packed = Writer(NullProgress()), io.BytesIO()
    stored = create_table_codec().encode(frame, out, "t")
    out.write(packed, {})
    loaded = create_table_codec().decode(stored, Reader(zipfile.ZipFile(packed), NullProgress()), "t")
    pd.testing.assert_frame_equal(loaded, frame)
    assert loaded["x"].to_numpy().tobytes() == frame["x"].to_numpy().tobytes()


def test_truncated_file_is_rejected(saved_project, file):
    original_bytes = file.read_bytes()
    for size in (0, 4, 100, len(original_bytes) // 2, len(original_bytes) - 1):
        file.write_bytes(original_bytes[:size])
        with pytest.raises(InputError, match=r"study\.featint is damaged: it"):
            open_project(file)


def test_bit_flip_is_rejected_or_harmless(saved_project, file, assert_equal):
    original_bytes, intact, rejected = file.read_bytes(), open_project(file), 0
    rng = np.random.default_rng(0)
    for offset in [
        *rng.integers(0, len(original_bytes), 40),
        *rng.integers(len(original_bytes) - 4000, len(original_bytes), 30),
        *range(-22, 0),
    ]:
        flipped = bytearray(original_bytes)
        flipped[offset] ^= 1 << rng.integers(8)
        file.write_bytes(flipped)
        try:
            opened = open_project(file)
        except InputError as error:
            assert "is damaged" in error.cause
            rejected += 1
        else:  # such as a member's date
            assert_equal(intact, opened)
    assert rejected > 35


def get_json_node(members, *keys):
    part = members["project.json"]
    for key in keys:
        part = part[key]
    return part


CORRUPTIONS = {
    "ids and its headings": lambda members: get_json_node(members, "study", "ids").pop(),
    "cells and levels": lambda members: get_json_node(members, "study", "levels", "smoker").pop(),
    "members and features": lambda members: members["result/members.npy"].fill(99),
    "differ in length": lambda members: get_json_node(members, "result", "interactions").update(rows=2),
    "lacks its column q": lambda members: get_json_node(members, "result", "interactions", "columns").pop("q"),
    "lambdas": lambda members: get_json_node(members, "result", "outputs", "lasso").update(chosen=10_000),
    "values.npy is missing": lambda members: members.pop("study/values.npy"),
    "result/settings/trees is missing": lambda members: get_json_node(members, "result", "settings").pop("trees"),
    "“seed” cannot be -1": lambda members: get_json_node(members, "settings").update(seed=-1),
    "study/name is not": lambda members: get_json_node(members, "study").update(name=["a"]),
    "does not hold the numbers": lambda members: members.update({"study/values.npy": np.array([{}], object)}),
    "newer FeatInt .7.0., in version 99": lambda members: members["featint.json"].update(version=99, saved_by="7.0"),
    "not a FeatInt project": lambda members: members["featint.json"].update(format="other"),
    "too large.*times its size": lambda members: members.update({"spare.npy": bytes(20_000_000)}),
    "too large.*rows": lambda members: get_json_node(members, "result", "interactions").update(rows=10**10),
    "too large.*items": lambda members: members.update({"project.json": b"[" + b"[]," * 6_000_000 + b"[]]"}),
    "has changed since": lambda members: members.update({"project.json": b"[" * 100_000}),
}


def test_each_corruption_is_rejected_with_its_cause(saved_project, file, rewrite_archive, monkeypatch):
    monkeypatch.setattr("engine.storage.archive.RATIO_EXEMPT_BYTES", 19_000_000)
    original_bytes = file.read_bytes()
    for cause, corruption in CORRUPTIONS.items():
        file.write_bytes(original_bytes)
        rewrite_archive(corruption)
        with pytest.raises(InputError, match=cause):
            open_project(file)


def test_non_project_files_are_rejected(file, tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        open_project(file)
    file.write_text("id,iron\n1,2\n")
    with pytest.raises(InputError, match="not a FeatInt project"):
        open_project(file)


def test_size_limits_apply_to_opening_and_saving(saved_project, file, rewrite_archive, monkeypatch):
    rewrite_archive(lambda members: members.update({"study/values.npy": np.zeros(1_000_000)}))
    monkeypatch.setattr("engine.storage.archive.MAX_BYTES", 1_000_000)
    monkeypatch.setattr(Reader, "read_array", pytest.fail)
    assert file.stat().st_size < 200_000
    with pytest.raises(InputError, match="too large to open"):
        open_project(file)
    monkeypatch.setattr("engine.storage.archive.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="too large to save"):
        save_project(saved_project, file)


def test_cancelled_save_keeps_existing_file(saved_project, file):
    class CancellingProgress(NullProgress):
        reports = 0

        def report(self, stage, fraction):
            self.reports += 1

        def cancelled(self):
            return self.reports > 3

    before = file.read_bytes()
    with pytest.raises(Cancelled):
        save_project(replace(saved_project, settings=Settings(seed=3)), file, CancellingProgress())
    assert file.read_bytes() == before


def test_recompressed_sparse_counts_open(file, rewrite_archive):
    counts = np.zeros((1000, 13_000))
    counts[::50, ::7] = 3
    ids, names = tuple(f"S{row}" for row in range(1000)), tuple(f"otu{column}" for column in range(13_000))
    save_project(Project(Study("gut", ids, names, counts, {}, dict.fromkeys(names, "gut")), Settings()), file)
    rewrite_archive(lambda members: None)
    assert 100 * file.stat().st_size < counts.nbytes
    assert np.array_equal(open_project(file).study.values, counts)


@pytest.mark.parametrize(("member", "cause"), [("a.featint", "project inside"), ("a/featint.json", "with its folder")])
def test_nested_archive_error_names_cause(member, cause, file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(member, "")
    with pytest.raises(InputError, match=cause):
        open_project(file)


def test_inconsistent_project_is_not_saved(saved_project, file):
    before = file.read_bytes()
    for lasso in replace(saved_project.result.lasso, rule="other"), replace(saved_project.result.lasso, chosen=-1):
        with pytest.raises(InputError, match="would not open"):
            save_project(replace(saved_project, result=saved_project.result.with_output("lasso", lasso)), file)
    assert file.read_bytes() == before
