"""Pagination of content strips onto A4 pages. Lengths are in points."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from PySide6.QtGui import QPainter

from engine.reporting.figures.page import PageSize
from engine.reporting.figures.spec import FigureSpec

PAGE_WIDTH, PAGE_HEIGHT = 595.0, 842.0
LEFT, TOP, BOTTOM = 58.0, 56.0, 66.0
WIDTH, HEIGHT = PAGE_WIDTH - 2 * LEFT, PAGE_HEIGHT - TOP - BOTTOM


@dataclass(frozen=True)
class Strip:
    """An unbreakable block: a line, a table row or a figure. `paint` draws it from the origin."""

    height: float
    paint: Callable[[QPainter], None]
    gap: float = 0.0  # above it, unless it starts a page
    keeps_with_next: bool = False  # forbids a page break after it
    repeated_header: tuple[Strip, ...] = ()  # repeated above it if it starts a page: a table's caption and header
    figure: tuple[FigureSpec, PageSize] | None = None  # centred on the strip after painting


Page = list[tuple[float, Strip]]  # each strip with its offset from the top margin


def keep_with_next(strips: Sequence[Strip]) -> list[Strip]:
    """Forbid a page break after each of `strips`."""
    return [replace(strip, keeps_with_next=True) for strip in strips]


def keep_together(strips: Sequence[Strip]) -> list[Strip]:
    return [*keep_with_next(strips[:-1]), *strips[-1:]]


def paginate(strips: Sequence[Strip]) -> list[Page]:
    pages: list[Page] = [[]]
    used_height = 0.0

    def append_strip(strip: Strip) -> None:
        nonlocal used_height
        top = used_height + strip.gap if pages[-1] else 0.0
        pages[-1].append((top, strip))
        used_height = top + strip.height

    for run in _split_runs(strips):
        run_height = sum(strip.gap + strip.height for strip in run)
        for strip in run:
            # A run taller than a page also starts a new page, and breaks where it overflows.
            if pages[-1] and used_height + (run_height if strip is run[0] else strip.gap + strip.height) > HEIGHT:
                pages.append([])
                for repeated in strip.repeated_header:
                    append_strip(repeated)
            append_strip(strip)
    return pages


def _split_runs(strips: Sequence[Strip]) -> Iterator[Sequence[Strip]]:
    start = 0
    for stop, strip in enumerate(strips, 1):
        if not strip.keeps_with_next or stop == len(strips):
            yield strips[start:stop]
            start = stop
