"""The block types of a report. All text is plain and never parsed as markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from engine.explain.explanation import Explanation, Layer
from engine.results import Result

if TYPE_CHECKING:
    from engine.reporting.figures.spec import FigureSpec


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2] = 1


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["body", "headline", "caution", "note"] = "body"
    lead: str = ""  # its first words, set in bold
    marker: str = ""  # a bullet or a number in the margin
    keep_with_next: bool = False  # no page break before the next block


@dataclass(frozen=True)
class Row:
    """A table row. A single-cell row spans all columns as a subheading."""

    cells: tuple[str, ...]
    strong: bool = False
    indented: bool = False


@dataclass(frozen=True)
class Table:
    caption: str
    header: tuple[str, ...]
    alignment: str  # a letter a column: l, c or r
    rows: tuple[Row, ...]
    note: str = ""


@dataclass(frozen=True, eq=False)
class Picture:
    """A placeholder for a chart that the GUI renders."""

    subject: Literal["figure", "patients", "curves", "scores", "network", "groups", "group_interactions", "prediction"]
    caption: str
    layer: tuple[Explanation, Layer] | None = None  # for "patients" and "curves"
    figure: FigureSpec | None = None  # for "figure": a chart that a method built itself


Block = Heading | Text | Table | Picture


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    subtitle: str
    blocks: tuple[Block, ...]
    result: Result  # to draw the pictures from: the analysed one, with codes for people masked


def create_bullets(texts: Sequence[str]) -> list[Text]:
    return [Text(text, marker="•", keep_with_next=number < len(texts)) for number, text in enumerate(texts, 1)]


def capitalise_first(text: str) -> str:
    """Upper-case the first character. Unlike `str.capitalize`, keep the case of the rest."""
    return text[:1].upper() + text[1:]
