"""Transfer of settings to a study whose files were reloaded or replaced."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.data.blocks import resolve_blocks
from engine.data.study import Study
from engine.preprocessing import reconcile_settings
from engine.preprocessing.columns import find_derived_taxa
from engine.settings import Settings
from engine.settings.staleness import UNRESTRICTED_SEARCH, diff_settings

NAME_LIST_FIELDS = (
    "covariates",
    "ignore",
    "include",
    "log",
    "between",
    "against",
    "subgroups",
)  # lists of columns or blocks
NAME_KEYED_FIELDS = ("types", "column_missing", "rank", "abundance", "prevalence", "energy", "groups", "blocks")


def transfer_settings(
    settings: Settings, old: Study, new: Study, replaced_paths: Mapping[Path, Path]
) -> tuple[Settings, list[str]]:
    """Return `settings` adapted to `new`, and the titles of those that referred to names which it lacks.

    `replaced_paths` maps each replaced file of `old` to its replacement.
    """
    renamed = _rename_in_settings(settings, _map_renamed_names(old, new, replaced_paths))
    valid = reconcile_settings(new, renamed)
    for role in ("covariates", "ignore", "log") if new.taxa else ():  # a genus is in no file, and may still be there
        kept = {*valid[role], *find_derived_taxa(old, settings, getattr(settings, role))}
        valid[role] = tuple(name for name in getattr(renamed, role) if name in kept)
    lost_blocks = (
        resolve_blocks(old, settings.blocks).members.keys() - resolve_blocks(new, valid["blocks"]).members.keys()
    )
    if lost_blocks & {*renamed.between, *renamed.against}:
        valid |= UNRESTRICTED_SEARCH
    transferred = renamed.replace_values(**valid)
    return transferred, [str(Settings.model_fields[name].title) for name in diff_settings(renamed, transferred)]


def _map_renamed_names(old: Study, new: Study, replaced_paths: Mapping[Path, Path]) -> dict[str, str]:
    """Map old names to new ones. Blocks, and columns that conflict between files, are named after their file."""
    new_blocks = {source.path: source.block for source in new.sources}
    old_names = (*old.names, *resolve_blocks(old, {}).names)
    names: dict[str, str] = {}
    for source in old.sources:
        block = new_blocks.get(replaced_paths.get(source.path, source.path))
        if source.block and block and block != source.block:
            suffix = f" ({source.block})"
            names |= {name: f"{name.removesuffix(suffix)} ({block})" for name in old_names if name.endswith(suffix)}
            names[source.block] = block
    return {old_name: new_name for old_name, new_name in names.items() if old_name not in new.column_indices}


def _rename_in_settings(settings: Settings, names: Mapping[str, str]) -> Settings:
    def map_name(name: str | None) -> str | None:
        return names.get(name, name) if name else name

    renamed: dict[str, Any] = {
        role: map_name(getattr(settings, role))
        for role in ("outcome", "time", "start", "last_contact", "subject", "cohort", "treatment", "involving")
    }
    renamed |= {role: tuple(map(map_name, getattr(settings, role))) for role in NAME_LIST_FIELDS}
    renamed |= {
        role: {map_name(name): value for name, value in getattr(settings, role).items()} for role in NAME_KEYED_FIELDS
    }
    for role in ("energy", "blocks"):
        renamed[role] = {key: map_name(name) for key, name in renamed[role].items()}
    renamed["pairs"] = tuple(tuple(map(map_name, pair)) for pair in settings.pairs)
    return settings.replace_values(**renamed)
