"""Recovery copies on disk. Each has an owner-only directory, locked by the window that writes it."""

import shutil
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError
from PySide6.QtCore import QLockFile

from engine.errors import translate_write_errors
from engine.io.atomic_write import write_atomically
from engine.parallel import Progress, raise_if_cancelled
from engine.project_paths import SUFFIX
from featint_gui.preferences import get_recovery_directory

if TYPE_CHECKING:
    from engine.project import Project

COPY_NAME, METADATA_NAME = f"unsaved{SUFFIX}", "about.json"


class RecoveryMetadata(BaseModel):
    name: str
    path: Path | None  # of the project file that the work belongs to
    stamp: tuple[int, int] | None = None  # of that file, which may be saved again before the work is recovered


class RecoverySlot:
    """The directory of one copy. Its lock file is a sibling, and expires with the process that holds it."""

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory or get_recovery_directory() / uuid.uuid4().hex
        self._lock = QLockFile(f"{self.directory}.lock")
        self._lock.setStaleLockTime(0)  # never stale while that process runs
        self._write_lock = threading.Lock()

    @property
    def copy_path(self) -> Path:
        return self.directory / COPY_NAME

    def try_lock(self) -> bool:
        return self._lock.isLocked() or self._lock.tryLock(0)

    def unlock(self) -> None:
        self._lock.unlock()

    def write(self, project: Project, metadata: RecoveryMetadata, progress: Progress) -> None:
        from engine.project import save_project

        with self._write_lock, translate_write_errors(self.directory):
            raise_if_cancelled(progress)
            self.directory.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.try_lock()
            self.directory.mkdir(0o700, exist_ok=True)
            with write_atomically(self.directory / METADATA_NAME, private=True) as temporary_path:
                temporary_path.write_text(metadata.model_dump_json(), encoding="utf-8")
            save_project(project, self.copy_path, progress, private=True, overwrite=True)

    def delete_copy(self, progress: Progress | None = None) -> None:
        """Delete the copy, after waiting for any running write, so that none appears afterwards."""
        with self._write_lock:
            if not (progress and progress.cancelled()):
                shutil.rmtree(self.directory, ignore_errors=True)
                self.unlock()


@dataclass(frozen=True)
class Orphan:
    """The recovery copy of a window that did not close cleanly."""

    directory: Path
    metadata: RecoveryMetadata
    modified_at: datetime


def find_orphans() -> list[Orphan]:
    """Return the unlocked recovery copies, most recent first. Partly written files are deleted."""
    orphans = []
    with suppress(OSError):
        for directory in {path.with_suffix("") for path in get_recovery_directory().iterdir()}:
            if not (slot := RecoverySlot(directory)).try_lock():
                continue
            if not slot.copy_path.exists():
                slot.delete_copy()
                continue
            for temporary_path in directory.glob(".*.part"):
                temporary_path.unlink()
            orphans.append(
                Orphan(directory, _read_metadata(directory), datetime.fromtimestamp(slot.copy_path.stat().st_mtime))
            )
            slot.unlock()
    return sorted(orphans, key=lambda orphan: orphan.modified_at, reverse=True)


def _read_metadata(directory: Path) -> RecoveryMetadata:
    try:
        return RecoveryMetadata.model_validate_json((directory / METADATA_NAME).read_bytes())
    except OSError, ValidationError:
        return RecoveryMetadata(name="an analysis", path=None)
