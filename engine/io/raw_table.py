"""The output of a format reader: the cells and the format's own metadata."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.errors import InputError, create_unknown_name_error
from engine.io.dataframes import convert_frame_to_grid
from engine.io.grid import Grid
from engine.io.limits import check_cells
from engine.messages import Message
from engine.settings.reading import DecimalMark, Orientation


@dataclass
class RawTable:
    format: str
    grid: Grid
    has_fixed_header: bool = False  # the first row holds the names, and every other row is data
    orientation: Orientation | None = None
    id_column: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    legends: Mapping[str, list[list[str]]] = field(default_factory=dict)  # other sheets that may name the columns
    row_lengths: NDArray[np.intp] | None = None  # text files: the cells on each line before padding
    ends_mid_line: bool = False
    is_microbiome: bool = False
    lineages: Mapping[str, str] = field(default_factory=dict)
    categories: dict[str, tuple[list[str], bool]] = field(default_factory=dict)  # column -> levels, is ordinal
    ignored: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)  # column -> variable label
    detection_limits: dict[str, dict[str, float]] = field(default_factory=dict)  # column -> lod, lloq or uloq -> value
    memberships: list[tuple[str, str]] = field(default_factory=list)  # (feature, pathway class)
    notes: list[Message] = field(default_factory=list)
    problem: InputError | None = None  # an ambiguity that blocks analysis until the user resolves it


def create_raw_table(format: str, table: pd.DataFrame) -> RawTable:
    check_cells(*table.shape)
    return RawTable(
        format,
        convert_frame_to_grid(table, with_header=True),
        has_fixed_header=True,
        categories=get_declared_levels(table),
    )


def get_declared_levels(table: pd.DataFrame) -> dict[str, tuple[list[str], bool]]:
    """Map each categorical column of `table` to its levels and whether they are ordered."""
    return {
        str(name): (list(map(str, dtype.categories)), bool(dtype.ordered))
        for name, dtype in table.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype)
    }


def choose_sheet(sizes: Mapping[str, int], requested: str | None, noun: str) -> str:
    """Return the sheet `requested`, or else the first large one, which skips cover pages and legends.

    `sizes` holds the cell count by sheet name. `noun` is the format's term for a sheet, for the error message.
    """
    if requested is not None:
        by_folded = {name.casefold(): name for name in sizes}
        if requested not in sizes and requested.casefold() not in by_folded:
            raise create_unknown_name_error(noun, requested, sizes)
        return requested if requested in sizes else by_folded[requested.casefold()]
    if not any(sizes.values()):
        raise create_empty_file_error()
    return next(name for name, size in sizes.items() if size >= max(sizes.values()) / 4)


def create_empty_file_error() -> InputError:
    return InputError("The file is empty.", "Export the table again, and check that it was copied completely.")


def create_corrupt_file_error(detail: object) -> InputError:
    return InputError(
        f"The file is truncated or damaged ({str(detail).strip().rstrip('.')[:200]}).",
        "Copy or export it again.",
    )


def create_encrypted_file_error() -> InputError:
    return InputError(
        "The file is password-protected.", "Open it in the program that made it, and save a copy without."
    )
