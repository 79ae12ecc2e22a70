"""Convert typed pandas DataFrames to studies and grids."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.identifiers import Identifier, find_identifier_columns
from engine.data.lineages import find_taxa
from engine.data.name_patterns import is_id_heading, is_subject_heading
from engine.data.study import Study
from engine.errors import InputError
from engine.io.abundances import fill_absent_taxa, find_organelles
from engine.io.column_kinds import detect_column_kinds, find_taxon_columns
from engine.io.grid import EMPTY, NUMBER, Grid, format_cell
from engine.io.levels import encode_levels
from engine.io.type_inference import TypedColumns, infer_column_types
from engine.parallel import split_range
from engine.text import deduplicate_names


def create_study(table: pd.DataFrame, name: str = "table") -> Study:
    """Create a study with the single block `name` from `table`, whose index holds the sample ids.

    Every column is kept; identifier columns are listed in `Study.ignored`.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The table is a {type(table).__name__}.", "Pass a pandas DataFrame with a row a sample.")
    names = deduplicate_names(map(str, table.columns.tolist()))
    values, text_columns = extract_numeric_columns(table)
    typed = TypedColumns(values)
    if text_columns:
        text_table = table.iloc[:, text_columns]
        text_names = [names[column] for column in text_columns]
        dtypes = zip(text_names, text_table.dtypes, strict=True)
        declared = {name: dtype for name, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}
        typed = infer_column_types(convert_frame_to_grid(text_table), text_names, categories=declared)
        for column, dtype in declared.items():
            order_levels(
                typed, column, text_names.index(column), list(map(format_cell, dtype.categories)), dtype.ordered
            )
        values[:, text_columns], typed.values = typed.values, values
    id_name = "sample" if table.index.name is None else str(table.index.name)
    ignored = _find_dates_and_ids(table, names, values) | find_identifier_columns(names, values, typed.levels)
    excluded = {*typed.levels, *ignored}
    # Lineages and OTU numbers keep their names and values here, until the `abundance` setting names their block.
    detected = None if find_taxa(names) else find_taxon_columns(names, values, excluded)
    taxa = dict.fromkeys(detected.names if detected and detected.are_abundances else (), ())
    notes = typed.build_notes() + fill_absent_taxa(names, typed, taxa)
    kinds = detect_column_kinds(names, values, excluded, taxa)
    repeated_id = None
    if (subjects := _find_repeated_subjects(table.index)) is not None:
        names = deduplicate_names([*names, "sample" if subjects.name is None else str(subjects.name)])
        repeated_id, ignored[names[-1]] = names[-1], Identifier.CODE
        codes, typed.levels[repeated_id], _ = encode_levels(list(map(str, subjects.tolist())), exact=True)
        values = np.asfortranarray(np.column_stack([values, codes]))
    return Study(
        name,
        deduplicate_names(map(str, table.index.tolist())),
        names,
        values,
        typed.levels,
        dict.fromkeys(names, name),
        id_name=id_name,
        repeated_id=repeated_id,
        ordered=frozenset(typed.ordered),
        ignored=ignored | find_organelles(taxa),
        taxa=taxa,
        column_kinds=kinds,
        remarks=typed.build_remarks(),
        notes=tuple(notes),
    )


def _find_dates_and_ids(table: pd.DataFrame, names: tuple[str, ...], values: NDArray[np.float64]) -> dict[str, str]:
    ignored: dict[str, str] = {
        name: Identifier.DATE for name, dtype in zip(names, table.dtypes.tolist(), strict=True) if dtype.kind == "M"
    }
    head = np.sort(values[:20], axis=0)
    for column in np.flatnonzero((head == np.round(head)).all(axis=0) & (head[1:] > head[:-1]).all(axis=0)).tolist():
        if is_id_heading(names[column]) or names[column] == "Unnamed: 0":
            ignored[names[column]] = Identifier.CODE
    return ignored


def _find_repeated_subjects(index: pd.Index) -> pd.Index | None:
    """Return the subject ids in `index` if they repeat. Unnamed numbers are an artifact of `pandas.concat`."""
    if isinstance(index, pd.MultiIndex):
        subject_levels = [level for level, name in enumerate(index.names) if is_subject_heading(str(name))]
        index = index.get_level_values(subject_levels[0]) if subject_levels else index
    is_named = index.name is not None and is_id_heading(str(index.name))
    return index if index.has_duplicates and (is_named or (index.name is None and index.dtype.kind == "O")) else None


def extract_numeric_columns(table: pd.DataFrame) -> tuple[NDArray[np.float64], list[int]]:
    """Return an array of shape `table.shape` and the indices of its non-numeric columns, which are uninitialised."""
    is_numeric = np.array([dtype.kind in "fiu" for dtype in table.dtypes.tolist()], bool)
    values = np.empty(table.shape, order="F")
    edges = np.flatnonzero(np.diff(is_numeric, prepend=False, append=False))
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        for start, stop in split_range(last - first, 4096):
            run = slice(first + start, first + stop)
            values[:, run] = table.iloc[:, run].to_numpy(np.float64)
    return values, np.flatnonzero(~is_numeric).tolist()


def convert_frame_to_grid(table: pd.DataFrame, with_header: bool = False) -> Grid:
    """Convert `table` to a grid; if `with_header`, the first row holds the column names."""
    numbers, text_columns = extract_numeric_columns(table)
    # A record number of 16 digits or more does not fit in a float.
    text_columns += [c for c in np.flatnonzero((np.abs(numbers) > 2**53).any(axis=0)).tolist() if c not in text_columns]
    numbers[:, text_columns] = np.nan
    token_ids = np.where(np.isnan(numbers), np.int32(EMPTY), np.int32(NUMBER))
    vocabulary = {"": EMPTY}
    for column in text_columns:
        cells = table.iloc[:, column]
        try:
            codes, distinct = pd.factorize(cells)
        except TypeError:  # lists or other cells that cannot be compared
            codes, distinct = pd.factorize(cells.astype("str"))
        distinct_token_ids = [
            vocabulary.setdefault(format_cell(value).strip(), len(vocabulary)) for value in distinct.tolist()
        ]
        token_ids[:, column] = np.array([*distinct_token_ids, EMPTY])[codes]
    if with_header:
        header = [vocabulary.setdefault(str(name).strip(), len(vocabulary)) for name in table.columns]
        token_ids = np.vstack([np.array(header, np.int32), token_ids])
        numbers = np.vstack([np.full(len(header), np.nan), numbers])
    return Grid.from_arrays(numbers, token_ids, list(vocabulary), None)


def order_levels(typed: TypedColumns, name: str, column: int, order: list[str], is_ordinal: bool) -> None:
    """Recode the column `name`, at index `column` of `typed`, in place to the declared level `order`.

    `is_ordinal` also marks the column as ordered. An inferred ordinal order takes precedence over a nominal one.
    """
    levels = typed.levels[name]
    order = [level for level in dict.fromkeys(level.strip() for level in order) if level in levels]
    if len(order) < len(levels) or (name in typed.ordered and not is_ordinal):
        return
    values = typed.values[:, column]
    is_observed = ~np.isnan(values)
    values[is_observed] = np.array([order.index(level) for level in levels])[values[is_observed].astype(np.intp)]
    typed.levels[name] = tuple(order)
    if is_ordinal:
        typed.ordered.add(name)
