"""Detect and attach feature metadata files (taxonomy or groups), which contain no samples."""

from pathlib import Path

from engine.data.lineages import LINEAGE, parse_lineage
from engine.data.name_patterns import is_feature_id_heading, is_id_heading, normalize_name
from engine.errors import InputError
from engine.io.cached_sources import CachedSources
from engine.io.opened_file import OpenedFile
from engine.io.orientation import extract_lineages, find_orientation
from engine.io.readers.groups import find_membership_columns
from engine.io.readers.text import GENE_SETS
from engine.io.tables import Table
from engine.messages import Message
from engine.text import format_count

TAXONOMY_WORDS = {
    "taxon", "taxonomy", "lineage", "confidence", "consensus", "size", "sequence", "domain", "kingdom", "phylum",
    "class", "order", "family", "genus", "species",
}  # fmt: skip


def extract_taxonomy(file: OpenedFile) -> dict[str, str]:
    """Return the lineage text by feature if `file` is a taxonomy with few other columns, else an empty dict."""
    grid, layout = file.raw.grid, file.layout
    words = set(map(normalize_name, layout.names[1:20]))
    is_small = len(layout.names) <= 12 and len(words - TAXONOMY_WORDS) <= (len(words) > 4)
    if is_small and (cells := extract_lineages(layout)):
        return dict(zip(layout.body.get_column(0), cells, strict=True))
    if grid.shape[1] in (2, 3) and sum(bool(LINEAGE.match(cell)) for cell in grid.get_column(1)) > grid.shape[0] / 2:
        return dict(grid.take(columns=[0, 1]).get_text().tolist())
    return {}


def attach_taxonomy(path: Path, lineages: dict[str, str], tables: list[Table]) -> Message:
    """Add the parsed `lineages` (text by feature, from `path`) to `tables` in place, and return a note."""
    attached_count = 0
    for table in tables:
        taxa = {name: parse_lineage(lineages[name]) for name in table.names if name in lineages}
        table.taxa |= taxa
        attached_count += len(taxa)
    if not attached_count:
        raise InputError(
            f"{path.name}: This taxonomy names none of the features in the other files.",
            "Open it with the feature table that it was made for.",
        )
    return Message("taxonomy_attached", t"lineages for {format_count(attached_count, 'feature')}.", source=path.name)


def get_membership_columns(file: OpenedFile) -> list[int]:
    """Return the raw grid's indices of the feature column and the group column."""
    return [file.layout.body.columns[index] for index in find_membership_columns(file.layout.names) or (0, 1)]


def is_groups_file(file: OpenedFile, files: list[OpenedFile], cached: CachedSources | None) -> bool:
    """Return whether `file` assigns features to groups.

    It does if its header says so, or if it has two columns and the first matches the feature names, rather than the
    sample ids, of the other `files` or of `cached`.
    """
    if file.raw.format == GENE_SETS:
        return True
    if len(files) == 1 and not cached:
        return False
    if find_membership_columns(file.layout.names):
        return True
    if len(file.layout.names) != 2:
        return False
    first_cells = set(file.layout.body.get_column(0))
    if cached and cached.is_feature_column(file.layout.names[0], first_cells):
        return True
    for other in files:
        if other is not file and len(other.layout.names) > 2:
            is_transposed = (
                other.raw.orientation or other.choices.orientation or find_orientation(other.layout)
            ) != "rows"
            row_names, column_names = set(other.layout.body.get_column(0)), set(other.layout.names)
            features, samples = (row_names, column_names) if is_transposed else (column_names, row_names)
            # With only two tables, a header that matches a list of ids is more likely samples than features.
            is_unambiguous = is_transposed or any(map(is_id_heading, other.layout.names)) or len(files) > 2
            is_unambiguous = is_unambiguous or is_feature_id_heading(file.layout.names[0])
            if (
                not is_id_heading(file.layout.names[0])
                and is_unambiguous
                and len(first_cells & features) > 2 * len(first_cells & samples)
            ):
                return True
    return False
