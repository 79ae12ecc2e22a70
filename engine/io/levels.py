"""Encode text columns: merge spelling variants of a level, and detect ordinal levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Each scale is in ascending order; words joined by | have the same rank.
ORDINAL_SCALES = (
    "none|no|absent|normal|healthy|control|asymptomatic|remission|inactive, minimal|very mild|trace, mild|slight|light,"
    " moderate, moderately severe, severe|marked|heavy, very severe|critical|extreme|profound",
    "underweight, lean|normal|normal weight|healthy weight|healthy, overweight, obese|obesity,"
    " severely obese|morbidly obese",
    "none, very low, low, normal|medium|mid|middle|moderate|intermediate|average, high, very high",
    "never, rarely|seldom, occasionally, sometimes|monthly, weekly, often|frequently|regularly, usually, daily|always",
    "very poor, poor, fair, good, very good, excellent",
    "strongly disagree, disagree, neutral, agree, strongly agree",
    "small, medium, large",
    "worse|worsened, same|unchanged|stable, better|improved",
    "-, ±|+/-, +|1+, ++|2+, +++|3+, ++++|4+",
    "0, i, ia, ib, ii, iia, iib, iii, iiia, iiib, iiic, iv, iva, ivb, v",
    "なし|無症状|正常, 軽症|軽度, 中等症|中等度, 重症|重度, 最重症",
    "无|正常, 轻度, 中度, 重度",
)
ORDINAL_RANKS = [
    {word: rank for rank, words in enumerate(scale.split(", ")) for word in words.split("|")}
    for scale in ORDINAL_SCALES
]
ORDINAL_PREFIX = re.compile(r"^(stage|grade|nyha|score|level|quartile|tertile|quintile) ?|^[fqtg](?=\d$)")
TRAILING_FULL_STOP = re.compile(r"(?<=[^\W\d]{2})\.$")
GENOTYPE = re.compile(r"(([a-z])/?\2)+")


def normalize_level(spelling: str) -> str:
    """Return a key shared by spelling variants of a level. Case is significant in genotypes: AA, Aa and aa."""
    normalized = " ".join(unicodedata.normalize("NFKC", spelling).replace("’", "'").split())
    normalized = TRAILING_FULL_STOP.sub("", normalized) if normalized.endswith(".") else normalized
    return (
        normalized
        if GENOTYPE.fullmatch(normalized.casefold()) and normalized[0] not in "iIxX"
        else normalized.casefold()
    )


def infer_ordinal_order(levels: Sequence[str]) -> tuple[str, ...] | None:
    """Return `levels` in ascending order if they belong to one ordinal scale, else None."""
    keys = [re.sub(r"(?<=\w)[_-](?=\w)", " ", normalize_level(level).casefold()) for level in levels]
    stems = [ORDINAL_PREFIX.sub("", key) for key in keys]
    numbered = {key: int(key) for key in stems if key.isdecimal()} if stems != keys else {}
    for scale in (*ORDINAL_RANKS, numbered):
        if all(key in scale for key in stems) and len({scale[key] for key in stems}) == len(levels):
            return tuple(level for _, level in sorted(zip((scale[key] for key in stems), levels, strict=True)))
    return None


def encode_levels(cells: Sequence[str], exact: bool = False) -> tuple[NDArray[np.float64], tuple[str, ...], int]:
    """Encode `cells` as level indices. Unless `exact`, spelling variants are merged.

    Returns:
        The codes, of shape (len(cells),) with NaN for ""; the levels, each in its most frequent spelling; and the
        number of cells with another spelling.
    """
    counts = Counter(cells)
    counts.pop("", None)
    keys = {spelling: spelling if exact else normalize_level(spelling) for spelling in counts}
    canonical: dict[str, str] = {}
    for spelling, _ in counts.most_common():
        canonical.setdefault(keys[spelling], spelling)
    levels = sorted(canonical.values(), key=_get_natural_sort_key)
    if len(levels) <= 12:
        levels = list(infer_ordinal_order(levels) or levels)
    code_by_level = {level: float(code) for code, level in enumerate(levels)}
    codes = {spelling: code_by_level[canonical[key]] for spelling, key in keys.items()} | {"": np.nan}
    variant_count = sum(count for spelling, count in counts.items() if spelling not in code_by_level)
    return np.array([codes[cell] for cell in cells]), tuple(levels), variant_count


def _get_natural_sort_key(level: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), level.casefold()) + level
