"""Additions to, and exclusions from, what PyInstaller's analysis would bundle."""

import re

HIDDEN_MODULES = [
    "kernel_cache",
    "PySide6.QtOpenGL",  # pyqtgraph imports these by name
    "PySide6.QtOpenGLWidgets",
    "numba._devicearray",  # imported from C
    "scipy.linalg.cython_blas",  # numba's matrix products and solvers
    "scipy.linalg.cython_lapack",
    "sklearn.neighbors._quad_tree",  # imported from Cython, by the trees
]


def _qualify_names(package: str, names: str) -> list[str]:
    return [f"{package}.{name}" for name in names.split()]


EXCLUDED_MODULES = [
    *["_curses", "_tkinter", "curses", "readline", "tkinter", "pydoc_data", "lib2to3", "xmlrpc"],
    "_decimal",  # needs libmpdec in some builds of Python; `decimal` works without it
    *["PyInstaller", "_distutils_hack", "distutils", "pkg_resources", "setuptools"],
    *_qualify_names("numba", "cuda np.ufunc.omppool np.ufunc.tbbpool pycc testing tests"),
    *_qualify_names("numpy", "_core._simd distutils"),
    *_qualify_names("pandas", "io.formats.style io.formats.style_render io.clipboard plotting._matplotlib"),
    *_qualify_names(
        "pyarrow", "_azurefs _gcsfs _hdfs _s3fs _parquet_encryption acero dataset feather flight json orc substrait"
    ),
    *_qualify_names("PySide6", "QtDBus QtNetwork"),
    *_qualify_names("scipy", "cluster datasets differentiate fftpack io._fast_matrix_market._fmm_core odr signal"),
    *_qualify_names("sklearn", "cluster cross_decomposition feature_selection gaussian_process impute inspection"),
    *_qualify_names("sklearn", "manifold mixture neural_network semi_supervised"),
]

# Qt plugin type -> pattern of the plugins used on any of the three platforms.
QT_PLUGINS = {
    "iconengines": "qsvgicon",
    "imageformats": "qsvg|qtiff",
    "platforminputcontexts": "composeplatforminputcontextplugin|ibusplatforminputcontextplugin",
    "platforms": "qcocoa|qoffscreen|qwindows|qxcb",
    "platformthemes": "qxdgdesktopportal",
    "styles": ".*",
}

EXCLUDED_FILES = re.compile(
    r"""
    PySide6/(Qt/)?translations/.*
    | (.*/)?opengl32sw\.dll
    | (.*/)?(lib)?Qt6?(Network|Pdf|Qml\w*|Quick|VirtualKeyboard\w*)(\.dll|\.framework/.*)?
    | networkx/.*
    | sklearn/datasets/(data|descr|images|tests)/(?!breast_cancer).*
    | .*\.(c|h|lib|pxd|pyi|pyx)
    | .*\.dist-info/(?!METADATA$).*
    """,
    re.VERBOSE,
)


def is_included(destination: str) -> bool:
    path = destination.replace("\\", "/")
    if plugin := re.fullmatch(r"PySide6/(?:Qt/)?plugins/([^/]+)/(?:lib)?([^/.]+)\..*", path):
        kind, name = plugin.groups()
        return kind in QT_PLUGINS and re.fullmatch(QT_PLUGINS[kind], name) is not None
    return not EXCLUDED_FILES.fullmatch(path)
