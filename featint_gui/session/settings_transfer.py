"""Transfer of the user's settings to a reloaded study."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.settings import Settings
from featint_gui.session.inputs import LoadedStudy

if TYPE_CHECKING:
    from engine.data.study import Study


@dataclass(frozen=True)
class DroppedSettings:
    """Settings that named columns missing after a reload. Kept so that the next reload can restore them."""

    settings: Settings
    study: Study
    replaced_paths: Mapping[Path, Path]  # paths of `study` -> the paths that replaced them
    remaining_settings: Settings


def transfer_settings(
    settings: Settings, study: Study, loaded: LoadedStudy, dropped: DroppedSettings | None
) -> tuple[Settings, DroppedSettings | None, str]:
    """Return the settings for the reloaded study, a record of any that were dropped, and a user message.

    Args:
        settings: The current settings, which refer to `study`.
        loaded: The reloaded study.
        dropped: What the previous transfer dropped; restored if `settings` has not been edited since.
    """
    from engine.project.source_replacement import transfer_settings

    assert loaded.study
    replaced_paths = dict(loaded.replaced_paths)
    if dropped and dropped.remaining_settings == settings:
        settings, study = dropped.settings, dropped.study
        replaced_paths |= {
            first: loaded.replaced_paths.get(last, last) for first, last in dropped.replaced_paths.items()
        }
    transferred, dropped_names = transfer_settings(settings, study, loaded.study, replaced_paths)
    transferred = transferred.replace_values(outcome=transferred.outcome or loaded.outcome)
    messages = [f"{new.name} is read in place of {old.name}." for old, new in loaded.replaced_paths.items()]
    if messages:
        warning = f"The files lack something named in these settings, so check them: {', '.join(dropped_names)}."
        messages.append(warning if dropped_names else "Your choices are kept.")
    return (
        transferred,
        DroppedSettings(settings, study, replaced_paths, transferred) if dropped_names else None,
        " ".join(messages),
    )
