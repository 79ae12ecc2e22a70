"""Metabolon's workbook, whose sheets of values are headed by numeric compound ids."""

from engine.data.name_patterns import normalize_name
from engine.io.raw_table import RawTable

ID_HEADING = "PARENT_SAMPLE_NAME"


def find_metabolon_header(raw: RawTable) -> int | None:
    """Return 1 if the first row of `raw` is Metabolon's header, whose numbers would pass for data, else None."""
    if raw.grid.take([0], [0]).get_row(0) != [ID_HEADING]:
        return None
    raw.orientation, raw.id_column = "rows", ID_HEADING
    return 1


def attach_chemical_classes(raw: RawTable) -> None:
    """Add the pathways in the sheet of chemical annotations to `raw.memberships`, by compound id and by name."""
    for header, *rows in raw.legends.values():
        words = list(map(normalize_name, header))
        if {"chem id", "chemical name", "sub pathway"} <= set(words):
            pathway, keys = words.index("sub pathway"), (words.index("chem id"), words.index("chemical name"))
            raw.memberships += [(row[key], row[pathway]) for row in rows for key in keys if row[pathway]]
