"""Exports that replace or delete only files that FeatInt wrote, as proved by the SHA-256 digests in a manifest."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from engine.errors import InputError, translate_write_errors
from engine.io.atomic_write import check_writable, is_special_file, write_atomically
from engine.io.transaction import Transaction, list_files, lock_directory, open_transaction, recover_transactions

MANIFEST_NAME = ".featint-manifest.json"
MAX_NAMES_IN_MESSAGE = 20

type ExportKind = Literal["results", "table", "report", "predictions"]
type Manifest = dict[str, dict[str, list[str]]]  # export kind -> relative path -> digests (two during a commit)

_MANIFEST_ADAPTER: TypeAdapter[Manifest] = TypeAdapter(Manifest)


@dataclass(frozen=True)
class OutputDirectory:
    """The destination of one export. Names are POSIX paths relative to `path`."""

    path: Path
    kind: ExportKind  # an export never replaces the files of another kind
    inputs: Collection[Path] = ()  # never replaced or deleted

    def check_replaceable(self, names: Iterable[str]) -> None:
        """Create the directory, and raise `InputError` unless an export may write each of `names`."""
        with translate_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            check_writable(self.path)
            with lock_directory(self.path):
                recover_transactions(self.path)
                recorded = self._read_manifest()[self.kind]
                self._check_digests({name: recorded.get(name, []) for name in names})

    @contextmanager
    def replace_files(self, managed_names: Collection[str] = ()) -> Iterator[Path]:
        """Yield a staging directory whose files replace their namesakes in one transaction when the block ends.

        Those of `managed_names` that were not staged are deleted if they are unmodified files of an earlier export.
        """
        is_new_directory = not os.path.lexists(self.path)
        self.check_replaceable(())
        try:
            with translate_write_errors(self.path), open_transaction(self.path) as transaction:
                yield transaction.new_directory
                with lock_directory(self.path):
                    self._commit(transaction, managed_names)
        except BaseException:
            if is_new_directory:
                with suppress(OSError):
                    self.path.rmdir()
            raise

    def _commit(self, transaction: Transaction, managed_names: Collection[str]) -> None:
        manifest, staged = self._read_manifest(), transaction.new_directory
        recorded = manifest[self.kind]
        new_digests = {name: [_compute_digest(staged / name)] for name in list_files(staged)}
        accepted_digests = {name: recorded.get(name, []) + digests for name, digests in new_digests.items()}
        self._check_digests(accepted_digests)
        obsolete_names = []
        for name in sorted(recorded.keys() & managed_names - new_digests.keys()):
            path = self.path / name
            if is_input(path, self.inputs):
                del recorded[name]  # as the source of a study it is the user's file from now on
            elif _has_digest(path, recorded[name]) and os.access(path, os.W_OK):
                obsolete_names.append(name)
        self._write_manifest(manifest | {self.kind: recorded | accepted_digests})  # valid before and after the commit
        transaction.commit(obsolete_names)
        remaining = {name: digests for name, digests in recorded.items() if name not in obsolete_names}
        self._write_manifest(manifest | {self.kind: remaining | new_digests})

    def _check_digests(self, accepted_digests: dict[str, list[str]]) -> None:
        check_not_inputs([self.path / name for name in accepted_digests], self.inputs)
        conflicts = []
        for name, digests in accepted_digests.items():
            path = self.path / name
            if os.path.lexists(path.parent) and not path.parent.is_dir():
                conflicts.append(path.parent.name)
            elif os.path.lexists(path) and not (_is_empty_file(path) or _has_digest(path, digests)):
                conflicts.append(name)
            else:
                with translate_write_errors(path):
                    check_writable(path)
        if conflicts := list(dict.fromkeys(conflicts)):
            pronoun = "it" if len(conflicts) == 1 else "them"
            raise InputError(
                f"{', '.join(conflicts[:MAX_NAMES_IN_MESSAGE])} in {self.path} would be overwritten, and FeatInt "
                f"cannot verify that it wrote {pronoun}: a file is yours, was edited, or was exported by version 0.2.",
                f"Choose another output path, or move or delete {pronoun}.",
            )

    def _read_manifest(self) -> Manifest:
        """Return the entries of the files that still exist. A missing or corrupt manifest proves nothing."""
        manifest: Manifest = {}
        with suppress(OSError, ValidationError):
            manifest = _MANIFEST_ADAPTER.validate_json((self.path / MANIFEST_NAME).read_bytes())
        return {self.kind: {}} | {
            kind: {name: digests for name, digests in entries.items() if os.path.lexists(self.path / name)}
            for kind, entries in manifest.items()
        }

    def _write_manifest(self, manifest: Manifest) -> None:
        # In a shared directory the manifest may be another user's. The export is then valid, but not replaceable.
        with suppress(PermissionError), write_atomically(self.path / MANIFEST_NAME) as temporary_path:
            temporary_path.write_bytes(_MANIFEST_ADAPTER.dump_json(manifest, indent=2))


@contextmanager
def replace_output_file(
    path: Path, kind: ExportKind, inputs: Collection[Path] = (), is_reproducible: bool = False
) -> Iterator[Path]:
    """Yield a staging path for an export of the single file `path`.

    An existing file is checked on entry or, if `is_reproducible`, on exit, when identical content is proof too.
    """
    check_not_inputs([path], inputs)
    if path.is_dir():
        raise InputError(f"{path} is a directory.", "Give the path of a file.")
    if is_special_file(path):
        with translate_write_errors(path):
            yield path
        return
    path = path.resolve() if path.is_symlink() else path
    output_directory = OutputDirectory(path.parent, kind, inputs)
    if not is_reproducible:
        output_directory.check_replaceable([path.name])
    with output_directory.replace_files() as staging_directory, translate_write_errors(path):
        yield staging_directory / path.name


def is_input(path: Path, inputs: Iterable[Path]) -> bool:
    """Whether `path` is the same file as one of `inputs`, under any spelling or link."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in inputs)


def check_not_inputs(paths: Iterable[Path], inputs: Collection[Path]) -> None:
    for path in paths:
        if is_input(path, inputs):
            raise InputError(f"{path} is an input, and would be overwritten.", "Choose another output path.")


def _is_empty_file(path: Path) -> bool:
    """An empty file, such as `tempfile.mkstemp` creates, has no content to lose."""
    return path.is_file() and not path.is_symlink() and path.stat().st_size == 0


def _has_digest(path: Path, digests: Collection[str]) -> bool:
    return bool(digests) and path.is_file() and not path.is_symlink() and _compute_digest(path) in digests


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
