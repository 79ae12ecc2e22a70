"""CSV output that is safe to open in a spreadsheet."""

import codecs
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.csv

from engine.io.atomic_write import write_atomically
from engine.parallel import NullProgress, Progress, raise_if_cancelled, split_range

FORMULA_PATTERN = r"^(?:[=@\t\r]|[+-].)"  # a lone + or - is a sign, not a formula
CELLS_PER_CHUNK = 500_000
MIN_ROWS_PER_CHUNK = 200


def _escape_formula_cells(values: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        escaped = _escape_formula_cells(values.cat.categories.to_series())
        if escaped.is_unique:
            return values.cat.rename_categories(escaped.to_list())
        return _escape_formula_cells(values.astype("str"))
    if pd.api.types.is_numeric_dtype(values):
        return values
    text = values.astype("str")
    distinct = text.drop_duplicates()
    formulas = distinct[distinct.str.contains(FORMULA_PATTERN, na=False)]
    formulas = formulas[pd.to_numeric(formulas, errors="coerce").isna()]
    return text.mask(text.isin(formulas), "'" + text) if len(formulas) else text


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an apostrophe before each cell or header that a spreadsheet would evaluate."""
    escaped = table.copy(deep=False)
    for column_index, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            escaped.isetitem(column_index, _escape_formula_cells(table.iloc[:, column_index]))
    return escaped.set_axis(_escape_formula_cells(table.columns.to_series().astype("str")).to_list(), axis="columns")


def write_csv(table: pd.DataFrame, path: Path, progress: Progress | None = None) -> None:
    """Write the columns of `table`, without its index, to `path` atomically as UTF-8."""
    progress = progress or NullProgress()
    escaped = escape_formulas(table)
    columns = [pyarrow.array(values, from_pandas=True) for _, values in escaped.items()]
    arrow_table = pyarrow.Table.from_arrays(columns, names=list(escaped.columns))
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # without it Excel garbles Japanese and Greek names
        with pyarrow.csv.CSVWriter(file, arrow_table.schema) as writer:
            for start, stop in split_range(len(table), max(MIN_ROWS_PER_CHUNK, CELLS_PER_CHUNK // len(columns))):
                raise_if_cancelled(progress)
                writer.write_table(arrow_table[start:stop])
                progress.report(f"Writing {path.name}", stop / len(table))
