"""The bundle's lists, checked without building it."""

import ast
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONTENTS = runpy.run_path(ROOT / "packaging" / "contents.py")


def iter_imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_product_imports_no_excluded_module():
    excluded = tuple(f"{name}." for name in CONTENTS["EXCLUDED_MODULES"])
    imports = {
        name
        for directory in ("engine", "featint_gui")
        for path in (ROOT / directory).rglob("*.py")
        for name in iter_imported_names(path)
    }
    assert "h5py" in imports
    assert [name for name in imports if f"{name}.".startswith(excluded)] == []


@pytest.mark.parametrize(
    ("path", "is_included"),
    [
        ("PySide6/Qt/plugins/imageformats/libqtiff.so", True),
        ("PySide6/Qt/plugins/platforms/libqcocoa.dylib", True),
        (r"PySide6\plugins\platforms\qwindows.dll", True),
        (r"PySide6\plugins\imageformats\qpdf.dll", False),
        (r"PySide6\Qt6Svg.dll", True),
        (r"PySide6\Qt6Quick.dll", False),
        ("PySide6/Qt/lib/QtGui.framework/Versions/A/QtGui", True),
        ("PySide6/Qt/lib/QtQml.framework/Versions/A/QtQml", False),
        ("QtQml", False),
        ("numpy-2.0.dist-info/METADATA", True),
        ("numpy-2.0.dist-info/RECORD", False),
    ],
)
def test_file_filter_on_each_platform(path, is_included):
    assert CONTENTS["is_included"](path) is is_included
