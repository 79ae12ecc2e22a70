"""Atomic replacement of one file: after any failure it has either its old or its new content."""

import errno
import glob
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
MAX_PREFIX_LENGTH = 50  # characters of the target's name; the temporary name must fit the file system's limit too


@contextmanager
def write_atomically(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a temporary file that replaces `path`, keeping its permissions, once it is complete and flushed.

    With `private`, only the owner can read a newly created file.
    """
    if is_special_file(path):
        yield path
        return
    check_writable(path)
    old_status = path.stat() if path.exists() else None
    path = path.resolve()
    remove_stale_temporary_files(path)
    temporary_path = make_temporary_path(path)
    mode = 0o600 if private or old_status else 0o666
    anonymous = _open_anonymous_file(path.parent, mode)
    descriptor = os.open(temporary_path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode) if anonymous is None else anonymous
    try:
        try:
            writable_path = temporary_path if anonymous is None else DESCRIPTOR_DIRECTORY / str(anonymous)
            yield writable_path
            os.fsync(descriptor)
            if anonymous is not None:
                _link_anonymous_file(writable_path, temporary_path)
            if old_status:
                copy_permissions(old_status, temporary_path)
        finally:
            os.close(descriptor)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    sync_directory(path.parent)


def is_special_file(path: Path) -> bool:
    """Whether `path` exists and is no regular file. A pipe or a device is written to, never replaced."""
    return path.exists() and not path.is_file()


def check_writable(path: Path) -> None:
    """Raise `PermissionError` if `path` is read-only, which a rename would ignore."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only")


def make_temporary_path(path: Path) -> Path:
    """Return a unique hidden sibling of `path` whose name holds this process's id."""
    return path.with_name(f"{_get_temporary_prefix(path)}{os.getpid()}-{secrets.token_hex(4)}.part")


def find_temporary_paths(path: Path) -> Iterator[tuple[Path, int]]:
    """Yield each existing result of `make_temporary_path(path)` with the id of the process that created it."""
    prefix = _get_temporary_prefix(path)
    for temporary_path in path.parent.glob(f"{glob.escape(prefix)}*-????????.part"):
        process_id = temporary_path.name.removeprefix(prefix).partition("-")[0]
        if process_id.isdecimal():
            yield temporary_path, int(process_id)


def remove_stale_temporary_files(path: Path) -> None:
    """Delete the temporary files that terminated processes left beside `path`."""
    with suppress(OSError):
        for temporary_path, process_id in find_temporary_paths(path):
            if not may_be_running(process_id):
                temporary_path.unlink()


def may_be_running(process_id: int) -> bool:
    """On Windows this is true only of the current process: the system itself refuses to delete an open file."""
    if sys.platform == "win32":
        return process_id == os.getpid()
    try:
        os.kill(process_id, 0)
    except ProcessLookupError, OverflowError:
        return False
    except PermissionError:
        pass
    return True


def copy_permissions(status: os.stat_result, path: Path) -> None:
    """Give `path` the owner, group and mode in `status`, as far as the user and the file system allow."""
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
    with suppress(OSError):  # FAT has no permissions
        path.chmod(stat.S_IMODE(status.st_mode))


def sync_directory(directory: Path) -> None:
    with suppress(OSError), open_directory(directory) as descriptor:  # Windows cannot flush a directory
        os.fsync(descriptor)


@contextmanager
def open_directory(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _get_temporary_prefix(path: Path) -> str:
    return f".{path.name[:MAX_PREFIX_LENGTH]}."


def _open_anonymous_file(directory: Path, mode: int) -> int | None:
    """Return an `O_TMPFILE` descriptor if supported. Such a file leaves no data behind if the process is killed."""
    if sys.platform == "linux" and DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _link_anonymous_file(descriptor_path: Path, destination: Path) -> None:
    with open_directory(descriptor_path.parent) as descriptor:
        os.link(descriptor_path.name, destination, src_dir_fd=descriptor, follow_symlinks=True)
