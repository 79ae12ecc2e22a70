"""The state that every view subscribes to. Importing it loads neither pandas nor numba."""

from engine.settings.staleness import RESULT_NEUTRAL_FIELDS, UNRESTRICTED_SEARCH
from featint_gui.session.state import Session

__all__ = ["RESULT_NEUTRAL_FIELDS", "UNRESTRICTED_SEARCH", "Session"]
