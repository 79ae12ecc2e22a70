"""Reconciliation of the settings with a reloaded study."""

from typing import Any

import numpy as np

from engine.data.blocks import keep_valid_assignments, resolve_blocks
from engine.data.study import Study
from engine.preprocessing.columns import Column
from engine.preprocessing.endpoints import FollowUp, find_endpoints
from engine.preprocessing.subjects import ID_STEM
from engine.settings.data import DataSettings

TREATMENT_RESET: dict[str, Any] = {"treatment": None, "reference": None, "subgroups": ()}


def reconcile_settings(study: Study, settings: DataSettings) -> dict[str, Any]:
    """Return the changes that remove from `settings` each column, block, sample and class not in `study`."""
    assignments = keep_valid_assignments(study, settings.blocks)
    columns, blocks, ids = study.column_indices, set(resolve_blocks(study, assignments).members), set(study.ids)
    changes: dict[str, Any] = {
        "blocks": assignments,
        "covariates": tuple(name for name in settings.covariates if name in columns),
        "cohort": settings.cohort if settings.cohort in columns else None,
        "subject": settings.subject if settings.subject in columns or settings.subject == ID_STEM else None,
        "leave_out_samples": tuple(sample for sample in settings.leave_out_samples if sample in ids),
        "energy": {block: name for block, name in settings.energy.items() if block in blocks and name in columns},
    }
    for field in ("ignore", "include", "log"):
        changes[field] = tuple(name for name in getattr(settings, field) if name in columns or name in blocks)
    for fields, known in (("types", "column_missing"), set(columns)), (("rank", "abundance", "prevalence"), blocks):
        for field in fields:
            changes[field] = {name: value for name, value in getattr(settings, field).items() if name in known}
    if settings.treatment not in columns:
        changes |= TREATMENT_RESET
    time_columns = {settings.time, settings.start, settings.last_contact} - {None}
    if settings.outcome in columns and time_columns <= columns.keys():
        follow_up = find_endpoints(study, settings).follow_up if settings.leave_out_classes else None
        name = follow_up.outcome if follow_up else settings.outcome
        outcome = Column(study.get_column(name), study.levels.get(name))
        changes["leave_out_classes"] = tuple(c for c in settings.leave_out_classes if np.any(outcome.match_value(c)))
    elif settings.outcome is not None:
        changes |= get_outcome_reset()
    return changes


def get_outcome_reset() -> dict[str, Any]:
    """Return the changes that reset the outcome settings, and `lam`, which is on the outcome's scale."""
    fields = (*FollowUp._fields, "outcome_type", "event", "outcome_order", "log_outcome", "leave_out_classes")
    return {field: DataSettings.model_fields[field].default for field in fields} | {"lam": None}
