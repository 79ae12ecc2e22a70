"""The files of a study, joined and typed, with nothing filtered."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.identifiers import are_personal_ids
from engine.errors import InputError, create_unknown_name_error
from engine.messages import Message, to_message
from engine.settings.reading import FileChoices

Lineage = tuple[str, ...]  # from the kingdom down; "" where a rank has no name
ColumnKind = Literal["taxa", "nutrients"]


@dataclass(frozen=True, eq=False)
class Source:
    """One file, and how it was read."""

    path: Path
    format: str
    chosen: FileChoices  # the user's explicit choices
    used: FileChoices  # `chosen` plus the detected values; None where a choice does not apply to the format
    block: str = ""  # empty for a taxonomy or groups file
    sheets: tuple[str, ...] = ()
    id_candidates: tuple[str, ...] = ()
    shape: tuple[int, int] = (0, 0)  # samples x columns, without the id
    unmatched: tuple[str, ...] = ()  # its ids that some other file lacks
    duplicates: tuple[str, ...] = ()
    cohort: tuple[str, ...] = ()  # if the file was stacked: the cohort column, and the level of its rows
    repairs: Mapping[str, str] = field(default_factory=dict)  # its id -> the other files'; applied if `used.repair_ids`


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    ids: tuple[str, ...]  # unique
    names: tuple[str, ...]  # unique
    values: NDArray[np.float64]  # shape (sample_count, column_count), column-major; NaN for a missing value
    levels: Mapping[str, tuple[str, ...]]  # the text columns, whose values are indices into their levels
    blocks: Mapping[str, str]  # column -> the block name of its file; `engine.data.blocks` splits files further
    id_name: str = "sample"
    repeated_id: str | None = None  # the column that holds the ids as read, if they repeat
    ordered: frozenset[str] = frozenset()  # ordinal text columns, with levels in ascending order
    ignored: Mapping[str, str] = field(default_factory=dict)  # column -> why it is no feature by default
    remarks: Mapping[str, tuple[Message, ...]] = field(default_factory=dict)  # column -> its irregular cells
    taxa: Mapping[str, Lineage] = field(default_factory=dict)  # the microbiome columns; () if the lineage is unknown
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    absent: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)  # block -> mask of samples not in its file
    sources: tuple[Source, ...] = ()
    notes: tuple[Message, ...] = ()  # unredacted
    problem: InputError | None = None  # the study can be shown, but not used until a reading choice is changed
    withheld: frozenset[str] = frozenset()  # columns whose cells were redacted from the source project file
    has_masked_ids: bool = False  # the ids were names, which the project file replaced with numbers
    column_kinds: Mapping[str, ColumnKind] = field(default_factory=dict)  # detected, in the files that hold taxa

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @cached_property
    def column_indices(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def block_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.blocks.values()))

    @cached_property
    def names_by_block_size(self) -> tuple[str, ...]:
        """The column names by ascending block size, so that clinical columns precede thousands of measurements."""
        sizes = Counter(self.blocks.values())
        return tuple(sorted(self.names, key=lambda name: sizes[self.blocks[name]]))

    @cached_property
    def has_personal_ids(self) -> bool:
        """Whether the sample ids identify people, or did so before a project file replaced them with numbers."""
        return self.has_masked_ids or are_personal_ids(self.ids, self.id_name)

    def redact_messages(self, messages: Iterable[str]) -> tuple[Message, ...]:
        """Return `messages` as exports, the terminal and the project may show them.

        Cell text is removed. So are ids that identify people, and the keys by which other files were joined.
        """
        sample_ids = set(self.ids)

        def are_personal(ids: Sequence[str]) -> bool:
            return self.has_personal_ids or not sample_ids.issuperset(ids) or are_personal_ids(ids)

        return tuple(to_message(message).redact(are_personal) for message in messages)

    def raise_if_invalid(self) -> None:
        """Raise `problem` as an `InputError`, if there is one."""
        if self.problem is not None:
            raise InputError(self.problem.cause, self.problem.hint)

    def get_column_index(self, name: str) -> int:
        if name not in self.column_indices:
            raise create_unknown_name_error("column", name, self.names)
        return self.column_indices[name]

    def get_column(self, name: str) -> NDArray[np.float64]:
        """Return a read-only view of the column `name`, of shape (sample_count,)."""
        return self.values[:, self.get_column_index(name)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per sample, indexed by id. Numbers are floats and text is categorical."""
        index = pd.Index(self.ids, name=self.id_name)
        numbers = pd.DataFrame(self.values, index=index, columns=list(self.names), copy=False)
        if not self.levels:
            return numbers
        texts = {
            name: pd.Categorical.from_codes(
                np.nan_to_num(self.get_column(name), nan=-1).astype(np.intp), levels, ordered=name in self.ordered
            )
            for name, levels in self.levels.items()
        }
        return pd.concat([numbers.drop(columns=list(texts)), pd.DataFrame(texts, index)], axis=1)[list(self.names)]

    def to_export_table(self) -> pd.DataFrame:
        """Return the table to export: the original ids in the first column, then every other column."""
        self.raise_if_invalid()
        if self.repeated_id is None:
            return pd.concat([self.table.index.to_frame(), self.table], axis=1).reset_index(drop=True)
        others = [name for name in self.names if name != self.repeated_id]
        return self.table[[self.repeated_id, *others]].reset_index(drop=True)


def is_sheet_of(path: Path, workbook: Path) -> bool:
    """Whether `path` is the virtual path of an additional sheet of `workbook`, such as “book.xlsx [Diet]”."""
    return path.parent == workbook.parent and path.name.startswith(f"{workbook.name} [") and path.name.endswith("]")
