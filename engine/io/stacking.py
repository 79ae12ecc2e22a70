"""Stack tables that have the same columns and different samples, each as a cohort."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.cohorts import rank_cohort_heading
from engine.data.study import Lineage, Source
from engine.io.column_kinds import detect_column_kinds
from engine.io.id_matching import count_shared_ids
from engine.io.levels import encode_levels, normalize_level
from engine.io.tables import Table
from engine.io.type_inference import TypedColumns
from engine.messages import Message, quote_ids
from engine.text import deduplicate_names, format_count, format_list

MAX_SHARED_ID_FRACTION = 0.25
MIN_SHARED_TAXA_FRACTION = 0.2
MIN_UNIT_RATIO, MIN_UNIT_SAMPLES = 2.0, 5
TOTAL_TOLERANCE = 1.05


@dataclass(eq=False)
class _Member:
    table: Table
    title: str

    @cached_property
    def taxa(self) -> set[str]:
        table = self.table
        kinds = detect_column_kinds(table.names, table.typed.values, {*table.typed.levels, *table.ignored}, table.taxa)
        return {name for name, kind in kinds.items() if kind == "taxa"} | table.taxa.keys()

    @cached_property
    def keys(self) -> dict[str, list[str]]:
        """The keys by which each column matches another table's, best first; each is unique in this table."""
        keys = {name: [name, "name:" + re.sub(r"[ _.]+", " ", name.casefold()).strip()] for name in self.table.names}
        for name, lineage in self.table.taxa.items():
            if any(lineage):
                keys[name].append("lineage:" + ";".join(lineage).rstrip(";").casefold().replace("_", " "))
        counts = Counter(key for options in keys.values() for key in options)
        return {name: [key for key in options if counts[key] == 1] for name, options in keys.items()}

    def get_label(self, name: str) -> str | None:
        """Return the value of the column `name` if it is the same in every row."""
        cells = set(self.table.get_cells(name)) if name in self.table.names else set()
        return (cells.pop() or None) if len(cells) == 1 else None


def stack_tables(tables: Sequence[Table], titles: Sequence[str]) -> tuple[list[Table], list[str], list[list[Source]]]:
    """Replace each group of `tables` with like columns and different samples by one table, with a cohort column.

    Returns the tables, their titles, and the sources of each; none for a table that was not stacked.
    """
    members = list(map(_Member, tables, titles, strict=True))
    is_joinable = any(not _have_other_samples(*pair) for pair in combinations(members, 2))
    groups: list[list[_Member]] = []
    for member in members:
        for group in groups:
            if any(_have_like_columns(member, other, is_joinable) for other in group) and all(
                _have_other_samples(member, other) or _name_other_studies(member, other) for other in group
            ):
                group.append(member)
                break
        else:
            groups.append([member])
    stacks = sorted((group for group in groups if len(group) > 1), key=lambda group: -len(group))
    column, labels = _label_cohorts(stacks, tables) if stacks else ("", {})
    return (
        [_stack_members(group, column, labels) if len(group) > 1 else group[0].table for group in groups],
        [_name_block(group) for group in groups],
        [[replace(m.table.source, cohort=(column, labels[m])) for m in group if m in labels] for group in groups],
    )


def _have_other_samples(left: _Member, right: _Member) -> bool:
    one, other = left.table, right.table
    shared = count_shared_ids(one.ids, other.ids) if one.id_name and other.id_name else 0
    return shared < MAX_SHARED_ID_FRACTION * min(len(set(one.ids)), len(set(other.ids)))


def _name_other_studies(left: _Member, right: _Member) -> bool:
    """Return whether a study or site column tells the tables apart, so that equal ids are different patients."""
    names = (name for name in left.table.names if rank_cohort_heading(name) in (0, 1))
    return any(len({left.get_label(name), right.get_label(name)} - {None}) == 2 for name in names)


def _have_like_columns(left: _Member, right: _Member, is_joinable: bool) -> bool:
    """`is_joinable` says that some tables share samples; otherwise stacking is the only reading, and less will do."""
    known = {key for keys in right.keys.values() for key in keys}
    shared = {name for name, keys in left.keys.items() if not known.isdisjoint(keys)}
    if len(shared) > (max if is_joinable else min)(len(left.keys), len(right.keys)) / 2:
        return True
    return bool(shared) and len(shared & left.taxa) > MIN_SHARED_TAXA_FRACTION * min(len(left.taxa), len(right.taxa))


def _split_words(title: str) -> list[str]:
    return re.findall(r"[^\W_]+", title)


def _find_common_words(titles: Sequence[str]) -> list[str]:
    return [word for word in _split_words(titles[0]) if all(word in _split_words(title) for title in titles)]


def _name_block(group: Sequence[_Member]) -> str:
    if len(group) == 1:
        return group[0].title
    cached = (member.table.source.block for member in group if member.table.source.cohort)
    return next(cached, "") or " ".join(_find_common_words([member.title for member in group])) or "cohorts"


def _label_cohorts(stacks: Sequence[Sequence[_Member]], tables: Sequence[Table]) -> tuple[str, dict[_Member, str]]:
    """Return the name of the cohort column and each member's level. The first stack names the cohorts."""
    for stack in stacks:
        for column in dict.fromkeys(name for member in stack for name in member.table.names):
            if rank_cohort_heading(column) is not None:
                found = [member.get_label(column) for member in stack if column in member.table.names]
                if None not in found and len({normalize_level(label or "") for label in found}) == len(found):
                    break
        else:
            continue
        break
    else:
        stack, names = stacks[0], [name for table in tables for name in table.names]
        column = deduplicate_names([*dict.fromkeys(names), "source cohort" if "cohort" in names else "cohort"])[-1]
    titles = [Path(member.title).name for member in stack]
    common = _find_common_words(titles)
    short = [" ".join(word for word in _split_words(title) if word not in common) for title in titles]
    if common:
        titles = [part if any(map(str.isalpha, part)) else title for part, title in zip(short, titles, strict=True)]
    levels = deduplicate_names(member.get_label(column) or title for member, title in zip(stack, titles, strict=True))
    labels = dict(zip(stack, levels, strict=True))
    for member in (member for other in stacks if other is not stack for member in other):
        overlaps = [count_shared_ids(member.table.ids, named.table.ids) for named in stack]
        labels[member] = member.get_label(column) or (
            levels[int(np.argmax(overlaps))] if any(overlaps) else member.title
        )
    return column, labels


def _match_columns(group: Sequence[_Member]) -> dict[str, dict[_Member, str]]:
    """Return, for each column of the stacked table, its name in each member that has it."""
    columns: dict[str, dict[_Member, str]] = {}
    owners: dict[str, str] = {}
    for member in group:
        for name in sorted(member.table.names, key=lambda name: name not in columns):  # exact matches go first
            matches = (owners[key] for key in member.keys[name] if key in owners)
            stacked = next((other for other in matches if member not in columns[other]), name)
            columns.setdefault(stacked, {})[member] = name
            for key in member.keys[name]:
                owners.setdefault(key, stacked)
    return columns


def _stack_members(group: Sequence[_Member], column: str, labels: dict[_Member, str]) -> Table:
    columns = {column: dict[_Member, str]()} | {
        name: parts for name, parts in _match_columns(group).items() if name != column
    }
    sizes = [len(member.table.ids) for member in group]
    bounds = np.cumsum([0, *sizes])
    spans = {member: slice(*bounds[index : index + 2]) for index, member in enumerate(group)}
    indices = {member: {name: index for index, name in enumerate(member.table.names)} for member in group}
    typed = TypedColumns(np.full((bounds[-1], len(columns)), np.nan, order="F"))
    typed.values[:, 0], typed.levels[column], _ = encode_levels(
        [labels[member] for member in group for _ in member.table.ids], exact=True
    )
    ignored, lineages, taxon_indices = {}, dict[str, Lineage](), []
    mixed, gaps, shifted = [], [], []
    for index, (name, parts) in list(enumerate(columns.items()))[1:]:
        values = typed.values[:, index]
        for member, original in parts.items():
            values[spans[member]] = member.table.typed.values[:, indices[member][original]]
            if original in member.table.ignored:
                ignored[name] = member.table.ignored[original]
            if original in member.table.taxa:
                lineages[name] = lineages.get(name) or member.table.taxa[original]
        is_text = [original in member.table.typed.levels for member, original in parts.items()]
        if any(is_text):
            is_measured = [not np.isnan(values[spans[member]]).all() for member in parts]
            mixed += [name] * any(measured and not text for measured, text in zip(is_measured, is_text, strict=True))
            _stack_levels(typed, index, name, parts, spans)
        elif any(original in member.taxa for member, original in parts.items()):
            taxon_indices.append(index)
            continue
        elif name not in ignored and _have_other_units([values[spans[member]] for member in parts]):
            shifted.append(name)
        gaps += [name] * (len(parts) < len(group))
    names, zero_count = tuple(columns), 0
    for member in group:
        block = typed.values[spans[member]]
        absent = [index for index in taxon_indices if member not in columns[names[index]]]
        is_sequenced = ~np.isnan(block[:, taxon_indices]).all(axis=1)
        if not (block[:, taxon_indices] < 0).any():  # 0 is not absence on a log scale
            block[np.ix_(np.flatnonzero(is_sequenced), np.array(absent, np.intp))] = 0
            zero_count += len(absent) * bool(is_sequenced.any())
        renamed = {parts[member]: name for name, parts in columns.items() if member in parts}
        for anomaly, counts in member.table.typed.anomalies.items():
            for original, count in counts.items():
                typed.record_anomaly(anomaly, renamed.get(original, original), count)

    ids = _stack_ids(group, labels)
    notes = [note.with_source(member.table.source.path.name) for member in group for note in member.table.notes]
    files = format_count(len(group), "file")
    text = (
        t"{files} with like columns were stacked, giving {format_count(len(ids), 'row')}. “{column}” tells them apart."
    )
    notes.append(Message("stacked_files", text))
    notes += _harmonize_abundances(typed.values, taxon_indices, list(spans.values()))
    notes += _describe_differences(zero_count, gaps, shifted, mixed)
    files_per_id = Counter(sample for span in spans.values() for sample in dict.fromkeys(ids[span]) if sample)
    if repeated := [sample for sample, file_count in files_per_id.items() if file_count > 1]:
        text = t"{format_count(len(repeated), 'id')} in more than one of the stacked files: {quote_ids(repeated)}."
        notes.append(Message("stacked_twice", text))
    id_name = next((member.table.id_name for member in group if member.table.id_name), None)
    return Table(group[0].table.source, id_name, ids, names, typed, ignored, lineages, notes)


def _stack_ids(group: Sequence[_Member], labels: dict[_Member, str]) -> list[str]:
    """Concatenate the ids. Where each file numbers its own rows or patients, prefix them with the cohort."""
    is_local = not all(_have_other_samples(*pair) for pair in combinations(group, 2))
    return [
        f"{labels[member]} {sample}" if sample and (is_local or member.table.id_name is None) else sample
        for member in group
        for sample in member.table.ids
    ]


def _stack_levels(
    typed: TypedColumns, index: int, name: str, parts: dict[_Member, str], spans: dict[_Member, slice]
) -> None:
    """Encode the column `name`, at `index` of `typed`, with the union of its levels in `parts`."""
    cells = [""] * len(typed.values)
    for member, original in parts.items():
        is_missing = np.isnan(typed.values[spans[member], index])
        texts = member.table.get_cells(original)
        cells[spans[member]] = ["" if missing else text for text, missing in zip(texts, is_missing, strict=True)]
    is_ignored = any(original in member.table.ignored for member, original in parts.items())
    codes, levels, _ = encode_levels(cells, exact=is_ignored)
    for member, original in parts.items():
        order = member.table.typed.levels.get(original, ())
        if original in member.table.typed.ordered and set(order) == set(levels):
            codes, levels = np.array([order.index(levels[int(code)]) if code >= 0 else np.nan for code in codes]), order
            typed.ordered.add(name)
            break
    typed.values[:, index], typed.levels[name] = codes, levels


def _have_other_units(parts: Sequence[NDArray[np.float64]]) -> bool:
    """Return whether the medians of two of `parts` are MIN_UNIT_RATIO apart, and their central ranges are disjoint."""
    positive = [part[part > 0] for part in parts]
    quantiles = np.array([np.quantile(part, [0.1, 0.5, 0.9]) for part in positive if len(part) >= MIN_UNIT_SAMPLES])
    if len(quantiles) < 2:
        return False
    low, median, high = quantiles.T
    return bool(median.max() > MIN_UNIT_RATIO * median.min() and low.max() > high.min())


def _harmonize_abundances(values: NDArray[np.float64], taxa: list[int], spans: Sequence[slice]) -> list[Message]:
    """Convert the columns `taxa` of `values` to percent in place, if the row `spans` mix fractions, percent, counts."""
    cells = values[:, taxa]
    if len(taxa) < 2 or (cells < 0).any():
        return []
    totals = np.nansum(cells, axis=1, keepdims=True)
    spans = [span for span in spans if totals[span].any()]
    scales = [int(np.searchsorted([TOTAL_TOLERANCE, 100 * TOTAL_TOLERANCE], totals[span].max())) for span in spans]
    if len(set(scales)) < 2:
        return []
    for span, scale in zip(spans, scales, strict=True):
        values[span, taxa] = cells[span] * (100, 1, 100 / np.where(totals[span] > 0, totals[span], 1))[scale]
    units = " and ".join(("fractions", "percent", "counts")[scale] for scale in sorted(set(scales)))
    return [Message("stacked_units", t"The stacked files give taxa in different units ({units}). All are now percent.")]


def _describe_differences(zero_count: int, gaps: list[str], shifted: list[str], mixed: list[str]) -> Iterator[Message]:
    if zero_count:
        yield Message("stacked_gaps", "A taxon that a stacked file does not list is 0 in its samples.")
    if gaps:
        yield Message("stacked_gaps", t"Not in every stacked file, and missing where absent: {format_list(gaps)}.")
    if shifted:
        text = t"The stacked files seem to use different units for {format_list(shifted)}. If so, convert them."
        yield Message("stacked_units", text)
    if mixed:
        text = t"Numbers in some stacked files and text in others, so read as categories: {format_list(mixed)}."
        yield Message("stacked_types", text)
