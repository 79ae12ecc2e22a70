"""The block of each column: its file, the proposed split of that file, or the user's assignment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from engine.data.study import ColumnKind, Lineage, Study
from engine.errors import InputError, create_unknown_name_error

RANGE_SEPARATOR = ".."
MIN_OTHER_COLUMNS = 2  # a single column beside the taxa is the outcome


@dataclass(frozen=True, eq=False)
class Blocks:
    by_column: Mapping[str, str]  # column -> block
    files: Mapping[str, str]  # column -> the block name of its file, which settings may also use
    kinds: Mapping[str, ColumnKind]  # the columns that are known to be taxa or nutrients
    taxa: Mapping[str, Lineage]  # the columns that are prepared as a microbiome by default

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.by_column.values()))

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The columns of each block and of each file."""
        members = defaultdict(list)
        for column, block in self.by_column.items():
            members[block].append(column)
            if self.files[column] != block:
                members[self.files[column]].append(column)
        return dict(members)

    def get_columns(self, names: Iterable[str]) -> set[str]:
        """Return the columns that `names` (columns, blocks or files) refer to."""
        columns: set[str] = set()
        for name in names:
            if name not in self:
                raise create_unknown_name_error("column or block", name, (*self.by_column, *self.members))
            columns.update([name] if name in self.by_column else self.members[name])
        return columns

    def select_kind(self, name: str, kind: ColumnKind) -> list[str]:
        """Return the columns of block or file `name` that a transform for `kind` applies to.

        These are its columns of that kind or, if it has none, those of no known kind.
        """
        if name not in self.members:
            raise create_unknown_name_error("block", name, self.members)
        columns = self.members[name]
        own_columns = [column for column in columns if self.by_column[column] == name]
        unclassified = [column for column in own_columns or columns if column not in self.kinds]
        matching = [column for column in columns if self.kinds.get(column) == kind]
        if kind == "nutrients" and len(own_columns) == len(columns) and name not in self.files.values():
            return matching + unclassified  # the user assembled this block
        return matching or unclassified

    def __contains__(self, name: str) -> bool:
        return name in self.by_column or name in self.members


def resolve_blocks(study: Study, assignments: Mapping[str, str]) -> Blocks:
    """Return the blocks of `study` after applying `assignments`, the `blocks` setting.

    Each key is a column, a range of columns (`FIRST..LAST`) or a block; each value is the target block. A column
    that joins a block of taxa, nutrients or neither takes that block's kind.
    """
    kinds: dict[str, ColumnKind] = dict.fromkeys(study.taxa, "taxa")
    kinds |= study.column_kinds
    proposal = Blocks(_propose_blocks(study), study.blocks, kinds, study.taxa)
    if not assignments:
        return proposal
    by_column, taxa = dict(proposal.by_column), dict(study.taxa)
    moved: dict[str, str] = {}
    for key, target in assignments.items():
        if not target.strip() or target in study.column_indices:
            raise InputError(f"“{target}” cannot name a block: it is empty or names a column.", "Choose another name.")
        if key in proposal.members and key not in study.column_indices:
            by_column |= dict.fromkeys(proposal.members[key], target)
        else:
            moved |= dict.fromkeys(_expand_range(study, proposal, key), target)
    moved = {column: target for column, target in moved.items() if by_column[column] != target}
    unmoved_columns = defaultdict(list)
    for column, block in by_column.items():
        if column not in moved:
            unmoved_columns[block].append(column)
    block_kinds = {block: {kinds.get(column) for column in columns} for block, columns in unmoved_columns.items()}
    for column, target in moved.items():
        if len(block_kinds.get(target, ())) != 1 or column in study.levels:
            continue
        (kind,) = block_kinds[target]
        kinds.pop(column, None)
        lineage = taxa.pop(column, ())
        if kind:
            kinds[column] = kind
        if unmoved_columns[target][0] in taxa:
            taxa[column] = lineage
    return Blocks(by_column | moved, study.blocks, kinds, taxa)


def keep_valid_assignments(study: Study, assignments: Mapping[str, str]) -> dict[str, str]:
    """Return the entries of `assignments` that `resolve_blocks` accepts for `study`."""
    proposal = resolve_blocks(study, {})
    return {
        key: target
        for key, target in assignments.items()
        if (key in proposal or _find_range(study, key)) and target not in study.column_indices
    }


def _propose_blocks(study: Study) -> Mapping[str, str]:
    """Split each file that holds taxa beside other columns into `taxa`, `nutrients` and `other`."""
    kinds, files = study.column_kinds, study.blocks
    if not kinds:
        return files
    other_counts = Counter(files[name] for name in files if kinds.get(name) != "taxa" and name not in study.ignored)
    split_files = {files[column] for column in kinds if other_counts[files[column]] >= MIN_OTHER_COLUMNS}
    if not split_files:
        return files

    def get_block_name(column: str, file: str) -> str:
        name = kinds.get(column, "other")
        is_ambiguous = len(split_files) > 1 or name in study.column_indices or name in study.block_names
        return f"{name} ({file})" if is_ambiguous else name

    return {column: get_block_name(column, file) if file in split_files else file for column, file in files.items()}


def _find_range(study: Study, key: str) -> tuple[str, ...]:
    for index in range(len(key)):
        first, last = key[:index], key[index:].removeprefix(RANGE_SEPARATOR)
        if key.startswith(RANGE_SEPARATOR, index) and first in study.column_indices and last in study.column_indices:
            start, stop = sorted((study.column_indices[first], study.column_indices[last]))
            return study.names[start : stop + 1]
    return ()


def _expand_range(study: Study, proposal: Blocks, key: str) -> tuple[str, ...]:
    if columns := (key,) if key in study.column_indices else _find_range(study, key):
        return columns
    unknown = next((name for name in key.split(RANGE_SEPARATOR) if name not in study.column_indices), key)
    raise create_unknown_name_error("column or block", unknown, (*study.names, *proposal.members))
