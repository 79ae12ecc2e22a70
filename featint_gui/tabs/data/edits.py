"""Conversion of Data tab actions to settings changes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from engine.data.blocks import Blocks, keep_valid_assignments, resolve_blocks
from engine.data.study import Study
from engine.errors import InputError
from engine.preprocessing import get_outcome_reset
from engine.preprocessing.columns import Role
from engine.preprocessing.endpoint_columns import classify_endpoint_columns
from engine.settings import Settings
from engine.settings.reading import FileChoices
from featint_gui.session import Session
from featint_gui.session.follow_up import TIME_FIELDS, get_time_changes


def update_members(members: Iterable[str], names: Iterable[str], is_member: bool) -> tuple[str, ...]:
    """Return `members` with `names` appended if `is_member`, else removed."""
    changed = dict.fromkeys(names)
    return (*(member for member in members if member not in changed), *(changed if is_member else ()))


def update_entries(entries: Mapping[str, Any], names: Iterable[str], value: Any) -> dict[str, Any]:
    """Return `entries` with each of `names` set to `value`; None removes them."""
    return {name: entry for name, entry in {**entries, **dict.fromkeys(names, value)}.items() if entry is not None}


def get_role_changes(
    study: Study, settings: Settings, names: list[str], role: Role, roles: Mapping[str, Role]
) -> dict[str, Any]:
    """Return the changes that give `names` the `role`. The current `roles` include a detected subject."""
    if role in ("outcome", "time", "subject") and len(names) > 1:
        raise InputError(f"Only one column can be the {role}.", "Select a single column.")
    endpoint_columns = classify_endpoint_columns(study).keys() - {settings.outcome}
    changes: dict[str, Any] = {
        "covariates": update_members(settings.covariates, names, role == "covariate"),
        "ignore": update_members(settings.ignore, names, role == "ignore"),
        "include": update_members(
            settings.include,
            (name for name in names if name in study.ignored or name in endpoint_columns),
            role == "feature",
        ),
    }
    changes |= {field: None for field in TIME_FIELDS if getattr(settings, field) in names}
    if role == "time":
        changes |= get_time_changes(study, settings, "time", names[0])
    elif (settings.outcome in names) != (role == "outcome"):
        changes |= get_outcome_reset() | {"outcome": names[0] if role == "outcome" else None}
    if role == "outcome":
        changes["log"] = update_members(settings.log, names, False)
    if role == "subject":
        changes |= {"subject": names[0], "independent": False}
    elif any(roles.get(name) == "subject" for name in names):
        changes |= {"subject": None, "independent": True}
    return changes


def get_blocks(study: Study, settings: Settings) -> Blocks:
    """Return the blocks to display. Invalid assignments are skipped here; the review reports them."""
    return resolve_blocks(study, keep_valid_assignments(study, settings.blocks))


def get_block_changes(study: Study, settings: Settings, names: list[str], block: str) -> dict[str, Any]:
    """Return the settings that move the columns `names` to `block`; an empty `block` restores the proposal.

    Settings that name a block which the move leaves empty are transferred to `block` if it is new, else removed.
    """
    assignments = update_entries(settings.blocks, names, block or None)
    before, after = get_blocks(study, settings).members, resolve_blocks(study, assignments).members
    emptied = before.keys() - after.keys()
    successor = (block,) if block and block not in before and len(emptied) == 1 else ()
    changes: dict[str, Any] = {"blocks": assignments}

    def rename_block(name: str) -> tuple[str, ...]:
        return successor if name in emptied else (name,)

    for field in ("ignore", "include", "log", "between", "against"):
        changes[field] = tuple(new for name in getattr(settings, field) for new in rename_block(name))
    for field in ("rank", "abundance", "prevalence", "energy"):
        changes[field] = {new: value for name, value in getattr(settings, field).items() for new in rename_block(name)}
    if not (changes["between"] and changes["against"]):
        changes |= {"between": (), "against": ()}
    return changes


def reload_file(session: Session, path: Path, **values: Any) -> None:
    """Reload the study with `values` replacing those fields of the `FileChoices` of `path`."""
    choices = dict(session.choices)
    choices[str(path)] = choices.get(str(path), FileChoices()).model_copy(update=values)
    session.reload_files(choices)
