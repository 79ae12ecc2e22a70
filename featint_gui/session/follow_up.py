"""Conversion of a choice of follow-up column, in the sidebar or the Data tab, to settings changes."""

from typing import Any

from engine.data.study import Study
from engine.preprocessing.endpoints import FollowUp, find_endpoints
from engine.settings import Settings

TIME_FIELDS = FollowUp._fields[1:]


def get_time_changes(study: Study, settings: Settings, field: str, name: str) -> dict[str, Any]:
    """Return the changes that make the column `name` the `field`, one of TIME_FIELDS, of a survival outcome."""
    follow_up = find_endpoints(study, settings).follow_up
    changes: dict[str, Any] = {"start": None, "last_contact": None} if field == "time" else {}
    changes |= {
        role: tuple(other for other in getattr(settings, role) if other != name)
        for role in ("covariates", "ignore", "include")
    }
    return changes | {
        "outcome": follow_up.outcome if follow_up else settings.outcome,
        "outcome_type": None,
        "outcome_order": (),
        "log_outcome": False,
        field: name,
    }
