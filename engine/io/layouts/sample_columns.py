"""Exports with a column for each sample: MS-DIAL, Metabolon's older sheets, MZmine, Bracken, HUMAnN and LEfSe."""

import re
from collections import Counter

import numpy as np

from engine.data.lineages import has_genus_names, is_taxon_name
from engine.data.name_patterns import is_id_heading, normalize_name
from engine.io.grid import EMPTY, build_grid
from engine.io.layout import LOOKAHEAD, Layout
from engine.io.layouts.biobakery import is_humann_heading
from engine.io.orientation import OUTCOME_ROW, SAMPLE_SIZE, is_series
from engine.io.raw_table import RawTable
from engine.messages import Message
from engine.text import deduplicate_names, format_count

NAME_HEADINGS = ("metabolite name", "biochemical", "biochemical name")
CLASS_HEADINGS = ("sub pathway", "subpathway", "ontology")
FEATURE_ID_HEADINGS = ("alignment id", "comp id")
SAMPLE_ID_LABELS = ("client identifier", "client sample id", "sample name", "parent sample name", "sample id")
UNIDENTIFIED = re.compile(r"|unknown|null", re.I)
# Each pattern is one measure, in order of preference; its group is the sample.
MZMINE_COLUMNS = (r"(.+) Peak area", r"datafile:(.+):area", r"(.+) Peak height", r"datafile:(.+):height")
BRACKEN_COLUMNS = (r"(.+)_num", r"(.+)_frac")
HUMANN_COLUMNS = (r"(.+?)_(?:Abundance|Coverage)(?:[-_][\w-]+)?",)
MAX_CLASS_ROWS = 6
MIN_LABEL_COUNT = 10


def read_corner_block(raw: RawTable, header_row: int | None) -> Layout | None:
    """Read a table with feature details to the left of its values, sample details above, and an empty corner.

    Return None for any other table, or if the user's `header_row` is not the row of feature headings.
    """
    grid = raw.grid
    head = grid.take(slice(LOOKAHEAD), slice(SAMPLE_SIZE)).get_text()
    header = next((row for row, cells in enumerate(head) if set(map(normalize_name, cells)) & {*NAME_HEADINGS}), 0)
    if not header or header_row not in (None, header + 1):
        return None
    headings = list(map(normalize_name, head[header]))
    name_column = next(index for index, word in enumerate(headings) if word in NAME_HEADINGS)
    filled_after = np.flatnonzero(head[header - 1, name_column + 1 :] != "")
    if head[header - 1, name_column] or len(filled_after) < 3 or not set(headings) & {*FEATURE_ID_HEADINGS}:
        return None
    label_column = name_column + 1 + int(filled_after[0])
    detail_rows = np.flatnonzero(head[:header, label_column] != "").tolist()
    labels = head[detail_rows, label_column].tolist()
    words = list(map(normalize_name, labels))
    is_msdial = "alignment id" in headings
    id_row = next((detail_rows[words.index(word)] for word in SAMPLE_ID_LABELS if word in words), header)
    if id_row != header:  # Metabolon's header holds each sample's group
        labels = [label for label, row in zip(labels, detail_rows, strict=True) if row != id_row] + ["Group"]
        detail_rows = [row for row in detail_rows if row != id_row] + [header]
    ids, last_details = grid.get_row(id_row), grid.get_row(header - 1)
    samples = [
        column
        for column in range(label_column + 1, len(ids))
        if ids[column] and last_details[column] not in ("Average", "Stdev")  # MS-DIAL appends these for each class
    ]
    feature_id_column = next(index for index, word in enumerate(headings) if word in FEATURE_ID_HEADINGS)
    rows = header + 1 + np.flatnonzero(grid.all_token_ids[header + 1 :, [name_column, feature_id_column]].any(axis=1))
    features = grid.take(rows)
    names = features.get_column(name_column)
    name_counts = Counter(names)
    names = [
        f"{name or 'Unknown'} ({feature_id})" if name_counts[name] > 1 or UNIDENTIFIED.fullmatch(name) else name
        for name, feature_id in zip(names, features.get_column(feature_id_column), strict=True)
    ]
    if class_heading := next((word for word in CLASS_HEADINGS if word in headings), None):
        classes = zip(names, features.get_column(headings.index(class_heading)), strict=True)
        raw.memberships += [(name, group) for name, group in classes if not UNIDENTIFIED.fullmatch(group)]
    labels = list(deduplicate_names(labels))
    raw.format, raw.orientation = "MS-DIAL alignment" if is_msdial else "Metabolon", "columns"
    raw.ignored |= {label: "describes the samples" for label in labels if not OUTCOME_ROW.fullmatch(label.casefold())}
    body = build_grid([[*labels, *names]], grid.take([*detail_rows, *rows], samples))
    return Layout(header + 1, ["sample", *(ids[column] for column in samples)], body)


def select_sample_columns(raw: RawTable, layout: Layout) -> None:
    """In MZmine, Bracken and HUMAnN tables, keep one measure for each sample and remove its suffix, in place."""
    words = list(map(normalize_name, layout.names[:3]))
    patterns: tuple[str, ...]
    if words[:2] == ["row id", "row m z"] or (words[:1] == ["id"] and layout.names[-1].startswith("datafile:")):
        format, patterns = "MZmine feature table", MZMINE_COLUMNS
    elif words == ["name", "taxonomy id", "taxonomy lvl"]:
        format, patterns = "Bracken table", BRACKEN_COLUMNS
    elif words and is_humann_heading(layout.names[0]):
        format, patterns = "HUMAnN table", HUMANN_COLUMNS
    else:
        return
    for pattern in patterns:
        matches = {column: match for column, name in enumerate(layout.names) if (match := re.fullmatch(pattern, name))}
        if matches and (patterns is not HUMANN_COLUMNS or len(matches) == len(layout.names) - 1):
            break
    else:
        return
    first = next(iter(matches.values()))
    template = t"Samples are the {format_count(len(matches), 'column')} named like “{first[0].replace(first[1], '…')}”."
    layout.notes.append(Message("sample_suffix", template))
    raw.format, raw.orientation, raw.is_microbiome = format, "columns", patterns is BRACKEN_COLUMNS
    layout.names = ["feature", *(match[1] for match in matches.values())]
    layout.body = layout.body.take(columns=[0, *matches])


def read_class_rows(raw: RawTable, header_row: int | None) -> Layout | None:
    """Read LEfSe's input, whose first rows are the class, a subclass and the ids. Return None for other tables."""
    grid = raw.grid
    head = grid.take(slice(LOOKAHEAD), slice(SAMPLE_SIZE)).get_text()
    first_cells = head[:, 0].tolist()
    id_row = next((row for row, cell in enumerate(first_cells[:MAX_CLASS_ROWS]) if is_id_heading(cell)), 0)
    if not id_row or header_row not in (None, id_row + 1) or not all(head[0]) or len(set(head[0])) > len(head[0]) / 2:
        return None
    features = first_cells[id_row + 1 :]
    has_taxa = has_genus_names(features) or sum(map(is_taxon_name, features)) > len(features) / 2
    has_class = OUTCOME_ROW.fullmatch(normalize_name(first_cells[0])) and not is_series(features)
    if not (has_taxa or has_class) or not is_series(head[id_row, 1:].tolist()):
        return None
    rows = np.flatnonzero(grid.all_token_ids[:, 0] != EMPTY)
    raw.format, raw.orientation = "LEfSe input", "columns"
    return Layout(id_row + 1, grid.get_row(id_row), grid.take(rows[rows != id_row]))


def read_label_row(raw: RawTable) -> Layout | None:
    """Read a row of ids above a row of two labels, as SIAMCAT does. Return None for other tables."""
    grid = raw.grid
    if grid.shape[0] > 4 or grid.shape[1] < MIN_LABEL_COUNT:
        return None
    rows = {row: cells for row in range(grid.shape[0]) if all(cells := grid.get_row(row))}
    if len(rows) != 2:
        return None
    (id_row, ids), (_, labels) = rows.items()
    is_rest_comment = all(row in rows or grid.get_row(row)[0][:1] in "#" for row in range(grid.shape[0]))
    if not is_rest_comment or len(set(labels)) != 2 or len(set(ids)) < len(ids) or not is_series(ids):
        return None
    names = dict(re.findall(r"(-?\d+)=([^;]+)", grid.get_row(0)[0])) if id_row else {}
    raw.orientation, raw.id_column = "rows", "sample"
    body = build_grid([ids, [names.get(label, label) for label in labels]], grid.take([0] * len(ids), []))
    notes = [Message("label_row", "The two rows are read as sample ids and their labels.")]
    return Layout(id_row + 1, ["sample", "label"], body, notes=notes)
