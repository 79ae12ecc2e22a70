"""Join matched tables column-wise, each as a block of the study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from engine.data.identifiers import Identifier
from engine.data.study import Source, Study
from engine.io.abundances import fill_absent_taxa, find_organelles
from engine.io.column_kinds import detect_column_kinds
from engine.io.id_matching import NO_ROW, UNMATCHED_IDS, Matching, match_tables
from engine.io.levels import encode_levels, normalize_level
from engine.io.stacking import stack_tables
from engine.io.tables import Table
from engine.messages import Message, quote_ids
from engine.parallel import split_range
from engine.text import deduplicate_names, format_count, format_list


def join_tables(tables: Sequence[Table], titles: Sequence[str]) -> Study:
    """Stack the `tables` that are cohorts, and outer-join the rest on their sample ids. `titles` name their blocks."""
    for table in tables:  # here, because a taxonomy file can make taxa of any table's columns
        table.notes += fill_absent_taxa(table.names, table.typed, table.taxa)
        table.ignored |= find_organelles(table.taxa)
    tables, titles, stacked_sources = stack_tables(tables, titles)
    matching = match_tables(tables)
    kinds = [
        detect_column_kinds(table.names, table.typed.values, {*table.typed.levels, *table.ignored}, table.taxa)
        for table in tables
    ]
    block_names = deduplicate_names(titles)
    ids = [sample or f"(row {row + 1})" for row, sample in enumerate(matching.ids)]
    is_repeated = len(set(ids)) < len(ids) and not matching.problem

    # Merge a column that two files share if its values agree.
    owners: dict[str, tuple[int, int]] = {}
    merged: dict[str, NDArray[np.float64]] = {}
    for table_index, table in enumerate(tables):
        for column, name in enumerate(table.names):
            if name in owners and name not in table.taxa:
                existing = merged.get(name, _align_column(tables, matching, *owners[name]))
                combined = _merge_columns(
                    existing, tables[owners[name][0]], name, table, _align_column(tables, matching, table_index, column)
                )
                if combined is not None:
                    merged[name] = combined
                    continue
            if name in owners or name == matching.id_name:
                name = deduplicate_names([*owners, f"{name} ({block_names[table_index]})"])[-1]
            owners[name] = table_index, column
    names = list(owners)
    values = _concatenate_columns(tables, matching, list(owners.values()), has_extra_column=is_repeated)
    for name, column_values in merged.items():
        values[:, names.index(name)] = column_values

    origins = {
        name: (tables[table_index], tables[table_index].names[column]) for name, (table_index, column) in owners.items()
    }
    remarks = [table.typed.build_remarks() for table in tables]
    levels = {
        name: table.typed.levels[original]
        for name, (table, original) in origins.items()
        if original in table.typed.levels
    }
    blocks = {name: block_names[table_index] for name, (table_index, _) in owners.items()}
    ignored = {
        name: table.ignored[original] for name, (table, original) in origins.items() if original in table.ignored
    }
    if is_repeated:
        values[:, -1], levels[matching.id_name], _ = encode_levels(ids, exact=True)
        names.append(matching.id_name)
        blocks[matching.id_name], ignored[matching.id_name] = block_names[0], Identifier.CODE

    is_complete = np.all([rows != NO_ROW for rows in matching.rows.values()], axis=0)
    sources, notes = list[Source](), list[Message]()
    for index, (table, members) in enumerate(zip(tables, stacked_sources, strict=True)):
        source = _update_source(table, block_names[index], matching, index, is_complete)
        sources += [_update_stacked_source(member, source, table) for member in members] or [source]
        notes += [note if members else note.with_source(source.path.name) for note in table.notes]
    if len(tables) > 1:
        notes += [
            Message(
                "joined_samples", t"{is_complete.sum():,} of {format_count(len(ids), 'sample')} found in every file."
            ),
            *matching.notes,
        ]
        notes += [_describe_unmatched_ids(source) for source in sources if source.unmatched]
        if renamed := [name for name, (_, original) in origins.items() if name != original]:
            notes.append(
                Message(
                    "renamed_columns",
                    t"Columns whose name another file also uses, with other values: {format_list(renamed)}.",
                )
            )
    return Study(
        " + ".join(block_names),
        deduplicate_names(ids),
        tuple(names),
        values,
        levels,
        blocks,
        id_name=matching.id_name,
        repeated_id=matching.id_name if is_repeated else None,
        ordered=frozenset(name for name, (table, original) in origins.items() if original in table.typed.ordered),
        ignored=ignored,
        remarks={
            n: remarks[owners[n][0]][original]
            for n, (_, original) in origins.items()
            if original in remarks[owners[n][0]]
        },
        taxa={name: table.taxa[original] for name, (table, original) in origins.items() if original in table.taxa},
        absent={block_names[n]: rows == NO_ROW for n, rows in matching.rows.items() if (rows == NO_ROW).any()},
        sources=tuple(sources),
        notes=tuple(notes),
        problem=matching.problem,
        column_kinds={
            name: kind for name, (_, original) in origins.items() if (kind := kinds[owners[name][0]].get(original))
        },
    )


def _describe_unmatched_ids(source: Source) -> Message:
    count, ids = format_count(len(source.unmatched), "id"), quote_ids(source.unmatched)
    return Message(UNMATCHED_IDS, t"{count} not in every other file: {ids}.", source=source.path.name)


def _align_column(tables: Sequence[Table], matching: Matching, table_index: int, column: int) -> NDArray[np.float64]:
    return np.append(tables[table_index].typed.values[:, column], np.nan)[matching.rows[table_index]]


def _merge_columns(
    existing: NDArray[np.float64], owner: Table, name: str, table: Table, values: NDArray[np.float64]
) -> NDArray[np.float64] | None:
    owner_levels, other_levels = owner.typed.levels.get(name), table.typed.levels.get(name)
    if (owner_levels is None) != (other_levels is None):
        return None
    if owner_levels is not None and other_levels is not None:
        codes = {normalize_level(level): code for code, level in enumerate(owner_levels)}
        recoded = np.array([*(codes.get(normalize_level(level), -1) for level in other_levels), np.nan])
        values = recoded[np.nan_to_num(values, nan=-1).astype(np.intp)]
    overlap = ~np.isnan(existing) & ~np.isnan(values)
    if (
        not overlap.any()
        or (existing[overlap] != values[overlap]).any()
        or (owner_levels is not None and (values == -1).any())
    ):
        return None
    return np.where(np.isnan(existing), values, existing)


def _concatenate_columns(
    tables: Sequence[Table], matching: Matching, owners: list[tuple[int, int]], has_extra_column: bool
) -> NDArray[np.float64]:
    if len(tables) == 1 and not has_extra_column:
        return tables[0].typed.values
    values = np.empty((len(matching.ids), len(owners) + has_extra_column), order="F")
    offset = 0
    for table_index, count in Counter(table_index for table_index, _ in owners).items():
        rows = matching.rows[table_index]
        for start, stop in split_range(count, 256):
            columns = np.array([column for _, column in owners[offset + start : offset + stop]])
            values[:, offset + start : offset + stop] = tables[table_index].typed.values.T[np.ix_(columns, rows)].T
        values[rows == NO_ROW, offset : offset + count] = np.nan
        offset += count
    return values


def _update_stacked_source(member: Source, joined: Source, stacked: Table) -> Source:
    """Return `member` with its part of `joined`, which describes the whole table `stacked`."""
    column, level = member.cohort
    ids = {sample for sample, cell in zip(stacked.ids, stacked.get_cells(column), strict=True) if cell == level}
    unmatched = tuple(sample for sample in joined.unmatched if sample in ids)
    repairs = {sample: repaired for sample, repaired in joined.repairs.items() if sample in ids}
    return replace(member, block=joined.block, unmatched=unmatched, repairs=repairs)


def _update_source(
    table: Table, block: str, matching: Matching, table_index: int, is_complete: NDArray[np.bool_]
) -> Source:
    rows = matching.rows[table_index]
    unmatched = dict.fromkeys(table.ids[row] for row in rows[(rows != NO_ROW) & ~is_complete].tolist())
    repairs = matching.repairs.get(table_index, {})
    return replace(table.source, block=block, unmatched=tuple(unmatched), repairs=repairs, cohort=())
