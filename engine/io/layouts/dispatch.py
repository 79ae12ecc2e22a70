"""Recognise the arrangement of a file's cells, and reduce it to a header and a body."""

from engine.io.layout import Layout, find_layout
from engine.io.layouts.annotation_rows import extract_annotation_rows
from engine.io.layouts.biobakery import describe_metaphlan_table, read_single_profile, remove_strata
from engine.io.layouts.long_format import pivot_long_table
from engine.io.layouts.metabolon import attach_chemical_classes, find_metabolon_header
from engine.io.layouts.mothur import select_distance_label
from engine.io.layouts.redcap import merge_repeating_instruments
from engine.io.layouts.sample_columns import read_class_rows, read_corner_block, read_label_row, select_sample_columns
from engine.io.raw_table import RawTable
from engine.settings.reading import FileChoices


def resolve_layout(raw: RawTable, choices: FileChoices, file_name: str) -> Layout:
    """Return the layout of `raw`, which receives what the export states: orientation, ids, limits and classes.

    An explicit `choices.orientation` that contradicts a detected arrangement leaves the cells as they are.
    """
    may_be_rows, may_be_columns = choices.orientation != "columns", choices.orientation != "rows"
    layout = None
    if not raw.has_fixed_header:
        if may_be_columns:
            layout = read_corner_block(raw, choices.header_row) or read_class_rows(raw, choices.header_row)
        if not layout and choices.orientation is None and choices.header_row is None:
            layout = read_label_row(raw)
        if not layout and may_be_rows:
            layout = extract_annotation_rows(raw, choices.header_row)
    if not layout:
        layout = find_layout(raw, find_metabolon_header(raw) if choices.header_row is None else choices.header_row)
    select_distance_label(raw, layout, choices.sheet)
    attach_chemical_classes(raw)
    merge_repeating_instruments(raw, layout)
    if may_be_columns:
        select_sample_columns(raw, layout)
        remove_strata(raw, layout)
        read_single_profile(raw, layout, file_name)
        describe_metaphlan_table(raw, layout)
    if choices.orientation is None and raw.orientation is None:
        pivot_long_table(raw, layout)
    layout.notes += raw.notes
    return layout
