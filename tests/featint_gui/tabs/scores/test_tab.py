from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from engine.reporting.figures.export import fit_page, render_svg
from engine.reporting.figures.layers import Bars
from featint_gui.tabs.scores.tab import ScoresTab
from featint_gui.theme import theme


@pytest.fixture
def tab(show_widget, session):
    session.change_settings(model="forest")  # it scores every pair, which fills the chart
    return show_widget(ScoresTab(session), 700, 500)


def get_bars(tab):
    (layer,) = (layer for layer in tab.view.panels[0].layers if isinstance(layer, Bars))
    return [tab.view.chart.get_bar(int(row)) for row in layer.y.mean(axis=1)]


def test_confirmed_bars_stand_apart_and_the_rest_follow_by_score(tab, session, analyse_table, cohort):
    table = analyse_table(cohort, methods=("forest", "evidence"), threshold=-100).interactions
    shown, others = get_bars(tab), np.sort(table["score"][1:])[::-1]
    assert [bar.value for bar in shown] == [table["score"][0], *others[: len(shown) - 1]]
    assert [bar.color == "confirmed" for bar in shown][:3] == [True, False, False]
    tab.view.scroll_bar.setValue(tab.view.scroll_bar.maximum())
    assert get_bars(tab)[-1].value == others[-1]


def test_the_threshold_moves_at_once_and_the_best_few_stay(tab, session, analyse_table, cohort):
    analyse_table(cohort, methods=("forest",), threshold=1)
    session.change_settings(threshold=500)
    assert tab.view.chart.threshold == (500, "threshold 500")
    assert tab.caption.text().startswith("No candidate reaches the threshold of 500")
    assert len(get_bars(tab)) == 10


def test_a_click_or_a_key_selects_and_the_figure_shows_no_selection(tab, session, analyse_table, cohort, qtbot):
    result, view = analyse_table(cohort, methods=("forest",), threshold=-100), tab.view
    get_bars(tab)
    row = view.get_row_rect(2).toRect()
    qtbot.mouseClick(view.viewport(), Qt.LeftButton, pos=row.center())
    assert session.selection == result.members_of(2)
    get_bars(tab)
    assert view.grab().toImage().pixelColor(2, row.top() + 1).name() == theme.colors.selection
    (chart,) = tab.figure.figures
    assert theme.colors.selection not in render_svg(chart, fit_page(chart, 85))
    qtbot.keyClick(view, Qt.Key_End)
    assert session.selection == result.members_of(35) and get_bars(tab)[-1].value == result.interactions["score"].min()


def test_large_sets_keep_their_names_whole_on_several_lines(tab, analyse_table, cohort):
    analyse_table(cohort.add_prefix("mean "), "mean outcome", methods=("forest",), order=5, trees=20, threshold=-100)
    drawn = render_svg(tab.view.figure, fit_page(tab.view.figure, 120))
    assert " ×</text>" in drawn and "…" not in drawn


def test_interaction_forest_gives_the_confirmed_pair_the_longest_bar(tab, analyse_table, cohort):
    analyse_table(cohort, methods=("forest", "evidence"), model="interaction")
    first, *others = get_bars(tab)
    assert first.color == "confirmed"
    assert first.value > np.nanmax([0, *(bar.value for bar in others)])
    assert "own effect" in tab.formula.text()


def test_result_without_any_score_shows_the_placeholder(tab, session, analyse_table, cohort, qtbot):
    result = analyse_table(cohort, methods=("forest", "evidence"), trees=10)
    session.amend_result(replace(result, interactions=result.interactions.assign(score=np.nan)))
    qtbot.waitUntil(tab.placeholder.isVisible)
    assert "no scores" in tab.placeholder.text() and tab.view.figure is None
