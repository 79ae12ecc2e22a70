"""Persistent preferences: the theme, the window geometry and recent file paths.

They contain no patient data. Recovery copies do, and have their own directory.
"""

import json
import os
from pathlib import Path

import platformdirs
from PySide6.QtCore import QSettings

HOME_VARIABLE = "FEATINT_HOME"  # if set, the directory for preferences, the log and recovery copies
MAX_RECENT_STUDIES = 8


def get_log_directory() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_log_dir("FeatInt", appauthor=False))


def get_recovery_directory() -> Path:
    """Return a local directory: neither in a roaming profile nor in a cache that may be cleared."""
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_state_dir("FeatInt", appauthor=False)) / "recovery"


def get_preferences() -> QSettings:
    directory = Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_config_dir("FeatInt", appauthor=False))
    return QSettings(str(directory / "preferences.ini"), QSettings.Format.IniFormat)


def get_recent_studies() -> list[tuple[Path, ...]]:
    """Return the groups of files that were open together, most recent first."""
    try:
        return [tuple(map(Path, paths)) for paths in json.loads(str(get_preferences().value("recent", "[]"))) if paths]
    except ValueError, TypeError:
        return []


def add_recent_study(paths: tuple[Path, ...]) -> None:
    """Add `paths` as the most recent study, replacing any entry that is a subset of it."""
    studies = [paths, *(other for other in get_recent_studies() if not set(other) <= set(paths))]
    get_preferences().setValue("recent", json.dumps([list(map(str, study)) for study in studies[:MAX_RECENT_STUDIES]]))


def clear_recent_studies() -> None:
    get_preferences().remove("recent")
