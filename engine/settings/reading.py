"""Options for reading a file. Unset options are inferred."""

from collections.abc import Mapping
from typing import Literal

from engine.settings_section import Section, define_setting

Orientation = Literal["rows", "columns"]
DecimalMark = Literal["point", "comma"]
ROW_NUMBERS = "(row numbers)"


class FileChoices(Section):
    heading = "Reading files"

    sheet: str | None = define_setting(
        None, "Sheet", "The sheet of a workbook, the table of a database, or the label of a mothur file."
    )
    more_sheets: tuple[str, ...] = define_setting(
        (),
        "More sheets",
        "Other sheets or tables of the same file, each joined by its ids as a block of its own. "
        "A sheet that lists the columns with a label for each renames them.",
    )
    header_row: int | None = define_setting(
        None, "Header row", "The row that holds the names, counted from 1; 0 if there is none.", ge=0, le=1_000_000
    )
    orientation: Orientation | None = define_setting(
        None, "Samples are in", "Whether each row or each column is a sample."
    )
    id_column: str | None = define_setting(
        None, "Sample ids", f"The column that names the samples, or “{ROW_NUMBERS}” if there is none."
    )
    encoding: str | None = define_setting(
        None, "Encoding", "How a text file stores letters, such as utf-8, cp1252, shift_jis or gbk."
    )
    decimal: DecimalMark | None = define_setting(
        None, "Decimal mark", "Whether one and a quarter is written 1.25 or 1,25."
    )
    missing: tuple[str, ...] = define_setting(
        (), "Missing codes", "Values that mean “not measured” anywhere in the file."
    )
    repair_ids: bool = define_setting(
        False, "Repair ids", "Match ids that differ between files only by case, spaces, lost zeros or an added X."
    )


# One set of choices for every file, or a set for each, keyed by the file's path or name.
Choices = FileChoices | Mapping[str, FileChoices]
