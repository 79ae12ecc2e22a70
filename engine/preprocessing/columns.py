"""A study's columns with the user's types, missing codes and roles applied."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.blocks import resolve_blocks
from engine.data.study import Study
from engine.errors import InputError
from engine.io.cell_parsing import CellKind, parse_cell
from engine.io.levels import normalize_level
from engine.preprocessing.endpoints import find_endpoints
from engine.settings.data import DataSettings
from engine.text import format_list, format_number_exactly

POOLED = "other (rare)"
Role = Literal["feature", "outcome", "time", "endpoint", "covariate", "subject", "ignore"]


class Column(NamedTuple):
    values: NDArray[np.float64]  # shape (sample_count,); NaN if missing
    levels: tuple[str, ...] | None  # None for numbers

    def to_categorical(self) -> Column:
        """Return the column as categorical, with only the observed levels, in their order."""
        is_observed = ~np.isnan(self.values)
        present, codes = np.unique(self.values[is_observed], return_inverse=True)
        values = np.full(len(is_observed), np.nan)
        values[is_observed] = codes
        if self.levels is None:
            return Column(values, tuple(map(format_number_exactly, present.tolist())))
        return Column(values, tuple(self.levels[int(code)] for code in present.tolist()))

    def match_value(self, spelling: str) -> NDArray[np.bool_]:
        """Return the mask (sample_count,) of samples equal to `spelling` after normalisation."""
        if self.levels is None:
            return np.asarray(self.values == parse_cell(spelling).value)
        return np.isin(self.values, find_matching_levels(spelling, self.levels))


def find_matching_levels(spelling: str, levels: tuple[str, ...]) -> list[int]:
    """Return the indices of the `levels` that match `spelling`: exactly, else after normalisation."""
    if spelling in levels:
        return [levels.index(spelling)]
    spellings = {normalize_level(spelling), format_number_exactly(parse_cell(spelling).value)}
    return [code for code, level in enumerate(levels) if normalize_level(level) in spellings]


def get_typed_column(study: Study, settings: DataSettings, name: str) -> Column:
    """Return the column `name` with the `column_missing` and `types` settings applied."""
    column = Column(study.get_column(name), study.levels.get(name))
    for code in filter(str.strip, settings.column_missing.get(name, "").split(";")):
        column = column._replace(values=np.where(column.match_value(code), np.nan, column.values))
    requested_type = "category" if name == settings.treatment else settings.types.get(name)
    if requested_type == "category":
        return column.to_categorical()
    return to_numeric(column, name, name in study.ordered) if requested_type == "number" else column


def to_numeric(column: Column, name: str, is_ordered: bool) -> Column:
    """Parse the levels as numbers, or NaN. Ordered levels and up to two text levels keep their indices."""
    if column.levels is None:
        return column
    cells = [parse_cell(level) for level in column.levels]
    numbers = np.array([cell.value / 2 if cell.kind is CellKind.BELOW else cell.value for cell in cells] + [np.nan])
    if is_ordered or (np.isnan(numbers).all() and len(column.levels) <= 2):
        return Column(column.values, None)
    if np.isnan(numbers).all():
        raise InputError(
            f"The column “{name}” cannot be a number: it holds {format_list(column.levels, 3)}.",
            "Treat it as a category.",
        )
    return Column(numbers[np.nan_to_num(column.values, nan=-1).astype(np.intp)], None)


def resolve_columns(study: Study, settings: DataSettings, names: Iterable[str]) -> set[str]:
    """Expand `names`, which are columns or blocks, to column names."""
    return resolve_blocks(study, settings.blocks).get_columns(names) if names else set()


def find_derived_taxa(study: Study, settings: DataSettings, names: Iterable[str]) -> list[str]:
    """Return the `names` that are no column or block, and so can only be derived taxa, such as a genus."""
    unknown = [name for name in names if study.taxa and name not in study.column_indices]
    blocks = resolve_blocks(study, settings.blocks).members if unknown else {}
    return [name for name in unknown if name not in blocks]


def drop_derived_taxa(study: Study, settings: DataSettings) -> DataSettings:
    """Return `settings` without the derived taxon names in `ignore` and `covariates`."""
    derived = set(find_derived_taxa(study, settings, (*settings.ignore, *settings.covariates)))
    kept = {role: tuple(n for n in getattr(settings, role) if n not in derived) for role in ("ignore", "covariates")}
    return settings.model_copy(update=kept) if derived else settings


def get_non_feature_roles(study: Study, settings: DataSettings) -> dict[str, Role]:
    """Return the role of every column that is not a feature."""
    settings = drop_derived_taxa(study, settings)
    ignored = (study.ignored.keys() - resolve_columns(study, settings, settings.include)) | resolve_columns(
        study, settings, settings.ignore
    )
    endpoints = find_endpoints(study, settings)
    roles: dict[str, Role] = dict.fromkeys(endpoints.related, "endpoint")
    roles.update(dict.fromkeys(ignored - {settings.treatment}, "ignore"))
    roles.update(dict.fromkeys(settings.covariates, "covariate"))
    if settings.subject is not None:
        roles[settings.subject] = "subject"
    if endpoints.follow_up is not None:
        roles.update(dict.fromkeys(endpoints.follow_up.time_columns, "time"))
        roles[endpoints.follow_up.outcome] = "outcome"
    elif settings.outcome is not None:
        roles[settings.outcome] = "outcome"
    return roles


def check_finite(values: NDArray[np.float64], names: Iterable[str], samples: Iterable[str]) -> None:
    """Raise InputError if `values`, of shape (len(samples), len(names)), has an infinite entry."""
    infinite = np.isinf(values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        suffix = f" It is one of {infinite.sum():,}." if infinite.sum() > 1 else ""
        raise InputError(
            f"The value in row “{list(samples)[row]}”, column “{list(names)[column]}” is infinite.{suffix}",
            "Correct or empty the cell, declare “inf” a missing code, or leave out the sample or the column.",
        )


def recode_levels(values: NDArray[np.float64], source: tuple[str, ...], target: tuple[str, ...]) -> NDArray[np.float64]:
    """Convert indices into `source` to indices into `target`. An unknown level becomes POOLED if possible, else NaN."""
    fallback = target.index(POOLED) if POOLED in target else np.nan
    codes = [next(iter(find_matching_levels(level, target)), fallback) for level in source]
    return np.array([*codes, np.nan], float)[np.nan_to_num(values, nan=-1).astype(np.intp)]


def is_ordinal_text(study: Study, name: str) -> bool:
    """Whether typing the column `name` as a number gives the indices of its levels, and not numbers that they spell."""
    levels = study.levels.get(name, ())
    return name in study.ordered or (bool(levels) and all(np.isnan(parse_cell(level).value) for level in levels))
