"""Merge MetaPhlAn's profiles of single samples into one table."""

import numpy as np
import pandas as pd

from engine.errors import InputError
from engine.io.grid import NUMBER, Grid, build_grid
from engine.io.layouts.biobakery import METAPHLAN_PROFILE, find_database_version
from engine.io.opened_file import OpenedFile
from engine.messages import Message


def merge_profiles(files: list[OpenedFile]) -> list[OpenedFile]:
    """Merge the profiles among `files` into the first one in place, and return `files` without the others.

    A clade that a profile does not list has an abundance of 0.
    """
    profiles = [file for file in files if file.raw.format == METAPHLAN_PROFILE]
    if len(profiles) < 2:
        return files
    if len(versions := sorted({find_database_version(file.raw) for file in profiles} - {""})) > 1:
        raise InputError(
            f"The MetaPhlAn profiles come from different databases: {versions[0]} and {versions[1]}.",
            "Profile every sample with the same database.",
        )
    bodies = [file.layout.body for file in profiles]
    abundances = [dict(zip(body.get_column(0), body.get_numbers()[:, 1], strict=True)) for body in bodies]
    table = pd.DataFrame(abundances).fillna(0).T
    values = Grid.from_arrays(table.to_numpy(np.float64), np.full(table.shape, NUMBER, np.int32), [""], None)
    first = profiles[0]
    first.layout.names = ["clade_name", *(file.layout.names[1] for file in profiles)]
    first.layout.body, first.block = build_grid([table.index.tolist()], values), "profiles"
    first.layout.notes = [note for note in first.layout.notes if note.code != "unclassified_share"]
    first.layout.notes.append(
        Message("profiles_merged", t"{len(profiles):,} profiles merged, with each sample named after its file.")
    )
    return [file for file in files if file is first or file.raw.format != METAPHLAN_PROFILE]
