"""A mothur shared file: one table for each distance label, under one header."""

from collections import Counter

import numpy as np

from engine.data.name_patterns import normalize_name
from engine.io.grid import EMPTY
from engine.io.layout import Layout
from engine.io.raw_table import RawTable, choose_sheet


def select_distance_label(raw: RawTable, layout: Layout, requested: str | None) -> None:
    """Restrict `raw` and `layout` in place to the distance label `requested`, and drop `label` and `numOtus`.

    Tables in other formats are unchanged.
    """
    edge_columns = sorted({*range(len(layout.names))[:3], *range(len(layout.names))[-3:]})
    indices = {normalize_name(layout.names[column]).replace(" ", ""): column for column in edge_columns}
    if not {"label", "group", "numotus"} <= indices.keys():
        return
    raw.format, raw.orientation, raw.is_microbiome = "mothur shared", "rows", True
    raw.id_column = layout.names[indices["group"]]
    labels, samples = layout.body.get_column(indices["label"]), layout.body.get_column(indices["group"])
    body = layout.body
    if len(set(samples)) < len(samples) and len(sizes := Counter(labels)) > 1:
        raw.sheets = tuple(sizes)
        raw.sheet = choose_sheet(sizes, requested, "label")
        body = body.take(rows=np.flatnonzero(np.array(labels) == raw.sheet))
    is_kept = (body.get_token_ids() != EMPTY).any(axis=0)  # a coarser label has fewer OTUs
    is_kept[[indices["label"], indices["numotus"]]] = False
    layout.names = [name for name, kept in zip(layout.names, is_kept, strict=True) if kept]
    layout.body = body.take(columns=np.flatnonzero(is_kept))
