"""Saving and opening a project."""

import os
import struct
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

from engine.errors import InputError, translate_write_errors
from engine.io.atomic_write import remove_stale_temporary_files, write_atomically
from engine.parallel import NullProgress, Progress
from engine.project.migrations import VERSION, migrate_document
from engine.project.model import Project, get_installed_versions
from engine.project.redaction import redact_project
from engine.project.schema import decode_project, encode_project
from engine.project_paths import is_project_path
from engine.storage.archive import CorruptProjectError, ProjectTooLargeError, Reader, Writer
from engine.storage.codecs import require_key, require_type

FORMAT = "FeatInt project"
MANIFEST, CONTENTS = "featint.json", "project.json"
ZIP_MAGIC = b"PK\x03\x04"
# What zipfile, json and NumPy raise for malformed bytes.
DECODE_ERRORS = (
    zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, TypeError, OverflowError, RuntimeError,
    SyntaxError, TokenError,
)  # fmt: skip


def save_project(
    project: Project,
    path: Path | str,
    progress: Progress | None = None,
    private: bool = False,
    overwrite: bool = False,
) -> None:
    """Write `project` to `path` atomically, without its ignored columns.

    With `private`, only the user can read a new file. An existing file that is no project raises `InputError`,
    unless `overwrite` is set.
    """
    path = Path(path)
    if not overwrite:
        _check_replaceable(path)
    writer = Writer(progress or NullProgress())
    manifest = {"format": FORMAT, "version": VERSION, "saved_by": get_installed_versions()["featint"]}
    try:
        contents = encode_project(redact_project(project), writer)
        with (
            translate_write_errors(path),
            write_atomically(path, private) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            writer.write(file, {MANIFEST: manifest, CONTENTS: contents})
    except CorruptProjectError as error:
        raise InputError(
            f"The project was not saved, as it would not open again: {error}.",
            "Export the results, so as not to lose them. Then run the analysis again, and save.",
        ) from None
    except ProjectTooLargeError as limit:
        raise InputError(
            f"The project is too large to save: it holds over {limit}.", "Export the results, or use fewer columns."
        ) from None


def _check_replaceable(path: Path) -> None:
    with translate_write_errors(path):
        if not path.is_file() or not path.stat().st_size:
            return
        with suppress(*DECODE_ERRORS), zipfile.ZipFile(path) as archive:
            if {MANIFEST, CONTENTS} <= set(archive.namelist()):
                return
    raise InputError(f"{path} is not a FeatInt project, and would be overwritten.", "Choose another path.")


def open_project(path: Path | str, progress: Progress | None = None) -> Project:
    path = Path(path)
    remove_stale_temporary_files(path)
    try:
        with path.open("rb") as file:
            return _read_project(file, path.name, progress or NullProgress())
    except OSError as error:
        raise InputError(
            f"{path.name} cannot be read: {error.strerror or error}.", "Check its name, and that its drive is there."
        ) from None
    except ProjectTooLargeError as limit:
        raise InputError(
            f"{path.name} is too large to open: it holds over {limit}.",
            "FeatInt saves no such project. Ask for another copy.",
        ) from None
    except CorruptProjectError as error:
        raise InputError(
            f"{path.name} is damaged: {error}.", "Open another copy, or analyse the source files again."
        ) from None


def _read_project(file: BinaryIO, name: str, progress: Progress) -> Project:
    start = file.read(len(ZIP_MAGIC))
    if not start:
        raise CorruptProjectError("it is empty")
    if not zipfile.is_zipfile(file):
        raise (
            CorruptProjectError("its end is missing, as after a copy that was cut short")
            if start == ZIP_MAGIC
            else _create_format_error(name)
        )
    try:
        with zipfile.ZipFile(file) as archive:
            _check_members(archive.namelist(), name)
            reader = Reader(archive, progress)
            version = _read_version(reader, name)
            reader.check_size(os.fstat(file.fileno()).st_size)
            return decode_project(migrate_document(reader.read_document(CONTENTS), version), reader)
    except InputError:
        raise
    except DECODE_ERRORS as error:
        raise CorruptProjectError(f"part of it has changed since it was saved ({str(error)[:100]})") from None


def _check_members(members: list[str], name: str) -> None:
    if MANIFEST in members or CONTENTS in members:
        return
    if any(is_project_path(Path(member)) for member in members):
        raise InputError(f"{name} is a zip archive with a project inside.", "Unzip it, and open that project.")
    if any(Path(member).name == MANIFEST for member in members):
        raise InputError(
            f"{name} is a project that was unzipped, and zipped again with its folder.",
            "Open the original, or zip what is inside the folder.",
        )
    raise _create_format_error(name)


def _read_version(reader: Reader, name: str) -> int:
    manifest = reader.read_document(MANIFEST)
    if require_key(manifest, "format", MANIFEST) != FORMAT:
        raise _create_format_error(name)
    version = require_type(require_key(manifest, "version", MANIFEST), int, "its version")
    if version > VERSION:
        raise InputError(
            f"{name} was saved by a newer FeatInt ({str(manifest.get('saved_by'))[:20]}), in version {version} of the "
            f"format. This one reads up to version {VERSION}.",
            "Update FeatInt to open it.",
        )
    if version < 1:
        raise CorruptProjectError("its version is not what it should be")
    return int(version)


def _create_format_error(name: str) -> InputError:
    return InputError(
        f"{name} is not a FeatInt project.", "If it is a table, give it back its own ending, such as .csv."
    )
