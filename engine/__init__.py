"""FeatInt's statistics, with no Qt. The public names load on first use, which keeps start-up quick."""

from importlib import import_module
from typing import Any

_MODULE_BY_NAME = {
    "analyze": "engine.analysis",
    "score_forest": "engine.analysis",
    "interaction_gain": "engine.methods.network.gain",
    "lasso_path": "engine.lasso.solver",
    "SparseGroupLasso": "engine.methods.lasso.estimators",
    "SparseGroupLassoClassifier": "engine.methods.lasso.estimators",
    "read_study": "engine.io.sources",
    "Result": "engine.results",
    "Settings": "engine.settings",
    "InputError": "engine.errors",
    "Cancelled": "engine.errors",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name in ("explain", "export", "project"):  # the manual reaches them after a plain `import engine`
        return import_module(f"engine.{name}")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)
