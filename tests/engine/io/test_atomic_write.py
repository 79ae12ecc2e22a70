import os
import stat
import subprocess
import sys

import pytest

from benchmarks.project import kill_during_saves
from engine.errors import InputError
from engine.examples import EXAMPLES
from engine.io import atomic_write
from engine.io.atomic_write import write_atomically
from engine.project import Project, save_project
from engine.settings import Settings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions, signals and limits")


@pytest.fixture(params=["anonymous", "named"])
def path(request, tmp_path, monkeypatch):
    """Covers both kinds of temporary file; only Linux has anonymous ones."""
    if request.param == "named":
        monkeypatch.setattr(atomic_write, "DESCRIPTOR_DIRECTORY", tmp_path / "absent")
    return tmp_path / "study [1].featint"


def write_and_get_mode(path, text, **options):
    with write_atomically(path, **options) as temporary_path:
        temporary_path.write_text(text)
    return stat.S_IMODE(path.stat().st_mode)


def test_permissions_and_links_are_kept(path):
    assert write_and_get_mode(path, "one", private=True) == 0o600
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    assert write_and_get_mode(link, "two") == 0o640
    assert link.is_symlink() and path.read_text() == "two"
    (plain := path.with_name("plain")).touch()
    assert write_and_get_mode(path.with_name("x" * 250), "new") == stat.S_IMODE(plain.stat().st_mode)


def test_data_is_flushed_before_the_rename(path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append((os.fstat(descriptor).st_ino, path.exists())))
    write_and_get_mode(path, "one")
    assert flushed == [(path.stat().st_ino, False), (path.parent.stat().st_ino, True)]


def test_a_full_disk_leaves_the_old_file(path):
    import resource

    project = Project(EXAMPLES["hay-fever"].load(), Settings())
    save_project(project, path)
    original_content, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(original_content) // 2, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot be written"):
            save_project(project, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == original_content and list(path.parent.iterdir()) == [path]


def test_only_temporary_files_of_exited_processes_are_removed(path):
    (exited_process := subprocess.Popen([sys.executable, "-c", ""])).wait()
    temporary_paths = [
        path.with_name(f".{path.name}.{process_id}-0123abcd.part") for process_id in (exited_process.pid, os.getpid())
    ]
    for temporary_path in temporary_paths:
        temporary_path.touch()
    write_and_get_mode(path, "one")
    assert [temporary_path.exists() for temporary_path in temporary_paths] == [False, True]


def test_kills_during_saves_lose_nothing(tmp_path):
    counts = kill_during_saves(tmp_path, kills=8, features=300)
    assert (counts["Kills"], counts["Files lost"], counts["Drafts left after opening"]) == (8, 0, 0)
