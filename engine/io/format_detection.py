"""Detect a file's format from its signature bytes and dispatch to its reader."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from engine.errors import InputError
from engine.io import limits
from engine.io.raw_table import (
    RawTable,
    create_corrupt_file_error,
    create_empty_file_error,
    create_encrypted_file_error,
)
from engine.io.readers.biom import read_biom_hdf5, read_biom_json
from engine.io.readers.r_data import R_SIGNATURES, read_r_data
from engine.io.readers.sheet_cells import read_member
from engine.io.readers.text import read_text
from engine.io.readers.typed import read_parquet, read_sqlite, read_statistical_file
from engine.io.readers.workbook import read_workbook
from engine.parallel import Progress, raise_if_cancelled
from engine.settings.reading import FileChoices

STATISTICS_SIGNATURES = {
    b"$FL2": "SPSS",
    b"$FL3": "SPSS",
    b"<stata_dta>": "Stata",
    b"HEADER RECORD*******LIB": "SAS transport",
    b"\0" * 12 + b"\xc2\xea\x81\x60": "SAS",
}
DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*")
QIIME_MEMBERS = ("data/feature-table.biom", "data/taxonomy.tsv", "data/metadata.tsv", "data/alpha-diversity.tsv")


def read_raw_table(path: Path, choices: FileChoices, progress: Progress) -> RawTable:
    """Read the cells of `path`, decompressing it if needed. Raise `InputError` if it is unreadable."""
    if path.is_dir():
        raise InputError("This is a folder.", "Choose the files inside it.")
    if not path.exists():
        raise InputError("There is no such file.", "Check the name and the folder.")
    try:
        limits.check_bytes(file_size := path.stat().st_size)
        with path.open("rb") as stream:
            if stream.peek(16).startswith(b"SQLite format 3"):
                return read_sqlite(path, choices)
            for signature, open_compressed in DECOMPRESSORS.items():
                if stream.peek(16).startswith(signature):
                    with open_compressed(stream) as decompressed:
                        checked = _decompress(decompressed, file_size, progress)
                        return _read_stream(checked, path.with_suffix(""), file_size, choices, progress)
            return _read_stream(stream, path, file_size, choices, progress)
    except PermissionError:
        raise InputError(
            "The file may not be read.", "Close it in any other program, or ask for the right to read it."
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        raise create_corrupt_file_error(error) from None


def _decompress(stream: IO[bytes], file_size: int, progress: Progress) -> IO[bytes]:
    """Check the decompressed size of `stream`. Return its content in memory or, if that is large, `stream` rewound."""
    buffer, size = io.BytesIO(), 0
    while block := stream.read(limits.BLOCK_BYTES):
        raise_if_cancelled(progress)
        limits.check_bytes(size := size + len(block), file_size)
        if size <= limits.MAX_BUFFER_BYTES:
            buffer.write(block)
        else:
            buffer.close()
    checked = stream if buffer.closed else buffer
    checked.seek(0)
    return checked


def _read_stream(stream: IO[bytes], path: Path, file_size: int, choices: FileChoices, progress: Progress) -> RawTable:
    """`file_size` is that of the outermost file, which bounds the decompressed size."""
    prefix = stream.read(64)
    stream.seek(0)
    if not prefix:
        raise create_empty_file_error()
    if prefix.startswith(b"PK\x03\x04"):
        return _read_archive(stream, path, file_size, choices, progress)
    if prefix.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(stream, choices, progress)
    if prefix.startswith(b"\x89HDF"):
        return read_biom_hdf5(stream, file_size)
    if prefix.startswith(R_SIGNATURES):
        return read_r_data(stream, choices)
    if prefix.startswith(b"PAR1") and not prefix[4:5].isalnum() and prefix[4:5] not in b",;\t":
        return read_parquet(stream, file_size)
    if prefix[8:17] == b"ENCRYPTED" or (prefix.startswith(b"PARE") and path.suffix.lower() == ".parquet"):
        raise create_encrypted_file_error()
    for signature, format in STATISTICS_SIGNATURES.items():
        if prefix.startswith(signature):
            return read_statistical_file(format, stream, path, choices)
    if path.suffix.lower() == ".dta" and b"\0" in prefix:  # before version 13 there is no signature
        return read_statistical_file("Stata", stream, path, choices)
    if path.suffix.lower() == ".por":
        return read_statistical_file("SPSS portable", stream, path, choices)
    if prefix.startswith(IMAGE_SIGNATURES):
        raise InputError("The file is an image, not a table.", "Save the table as CSV or xlsx.")
    text_prefix = prefix.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if text_prefix.startswith(b"{"):
        return read_biom_json(stream)
    if text_prefix.startswith((b"%pdf", b"<!doctype", b"<html", b"<?xml", b"<table")):
        raise InputError("The file is a document or a web page, not a table.", "Save the table as CSV or xlsx.")
    return read_text(stream, path.name, choices, progress)


def _read_archive(stream: IO[bytes], path: Path, file_size: int, choices: FileChoices, progress: Progress) -> RawTable:
    """Read a ZIP archive: a workbook, a QIIME 2 artifact, or one compressed table."""
    with zipfile.ZipFile(stream) as archive:
        members = [item for item in archive.infolist() if not item.is_dir() and "__MACOSX" not in item.filename]
        limits.check_bytes(sum(member.file_size for member in members), file_size)
        if any(member.flag_bits & 1 for member in members):
            raise create_encrypted_file_error()
        names = [member.filename for member in members]
        if "content.xml" in names or any(name.startswith("xl/") for name in names):
            if "META-INF/manifest.xml" in names and b"encryption-data" in read_member(archive, "META-INF/manifest.xml"):
                raise create_encrypted_file_error()
            stream.seek(0)
            return read_workbook(stream, choices, progress)
        artifact_members = [name for name in names if name.partition("/")[2] in QIIME_MEMBERS]
        tables = artifact_members or names
        if len(tables) != 1 or tables[0].lower().endswith(".zip"):
            raise InputError(
                "The archive does not hold exactly one table.",
                "Unpack it and choose the tables. From QIIME 2, choose a feature table or a taxonomy.",
            )
        with archive.open(tables[0]) as member:
            decompressed = _decompress(member, file_size, progress)
            raw = _read_stream(decompressed, path.with_name(Path(tables[0]).name), file_size, choices, progress)
    if artifact_members:
        raw.format = "QIIME 2 artifact"
    return raw
