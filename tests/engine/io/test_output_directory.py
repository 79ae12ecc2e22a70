import os
import sys
from functools import partial
from itertools import count

import pytest

from engine.errors import InputError
from engine.io.output_directory import MANIFEST_NAME, OutputDirectory, replace_output_file
from engine.io.transaction import Transaction

OLD_FILES = {"a.csv": "old a", "details/b.csv": "old b", "obsolete.csv": "old c"}
NEW_FILES = {"a.csv": "new a", "details/b.csv": "new b", "details/added.csv": "new d"}
USER_FILES = {"notes.txt": "mine", "details/mine.csv": "mine too"}
MANAGED_NAMES = list(OLD_FILES | NEW_FILES)
MUTATING_FUNCTIONS = ("replace", "link", "symlink", "unlink", "mkdir", "rmdir")


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)


def read_visible_files(directory):
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in paths.items() if not name.startswith(".")}


def export_files(directory, files, kind="results", inputs=()):
    with OutputDirectory(directory, kind, inputs).replace_files(MANAGED_NAMES) as staging_directory:
        write_files(staging_directory, files)


def assert_no_staging_remains(directory):
    assert [path.name for path in directory.glob(".*")] == [MANIFEST_NAME]
    assert not any(path.is_symlink() for path in directory.rglob("*"))


def inject_failure(monkeypatch, call_index, fail):
    """Call `fail` in place of the file system mutation number `call_index`."""
    counter = count()

    def call_or_fail(function, *arguments, **options):
        if next(counter) == call_index:
            fail()
        return function(*arguments, **options)

    for name in MUTATING_FUNCTIONS:
        monkeypatch.setattr(os, name, partial(call_or_fail, getattr(os, name)))


@pytest.fixture(params=[True, False], ids=["links", "no links"])
def uses_links(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr(Transaction, "_supports_links", lambda self: False)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return request.param


def test_export_replaces_own_files_and_keeps_the_rest(tmp_path, uses_links):
    export_files(tmp_path, OLD_FILES)
    write_files(tmp_path, USER_FILES)
    (tmp_path / "a.csv").chmod(0o600)
    mode = (tmp_path / "a.csv").stat().st_mode
    export_files(tmp_path, NEW_FILES)
    assert read_visible_files(tmp_path) == NEW_FILES | USER_FILES
    assert (tmp_path / "a.csv").stat().st_mode == mode
    assert_no_staging_remains(tmp_path)


@pytest.mark.parametrize("name", ["a.csv", "details/added.csv", MANIFEST_NAME])
def test_edited_or_unrecorded_file_stops_the_export(tmp_path, name):
    export_files(tmp_path, OLD_FILES)
    write_files(tmp_path, {name: "mine"})
    expected = read_visible_files(tmp_path)
    with pytest.raises(InputError, match="a.csv" if name == MANIFEST_NAME else name):
        export_files(tmp_path, NEW_FILES)
    assert read_visible_files(tmp_path) == expected


def test_edited_obsolete_file_is_kept(tmp_path):
    export_files(tmp_path, OLD_FILES)
    write_files(tmp_path, {"obsolete.csv": "edited"})
    export_files(tmp_path, NEW_FILES)
    assert read_visible_files(tmp_path) == NEW_FILES | {"obsolete.csv": "edited"}


def test_own_file_used_as_input_is_never_deleted(tmp_path):
    export_files(tmp_path, OLD_FILES)
    export_files(tmp_path, NEW_FILES, inputs=[tmp_path / "details/../obsolete.csv"])
    export_files(tmp_path, NEW_FILES)
    assert (tmp_path / "obsolete.csv").read_text() == OLD_FILES["obsolete.csv"]


def test_file_of_another_export_kind_is_not_replaced(tmp_path):
    export_files(tmp_path, OLD_FILES, "table")
    with pytest.raises(InputError, match="cannot verify"):
        export_files(tmp_path, NEW_FILES)


def test_identical_or_empty_file_needs_no_manifest(tmp_path):
    write_files(tmp_path, {"same.csv": "content", "empty.csv": ""})
    for name in ("same.csv", "empty.csv"):
        with replace_output_file(tmp_path / name, "table", is_reproducible=True) as staging_path:
            staging_path.write_text("content")
    assert read_visible_files(tmp_path) == {"same.csv": "content", "empty.csv": "content"}


def test_failed_export_removes_the_directory_it_created(tmp_path):
    with pytest.raises(ZeroDivisionError), OutputDirectory(tmp_path / "out", "results").replace_files() as staging:
        write_files(staging, NEW_FILES)
        raise ZeroDivisionError
    assert not list(tmp_path.iterdir())


def test_exception_at_any_step_leaves_old_or_new_files(tmp_path, uses_links):
    def interrupt():
        raise KeyboardInterrupt

    for call_index in count():
        export_files(directory := tmp_path / str(call_index), OLD_FILES)
        write_files(directory, USER_FILES)
        try:
            with pytest.MonkeyPatch.context() as monkeypatch:
                inject_failure(monkeypatch, call_index, interrupt)
                export_files(directory, NEW_FILES)
            break
        except KeyboardInterrupt:
            assert read_visible_files(directory) in (OLD_FILES | USER_FILES, NEW_FILES | USER_FILES)
            export_files(directory, OLD_FILES)
    assert call_index > 10


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kill_at_any_step_leaves_old_or_new_files(tmp_path, uses_links, monkeypatch):
    complete_sets, recovered_contents = (OLD_FILES | USER_FILES, NEW_FILES | USER_FILES), set()
    for call_index in count():
        export_files(directory := tmp_path / str(call_index), OLD_FILES)
        write_files(directory, USER_FILES)
        if (process_id := os.fork()) == 0:
            try:
                inject_failure(monkeypatch, call_index, lambda: os._exit(9))
                export_files(directory, NEW_FILES)
            finally:
                os._exit(0)
        if os.waitpid(process_id, 0)[1] == 0:
            break
        files = read_visible_files(directory)
        assert files in complete_sets if uses_links else any(files.items() <= s.items() for s in complete_sets)
        OutputDirectory(directory, "results").check_replaceable(MANAGED_NAMES)
        assert read_visible_files(directory) in complete_sets
        assert not any(path.is_symlink() for path in directory.rglob("*"))
        recovered_contents.add((directory / "a.csv").read_text())
        export_files(directory, NEW_FILES)
        assert_no_staging_remains(directory)
    assert recovered_contents == {"old a", "new a"}
