from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from engine.reporting.figures.export import render_svg
from engine.reporting.figures.layers import Points
from engine.reporting.figures.page import PageSize
from featint_gui.dialogs import standard as dialogs
from featint_gui.tabs.network import NetworkTab
from featint_gui.theme import theme

IRON = "<b>iron</b>"
LEFT = Qt.MouseButton.LeftButton


def simulate_cohort(synergy=1.2, alone=1.0):
    random = np.random.default_rng(0)
    values = random.standard_normal((400, 14))
    effect = synergy * np.sign(values[:, 0] * values[:, 1]) + alone * values[:, 2] + 0.4 * random.standard_normal(400)
    names = [IRON, "Blautia", "zinc", *(f"noise {k}" for k in range(11))]
    return pd.DataFrame(values, columns=names).assign(outcome=np.where(effect > 0, "yes", "no"))


@pytest.fixture
def tab(qtbot, session, failures):
    tab = NetworkTab(session)
    qtbot.addWidget(tab)
    tab.resize(1000, 590)
    tab.show()
    yield tab
    assert not failures


@pytest.fixture
def wait_for_drawing(qtbot, tab, session):
    def wait_for_drawing():
        qtbot.waitUntil(
            lambda: not (session.is_busy or tab.task.is_running or tab.pane.task.is_running), timeout=60_000
        )
        QApplication.processEvents()
        tab.grab()
        return tab.pane.view.chart

    return wait_for_drawing


@pytest.fixture
def get_pixels(tab, wait_for_drawing):
    return lambda: wait_for_drawing() and tab.pane.view.get_node_pixels()


def to_pixel(point):
    return QPointF(*point).toPoint()


def get_points(tab, panel_index):
    return next(layer for layer in tab.plots.panels[panel_index].layers if isinstance(layer, Points))


def get_color_at(tab, point):
    return tab.pane.view.grab().toImage().pixelColor(to_pixel(point)).name()


def test_a_confirmed_edge_is_marked_and_a_click_selects_it(qtbot, tab, session, analyse_table, wait_for_drawing):
    assert tab.placeholder.isVisible()
    analyse_table(simulate_cohort())
    scene = wait_for_drawing()
    assert scene.graph.edges.confirmed[0] and "confirmed" in tab.pane.view.legend_text
    middle = tab.pane.view.get_node_pixels()[scene.graph.ends[0]].mean(axis=0)
    assert f"{IRON} × Blautia" in tab.pane.view.get_tooltip(QPointF(*middle))
    assert "Module 1" in tab.pane.view.get_tooltip(QPointF(*tab.pane.view.get_node_pixels()[0]))
    qtbot.mouseClick(tab.pane.view.viewport(), LEFT, pos=to_pixel(middle))
    assert session.selection == (0, 1)


def test_a_module_is_highlighted_and_plotted_and_its_auc_called_optimistic(
    qtbot, tab, analyse_table, wait_for_drawing, get_pixels
):
    analyse_table(simulate_cohort(), methods=["modules"])
    qtbot.mouseClick(tab.pane.view.viewport(), LEFT, pos=to_pixel(get_pixels()[0]))
    scene = wait_for_drawing()
    assert tab.modules.selected_number == 1
    assert set(scene.graph.nodes["feature"][scene.highlighted]) == {IRON, "Blautia"}
    _, _, roc, own, everything = tab.figure.figures
    assert "optimistic" in render_svg(roc, PageSize(85, 85))
    assert [len(get_points(tab, index).x) for index in (1, 2)] == [400, 400]
    assert len(own.get_table()) == len(everything.get_table()) == 400
    theme.apply("dark")
    assert get_color_at(tab, get_pixels()[0] + (6, 0)) == theme.colors.series[0]
    tab.modules.clearSelection()
    assert wait_for_drawing().highlighted is None and not tab.strip.isVisible() and len(tab.figure.figures) == 1


def test_zoom_drag_search_and_slider(qtbot, tab, analyse_table, wait_for_drawing, get_pixels):
    analyse_table(simulate_cohort(), methods=["modules"])
    view, before = tab.pane.view, get_pixels()
    at, keys = QPointF(*before[0]), Qt.KeyboardModifier.NoModifier
    wheel = QWheelEvent(at, at, QPoint(), QPoint(0, 120), Qt.MouseButton.NoButton, keys, Qt.ScrollPhase(0), False)
    QApplication.sendEvent(view.viewport(), wheel)
    zoomed = get_pixels()
    assert zoomed[0] == pytest.approx(before[0], abs=0.5) and np.ptp(zoomed[:, 0]) > np.ptp(before[:, 0])

    qtbot.mousePress(view.viewport(), LEFT, pos=to_pixel(zoomed[0]))
    qtbot.mouseMove(view.viewport(), to_pixel(zoomed[0]) + QPoint(0, 40))
    qtbot.mouseRelease(view.viewport(), LEFT, pos=to_pixel(zoomed[0]) + QPoint(0, 40))
    moved = get_pixels() - zoomed
    assert moved[0] == pytest.approx([0, 40]) and np.allclose(moved[1:], 0) and tab.modules.selected_number == 0

    tab.pane.search.setText("ＢＬＡＵ")
    assert wait_for_drawing().graph.nodes["feature"][wait_for_drawing().highlighted].to_list() == ["Blautia"]
    tab.pane.search.setText("noise_7")
    assert "try more links" in tab.pane.view.legend_text
    tab.pane.search.clear()
    tab.pane.slider.setValue(15)
    assert len(wait_for_drawing().graph.edges) == 15 and "no stronger than chance" in tab.pane.view.legend_text
    tab.pane.slider.setValue(0)
    assert len(wait_for_drawing().graph.edges) == 0


def test_features_and_links_can_be_reached_and_selected_by_keyboard(
    qtbot, tab, session, analyse_table, wait_for_drawing, get_pixels
):
    analyse_table(simulate_cohort(), methods=["modules"])
    wait_for_drawing()
    view = tab.pane.view
    for _ in range(30):
        qtbot.keyClick(view, Qt.Key_Left)
    qtbot.keyClicks(view, "ff")
    assert view.accessibleDescription().startswith("Blautia") and view.rect().contains(to_pixel(get_pixels()[1]))
    qtbot.keyClick(view, Qt.Key_F, Qt.ShiftModifier)
    assert view.accessibleDescription().startswith(IRON)
    qtbot.keyClick(view, Qt.Key_Return)
    assert tab.modules.selected_number == 1
    qtbot.keyClick(view, Qt.Key_L)
    qtbot.keyClick(view, Qt.Key_Return)
    assert session.selection == (0, 1)
    wait_for_drawing()


def test_forest_scores_follow_the_threshold_and_blocks_can_colour(tab, session, analyse_table, wait_for_drawing):
    result = analyse_table(simulate_cohort(), methods=["forest", "modules"], model="forest")
    tab.pane.measure.setCurrentIndex(1)
    tab.pane.measure.activated.emit(1)
    assert wait_for_drawing().graph.edges.weights[0] == result.interactions["score"].max()
    session.change_settings(threshold=result.interactions["score"].nlargest(3).min())
    assert wait_for_drawing().graph.edges.passing.sum() == 3
    tab.pane.coloring.setCurrentIndex(1)
    assert wait_for_drawing() and result.dataset.features.blocks[0] in render_svg(
        tab.figure.figures[0], PageSize(85, 85)
    )
    assert result.dataset.features.blocks[0] in tab.pane.view.legend_text


def test_without_edges_or_modules_it_says_so(tab, session, analyse_table, wait_for_drawing):
    analyse_table(simulate_cohort(synergy=0, alone=0), methods=["modules"], covariates=["zinc"])
    assert not len(wait_for_drawing().graph.edges)
    assert "No pair's gain beats" in tab.pane.overview.text() and "are adjusted for zinc" in tab.pane.overview.text()
    assert "No module was found" in tab.no_modules.text() and not tab.validate.isVisible()
    analyse_table(simulate_cohort(), methods=["forest"])
    assert wait_for_drawing().graph.edges.measure == "score" and "did not look" in tab.no_modules.text()
    session.open_study(None)
    assert wait_for_drawing() is None and tab.placeholder.isVisible()


def test_validation_joins_the_result_and_leaves_the_picture(tab, session, analyse_table, wait_for_drawing):
    analyse_table(simulate_cohort(), methods=["modules"])
    graph = wait_for_drawing().graph
    tab.validate.click()
    assert wait_for_drawing().graph is graph and not session.is_stale
    validation = session.result.network.validation
    assert tab.validation.isVisible() and tab.validation.metric_labels[0].text() == validation.format_lines()[0]
    assert tab.validation.chosen.rowCount() == len(validation.frequency)


def test_validation_keeps_what_changed_in_the_result_meanwhile(tab, session, analyse_table, wait_for_drawing):
    result = analyse_table(simulate_cohort(), methods=["modules"])
    wait_for_drawing()
    tab.validate.click()
    session.amend_result(replace(result, settings=result.settings.replace_values(lam=0.2)))
    wait_for_drawing()
    assert session.result.network.validation and session.result.settings.lam == 0.2


def test_exports_hold_what_is_drawn(tab, analyse_table, wait_for_drawing, monkeypatch, tmp_path):
    result = analyse_table(simulate_cohort(), methods=["modules"])
    wait_for_drawing()
    tab.pane.slider.setValue(5)
    wait_for_drawing()
    monkeypatch.setattr(dialogs, "ask_save_path", lambda parent, title, name, file_filter: tmp_path / name)
    for action in tab.pane.export.menu().actions():
        action.trigger()
    wait_for_drawing()
    assert nx.read_graphml(tmp_path / "network.graphml").number_of_edges() == 5
    assert pd.read_csv(tmp_path / "links.csv")["passes_threshold"].sum() == len(result.edges)
    assert pd.read_csv(tmp_path / "modules.csv")["feature"].to_list() == result.modules["feature"].to_list()


def test_a_search_narrowed_after_a_look_gets_no_tick_and_no_clean_validation(
    tab, session, analyse_table, wait_for_drawing
):
    analyse_table(simulate_cohort())
    session.change_settings(pairs=((IRON, "Blautia"),))
    session.run()
    assert not wait_for_drawing().graph.edges.confirmed.any()
    assert "after a look" in tab.pane.overview.text()
    tab.validate.click()
    wait_for_drawing()
    assert tab.validation.heading.text().startswith("Optimistic")


def test_the_plot_of_one_feature_is_not_parted_by_outcome(tab, session, analyse_table, wait_for_drawing):
    result = analyse_table(simulate_cohort(), methods=["modules"], min_auc=0.6)
    wait_for_drawing()
    assert tab.modules.rowHeight(0) > tab.modules.rowHeight(1)
    assert tab.modules.model().index(0, 0).data().count("\n+ ") == 1
    session.select((0, 1))
    tab.modules.selectRow(1)
    scene = wait_for_drawing()
    assert len(result.network.found[1].members) == 1
    points = get_points(tab, 1)
    assert abs(np.corrcoef(points.y, points.marker_indices)[0, 1]) < 0.15
    assert set(scene.graph.nodes["feature"][scene.highlighted]) == {IRON, "Blautia", "zinc"}


def test_single_features_are_no_modules_and_have_no_pca(qtbot, tab, analyse_table, wait_for_drawing):
    analyse_table(simulate_cohort(synergy=0, alone=2), methods=["modules"])
    assert not len(wait_for_drawing().graph.edges) and "has no links" in tab.pane.overview.text()
    assert "single feature" in tab.panel.text() and "module" not in tab.panel.text() + tab.pane.view.legend_text
    tab.modules.selectRow(0)
    qtbot.waitUntil(lambda: tab.module_figures is not None)
    assert tab.module_figures.module_pca is None
