"""Pivot a long table, with one row for each result, to one row for each sample."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.name_patterns import PERSON, is_id_heading, normalize_name
from engine.errors import InputError
from engine.io.grid import EMPTY, NUMBER, Grid, build_grid
from engine.io.layout import Layout
from engine.io.levels import normalize_level
from engine.io.limits import check_cells
from engine.io.raw_table import RawTable
from engine.messages import Message
from engine.text import deduplicate_names, format_count, format_list

VARIABLE = (
    r"(lab )?(test|analyte?|assay|parameter|param|variable|metabolite|compound|(bio)?marker|feature|measure(ment)?"
    r"|component|item|protein|gene|taxon|otu|asv|nutrient|lab|lbtest|analyse|untersuchung)"
)
# Each tuple is in order of preference.
VARIABLE_HEADINGS = (rf"{VARIABLE}( name)?", rf"{VARIABLE} ?(id|code|cd)|loinc( code)?|name")
VALUE_HEADINGS = (
    r"npx|value ?num|lbstresn|aval|(numeric|quantified) (result|value)",
    r"((lab|test|result) )?(result|value)s?|conc(entration)?|abundance|intensity|(mess)?wert|ergebnis|valeur|lborres",
)
UNIT_HEADING = re.compile(r"(result |value ?)?(units?|uom)|einheit|unité|lb(or|st)resu")
VISIT_HEADING = re.compile(r"(.* )?(visit|time ?point|date|datum|time|day|week)( .*)?|charttime|lbdtc")
RUN_DETAIL = re.compile(
    r"(.* )?(l?lod|[lu]?loq|qc|warning|plate|well|panel|olink|uni ?prot|normali[sz]ation|missing freq)( .*)?|index"
)
RESULT_DETAIL = re.compile(
    rf"{RUN_DETAIL.pattern}|(.* )?(flag|ref|reference|range|limit|npx|loinc)( .*)?|low(er)?|high|upper|count"
    r"|block|status|normal (low|high)|lb(or|st)nr(lo|hi)|lbseq"
)
SAMPLE_HEADING = re.compile(rf"(.* )?({PERSON}|sample|specimen).*|(record |case )?id|usubjid|[psu]id|eid|seqn|mrn")
CLASS_HEADINGS = ("sub pathway", "pathway", "class", "category", "panel")
MIN_VARIABLE_COUNT = 3  # two levels, such as pre and post, are as likely to be visits
MAX_COLUMN_COUNT = 60
MAX_UNKEYED_FRACTION = 0.05
MAX_VISIT_ROW_RATIO = 1.5  # more rows than this per replicate means that a date is the test's, and not the sample's


@dataclass(frozen=True)
class Factor:
    codes: NDArray[np.intp]  # shape (row_count,); indices into `levels`
    levels: list[str]  # starts with ""

    def is_constant_within(self, groups: NDArray[np.intp]) -> bool:
        """Return whether the non-empty cells agree within each of `groups`, of shape (row_count,)."""
        return bool(((self.codes == 0) | (self.codes == self.get_group_codes(groups)[groups])).all())

    def get_group_codes(self, groups: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return a non-empty code of each group, or 0; shape (groups.max() + 1,)."""
        codes = np.zeros(groups.max() + 1, np.intp)
        np.maximum.at(codes, groups, self.codes)
        return codes

    def get_group_cells(self, groups: NDArray[np.intp]) -> list[str]:
        return [self.levels[code] for code in self.get_group_codes(groups).tolist()]


def pivot_long_table(raw: RawTable, layout: Layout) -> None:
    """Pivot `layout` in place if it has columns of sample ids, variable names and values, and no other measurement.

    Columns that are constant within a sample are kept. A repeated result gets another row of its sample.
    """
    if len(layout.names) > MAX_COLUMN_COUNT:
        return
    names, body = layout.names, layout.body
    words = list(map(normalize_name, names))
    variable_column, value_column = _find_column(words, VARIABLE_HEADINGS), _find_column(words, VALUE_HEADINGS)
    if variable_column is None or value_column is None:
        return
    factors = {column: _factorize_column(body, column) for column in range(len(words)) if column != value_column}
    variable = _merge_spellings(factors.pop(variable_column))
    has_units = any(map(UNIT_HEADING.fullmatch, words))
    is_named = (body.take(columns=[variable_column]).get_token_ids() > EMPTY).any() or words[variable_column].endswith(
        ("id", "code")
    )
    variable_count = len(variable.levels) - 1
    is_repeated = variable_count <= body.shape[0] / 2 or words[value_column] == "npx"  # Olink's is always long
    if not is_named or not is_repeated or variable_count < MIN_VARIABLE_COUNT - has_units:
        return
    id_column = _find_id_column(words, factors, variable)
    if id_column is None:
        return
    sample = factors.pop(id_column)
    is_keyed = (sample.codes > 0) & (variable.codes > 0)
    visit_columns = [column for column in factors if VISIT_HEADING.fullmatch(words[column])]
    variable_codes, variable_names = _qualify_variables(variable, words, factors)
    sample_codes = _number_samples(sample, variable_codes, [factors[column] for column in visit_columns])
    sample_columns = [
        column
        for column, factor in factors.items()
        if factor.is_constant_within(sample_codes) and not UNIT_HEADING.fullmatch(words[column])
    ]
    other_columns = [column for column in factors if column not in sample_columns]
    if any(
        column not in visit_columns
        and not RESULT_DETAIL.fullmatch(words[column])
        and not is_id_heading(words[column])
        and not re.fullmatch(VALUE_HEADINGS[1], words[column])
        and not factors[column].is_constant_within(variable_codes)
        and (body.take(columns=[column]).get_token_ids() == NUMBER).mean() > 0.5
        for column in other_columns
    ):
        return  # a second measurement: a wide table of repeated observations

    has_value = body.take(columns=[value_column]).get_token_ids()[:, 0] != EMPTY
    if (unkeyed_count := int((has_value & ~is_keyed).sum())) > MAX_UNKEYED_FRACTION * has_value.sum():
        raise InputError(
            f"The table has one row for each result, but {unkeyed_count:,} lack “{names[id_column]}” or "
            f"“{names[variable_column]}”.",
            "Fill in both columns on every row.",
        )
    rows = np.flatnonzero(is_keyed)
    (row_codes, kept_samples), (column_codes, kept_variables) = (
        pd.factorize(codes[rows]) for codes in (sample_codes, variable_codes)
    )
    check_cells(len(kept_samples), len(kept_variables))
    sources = np.full((len(kept_samples), len(kept_variables)), -1, np.intp)
    sources[row_codes, column_codes] = rows
    details = [
        np.array(factor.get_group_cells(sample_codes), object)[kept_samples].tolist()
        for factor in (sample, *(factors[column] for column in sample_columns))
    ]
    layout.body = build_grid(details, body.gather_cells(sources, np.array([value_column])))
    detail_names = [names[column] for column in (id_column, *sample_columns)]
    layout.names = list(deduplicate_names([*detail_names, *(variable_names[code] for code in kept_variables)]))
    features = dict(zip(kept_variables.tolist(), layout.names[len(detail_names) :], strict=True))
    raw.orientation, raw.id_column = "rows", names[id_column]
    raw.ignored |= {names[column]: "bookkeeping" for column in sample_columns if RUN_DETAIL.fullmatch(words[column])}
    _store_variable_details(raw, body, words, factors, variable_codes, features)

    counts = f"{format_count(len(rows), 'row')} became {len(kept_samples):,}"
    value_name, variable_name = names[value_column], names[variable_column]
    layout.notes.append(
        Message("long_format", t"Long format: {counts}, with a column of “{value_name}” for each “{variable_name}”.")
    )
    if other_columns:
        omitted = format_list([names[column] for column in other_columns])
        layout.notes.append(Message("result_details", t"Not read, since they describe single results: {omitted}."))
    if unkeyed_count:
        count = format_count(unkeyed_count, "result")
        layout.notes.append(Message("unkeyed_results", t"{count} without a sample id or a name skipped."))


def _find_column(words: list[str], patterns: tuple[str, ...]) -> int | None:
    matches = (column for pattern in patterns for column, word in enumerate(words) if re.fullmatch(pattern, word))
    return next(matches, None)


def _factorize_column(body: Grid, column: int) -> Factor:
    cells = body.take(columns=[column])
    token_ids = cells.get_token_ids()[:, 0]
    if (token_ids == NUMBER).any():
        codes, texts = pd.factorize(np.append("", cells.get_text()[:, 0]))
        return Factor(codes[1:], texts.tolist())
    codes, distinct = pd.factorize(np.append(EMPTY, token_ids))
    return Factor(codes[1:], [body.vocabulary[token_id] for token_id in distinct.tolist()])


def _merge_spellings(factor: Factor) -> Factor:
    codes, _ = pd.factorize(np.array(list(map(normalize_level, factor.levels)), object))
    first_indices = np.unique(codes, return_index=True)[1]
    return Factor(codes[factor.codes], [factor.levels[index] for index in first_indices.tolist()])


def _combine_codes(left: NDArray[np.intp], right: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the distinct pairs in order of appearance. All arrays have shape (row_count,)."""
    return np.asarray(pd.factorize(left * (right.max() + 1) + right)[0])


def _find_id_column(words: list[str], factors: dict[int, Factor], variable: Factor) -> int | None:
    """Return the finest column of sample or subject ids that has several variables for each.

    Return None if each row is another person, so that the table is wide.
    """
    for column, factor in factors.items():
        if is_id_heading(words[column]) and re.match(PERSON, words[column]) and len(factor.levels) > len(factor.codes):
            return None
    candidates = [
        column
        for column, factor in factors.items()
        if is_id_heading(words[column])
        and SAMPLE_HEADING.fullmatch(words[column])
        and len(factor.levels) > 2
        and _combine_codes(factor.codes, variable.codes).max() + 1 >= 1.5 * (len(factor.levels) - 1)
    ]
    return max(candidates, key=lambda column: len(factors[column].levels), default=None)


def _qualify_variables(
    variable: Factor, words: list[str], factors: dict[int, Factor]
) -> tuple[NDArray[np.intp], list[str]]:
    """Split a variable that has several units, or several Olink assays. Return each row's code, and the names."""
    codes, names = variable.codes, variable.levels
    for column, factor in factors.items():
        if UNIT_HEADING.fullmatch(words[column]) or words[column] == "olink id":
            qualifier = _merge_spellings(factor)
            differs = (qualifier.codes > 0) & (qualifier.codes != qualifier.get_group_codes(codes)[codes])
            suffixes = Factor(np.where(np.isin(codes, codes[differs]), qualifier.codes, 0), qualifier.levels)
            stems, codes = Factor(codes, names), _combine_codes(codes, suffixes.codes)
            pairs = zip(stems.get_group_cells(codes), suffixes.get_group_cells(codes), strict=True)
            names = [f"{stem} ({suffix})" if suffix else stem for stem, suffix in pairs]
    return codes, names


def _number_samples(sample: Factor, variable_codes: NDArray[np.intp], visits: list[Factor]) -> NDArray[np.intp]:
    """Return each result's row in the wide table: by sample, then by visit and by replicate if results repeat."""

    def split_replicates(codes: NDArray[np.intp]) -> NDArray[np.intp]:
        cells = pd.Series(_combine_codes(codes, variable_codes))
        return _combine_codes(codes, cells.groupby(cells, sort=False).cumcount().to_numpy())

    by_replicate = split_replicates(sample.codes)
    if by_replicate.max() < len(np.unique(sample.codes)):
        return by_replicate
    for visit in visits:
        by_visit = split_replicates(_combine_codes(sample.codes, visit.codes))
        if len(visit.levels) > 2 and by_visit.max() <= MAX_VISIT_ROW_RATIO * by_replicate.max():
            return by_visit
    return by_replicate


def _store_variable_details(
    raw: RawTable,
    body: Grid,
    words: list[str],
    factors: dict[int, Factor],
    variable_codes: NDArray[np.intp],
    features: dict[int, str],
) -> None:
    """Store the limits and classes of `features`, which are keyed by their value in `variable_codes`."""
    for key in {"lod", "lloq", "uloq"}.intersection(words):
        limits = pd.Series(body.take(columns=[words.index(key)]).get_numbers()[:, 0]).groupby(variable_codes).median()
        for code, name in features.items():
            if limits[code] > 0:
                raw.detection_limits.setdefault(name, {})[key] = float(limits[code])
    for factor in (factors[words.index(word)] for word in CLASS_HEADINGS if word in words):
        if len(factor.levels) > 2 and factor.is_constant_within(variable_codes):
            classes = factor.get_group_cells(variable_codes)
            raw.memberships += [(name, classes[code]) for code, name in features.items() if classes[code]]
            break
