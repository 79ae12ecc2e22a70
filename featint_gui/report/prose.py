"""Headings and paragraphs as strips."""

from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from engine.reporting.blocks import Heading, Text
from featint_gui.report.pages import WIDTH, Strip, keep_with_next
from featint_gui.report.text import ACCENT, MUTED, Lines, Style

BODY, NOTE, CAPTION = Style(9.5), Style(8, MUTED), Style(8.5)
HEADINGS = {1: (Style(13, ACCENT, bold=True), 20.0), 2: (Style(10.5, bold=True), 14.0)}  # with the gap above
HEADLINE = Style(12, bold=True)
BOXES = {"headline": ("#eaf1f8", ACCENT), "caution": ("#fdf4e1", "#b26a00")}  # the background and border colours
PADDING = 8.0
MIN_ADJACENT_LINES = 2  # of a paragraph, on either side of a page break


def build_line_strips(text: str, style: Style, gap: float, lead: str = "", marker: str = "") -> list[Strip]:
    indent = 0.0 if not marker else 12.0 if len(marker) == 1 else 22.0
    lines = Lines(text, style, WIDTH - indent, lead=lead)

    def paint(number: int, painter: QPainter) -> None:
        if marker and not number:
            Lines(marker, style, indent).paint(painter, 0, 0)
        lines.paint(painter, indent, 0, line_index=number)

    last = len(lines) - 1
    return [
        Strip(
            style.line_height,
            partial(paint, number),
            0.0 if number else gap,
            keeps_with_next=number < last and (number < MIN_ADJACENT_LINES - 1 or number > last - MIN_ADJACENT_LINES),
        )
        for number in range(len(lines))
    ]


def build_title_strips(title: str, subtitle: str) -> list[Strip]:
    return keep_with_next(
        [*build_line_strips(title, Style(19, ACCENT, bold=True), 0), *build_line_strips(subtitle, Style(9.5, MUTED), 1)]
    )


def build_heading_strips(heading: Heading) -> list[Strip]:
    return keep_with_next(build_line_strips(heading.text, *HEADINGS[heading.level]))


def build_text_strips(text: Text) -> list[Strip]:
    if text.style not in BOXES:
        style = NOTE if text.style == "note" else BODY
        return build_line_strips(text.text, style, 3 if text.marker else 6, text.lead, text.marker)
    background, border = BOXES[text.style]
    lead, lines = (
        Lines(content, style, WIDTH - 3 * PADDING) for content, style in ((text.lead, HEADLINE), (text.text, BODY))
    )
    top = PADDING + (lead.height + 3 if text.lead else 0)
    height = top + lines.height + PADDING

    def paint(painter: QPainter) -> None:
        painter.fillRect(QRectF(0, 0, WIDTH, height), QColor(background))
        painter.fillRect(QRectF(0, 0, 3, height), QColor(border))
        lead.paint(painter, 1.5 * PADDING, PADDING)
        lines.paint(painter, 1.5 * PADDING, top)

    return [Strip(height, paint, 10)]
