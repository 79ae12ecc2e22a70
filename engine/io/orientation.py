"""Detect and transpose tables that have one sample per column."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from engine.data.lineages import RANKS, has_genus_names, is_taxon_name
from engine.data.name_patterns import is_feature_id_heading, is_id_heading, mask_digits, normalize_name
from engine.io.cell_parsing import CellKind
from engine.io.grid import EMPTY, NUMBER
from engine.io.layout import Layout
from engine.io.type_inference import TokenCache
from engine.messages import Message
from engine.settings.reading import Orientation
from engine.text import format_list

LINEAGE_COLUMN = re.compile(r"taxonomy|taxon|(consensus ?)?lineage|classification")
ANNOTATION = re.compile(
    r"(ncbi |clade )?tax ?id|confidence|m ?z|row m z|(row )?retention time.*|rt( min)?|mass|(grand )?total|sum|mean"
    r"|(hmdb|kegg|pubchem|chebi|cas|comp|entrez)( ?id)?|gene length|length|no|nr|idx|index|row id"
)
OUTCOME_ROW = re.compile(r"outcome|class|label|group|diagnosis|phenotype")
SAMPLE_NAME = re.compile(r"(GSM|[SED]R[RSX]|SAM[NED]A?|(?i:sample|patient|subject)[ _.-]?)\d+|TCGA[-.].+")
SAMPLE_SIZE = 300
MAX_NAME_CANDIDATES = 20


def find_orientation(layout: Layout) -> Orientation:
    """Return whether the samples of `layout` are its rows or its columns."""
    if layout.body.shape[1] < 3:
        return "rows"
    layout = _move_names_first(layout)
    first_cells = layout.body.take(slice(SAMPLE_SIZE), [0]).get_column(0)
    rows = np.union1d(np.arange(len(first_cells)), np.arange(layout.body.shape[0])[-10:])
    token_ids = layout.body.take(rows, slice(1, SAMPLE_SIZE)).get_token_ids()
    kinds = TokenCache(layout.body.vocabulary, "point", ()).get_kinds(token_ids)
    is_text, is_number = kinds == CellKind.TEXT, (kinds >= CellKind.BELOW) & (kinds < CellKind.TEXT)
    if not is_number.any():
        return "rows"
    # "Species" or "Protein" may also be the first variable of a table with one sample per row.
    are_names = len(set(first_cells)) >= 0.8 * len(first_cells) and (
        "id" in normalize_name(layout.names[0]) or not any(re.fullmatch(r"[\d.,]+", cell) for cell in first_cells)
    )
    if (
        (is_feature_id_heading(layout.names[0]) and are_names)
        or sum(map(is_taxon_name, first_cells)) > len(first_cells) / 2
        or has_genus_names(first_cells)
    ):
        has_outcome_column = any(OUTCOME_ROW.fullmatch(normalize_name(name)) for name in layout.names[1:])
        has_ranks = "phylum" in map(normalize_name, layout.names)
        return "rows" if (has_outcome_column and not has_ranks) or _are_taxa(layout.names[1:]) else "columns"
    # A text variable fills a column if samples are rows, and a row if they are columns.
    has_text_row = (is_text.mean(axis=1) > 0.7) & ~is_number.any(axis=1)
    has_text_column = (is_text.any(axis=0) & ~is_number.any(axis=0)).any()
    named_rows = layout.body.take(rows[has_text_row], [0]).get_column(0)
    if any(OUTCOME_ROW.fullmatch(normalize_name(name)) for name in named_rows):
        return "columns"
    if has_text_column or any(OUTCOME_ROW.fullmatch(normalize_name(name)) for name in layout.names[1:]):
        return "rows"
    # One of a series, such as P07 among P01 to P40, is a patient whose tests all failed.
    pattern_counts = Counter(map(mask_digits, first_cells))
    if any(pattern_counts[mask_digits(name)] <= len(first_cells) / 2 for name in named_rows) or OUTCOME_ROW.fullmatch(
        normalize_name(first_cells[0])
    ):
        return "columns"
    has_sample_header = all(map(SAMPLE_NAME.fullmatch, layout.names[1:SAMPLE_SIZE]))
    if has_sample_header and are_names and not is_id_heading(layout.names[0]):
        return "columns"
    header_is_series = is_series(layout.names[1:SAMPLE_SIZE])
    edge_cells = first_cells + layout.body.take([-1], [0]).get_column(0)
    if all(re.search(r"\d", name) for name in layout.names[1:SAMPLE_SIZE]) and any(
        OUTCOME_ROW.fullmatch(normalize_name(cell)) for cell in edge_cells
    ):
        return "columns"
    has_text_first_column = sum(not re.search(r"\d", cell) for cell in first_cells) > len(first_cells) / 2
    is_id = is_id_heading(layout.names[0]) or normalize_name(layout.names[0]) == "name"
    return (
        "columns"
        if header_is_series and has_text_first_column and len(set(first_cells)) == len(first_cells) and not is_id
        else "rows"
    )


def _move_names_first(layout: Layout) -> Layout:
    """Move the column of feature names to the front. It may follow a row number or a mass, or come last.

    Names of taxa may be in any column.
    """
    if is_feature_id_heading(layout.names[0]) or is_id_heading(layout.names[0]) or layout.body.shape[0] < 3:
        return layout
    head = layout.body.take(slice(SAMPLE_SIZE))
    if not (head.take(columns=[0]).get_token_ids() == NUMBER).all():
        return layout
    text_columns = np.flatnonzero((head.take(slice(3)).get_token_ids() > EMPTY).all(axis=0))
    for column in text_columns[:MAX_NAME_CANDIDATES].tolist():
        name, cells = layout.names[column], head.get_column(column)
        has_heading = is_feature_id_heading(name) and (column < 4 or column == len(layout.names) - 1)
        if (
            (has_heading or (is_feature_id_heading(name) and (_are_taxa(cells) or has_genus_names(cells))))
            and not LINEAGE_COLUMN.fullmatch(normalize_name(name))
            and (head.take(columns=[column]).get_token_ids() > EMPTY).all()
            and len(set(cells)) == len(cells)
        ):
            order = [column, *range(column), *range(column + 1, len(layout.names))]
            return replace(layout, names=[layout.names[i] for i in order], body=layout.body.take(columns=order))
    return layout


def _are_taxa(names: list[str]) -> bool:
    return sum(map(is_taxon_name, names[:SAMPLE_SIZE])) > min(len(names), SAMPLE_SIZE) / 2


def is_series(cells: list[str]) -> bool:
    """Return whether `cells` are numbered in a few patterns, as sample ids are."""
    return all(re.search(r"\d", cell) for cell in cells) and len(set(map(mask_digits, cells))) <= max(1, len(cells) / 4)


def transpose_layout(layout: Layout, has_only_samples: bool) -> tuple[list[str], Layout, list[str]]:
    """Return the sample ids, the layout with one sample per row, and each feature's lineage text, if any.

    Unless `has_only_samples`, columns that annotate the features are dropped.
    """
    layout = _move_names_first(layout)
    words = [normalize_name(name) for name in layout.names]
    body = layout.body
    head = body.take(rows=slice(SAMPLE_SIZE)).get_token_ids()
    number_counts = (head == NUMBER).sum(axis=0)
    is_text = (TokenCache(body.vocabulary, "point", ()).get_kinds(head) == CellKind.TEXT).mean(axis=0) > 0.5
    has_measurements = len(words) > 1 and np.median(number_counts[1:]) >= len(head) / 2
    annotations = [
        column
        for column in range(1, len(words))
        if not has_only_samples
        and (
            LINEAGE_COLUMN.fullmatch(words[column])
            or ANNOTATION.fullmatch(words[column])
            or words[column] in (*RANKS, "domain")
            or (has_measurements and is_text[column] and not number_counts[column])
        )
    ]
    samples = np.setdiff1d(np.arange(1, len(words)), annotations)
    notes = list(layout.notes)
    if annotations:
        annotation_names = format_list([layout.names[column] for column in annotations])
        notes.append(
            Message("annotation_columns", t"Not samples, since they describe the features: {annotation_names}.")
        )
    transposed = Layout(layout.header_row, body.get_column(0), body.take(columns=samples).transpose(), notes=notes)
    return [layout.names[column] for column in samples], transposed, extract_lineages(layout)


def extract_lineages(layout: Layout) -> list[str]:
    """Return each row's lineage text, from a single column or from one column per rank; empty if there is none."""
    words = [normalize_name(name).replace("domain", "kingdom") for name in layout.names]
    for column, word in enumerate(words[1:], 1):
        if LINEAGE_COLUMN.fullmatch(word) and any(
            re.search("[;|]|__", cell) for cell in layout.body.get_column(column)
        ):
            return layout.body.get_column(column)
    ranks = [rank for rank in RANKS[:-1] if rank in words]
    if len(ranks) < 3:
        return []
    cells = layout.body.take(columns=[words.index(rank) for rank in ranks]).get_text()
    return [
        ";".join(f"{rank[0]}__{re.sub('^.__', '', name)}" for rank, name in zip(ranks, row, strict=True))
        for row in cells
    ]
