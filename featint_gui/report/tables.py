"""A table as strips, ruled as journals do: above and below the header, and at the end."""

from dataclasses import replace

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from engine.reporting.blocks import Row, Table
from engine.reporting.formatting import shorten_names
from featint_gui.report.pages import HEIGHT, WIDTH, Strip, keep_together, keep_with_next
from featint_gui.report.prose import CAPTION, NOTE, build_line_strips
from featint_gui.report.text import TEXT_COLOR, Lines, Style

CELL, STRONG = Style(8.5), Style(8.5, bold=True)
X_PADDING, Y_PADDING, INDENT = 4.0, 2.4, 10.0
RULE_COLOR, BAND_COLOR = "#d5d9de", "#f1f3f6"
MAX_HEADER_WIDTH = 105.0  # a header wider than this and than its column's cells is wrapped
MAX_UNBROKEN_HEIGHT = HEIGHT / 2.5  # a taller table may break across pages
TWO_COLUMN_WIDTH = 0.66 * WIDTH  # wide gaps make rows hard to follow
MIN_ADJACENT_ROWS = 3
MAX_CELL_LENGTH, MAX_HEADER_LENGTH = 500, 160  # characters, so that any row fits on a page


def build_table_strips(table: Table, number: int) -> list[Strip]:
    widths = _compute_column_widths(table)
    titles = Row(tuple(shorten_names([title], MAX_HEADER_LENGTH)[0] for title in table.header), strong=True)
    header = replace(
        _build_row_strip(titles, widths, table.alignment, TEXT_COLOR, is_header=True), gap=4, keeps_with_next=True
    )
    repeated_header = (*build_line_strips("", CAPTION, 0, lead=f"Table {number}, continued."), header)
    rows = []
    for index, row in enumerate(table.rows, 1):
        remaining_count = len(table.rows) - index
        strip = _build_row_strip(row, widths, table.alignment, RULE_COLOR if remaining_count else TEXT_COLOR)
        is_kept = index < MIN_ADJACENT_ROWS or 0 < remaining_count < MIN_ADJACENT_ROWS or len(row.cells) == 1
        is_kept = is_kept or (remaining_count > 0 and table.rows[index].indented)
        rows.append(replace(strip, keeps_with_next=is_kept and remaining_count > 0, repeated_header=repeated_header))
    strips = [*keep_with_next(build_line_strips(table.caption, CAPTION, 12, lead=f"Table {number}.")), header, *rows]
    if table.note:
        strips[-1:] = keep_together([strips[-1], *build_line_strips(table.note, NOTE, 3)])
    return keep_together(strips) if sum(strip.height for strip in strips) <= MAX_UNBROKEN_HEIGHT else strips


def _compute_column_widths(table: Table) -> list[float]:
    """Give narrow columns their preferred width, and divide the remainder among the wide ones."""
    preferred = [min(STRONG.measure_width(title), MAX_HEADER_WIDTH) for title in table.header]
    for row in table.rows:
        for column, cell in enumerate(row.cells if len(row.cells) > 1 else ()):
            indent = INDENT if row.indented and not column else 0
            preferred[column] = max(preferred[column], (STRONG if row.strong else CELL).measure_width(cell) + indent)
    preferred = [min(width + 2 * X_PADDING, WIDTH) for width in preferred]
    if sum(preferred) <= WIDTH:
        surplus = max((TWO_COLUMN_WIDTH if len(preferred) == 2 else WIDTH) - sum(preferred), 0)
        return [width + surplus / len(preferred) for width in preferred]
    widths, available_width = list(preferred), WIDTH
    pending = sorted(range(len(preferred)), key=preferred.__getitem__)
    while preferred[pending[0]] <= 1.1 * available_width / len(pending) and len(pending) > 1:
        available_width -= preferred[pending.pop(0)]
    for column in pending:
        widths[column] = available_width * preferred[column] ** 0.5 / sum(preferred[other] ** 0.5 for other in pending)
    return widths


def _build_row_strip(row: Row, widths: list[float], alignment: str, rule_color: str, is_header: bool = False) -> Strip:
    is_band = len(row.cells) == 1 < len(widths)
    style = STRONG if row.strong or is_band else CELL
    cells, left = [], 0.0
    for text, width, letter in zip(row.cells, [sum(widths)] if is_band else widths, alignment, strict=False):
        indent = INDENT if row.indented and not left else 0
        lines = Lines(shorten_names([text], MAX_CELL_LENGTH)[0], style, width - 2 * X_PADDING - indent, letter)
        cells.append((left + X_PADDING + indent, lines))
        left += width
    height = max(lines.height for _, lines in cells) + 2 * Y_PADDING

    def paint(painter: QPainter) -> None:
        if is_band:
            painter.fillRect(QRectF(0, 0, sum(widths), height), QColor(BAND_COLOR))
        for left, lines in cells:
            lines.paint(painter, left, height - Y_PADDING - lines.height if is_header else Y_PADDING)
        thickness = 0.6 if rule_color == TEXT_COLOR else 0.3
        for top in (0, height - thickness) if is_header else (height - thickness,):
            painter.fillRect(QRectF(0, top, sum(widths), thickness), QColor(rule_color))

    return Strip(height, paint)
