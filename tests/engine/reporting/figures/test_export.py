import ctypes
import errno
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdf
import pypdfium2
import pytest
from PIL import Image, ImageColor
from scipy import ndimage

from engine.errors import InputError
from engine.explain import explain
from engine.reporting.figures import export
from engine.reporting.figures.builders.interaction import build_scatter_figure
from engine.reporting.figures.colors import PAPER
from engine.reporting.figures.export import fit_page, render_image, render_svg, write_figure
from engine.reporting.figures.fonts import select_families
from engine.reporting.figures.layers import Axis, Lines, Stroke
from engine.reporting.figures.page import ONE_COLUMN, TWO_COLUMNS, PageSize
from engine.reporting.figures.spec import Caption, Column, FigureSpec, Legend, LegendEntry, Panel

CHARTS = ("scores", "pair", "scatter", "fourfold", "network", "module", "roc", "pca")
SUFFIXES = ("pdf", "svg", "png", "tif")


def find_color(pixels, color, tolerance=12):
    return (np.abs(pixels - ImageColor.getrgb(color)) <= tolerance).all(axis=2)


def save_figure(chart, path, paper=None):
    write_figure(chart, path, paper or fit_page(chart, ONE_COLUMN, 150))
    return path


def read_svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def build_text_figure(text):
    return FigureSpec("Text", Caption(text), lambda: pd.DataFrame({"text": [text]}))


@pytest.mark.parametrize("name", CHARTS)
def test_all_formats_show_the_same_on_white(charts, render_pixels, name):
    paper = fit_page(charts[name], ONE_COLUMN, 144)
    png = render_pixels(charts[name], paper, "png")
    assert (render_pixels(charts[name], paper, "tif") == png).all()
    assert (png == 255).all(axis=2).mean() > 0.5
    for suffix in ("pdf", "svg"):
        other = render_pixels(charts[name], paper, suffix)
        rows, columns = np.minimum(png.shape, other.shape)[:2] - 1
        assert (other[0, :columns] == 255).all()
        inks = [image[:rows, :columns].min(axis=2) for image in (png, other)]
        for one, another in (inks, inks[::-1]):
            unmatched = (one < 150) & ~ndimage.binary_dilation(another < 220, iterations=2)
            assert unmatched.sum() < 0.01 * (one < 150).sum(), suffix


@pytest.mark.parametrize("width", [ONE_COLUMN, TWO_COLUMNS])
@pytest.mark.parametrize("name", CHARTS)
def test_long_names_stay_on_the_page_and_off_each_other(long_named_charts, tmp_path, name, width):
    chart = long_named_charts[name]
    page = pypdfium2.PdfDocument(save_figure(chart, tmp_path / "a.pdf", fit_page(chart, width)).read_bytes())[0]
    boxes = np.array([text.get_bounds() for text in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_TEXT])])
    assert (boxes[:, :2] > 1).all() and (boxes[:, 2:] < np.subtract(page.get_size(), 1)).all()
    shared = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    assert not np.triu((shared > 1).all(axis=2), 1).any()
    assert read_svg_texts(save_figure(chart, tmp_path / "a.svg"))


@pytest.mark.parametrize("name", CHARTS)
def test_names_are_real_plain_text_and_no_sample_is_named(charts, tmp_path, name):
    chart = charts[name]
    numbers = write_figure(chart, tmp_path / "a.pdf", fit_page(chart, TWO_COLUMNS), with_table=True)
    page = pypdfium2.PdfDocument((tmp_path / "a.pdf").read_bytes())[0]
    assert not list(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    svg = save_figure(chart, tmp_path / "a.svg", fit_page(chart, TWO_COLUMNS))
    expected = ["@case"] if name in ("module", "roc", "pca") else ["=SUM(A1)", "<b>x</b>"]
    table = numbers.read_text(encoding="utf-8-sig")
    in_pdf = "".join(page.get_textpage().get_text_range().split())  # the reader guesses where lines break
    for text in (in_pdf, " ".join(read_svg_texts(svg)), table):
        assert all(word in text for word in expected) and "PATIENT" not in text
    assert '"=' not in table and '"@' not in table


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_japanese_and_greek_letters_are_drawn_and_not_boxes(render_pixels, suffix):
    if len(select_families("鬱")) == 1:
        pytest.skip("no Japanese font (fonts-noto-cjk) is installed")
    paper = PageSize(50, 40, 400)
    inks = {
        letter: (render_pixels(build_text_figure(letter), paper, suffix)[:-9, :-9] < 128).sum() for letter in "一鬱ιΦ"
    }
    assert inks["鬱"] > 3 * inks["一"] > 0 and inks["Φ"] > 2 * inks["ι"] > 0


@pytest.mark.parametrize(("suffix", "kind"), [("png", "PNG"), ("TIFF", "TIFF")])
def test_an_image_has_its_size_and_dpi(charts, tmp_path, suffix, kind):
    with Image.open(save_figure(charts["roc"], tmp_path / f"a.{suffix}", PageSize(50.8, 76.2, 600))) as image:
        assert (image.format, image.size, image.mode) == (kind, (1200, 1800), "RGB")
        assert tuple(map(float, image.info["dpi"])) == pytest.approx((600, 600), abs=0.01)


@pytest.mark.parametrize("width", [ONE_COLUMN, TWO_COLUMNS])
def test_text_has_its_size_in_points_at_any_width(tmp_path, width):
    paper = PageSize(width, 60, text_points=9)
    page = pypdfium2.PdfDocument(save_figure(build_text_figure("H"), tmp_path / "a.pdf", paper).read_bytes())[0]
    assert page.get_size() == pytest.approx((width / 25.4 * 72, 60 / 25.4 * 72), abs=0.5)
    (text,), size = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_TEXT]), ctypes.c_float()
    pypdfium2.raw.FPDFTextObj_GetFontSize(text, size)
    assert size.value * text.get_matrix().a == pytest.approx(9, abs=0.05)
    svg = ElementTree.parse(save_figure(build_text_figure("H"), tmp_path / "a.svg", paper)).getroot()
    assert [float(svg.get(side).removesuffix("pt")) for side in ("width", "height")] == pytest.approx(page.get_size())
    assert "font-size: 9px" in next(svg.iter("{http://www.w3.org/2000/svg}text")).get("style")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_bars_are_as_long_as_their_numbers_and_lines_hold_at_600_dpi(charts, render_pixels, suffix):
    chart = charts["scores"]
    pixels, scores = render_pixels(chart, fit_page(chart, ONE_COLUMN), suffix), chart.get_table()["score"].to_numpy()
    bars = find_color(pixels, PAPER.confirmed, 2) | find_color(pixels, PAPER.candidate, 2)
    bars = ndimage.minimum_filter(bars, (55, 1))  # taller than any letter
    pieces = ndimage.find_objects(ndimage.label(bars)[0])
    lengths = np.array([across.stop - across.start for _, across in pieces])
    assert lengths == pytest.approx(np.abs(scores) * lengths.max() / np.abs(scores).max(), abs=5)
    axis_rows = ((pixels[:-9, :, 0] < 160).mean(axis=1) > 0.6) & ~find_color(pixels, PAPER.candidate, 2)[:-9].any(
        axis=1
    )
    assert axis_rows.sum() / 600 * 72 == pytest.approx(0.54, abs=0.13)  # pt


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_patient_is_where_their_values_put_them(result, table, render_pixels, suffix):
    pair = explain(result, (0, 1))
    cases = (table["outcome"] == "@case").to_numpy()
    few = cases & (np.cumsum(cases) <= 8)
    chart = build_scatter_figure(pair, replace(pair.layers[0], shown=few))
    pixels = render_pixels(chart, fit_page(chart, TWO_COLUMNS, 200), suffix)
    orange = ndimage.binary_erosion(find_color(pixels, PAPER.high, 45), iterations=2)
    labels, count = ndimage.label(orange)
    found = np.array(ndimage.center_of_mass(orange, labels, range(2, count + 1)))  # the first is the legend's
    found, values = found[found[:, 1].argsort()], table[few].sort_values("=SUM(A1)")
    assert len(found) == 8
    assert np.corrcoef(found[:, 1], values["=SUM(A1)"])[0, 1] > 0.9999
    assert np.corrcoef(found[:, 0], values["<b>x</b>"])[0, 1] < -0.9999


def test_the_numbers_are_those_of_the_data(charts, result, table):
    patients = charts["scatter"].get_table()
    assert patients.iloc[:, :2].to_numpy() == pytest.approx(table.iloc[:, :2].to_numpy(), rel=1e-6)
    assert patients["outcome"].to_list() == table["outcome"].to_list()
    first, second = (table.iloc[:, k] > split.cut for k, split in enumerate(explain(result, (0, 1)).splits))
    rates = (table["outcome"] == "@case").groupby([first, second]).mean()
    assert charts["fourfold"].get_table()["observed"].to_list() == pytest.approx(rates.to_list())
    link = charts["network"].get_table().iloc[0]
    assert (link["feature_1"], link["feature_2"], link["confirmed"]) == ("=SUM(A1)", "<b>x</b>", True)
    curve = charts["roc"].get_table()
    area = np.trapezoid(curve["sensitivity"], curve["false_positive_rate"])
    assert area == pytest.approx(result.network.found[0].auc, abs=0.02)


def test_a_chart_that_leaves_rows_out_says_so(charts, tmp_path):
    words = read_svg_texts(
        save_figure(
            replace(charts["scores"], content=replace(charts["scores"].content, first_row=2)),
            tmp_path / "a.svg",
            PageSize(85, 30),
        )
    )
    assert "Forest score (3 to 5 of 6)" in words


@pytest.mark.parametrize(
    ("name", "paper", "cause"),
    [
        ("a.pdf", PageSize(5000, 80), "width of 5,000 mm is too large"),
        ("a.svg", PageSize(85, float("nan")), "height of nan"),
        ("a.png", PageSize(85, 80, 100_000), "100,000 dpi is too large"),
        ("a.tif", PageSize(400, 400, 1200), "pixels is too large"),
        ("a.pdf", PageSize(40, 80, text_points=20), "too large for a width"),
        ("a.pdf", PageSize(85, 30), "needs a height"),
        ("a.jpg", PageSize(85, 80), "cannot be saved as"),
    ],
)
def test_what_cannot_be_made_is_refused(charts, tmp_path, name, paper, cause):
    with pytest.raises(InputError, match=cause):
        write_figure(charts["pair"], tmp_path / name, paper)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch, suffix):
    path = save_figure(build_text_figure("old"), tmp_path / f"a.{suffix}")
    old, write = path.read_bytes(), Path.write_bytes

    def write_half(self, content):
        write(self, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        write_figure(build_text_figure("new"), path, PageSize(85, 60), with_table=True)
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]


def test_names_are_never_parsed_as_mathtext_or_hidden(tmp_path):
    names = ["$x^2$", "_first", r"$\frac{$", "fine flow"]
    panel = Panel(Axis(0, 1, names[0], ticks=[(0.5, names[2])]), Axis(0, 1, names[3]), [])
    spec = FigureSpec("Names", Column([Legend([LegendEntry(names[1], stroke=Stroke("high"))]), panel]), pd.DataFrame)
    assert set(names) <= set(read_svg_texts(save_figure(spec, tmp_path / "a.svg")))
    page = pypdfium2.PdfDocument(save_figure(spec, tmp_path / "a.pdf").read_bytes())[0]
    assert all(name in page.get_textpage().get_text_range() for name in names)


@pytest.mark.parametrize("text", ["ビフィド菌", "双歧杆菌数量", "Blautia"])
def test_a_pdf_has_searchable_text_in_fonts_of_the_declared_type(tmp_path, text):
    if not text.isascii() and len(select_families(text)) == 1:
        pytest.skip("no CJK font (fonts-noto-cjk) is installed")
    path = save_figure(build_text_figure(text), tmp_path / "a.pdf")
    assert pypdfium2.PdfDocument(path.read_bytes())[0].get_textpage().get_text_range() == text
    for font in pypdf.PdfReader(path).pages[0]["/Resources"]["/Font"].values():
        font = font.get_object()
        assert font["/Subtype"] == "/Type0" or not text.isascii()
        for descendant in font.get("/DescendantFonts", []):
            assert not descendant.get_object()["/FontDescriptor"]["/FontFile2"].get_data().startswith(b"OTTO")


def test_steps_and_intervals_are_drawn_on_a_log_axis():
    steps = Lines.from_steps([1, 10, 100], [3, 2, 1], Stroke("high"), str)
    intervals = Lines.from_segments([[1, 100]], [[0.5, 0.5]], Stroke("low"))
    spec = FigureSpec("Steps", Panel(Axis(0.5, 200, is_log=True), Axis(0, 4), [steps, intervals]), pd.DataFrame)
    paths = ElementTree.fromstring(render_svg(spec, PageSize(85, 60))).iter("{http://www.w3.org/2000/svg}path")
    outlines = {
        color: path.get("d") for path in paths for color in re.findall("stroke: (#\\w+)", path.get("style", ""))
    }
    step_x, interval_x = (
        np.array(re.findall(r"[ML] (\S+)", outlines[color]), float) for color in (PAPER.high, PAPER.low)
    )
    assert (step_x - interval_x[0]) / np.ptp(interval_x) == pytest.approx([0, 0.5, 0.5, 1, 1], abs=1e-4)


def test_threads_export_the_same_as_one_thread(charts):
    def render(name):
        return re.sub("<dc:date>.*</dc:date>", "", render_svg(charts[name], fit_page(charts[name], ONE_COLUMN)))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(render, CHARTS[:4])) == list(map(render, CHARTS[:4]))


def test_matplotlib_is_not_imported_before_an_export():
    code = "import sys, engine.reporting.figures.export, engine.reporting.figures.builders.module; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"matplotlib", "PySide6"} & set(modules)


@pytest.mark.parametrize("name", ["pair", "network", "scores"])
def test_an_image_drawn_in_bands_has_no_seams(charts, monkeypatch, name):
    size = fit_page(charts[name], ONE_COLUMN, 200)
    whole = np.asarray(render_image(charts[name], size), int)
    monkeypatch.setattr("engine.reporting.figures.export.BAND_PIXELS", 101 * size.pixels[0])
    is_different = np.abs(np.asarray(render_image(charts[name], size)) - whole).max(axis=2) > 40
    assert is_different.mean() < 0.002 and is_different.mean(axis=1).max() < 0.1


def test_bands_and_strips_do_not_change_the_pixels(charts, tmp_path, monkeypatch):
    chart = replace(charts["scores"], content=replace(charts["scores"].content, threshold=None))  # dashes restart
    size = fit_page(chart, ONE_COLUMN, 300)
    expected = np.asarray(export.render_image(chart, size), np.int16)
    monkeypatch.setattr(export, "BAND_PIXELS", 37 * size.pixels[0])
    monkeypatch.setattr(export, "TIFF_STRIP_PIXELS", 11 * size.pixels[0])
    with Image.open(save_figure(chart, tmp_path / "a.tif", size)) as image:
        assert image.info["compression"] == "tiff_lzw"
        assert np.abs(np.asarray(image) - expected).max() <= 1
