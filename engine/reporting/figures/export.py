"""Figures as PDF, SVG, PNG and TIFF. Matplotlib is imported on first use; any thread may call these functions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.errors import InputError
from engine.io.atomic_write import write_atomically
from engine.io.writers.csv import write_csv
from engine.parallel import Progress, raise_if_cancelled
from engine.reporting.figures.page import (
    DPI,
    FORMATS,
    IMAGE_FORMATS,
    MARGIN,
    MAX_PIXELS,
    SIDE_RANGE,
    TEXT_POINTS,
    PageSize,
)
from engine.reporting.figures.spec import FigureSpec
from engine.reporting.figures.text import to_single_line

if TYPE_CHECKING:
    from PIL.Image import Image

BAND_PIXELS = 6_000_000  # Agg holds the GIL while it fills an image, so a large one is drawn in bands
TIFF_STRIP_PIXELS = 500_000  # likewise, Pillow holds it while it compresses one
PNG_COMPRESSION = 3  # a fifth faster than the default, for files 3% larger


def fit_page(spec: FigureSpec, width: float, dpi: int = DPI, text_points: float = TEXT_POINTS) -> PageSize:
    """Return a page `width` mm wide with the figure's preferred height, in whole mm."""
    from engine.reporting.figures.fonts import create_metrics

    size = PageSize(width, width, dpi, text_points)
    height = size.mm_per_unit * spec.content.get_height(create_metrics(), size.content_width) + 2 * MARGIN
    return replace(size, height=min(max(math.ceil(height), SIDE_RANGE[0]), SIDE_RANGE[1]))


def check_page(spec: FigureSpec, size: PageSize, is_image: bool) -> None:
    """Raise `InputError` unless the figure can be drawn legibly at `size`."""
    from engine.reporting.figures.fonts import create_metrics

    size.check_ranges(is_image)
    if is_image and math.prod(size.pixels) > MAX_PIXELS:
        raise InputError(
            "An image of {:,} × {:,} pixels is too large.".format(*size.pixels),
            "Lower the size or the dpi, or save as PDF or SVG, which are sharp at any size.",
        )
    min_height = size.mm_per_unit * spec.content.get_min_height(create_metrics(), size.content_width) + 2 * MARGIN
    if size.height < min_height:
        raise InputError(
            f"At this width and size of text, the chart needs a height of {math.ceil(min_height):,} mm.",
            "Choose a taller or wider figure, or smaller text.",
        )


def get_table_path(figure_path: Path) -> Path:
    """The name includes the figure's suffix, so that figures of two formats do not share a table."""
    return figure_path.with_name(f"{figure_path.stem} {figure_path.suffix[1:]} numbers.csv")


def write_figure(
    spec: FigureSpec, path: Path, size: PageSize, with_table: bool = False, progress: Progress | None = None
) -> Path | None:
    """Write atomically, in the format of `path`'s suffix. Return the path of the table, if one was written."""
    file_format = next((name for name, suffixes in FORMATS.items() if path.suffix.lower() in suffixes), None)
    if file_format is None:
        raise InputError(f"A figure cannot be saved as “{path.name}”.", "End the name in .pdf, .svg, .png or .tif.")
    check_page(spec, size, file_format in IMAGE_FORMATS)
    if file_format in IMAGE_FORMATS:
        encode = _encode_tiff if file_format == "TIFF" else partial(_encode_image, compress_level=PNG_COMPRESSION)
        content = encode(render_image(spec, size, progress), format=file_format, dpi=(size.dpi, size.dpi))
    else:
        content = render_svg(spec, size).encode() if file_format == "SVG" else render_pdf([(spec, size)])
    table_path = get_table_path(path) if with_table else None
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
        raise_if_cancelled(progress)
        if table_path:
            write_csv(spec.get_table(), table_path, progress)
    return table_path


def render_pdf(pages: Sequence[tuple[FigureSpec, PageSize]]) -> bytes:
    """Return a PDF with a page for each figure, which share their embedded fonts."""
    from matplotlib.backends.backend_pdf import PdfPages

    from engine.reporting.figures.matplotlib_renderer import draw_figures

    buffer, metadata = BytesIO(), {"Title": to_single_line(pages[0][0].title), "Creator": "FeatInt"}
    with draw_figures(pages) as figures, PdfPages(buffer, metadata=metadata) as document:
        for figure in figures:
            document.savefig(figure)
    return buffer.getvalue()


def render_svg(spec: FigureSpec, size: PageSize) -> str:
    from engine.reporting.figures.matplotlib_renderer import draw_figures

    buffer = BytesIO()
    with draw_figures([(spec, size)]) as (figure,):
        figure.savefig(buffer, format="svg", metadata={"Title": to_single_line(spec.title), "Creator": "FeatInt"})
    return buffer.getvalue().decode()


def render_image(spec: FigureSpec, size: PageSize, progress: Progress | None = None) -> Image:
    """Return an RGB image of `size.pixels`."""
    import PIL.Image

    from engine.reporting.figures.matplotlib_renderer import BandRenderer, draw_figures

    width, height = size.pixels
    try:
        image, band_height = PIL.Image.new("RGB", size.pixels, None), min(BAND_PIXELS // width, height)
        renderer = BandRenderer(width, band_height, size.dpi)
        with draw_figures([(spec, size)]) as (figure,):
            figure.set_dpi(size.dpi)
            for top in range(0, height, band_height):
                raise_if_cancelled(progress)
                corners = [[0, top + band_height - height], [width, top + band_height]]
                figure.bbox_inches.set_points(np.divide(corners, size.dpi))
                renderer.clear()
                figure.draw(renderer)
                image.paste(PIL.Image.fromarray(np.asarray(renderer.buffer_rgba())), (0, top))
        return image
    except MemoryError as error:
        raise InputError(
            "There is not enough memory for an image of this size.", "Lower the size or the dpi."
        ) from error


def _encode_image(image: Image, **options: Any) -> bytes:
    buffer = BytesIO()
    image.save(buffer, **options)
    return buffer.getvalue()


def _encode_tiff(image: Image, **options: Any) -> bytes:
    """Compress each strip with LZW as a file of its own, and join the strips under one directory."""
    from PIL import TiffImagePlugin as tiff

    strips, row_count = [], TIFF_STRIP_PIXELS // image.width
    for top in range(0, image.height, row_count):
        strip = image.crop((0, top, image.width, min(top + row_count, image.height)))
        content = _encode_image(strip, compression="tiff_lzw", strip_size=3 * TIFF_STRIP_PIXELS, **options)
        tags = tiff.TiffImageFile(BytesIO(content)).tag_v2
        strips.append(content[tags[tiff.STRIPOFFSETS][0] :][: tags[tiff.STRIPBYTECOUNTS][0]])
    sizes, header = tuple(map(len, strips)), BytesIO()
    offsets = (0, *accumulate(sizes[:-1]))  # Pillow adds the length of the header
    for tag, value in (
        (tiff.IMAGELENGTH, image.height),
        (tiff.ROWSPERSTRIP, row_count),
        (tiff.STRIPBYTECOUNTS, sizes),
        (tiff.STRIPOFFSETS, offsets),
    ):
        tags.tagtype[tag], tags[tag] = tiff.TiffTags.LONG, value
    tags.save(header)
    return b"".join([header.getvalue(), *strips])
