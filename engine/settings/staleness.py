"""Detection of results that are stale under the current settings."""

from typing import Any

from engine.settings import Settings

_PROPERTIES: dict[str, Any] = {name: field.json_schema_extra for name, field in Settings.model_fields.items()}
RESULT_NEUTRAL_FIELDS = {name for name, properties in _PROPERTIES.items() if properties["effect"] == "none"}
CHECK_FIELDS = {name for name, properties in _PROPERTIES.items() if properties["effect"] == "check"}
UNRESTRICTED_SEARCH: dict[str, Any] = {"between": (), "against": (), "involving": None, "pairs": ()}


def diff_settings(before: Settings, after: Settings) -> dict[str, Any]:
    return {name: value for name, value in after if value != getattr(before, name)}


def needs_rerun(before: Settings, after: Settings) -> bool:
    """Return whether a result computed with `before` is stale under `after`. Disabling a check keeps it valid."""
    changed = diff_settings(before, after)
    return any(
        value or name not in CHECK_FIELDS for name, value in changed.items() if name not in RESULT_NEUTRAL_FIELDS
    )
