"""Build identity: the build id, the icon and the version resource."""

import hashlib
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

ICON_PIXELS = {".ico": 256, ".icns": 1024}


def compute_build_id(source_paths: Iterable[Path], distributions: Iterable[metadata.Distribution]) -> str:
    """Hash `source_paths` and the library versions, so that no build loads another's cached kernels."""
    digest = hashlib.sha256()
    for path in source_paths:
        digest.update(path.read_bytes())
    for distribution in distributions:
        digest.update(f"{distribution.name} {distribution.version}".encode())
    return f"{metadata.version('featint')}-{digest.hexdigest()[:12]}"


def write_icon(svg_path: Path, path: Path) -> str:
    """Render `svg_path` to `path` as a Windows (.ico) or macOS (.icns) icon, and return that path."""
    from PySide6.QtCore import Qt
    from PySide6.QtGui import QImage, QPainter
    from PySide6.QtSvg import QSvgRenderer

    image = QImage(ICON_PIXELS[path.suffix], ICON_PIXELS[path.suffix], QImage.Format.Format_ARGB32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(str(svg_path)).render(painter)
    if not image.save(str(path)):
        raise SystemExit(f"Qt could not write {path.name}.")
    return str(path)


def create_version_resource(version: str) -> Any:
    """Create the version resource that Explorer shows under Properties."""
    from packaging.version import Version
    from PyInstaller.utils.win32 import versioninfo as info

    numbers = (*Version(version).release, 0, 0, 0)[:4]
    fields = {"ProductName": "FeatInt", "FileDescription": "FeatInt", "ProductVersion": version, "FileVersion": version}
    table = info.StringTable("040904B0", [info.StringStruct(*item) for item in fields.items()])
    english_unicode = info.VarStruct("Translation", [0x0409, 0x04B0])
    return info.VSVersionInfo(
        info.FixedFileInfo(numbers, numbers), [info.StringFileInfo([table]), info.VarFileInfo([english_unicode])]
    )
