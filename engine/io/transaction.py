"""Atomic replacement of several files in a directory that may hold other files too.

New files are written to `new/` in a hidden staging directory. The commit has three steps:

1. Each target moves to `old/`, and a symbolic link to `current/NAME` takes its name. `current` links to `old/`.
2. One rename points `current` at `new/`, which switches all targets at once.
3. The files under `current` replace the links.

A reader sees the complete old set or the complete new set at every instant. Step 3 alone is also the rollback, and the
recovery after a kill. Without links (FAT, Windows) the targets are absent between steps 1 and 3, so a kill leaves an
incomplete set until the recovery, but never old files beside new ones.
"""

import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from engine.io.atomic_write import (
    copy_permissions,
    find_temporary_paths,
    make_temporary_path,
    may_be_running,
    open_directory,
    sync_directory,
)

STAGING_NAME = "featint-export"
NEW, OLD, CURRENT, IN_USE = "new", "old", "current", "in-use"


@dataclass(frozen=True)
class Transaction:
    staging_directory: Path

    @property
    def directory(self) -> Path:
        return self.staging_directory.parent

    @property
    def new_directory(self) -> Path:
        """Where the caller writes the new files, under their final relative names."""
        return self.staging_directory / NEW

    def commit(self, obsolete_names: Collection[str]) -> None:
        """Move the new files into the directory and delete `obsolete_names`. The caller holds `lock_directory`."""
        new_names = list_files(self.new_directory)
        for name in new_names:
            (target := self.directory / name).parent.mkdir(exist_ok=True)
            if target.exists():
                copy_permissions(target.stat(), self.new_directory / name)
        if len(new_names) == 1 and not obsolete_names:
            (self.new_directory / new_names[0]).replace(self.directory / new_names[0])
            return
        try:
            (self.staging_directory / OLD).mkdir()
            uses_links = self._supports_links()
            if uses_links:
                self._replace_with_link(self.staging_directory / CURRENT, self.staging_directory / OLD)
            for name in (*new_names, *obsolete_names):
                self._back_up_target(name, uses_links)
            if uses_links:
                self._replace_with_link(self.staging_directory / CURRENT, self.new_directory)
            else:
                self.new_directory.replace(self.staging_directory / CURRENT)
            sync_directory(self.staging_directory)
        finally:
            self._install_current_files()

    def close(self) -> None:
        """Complete or roll back an interrupted commit, and delete the staging directory."""
        self._install_current_files()
        with suppress(FileNotFoundError):  # a recovery must not restore backups from a half-deleted staging directory
            (self.staging_directory / OLD).replace(self.staging_directory / "discarded")
        shutil.rmtree(self.staging_directory, ignore_errors=True)

    def _supports_links(self) -> bool:
        if sys.platform == "win32":  # it cannot rename over a link to a directory
            return False
        try:
            (self.staging_directory / "hard-link").hardlink_to(self.staging_directory / IN_USE)
            (self.staging_directory / "symbolic-link").symlink_to(IN_USE)
        except OSError:
            return False
        return True

    def _back_up_target(self, name: str, uses_links: bool) -> None:
        target, backup = self.directory / name, self.staging_directory / OLD / name
        backup.parent.mkdir(exist_ok=True)
        if uses_links:
            if target.exists():
                backup.hardlink_to(target)
            self._replace_with_link(target, self.staging_directory / CURRENT / name)
        elif target.exists():
            target.replace(backup)

    def _replace_with_link(self, path: Path, destination: Path) -> None:
        link = self.staging_directory / "link"
        link.symlink_to(os.path.relpath(destination, path.parent.resolve()))
        link.replace(path)

    def _install_current_files(self) -> None:
        """Idempotent. A file that the user has created under a target's name since a kill is kept."""
        current, old = self.staging_directory / CURRENT, self.staging_directory / OLD
        if not old.exists():
            return
        source = current if current.exists() else old
        for name in dict.fromkeys([*list_files(source), *list_files(old), *list_files(self.new_directory)]):
            target = self.directory / name
            is_staging_link = target.is_symlink() and self.staging_directory.name in target.readlink().parts
            if (source / name).exists() and (is_staging_link or not os.path.lexists(target)):
                target.parent.mkdir(exist_ok=True)
                (source / name).replace(target)
            elif is_staging_link:
                target.unlink()


@contextmanager
def open_transaction(directory: Path) -> Iterator[Transaction]:
    """Yield a transaction on the existing `directory`. Unless it is committed, the directory stays unchanged."""
    transaction = Transaction(make_temporary_path(directory.resolve() / STAGING_NAME))
    try:
        transaction.new_directory.mkdir(parents=True)
        with (transaction.staging_directory / IN_USE).open("wb"):
            yield transaction
    finally:
        transaction.close()
        sync_directory(directory)


def recover_transactions(directory: Path) -> None:
    """Close the transactions that terminated processes left in `directory`. The caller holds `lock_directory`."""
    for staging_directory, process_id in list(find_temporary_paths(directory / STAGING_NAME)):
        was_committing = (staging_directory / OLD).exists()  # a running commit holds the lock; process ids are reused
        if was_committing or not may_be_running(process_id):
            with suppress(OSError):
                (staging_directory / IN_USE).unlink(missing_ok=True)  # fails on Windows while its process runs
                Transaction(staging_directory).close()


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Serialise commits to `directory` across processes, where the file system supports `flock`."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(stack.enter_context(open_directory(directory)), fcntl.LOCK_EX)
        yield


def list_files(directory: Path) -> list[str]:
    """Return the sorted relative POSIX paths of the files under `directory`; none if it does not exist."""
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())
