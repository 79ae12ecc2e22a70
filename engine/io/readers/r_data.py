"""R's .rds and .RData files."""

import warnings
from typing import IO, Any

import pandas as pd

from engine.errors import InputError
from engine.io.raw_table import RawTable, choose_sheet, create_corrupt_file_error, create_raw_table
from engine.settings.reading import FileChoices

RDS_SIGNATURE = b"X\n\0\0\0"
R_SIGNATURES = (RDS_SIGNATURE, b"RDX2\nX\n", b"RDX3\nX\n")


def read_r_data(stream: IO[bytes], choices: FileChoices) -> RawTable:
    """Read one data frame from the decompressed `stream`. The names of several serve as sheets."""
    import rdata

    content = stream.read()
    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(days, unit="D", errors="coerce"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s", errors="coerce"),
    }
    try:
        with warnings.catch_warnings(action="ignore"):  # one for each class that is read as its base class
            parsed = rdata.parser.parse_data(content, extension=".rds" if content.startswith(RDS_SIGNATURE) else ".rda")
            objects = rdata.conversion.convert(parsed, constructors, default_encoding=choices.encoding)
    except (ValueError, LookupError, TypeError, AssertionError, RecursionError, EOFError) as error:
        raise create_corrupt_file_error(error) from None
    named: dict[Any, Any] = objects if isinstance(objects, dict) else {"": objects}
    frames = {str(name): value for name, value in named.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise InputError("The R file holds no data frame.", "Convert the object with as.data.frame(), and save it.")
    name = choose_sheet({name: frame.size for name, frame in frames.items()}, choices.sheet, "data frame")
    table = frames[name]
    if table.index.dtype.kind not in "iu":  # integers are R's automatic row names
        table = table.reset_index(allow_duplicates=True, names="")
    raw = create_raw_table("R data frame", table)
    if name:
        raw.sheet, raw.sheets = name, tuple(frames)
    return raw
