import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt

from benchmarks.group_cohorts import GROUPS, simulate_planted
from engine.reporting.figures.export import fit_page, render_svg
from engine.reporting.figures.layers import Box, Texts
from featint_gui.sidebar.narrowing import NarrowingDialog
from featint_gui.tabs.group_interactions import GroupInteractionsTab


@pytest.fixture
def table():
    return simulate_planted(np.random.default_rng(1), "binary", "All members", 300, 1.5).table


@pytest.fixture
def tab(show_widget, session):
    return show_widget(GroupInteractionsTab(session), 1000, 640)


def get_split_names(tab):
    return [split.name for split in tab.explained.explanation.splits] if tab.explained else []


def test_lead_is_shown_first_and_a_click_selects_another_cell(tab, analyse_table, table, qtbot):
    analyse_table(table, methods=("evidence",), groups=GROUPS)
    qtbot.waitUntil(lambda: get_split_names(tab) == ["g1 score", "g2 score"])
    assert tab.caption.text().startswith("1 of 28") and "significant" in tab.heat_map.legend_text
    drawn = [render_svg(figure, fit_page(figure, 170)) for figure in tab.figure.figures]
    assert len(drawn) == 3 and "(descriptive)" in drawn[2]

    point = QPoint(*map(int, tab.heat_map.panels[0].viewport.to_pixels(3.5, 5.5)))
    assert tab.heat_map.get_tooltip(QPointF(point)).startswith("g3 × g6\np = ")
    qtbot.mouseClick(tab.heat_map.viewport(), Qt.LeftButton, pos=point)
    qtbot.waitUntil(lambda: get_split_names(tab) == ["g3 score", "g6 score"])
    assert tab.table.currentIndex().siblingAtColumn(0).data() == "g3 × g6"


def test_heat_map_labels_follow_the_zoom(tab, analyse_table, table, qtbot):
    def get_labels():
        parts = view.get_content().place(view.metrics, Box(0, 0, view.width(), view.height()))
        return [line for part in parts if isinstance(part, Texts) for label in part.labels for line in label.lines]

    analyse_table(table, methods=("evidence",), groups=GROUPS)
    qtbot.waitUntil(lambda: get_split_names(tab) == ["g1 score", "g2 score"])
    view = tab.heat_map
    view.zoom(2)
    assert get_labels() == ["g3", "g4", "g5", "g2", "g3", "g4"]

    point = QPoint(*map(int, view.panels[0].viewport.to_pixels(2.5, 4.5)))
    qtbot.mouseClick(view.viewport(), Qt.LeftButton, pos=point)
    qtbot.waitUntil(lambda: get_split_names(tab) == ["g2 score", "g5 score"])
    assert view.panels[0].is_zoomed
    view.reset_zoom()
    assert len(get_labels()) == 14


def test_run_without_group_tests_clears_the_tab(tab, analyse_table, table):
    analyse_table(table, methods=("evidence",), groups=GROUPS)
    analyse_table(table, methods=("evidence",), group_tests=False)
    assert tab.placeholder.isVisible() and "tested no groups" in tab.placeholder.text()
    assert not tab.figure.figures


def test_narrowing_dialog_offers_groups(tab, session, analyse_table, table):
    dialog = NarrowingDialog(session, analyse_table(table, methods=("evidence",), groups=GROUPS).dataset, tab)
    dialog.between.select_names(["g1"])
    dialog.against.select_names(["g2", "g3"])
    assert dialog.count_label.text() == "50 of 780 pairs"
    dialog.apply_button.click()
    assert (session.settings.between, session.settings.against) == (("g1",), ("g2", "g3"))
