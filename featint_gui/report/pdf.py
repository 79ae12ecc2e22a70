"""Writing the report as a PDF file, from any thread."""

from io import BytesIO
from itertools import count
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF
from PySide6.QtGui import QFontDatabase, QPageSize, QPainter, QPdfWriter

from engine.errors import InputError, translate_write_errors
from engine.io.atomic_write import write_atomically
from engine.parallel import Progress, Workers, open_workers
from engine.project import Project
from engine.reporting.blocks import Heading, Table, Text
from engine.reporting.figures.export import render_pdf
from engine.reporting.figures.text import to_single_line
from engine.reporting.formatting import shorten_names
from engine.reporting.sections import Report, build_report
from featint_gui.report.pages import (
    BOTTOM,
    LEFT,
    PAGE_HEIGHT,
    PAGE_WIDTH,
    TOP,
    WIDTH,
    Page,
    Strip,
    keep_with_next,
    paginate,
)
from featint_gui.report.pictures import build_figure, build_figure_strips
from featint_gui.report.prose import NOTE, build_heading_strips, build_text_strips, build_title_strips
from featint_gui.report.tables import build_table_strips
from featint_gui.report.text import TEXT_SCALE, Lines

LAYOUT_STAGE, DRAWING_STAGE = "Laying out the report", "Drawing the report"
MAX_FOOTER_LENGTH = 45  # characters; that many fit even in Japanese


def write_report(project: Project, path: Path | str, progress: Progress | None = None) -> None:
    """Write the report of `project` atomically to `path`. A QGuiApplication must exist; it may be offscreen."""
    if not QFontDatabase.families():
        raise InputError("This computer has no font to write the report in.", "Install one, such as DejaVu Sans.")
    with open_workers(progress=progress) as workers:
        report = build_report(project, workers.slice_progress(0, 0.25))
        pages = paginate(_build_strips(report, workers.slice_progress(0.25, 0.5)))
        content = _place_figures(
            _paint_pages(report, pages, workers.slice_progress(0.5, 0.7)), pages, workers.slice_progress(0.7, 1)
        )
        workers.report(DRAWING_STAGE, 1.0)
    # Qt writes to a buffer, as it does not report a full disk.
    with translate_write_errors(Path(path)), write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(content)


def _build_strips(report: Report, workers: Workers) -> list[Strip]:
    strips = build_title_strips(report.title, report.subtitle)
    tables, figures = count(1), count(1)
    for index, block in enumerate(report.blocks):
        step = workers.slice_progress(index / len(report.blocks), (index + 1) / len(report.blocks))
        step.report(LAYOUT_STAGE, 0.0)
        if isinstance(block, Heading):
            strips += build_heading_strips(block)
        elif isinstance(block, Text):
            strips += keep_with_next(build_text_strips(block)) if block.keep_with_next else build_text_strips(block)
        elif isinstance(block, Table):
            strips += build_table_strips(block, next(tables))
        elif chart := build_figure(block, report.result, step):
            strips += build_figure_strips(block, chart, next(figures))
    return strips


def _paint_pages(report: Report, pages: list[Page], workers: Workers) -> bytes:
    """Start a further PDF page after each figure, for `_place_figures` to merge in reading order."""
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(to_single_line(report.title))
    writer.setCreator("FeatInt")
    writer.setResolution(72 * TEXT_SCALE)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF())
    footer = shorten_names([to_single_line(report.title)], MAX_FOOTER_LENGTH)[0]
    with QPainter(writer) as painter:
        painter.scale(TEXT_SCALE, TEXT_SCALE)
        for number, page in enumerate(pages, 1):
            workers.report(DRAWING_STAGE, (number - 1) / len(pages))
            if number > 1:
                writer.newPage()
            for top, strip in page:
                workers.check_cancelled()
                painter.save()
                painter.translate(LEFT, TOP + top)
                strip.paint(painter)
                painter.restore()
                if strip.figure:
                    writer.newPage()
            for text, side in ((footer, "l"), (f"Page {number} of {len(pages)}", "r")):
                Lines(text, NOTE, WIDTH, side).paint(painter, LEFT, PAGE_HEIGHT - BOTTOM + 22)
    return bytes(buffer.data().data())


def _place_figures(painted: bytes, pages: list[Page], workers: Workers) -> bytes:
    """Merge the vector figures with the page fragments in `painted`, the output of `_paint_pages`."""
    from pypdf import PdfReader, PdfWriter

    if not (figures := [strip.figure for page in pages for _, strip in page if strip.figure]):
        return painted
    source, writer, buffer = PdfReader(BytesIO(painted)), PdfWriter(), BytesIO()
    parts, figure_pages = iter(source.pages), iter(PdfReader(BytesIO(render_pdf(figures))).pages)
    writer.add_metadata(dict(source.metadata or {}))
    for index, page in enumerate(pages):
        workers.report(DRAWING_STAGE, index / len(pages))
        target = writer.add_page(next(parts))
        for bottom in (TOP + top + strip.height for top, strip in page if strip.figure):
            figure = next(figure_pages)
            target.merge_translated_page(figure, (PAGE_WIDTH - figure.mediabox.width) / 2, PAGE_HEIGHT - bottom)
            target.merge_page(next(parts))
        target.compress_content_streams()
    writer.write(buffer)
    return buffer.getvalue()
