"""Formats whose columns already have types: SPSS, Stata, SAS, Parquet and SQLite."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from engine.data.identifiers import Identifier
from engine.errors import InputError
from engine.io.cell_parsing import MISSING_TOKENS
from engine.io.grid import format_cell
from engine.io.limits import check_bytes, check_cells
from engine.io.raw_table import RawTable, choose_sheet, create_corrupt_file_error, create_raw_table
from engine.messages import Message
from engine.settings.reading import FileChoices
from engine.text import format_list

STATISTICS_READERS = {
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}
SAS_RECORD_BYTES = 80
SQLITE_TIMEOUT_SECONDS = 1
DATE_FORMAT = re.compile(r"[AEJS]?DATE|YMDHMS|D?TIME|YYMMDD|MMDDYY|DDMMYY|[EIB]S?8601|%-?(t[cCd]|d)")
NONRESPONSE_LABEL = re.compile(
    r"(system |user )?missing( value| data)?|refused|declined|(don['’]?t|do not) know|dk|no (answer|response|data)"
    r"|not (answered|asked|known|stated)|keine angabe|fehlend|manquant"
)
PARQUET_TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def read_statistical_file(format: str, stream: IO[bytes], path: Path, choices: FileChoices) -> RawTable:
    """Read a file in `format`, a key of STATISTICS_READERS. Declared missing codes become missing values.

    `path` locates a SAS format catalog.
    """
    import pyreadstat

    if format == "SAS transport" and stream.seek(0, 2) % SAS_RECORD_BYTES:
        raise create_corrupt_file_error("it ends within a record")
    stream.seek(0)
    options = {} if format == "SPSS portable" else {"encoding": choices.encoding}
    try:
        read_file = getattr(pyreadstat, STATISTICS_READERS[format])
        unconverted_dates = []
        try:
            table, metadata = read_file(stream, **options)
        except OverflowError:  # a date outside the years 1 to 9999
            stream.seek(0)
            table, metadata = read_file(stream, disable_datetime_conversion=True, **options)
            formats = metadata.original_variable_types
            unconverted_dates = [name for name in table if DATE_FORMAT.match(formats.get(name) or "")]
        labels = dict(metadata.variable_value_labels)
        catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] if format == "SAS" else []
        if catalog := next(filter(Path.is_file, catalogs), None):
            formats = pyreadstat.read_sas7bcat(catalog)[1].value_labels
            labels = {
                name: formats[format_name]
                for name, format_name in metadata.variable_to_label.items()
                if format_name in formats
            }
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise create_corrupt_file_error(error) from None
    masked_names = []
    for name, value_labels in labels.items():
        missing_codes = [code for code, label in value_labels.items() if _is_missing_label(label)]
        if (is_missing := table[name].isin(missing_codes)).any():
            table[name] = table[name].mask(is_missing)
            masked_names.append(name)
        table[name] = _apply_value_labels(table[name], value_labels, metadata.variable_measure.get(name))
    raw = create_raw_table(format, table)
    raw.descriptions = {
        name: label for name, label in metadata.column_names_to_labels.items() if label and label != name
    }
    if masked_names:
        template = t"Codes labelled as missing or unanswered are counted as missing, in {format_list(masked_names)}."
        raw.notes.append(Message("labelled_missing_codes", template))
    if unconverted_dates:
        raw.ignored = dict.fromkeys(unconverted_dates, Identifier.DATE)
        template = t"A date is out of range, so dates are shown as stored numbers: {format_list(unconverted_dates)}."
        raw.notes.append(Message("date_out_of_range", template))
    if options:
        raw.encoding = (choices.encoding or metadata.file_encoding or "utf-8").lower()
    return raw


def _is_missing_label(label: str) -> bool:
    """Return whether every part of `label`, such as “Refused / don't know”, stands for a missing value."""
    parts = filter(None, re.split(r"\s*(?:[,;]|(?<=\w\w) ?/| or )\s*", label.casefold().strip()))
    matches = [part in MISSING_TOKENS or bool(NONRESPONSE_LABEL.fullmatch(part)) for part in parts]
    return bool(matches) and all(matches)


def _are_category_codes(codes: list[Any], labels: dict[Any, str], measure: str | None) -> bool:
    """Return whether the distinct numeric `codes` are categories, and not a scale with labelled anchors."""
    labelled, unlabelled = [code for code in codes if code in labels], [code for code in codes if code not in labels]
    if not unlabelled:
        return True
    if len(labelled) <= len(unlabelled) or measure == "scale":
        return False
    return measure == "nominal" or not any(min(labelled) < code < max(labelled) for code in unlabelled)


def _apply_value_labels(column: pd.Series, labels: dict[Any, str], measure: str | None) -> pd.Series:
    """Replace the codes in `column` with `labels`. `measure` is SPSS's nominal, ordinal or scale."""
    codes = sorted(column.dropna().unique().tolist(), key=_get_code_sort_key)
    if pd.api.types.is_numeric_dtype(column) and not _are_category_codes(codes, labels, measure):
        return column
    value_labels = {code: labels.get(code, format_cell(code)) for code in codes}
    return column.map(value_labels).astype(
        pd.CategoricalDtype(list(dict.fromkeys(value_labels.values())), ordered=measure == "ordinal")
    )


def _get_code_sort_key(code: Any) -> tuple[bool, Any]:
    return isinstance(code, str), code


def read_parquet(stream: IO[bytes], file_size: int) -> RawTable:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream)
        check_cells(file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_bytes(sum(group.total_byte_size for group in groups), file_size)
        # A long string is stored once however often it repeats, so measure the text columns before decoding them.
        names = [field.name for field in file.schema_arrow if field.type in PARQUET_TEXT_TYPES]
        encoded = pq.ParquetFile(stream, read_dictionary=names).read(names)
        chunks = (chunk for column in encoded.columns for chunk in column.chunks if pa.types.is_dictionary(chunk.type))
        check_bytes(
            sum(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in chunks),
            file_size,
        )
        table = file.read().to_pandas()
    except pa.ArrowException as error:
        raise create_corrupt_file_error(error) from None
    has_ids = not isinstance(table.index, pd.RangeIndex) or table.index.name is not None
    # An integer index left by filtering is the id only if the table has no better one.
    are_row_numbers = table.index.name is None and table.index.dtype.kind == "i"
    if has_ids:
        table = table.reset_index(allow_duplicates=True, names="" if are_row_numbers else None)
    raw = create_raw_table("Parquet", table)
    raw.id_column = str(table.columns[0]) if has_ids and not are_row_numbers else None
    return raw


def read_sqlite(path: Path, choices: FileChoices) -> RawTable:
    try:
        uri = f"{path.resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, timeout=SQLITE_TIMEOUT_SECONDS, uri=True)) as database:
            query = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            # Counting a view's rows may take unbounded time, so a view is read only on request.
            sizes = {
                name: _count_cells(database, name) if kind == "table" else 0 for name, kind in database.execute(query)
            }
            name = choose_sheet(sizes, choices.sheet, "table")
            cursor = database.execute(f"SELECT * FROM {_quote_identifier(name)}")
            check_cells(sizes[name] // len(cursor.description), len(cursor.description))
            rows: list[Any] = []
            while batch := cursor.fetchmany(1000):
                rows += batch
                check_cells(len(rows), len(cursor.description))
            table = pd.DataFrame(rows, columns=[column[0] for column in cursor.description])
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise InputError(
                "The database is locked by another program.", "Save or close it there, and open it again."
            ) from None
        raise create_corrupt_file_error(error) from None
    raw = create_raw_table("SQLite", table)
    raw.sheet, raw.sheets = name, tuple(sizes)
    return raw


def _count_cells(database: sqlite3.Connection, table: str) -> int:
    (rows,) = database.execute(f"SELECT count(*) FROM {_quote_identifier(table)}").fetchone()
    return int(rows) * len(database.execute(f"SELECT * FROM {_quote_identifier(table)} LIMIT 0").description)


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
