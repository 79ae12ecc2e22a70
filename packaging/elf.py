"""Linux only: find the shared libraries that are really linked, and strip their symbols. Uses binutils."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

Entry = tuple[str, str, str]  # PyInstaller's destination, source and kind

# Every desktop provides these, and its own copies match its drivers, fonts and settings.
SYSTEM_LIBRARIES = re.compile(
    r"lib(X11|X11-xcb|dbus-1|fontconfig|freetype|gcc_s|glib-2\.0|gthread-2\.0|stdc\+\+)\.so.*"
)


def filter_linked_libraries(entries: Iterable[Entry]) -> list[Entry]:
    """Return `entries` without the shared libraries that no remaining module or plugin links to."""
    entries = [_prefer_interpreter_copy(*entry) for entry in entries]
    sources = {Path(destination).name: source for destination, source, kind in entries if kind == "BINARY"}
    pending = [
        source for destination, source, kind in entries if kind != "SYMLINK" and _is_loaded_by_name(destination, kind)
    ]
    needed = {Path(source).name for source in pending} | {name for name in sources if name.startswith("libpython")}
    while pending:
        for name in re.findall(r"NEEDED +(\S+)", _read_headers(pending.pop())):
            if name in sources and name not in needed and not SYSTEM_LIBRARIES.fullmatch(name):
                needed.add(name)
                pending.append(sources[name])
            elif name not in sources and name.startswith(("libxcb-", "libxkbcommon")):
                raise SystemExit(f"{name} is missing. Install the packages in packaging/linux-packages.txt.")
    libraries = re.compile(r"lib.*\.so(\.[\d.]+)?")
    return [
        (destination, source, kind)
        for destination, source, kind in entries
        if kind == "EXTENSION" or Path(destination).name in needed or not libraries.fullmatch(Path(destination).name)
    ]


def strip_symbols(directory: Path) -> None:
    for library in _iter_libraries(directory):
        _strip_library(library)


def get_minimum_glibc(directory: Path) -> str:
    versions = set(re.findall(r"\bGLIBC_(\d+)\.(\d+)", _read_headers(*_iter_libraries(directory))))
    return ".".join(max(versions, key=lambda version: tuple(map(int, version))))


def _prefer_interpreter_copy(destination: str, source: str, kind: str) -> Entry:
    """Qt may pull in the system's copy of a library, such as expat, that is too old for the interpreter's modules."""
    copy = Path(sys.base_prefix, "lib", destination)
    return destination, str(copy) if kind == "BINARY" and copy.is_file() else source, kind


def _is_loaded_by_name(destination: str, kind: str) -> bool:
    return kind == "EXTENSION" or (kind == "BINARY" and ("/plugins/" in destination or "llvmlite" in destination))


def _iter_libraries(directory: Path) -> Iterator[Path]:
    return (path for path in sorted(directory.rglob("*.so*")) if path.is_file() and not path.is_symlink())


def _run_command(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | {"LC_ALL": "C"}).stdout


def _read_headers(*libraries: str | Path) -> str:
    """Return objdump's listing of segments, linked libraries and symbol versions."""
    return _run_command("objdump", "--private-headers", *libraries)


def _strip_library(library: Path) -> None:
    """Strip `library`, unless that misaligns its segments, as it can after patchelf: it would then not load."""
    temporary_path = library.with_name("stripped")
    _run_command("strip", "--strip-unneeded", "-o", temporary_path, library)
    segments = re.findall(r"LOAD off +(\w+) vaddr (\w+) .* align 2\*\*(\d+)", _read_headers(temporary_path))
    if all((int(offset, 16) - int(address, 16)) % 2 ** int(power) == 0 for offset, address, power in segments):
        shutil.copymode(library, temporary_path)
        temporary_path.replace(library)
    else:
        temporary_path.unlink()
