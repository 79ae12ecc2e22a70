import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QHelpEvent, QTextDocumentFragment, QWheelEvent
from PySide6.QtWidgets import QApplication, QToolTip

from engine.reporting.figures.bar_chart import Bar, BarChart
from engine.reporting.figures.layers import Axis, Lines, Marker, Points, Stroke
from engine.reporting.figures.spec import Column, FigureSpec, Legend, LegendEntry, Panel
from featint_gui.plotting.bars import BarView
from featint_gui.plotting.view import FigureView, InlineFigureView
from featint_gui.theme import theme

LEFT, NO_MODIFIER, CONTROL = Qt.LeftButton, Qt.NoModifier, Qt.ControlModifier
X, Y = np.array([1.0, 10.0, 100.0]), np.array([2.0, 5.0, 8.0])


def build_scatter(x=X, y=Y, *extra_layers):
    points = Points(x, y, [Marker("square", 4, "high")], get_tooltip=lambda index: f"<b>sample {index}</b>")
    panel = Panel(Axis(200, 0.5, "dose", is_log=True), Axis(0, 10, "response"), [points, *extra_layers], "A scatter.")
    return FigureSpec("Scatter", Column([Legend([LegendEntry("<i>cases</i>")]), panel]), pd.DataFrame)


@pytest.fixture
def view(show_widget):
    view = show_widget(FigureView(), 500, 400)
    view.show_figure(build_scatter())
    return view


def get_pixel(view, x, y):
    return QPointF(*view.panels[0].viewport.to_pixels(x, y))


def get_color(view, x, y):
    pixel = get_pixel(view, x, y).toPoint()
    return view.grab().toImage().pixelColor(pixel).name()


def get_ranges(view):
    viewport = view.panels[0].viewport
    return np.array([viewport.x.linear_range, viewport.y.linear_range])


def send_wheel(view, point, modifier=NO_MODIFIER, angle=120):
    event = QWheelEvent(point, point, QPoint(), QPoint(0, angle), Qt.NoButton, modifier, Qt.ScrollPhase(0), False)
    QApplication.sendEvent(view.viewport(), event)
    return event


def test_points_are_painted_at_their_values_on_a_reversed_log_axis_in_both_themes(view, qtbot):
    xs = [get_pixel(view, x, 0).x() for x in X]
    assert xs[0] - xs[1] == pytest.approx(xs[1] - xs[2]) and xs[0] > xs[1]
    for mode in ("light", "dark"):
        theme.apply(mode)
        qtbot.waitUntil(view.updatesEnabled)
        assert [get_color(view, *point) for point in zip(X, Y, strict=True)] == [theme.colors.high] * 3
        assert get_color(view, 10, 8) == theme.colors.base


def test_the_wheel_zooms_about_the_pointer_and_a_double_click_resets(view, qtbot):
    home, point = get_ranges(view), get_pixel(view, 100, 8)
    send_wheel(view, point)
    assert (np.ptp(get_ranges(view), axis=1) < np.ptp(home, axis=1)).all() and view.reset_button.isVisible()
    assert (get_pixel(view, 100, 8) - point).manhattanLength() < 2 and get_color(view, 100, 8) == theme.colors.high
    qtbot.mouseDClick(view.viewport(), LEFT)
    assert get_ranges(view) == pytest.approx(home) and not view.reset_button.isVisible()


def test_a_drag_pans(view, qtbot):
    start = get_pixel(view, 10, 5).toPoint()
    qtbot.mousePress(view.viewport(), LEFT, pos=start)
    for distance in (20, 40):
        qtbot.wait(20)  # pyqtgraph drops mouse moves beyond 100 a second
        qtbot.mouseMove(view.viewport(), start + QPoint(distance, distance))
    qtbot.mouseRelease(view.viewport(), LEFT, pos=start + QPoint(40, 40))
    assert (get_pixel(view, 10, 5) - start).toTuple() == pytest.approx((40, 40), abs=2)


def test_keys_zoom_pan_reset_and_visit_the_values(view, qtbot):
    home = get_ranges(view)
    qtbot.keyClick(view, Qt.Key_Plus)
    assert np.ptp(get_ranges(view), axis=1) == pytest.approx(np.ptp(home, axis=1) / 1.25)
    before = get_pixel(view, 10, 5)
    qtbot.keyClick(view, Qt.Key_Right)
    qtbot.keyClick(view, Qt.Key_Up)
    assert (get_pixel(view, 10, 5) - before).toTuple() == pytest.approx((-40, 40))
    qtbot.keyClick(view, Qt.Key_0)
    assert get_ranges(view) == pytest.approx(home)
    qtbot.keyClicks(view, "nn")
    assert view.accessibleDescription() == "<b>sample 1</b>"
    qtbot.keyClick(view, Qt.Key_N, Qt.ShiftModifier)
    assert view.accessibleDescription() == "<b>sample 2</b>"


def test_zoom_is_limited_survives_a_resize_and_ends_with_a_new_figure(view):
    home = get_ranges(view)
    view.zoom(1e9)
    view.resize(300, 300)
    assert np.ptp(get_ranges(view), axis=1) == pytest.approx(np.ptp(home, axis=1) / 500)
    assert all(view.panels[0].placed.panel.get_ticks(view.panels[0].viewport))
    view.show_figure(build_scatter())
    assert get_ranges(view) == pytest.approx(home)


def test_a_tooltip_is_plain_text_and_a_line_has_one_between_its_vertices(view):
    view.show_figure(build_scatter(X, Y, Lines([1, 100], [9, 9], Stroke("low"), get_tooltip=str)))
    point = get_pixel(view, 10, 5).toPoint()
    QApplication.sendEvent(view.viewport(), QHelpEvent(QEvent.ToolTip, point, view.mapToGlobal(point)))
    assert QTextDocumentFragment.fromHtml(QToolTip.text()).toPlainText() == "<b>sample 1</b>"
    assert [view.get_tooltip(get_pixel(view, x, 9)) for x in (5, 20)] == ["0", "1"]
    assert view.get_tooltip(get_pixel(view, 10, 1)).startswith("A scatter.")


def test_no_sample_of_a_large_scatter_is_lost(view):
    random = np.random.default_rng(0)
    x, y = np.append(X, random.uniform(20, 50, 30_000)), np.append(Y, random.uniform(0, 2, 30_000))
    view.show_figure(build_scatter(x, y))
    assert [get_color(view, *point) for point in zip(X, Y, strict=True)] == [theme.colors.high] * 3
    view.panels[0].zoom(60, QPointF(np.log10(30), 1))
    (panel,) = view.panels
    ((layer, item),) = panel.layers.items()
    visible_count = panel.viewport.box.contains(*layer.get_anchors(panel.viewport)).sum()
    assert 20 < 0.95 * visible_count < len(item.data) <= visible_count


def test_an_inline_figure_leaves_the_plain_wheel_to_its_page(show_widget):
    view = show_widget(InlineFigureView(build_scatter()), 400, 300)
    home, point = get_ranges(view), get_pixel(view, 10, 5)
    assert not send_wheel(view, point).isAccepted() and (get_ranges(view) == home).all()
    send_wheel(view, point, CONTROL)
    assert np.ptp(get_ranges(view)[1]) < np.ptp(home[1])


def test_a_million_bars_are_read_only_where_they_are_in_view_and_zoom_only_across(show_widget):
    read_rows = set()

    def get_bar(row):
        read_rows.add(row)
        return Bar([f"row {row}"], 1.0, "accent", tooltip=f"row {row}")

    view = show_widget(BarView(), 500, 400)
    view.show_figure(FigureSpec("Bars", BarChart(1_000_000, get_bar, Axis(0, 1)), pd.DataFrame))
    view.select_row(700_000)
    assert view.get_tooltip(view.get_row_rect(700_000).center()) == "row 700000" and len(read_rows) < 60
    assert get_color(view, 0.5, 700_000.5) == theme.colors.accent
    home, point = get_ranges(view), QPointF(250, 200)
    send_wheel(view, point, CONTROL)
    zoomed = get_ranges(view)
    assert np.ptp(zoomed[0]) < np.ptp(home[0]) and zoomed[1] == pytest.approx(home[1], abs=1e-6)
    send_wheel(view, point, angle=-120)
    assert get_ranges(view)[0] == pytest.approx(zoomed[0]) and (get_ranges(view)[1] > home[1]).all()
