"""Conventions of taxon tables: blank cells that mean zero, and organelle reads."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.data.lineages import ORGANELLE_REASON, is_organelle
from engine.data.study import Lineage
from engine.io.grid import EMPTY
from engine.io.type_inference import TypedColumns
from engine.messages import Message
from engine.text import format_count

MIN_BLANK_FRACTION = 0.05


def fill_absent_taxa(names: Sequence[str], typed: TypedColumns, taxa: Mapping[str, Lineage]) -> list[Message]:
    """Set blank cells of `taxa` to 0 in place if there are many and no cell is 0. Return the notes.

    `names` are the columns of `typed`. A sample whose taxa are all blank was not sequenced, and stays blank.
    Only the most frequent spelling of a missing cell counts as blank: an n/a or an error among blanks stays missing.
    """
    values = typed.values
    indices = np.flatnonzero([name in taxa for name in names])
    if not len(indices) or (np.fmin.reduce(values, axis=0, initial=np.inf)[indices] <= 0).any():
        return []
    cells = values[:, indices]
    is_blank = np.isnan(cells)
    is_sequenced = ~is_blank.all(axis=1)
    is_blank[~is_sequenced] = False
    token_ids = np.full(cells.shape, EMPTY, np.int32)
    for column, index in enumerate(indices.tolist()):
        if names[index] in typed.missing_tokens:
            rows, column_token_ids = typed.missing_tokens[names[index]]
            token_ids[rows, column] = column_token_ids
    is_blank &= token_ids == np.bincount(token_ids[is_blank], minlength=1).argmax()
    blank_count = int(is_blank.sum())
    if not blank_count or blank_count < MIN_BLANK_FRACTION * is_sequenced.sum() * len(indices):
        return []
    values[:, indices] = np.where(is_blank, 0, cells)
    return [
        Message(
            "blank_taxa_as_zero",
            t"{format_count(blank_count, 'blank cell')} of taxa read as 0 (absent), since no taxon has a 0.",
        )
    ]


def find_organelles(taxa: Mapping[str, Lineage]) -> dict[str, str]:
    """Return the chloroplast and mitochondrial columns among `taxa`, as entries for `Study.ignored`."""
    return {name: ORGANELLE_REASON for name, lineage in taxa.items() if is_organelle(name, lineage)}
