"""Detection of taxon and nutrient columns from their names and values."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.lineages import COMMON_GENERA, UNCLASSIFIED, is_taxon_name
from engine.data.name_patterns import normalize_name
from engine.data.study import ColumnKind

TAXON_NAME = re.compile(
    rf"({'|'.join(sorted(COMMON_GENERA))}|bacter|bacteri(um|a)|coccus|bacillus|monas|[a-z]{{3}}ella|aceae|[a-z]{{4}}ales"
    r"|spira|vibrio|myces|[a-z]plasma|oides|cutes|[a-z]{4}ota)(?-i:(?![a-z]))"
    r"|^(un(classified|cultured)|Candidatus)[_ .]",
    re.I,
)
LATIN_NAME = re.compile(
    r"\[?[a-z]{3,}(a|us|um|as|is|ix|ax|o)(?![a-z])|others?$|.*(virus|phage)|[a-z]{4,}[_ .][a-z]{4,}(um|ii|ae|ens)$",
    re.I,
)
ENERGY_NAME = re.compile(r"energ|calor|kalor|kcal|\bkj\b|エネルギー|能量", re.I)
NUTRIENT_WORDS = re.compile(
    r"\b(intakes?|dietary|proteins?|fats?|fatty|lipids|carb\w*|sugars?|starch|fib(er|re)s?|cholesterol|alcohol|caffeine"
    r"|sfa|mufa|pufa|omega|vit\w*|b\d\d?|fol(ate|ic)|thiamine?|riboflavin|niacin|retinol|\w*carotene|choline"
    r"|calcium|iron|zinc|copper|sodium|potassium|magnesium|manganese|phosphorus|selenium|iodine"
    r"|ca|fe|na|mg|zn|cu|mn|se|[pk]( m?g)?$|g$)\b"
)
CLINICAL_WORDS = re.compile(
    r"\b(age|sex|gender|bmi|weight|height|outcome|status|score|stage|years?|months?|time|visit|batch|depth|reads|total"
    r"|shannon|simpson|richness|ratio|serum|plasma|blood|ig ?[agem]|tit(er|re))\b"
)
MIN_TAXON_NAMES = 3
MIN_UNCLOSED_TAXA = 10  # fewer columns that have no constant sum are single assays, not a community
MAX_GRADE = 10
MAX_READ_COUNT = 1e9  # larger totals are absolute abundances
ROUNDING_FACTOR = 1.01


class TaxonColumns(NamedTuple):
    names: list[str]
    are_abundances: bool  # read counts, fractions or percentages, as opposed to transformed or absolute values


def find_taxon_columns(names: Sequence[str], values: NDArray[np.float64], excluded: Collection[str]) -> TaxonColumns:
    """Find a microbiome whose columns have plain names, such as `Blautia` or `Dorea_longicatena`.

    `values` is samples x len(names). Columns in `excluded` (text or identifiers) are never taxa.
    """
    candidates = [index for index, name in enumerate(names) if name not in excluded]
    seeds = [index for index in candidates if TAXON_NAME.search(names[index])]
    if len(seeds) < MIN_TAXON_NAMES or not len(values):
        return TaxonColumns([], False)
    candidates = [index for index in candidates if not CLINICAL_WORDS.search(normalize_name(names[index]))]
    seeds = sorted(set(seeds).intersection(candidates))
    cells = np.nan_to_num(values[:, candidates], posinf=0, neginf=0)
    is_seed, is_integer = np.isin(candidates, seeds), ~(cells % 1).any(axis=0)
    minima, maxima = cells.min(axis=0), cells.max(axis=0)
    is_zero = (minima == 0) & (maxima == 0)
    if (is_seed & ~is_zero).sum() < MIN_TAXON_NAMES:
        return TaxonColumns([], False)
    are_counts = is_integer[is_seed & ~is_zero].mean() > 0.9
    is_compatible = (is_integer == are_counts) | is_zero
    is_seed &= is_compatible
    is_latin = np.array([bool(LATIN_NAME.match(names[i]) or UNCLASSIFIED.fullmatch(names[i])) for i in candidates])
    is_inside = np.maximum.accumulate(is_seed) & np.maximum.accumulate(is_seed[::-1])[::-1]
    is_compatible &= (is_inside | is_latin) & ~np.array([_is_nutrient_name(names[index]) for index in candidates])

    seed_totals = cells[:, is_seed].sum(axis=1)
    is_signed = bool((minima[is_seed] < 0).any())
    scale = next((scale for scale in (1, 100) if seed_totals.max() <= ROUNDING_FACTOR * scale), None)
    if is_signed:
        is_compatible &= (minima < 0) | is_latin
    elif scale:
        is_compatible &= (minima >= 0) & ((cells + seed_totals[:, None]).max(axis=0) <= ROUNDING_FACTOR * scale)
    else:
        is_overdispersed = (minima <= maxima / 10) | (is_latin & is_inside)
        is_grade = (maxima == 1) | ((maxima <= MAX_GRADE) & ((cells > 0).mean(axis=0) > 0.1))
        is_compatible &= (minima >= 0) & is_overdispersed & (is_inside | ~is_grade)
    is_taxon = is_seed | is_compatible
    taxa = cells[:, is_taxon]
    totals = taxa.sum(axis=1)
    if not is_taxon.sum() <= 5 * is_seed.sum() or (are_counts and taxa.max() <= MAX_GRADE):  # culture results or grades
        return TaxonColumns([], False)

    totals = totals[totals != 0]
    is_closed = not is_signed and bool(len(totals)) and np.median(totals) * ROUNDING_FACTOR >= totals.max()
    is_closed &= np.isclose(totals.max(initial=0), (1, 100, 1e6), rtol=0.01).any()
    is_whole_table = are_counts and is_taxon.sum() == len(names)
    if not (is_closed or is_whole_table or is_taxon.sum() >= MIN_UNCLOSED_TAXA):
        return TaxonColumns([], False)
    is_skewed = not is_signed and np.median(taxa) < taxa.mean() / 2  # unlike logarithms
    is_bounded = totals.max(initial=0) <= (MAX_READ_COUNT if are_counts else ROUNDING_FACTOR * 100)
    are_abundances = not is_signed and (is_closed or (is_bounded and (is_skewed or are_counts or scale == 1)))
    return TaxonColumns([names[candidates[index]] for index in np.flatnonzero(is_taxon)], bool(are_abundances))


def detect_column_kinds(
    names: Sequence[str], values: NDArray[np.float64], excluded: Collection[str], taxa: Collection[str]
) -> dict[str, ColumnKind]:
    """Return the kind of each taxon and nutrient column of one table; empty if the table holds no taxa.

    `taxa` are the columns already known to be taxa. The other parameters are those of `find_taxon_columns`.
    """
    taxa = taxa or [name for name in names if is_taxon_name(name) and name not in excluded]
    kinds: dict[str, ColumnKind] = dict.fromkeys(
        taxa if len(taxa) > 1 else find_taxon_columns(names, values, excluded).names, "taxa"
    )
    if not kinds:
        return {}
    others = [name for name in names if name not in kinds and name not in excluded]
    return kinds | dict.fromkeys(_find_nutrient_columns(others), "nutrients")


def _is_nutrient_name(name: str) -> bool:
    return bool(ENERGY_NAME.search(name) or NUTRIENT_WORDS.match(normalize_name(name)))


def _find_nutrient_columns(names: Sequence[str]) -> list[str]:
    """Return the run of names from the first nutrient to the last. Without an energy column they may be blood tests."""
    names = [name for name in names if not CLINICAL_WORDS.search(normalize_name(name).replace("total", ""))]
    indices = [
        i for i, name in enumerate(names) if ENERGY_NAME.search(name) or NUTRIENT_WORDS.search(normalize_name(name))
    ]
    if len(indices) < 2 or not any(map(ENERGY_NAME.search, names)):
        return []
    run = names[indices[0] : indices[-1] + 1]
    return run if len(run) <= 2 * len(indices) else [names[index] for index in indices]
