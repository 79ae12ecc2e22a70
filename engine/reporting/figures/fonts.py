"""The fonts of exported figures. Importing this module imports Matplotlib."""

from collections.abc import Iterable
from functools import cache

from fontTools import subset  # type: ignore[import-untyped]
from fontTools.ttLib import TTFont  # type: ignore[import-untyped]
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font, LoadFlags

from engine.reporting.figures.page import FONT_FAMILIES, FONT_SIZE
from engine.reporting.figures.text import TextMetrics, TextStyle

PREFERRED_FAMILIES = (
    *FONT_FAMILIES,
    *("Open Sans", "Noto Sans", "DejaVu Sans"),  # Matplotlib ships the last
    *("Yu Gothic", "Meiryo", "Microsoft YaHei", "Malgun Gothic", "Hiragino Sans", "PingFang SC", "Noto Sans CJK JP"),
)

# A PDF holds shaped glyphs and needs no layout tables. Subsetting them takes half the time of an export, and Matplotlib
# offers no option to drop them.
subset.Options._drop_tables_default += ["GDEF", "GPOS", "GSUB", "MATH"]


def create_metrics() -> TextMetrics:
    return TextMetrics(_get_advance, FONT_SIZE, on_screen=False)


def select_families(characters: Iterable[str]) -> list[str]:
    """Return the installed font families that together have all `characters`, in order of preference."""
    return sorted({_find_family(character) for character in {"a", *characters}}, key=_list_families().index)


def has_truetype_outlines(family: str) -> bool:
    with TTFont(_load_font(family).fname, fontNumber=0, lazy=True) as font:
        return "glyf" in font


@cache
def _list_families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    others = (name for name in installed - {*PREFERRED_FAMILIES} if "lastresort" not in name.replace(" ", "").lower())
    return [
        *(name for name in PREFERRED_FAMILIES if name in installed),
        *sorted(others, key=lambda name: ("Sans" not in name, name)),
    ]


@cache
def _find_family(character: str) -> str:
    families = _list_families()
    candidates = families if character.isprintable() else ()
    return next((family for family in candidates if _load_font(family).get_char_index(ord(character))), families[0])


def _load_font(family: str, is_bold: bool = False) -> FT2Font:
    properties = font_manager.FontProperties(family=[family], weight="bold" if is_bold else "normal")
    return font_manager.get_font(font_manager.findfont(properties))  # cached for each thread


@cache
def _get_advance(character: str, style: TextStyle) -> float:
    font = _load_font(_find_family(character), style.bold)
    font.set_size(FONT_SIZE * style.scale, 72)
    return font.load_glyph(font.get_char_index(ord(character)), LoadFlags.NO_HINTING).linearHoriAdvance / 65536
