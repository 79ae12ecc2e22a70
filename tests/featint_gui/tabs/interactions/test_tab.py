import io

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication

from featint_gui import listing
from featint_gui.dialogs import standard as dialogs
from featint_gui.tabs.interactions import InteractionsTab
from featint_gui.tabs.interactions.model import COLUMN_INDICES
from featint_gui.theme import theme

METHODS = ("forest", "evidence")


@pytest.fixture
def tab(show_widget, session):
    session.change_settings(model="forest")  # it scores every pair, so every row can be sorted and filtered
    return show_widget(InteractionsTab(session), 1600, 500)


def get_cells(tab, name, role=Qt.DisplayRole):
    return [tab.model.index(row, COLUMN_INDICES[name]).data(role) for row in range(tab.model.rowCount())]


def click_header(qtbot, tab, name):
    header = tab.view.horizontalHeader()
    qtbot.mouseClick(
        header.viewport(), Qt.LeftButton, pos=QPoint(header.sectionViewportPosition(COLUMN_INDICES[name]) + 20, 8)
    )


def test_header_click_sorts_by_score_and_keeps_selection(tab, session, analyse_table, cohort, qtbot):
    result = analyse_table(cohort, methods=METHODS, threshold=-100)
    by_evidence = get_cells(tab, "features")
    session.select(result.members_of(5))
    click_header(qtbot, tab, "score")
    assert result.interactions["score"].take(tab.model.listing.rows).is_monotonic_decreasing
    assert tab.by_score.isChecked()
    assert get_cells(tab, "features")[tab.view.currentIndex().row()] == by_evidence[5]
    click_header(qtbot, tab, "score")
    assert result.interactions["score"].take(tab.model.listing.rows).is_monotonic_increasing
    tab.by_evidence.click()
    assert get_cells(tab, "features") == by_evidence
    assert session.selection == result.members_of(5)


@pytest.mark.parametrize("order", ["features", "pattern", "q", "sign"])
def test_threaded_sort_matches_pandas(order, tab, analyse_table, cohort, qtbot, monkeypatch):
    table = analyse_table(cohort, methods=METHODS, threshold=-100).interactions
    monkeypatch.setattr(listing, "MAX_SYNCHRONOUS_ROWS", 0)
    with qtbot.waitSignal(tab.listing_builder.listed):
        tab.sort(order)
    if order == "features":
        expected = table.sort_values(["feature_1", "feature_2"], key=lambda names: names.str.casefold())
    else:
        expected = table.replace("", np.nan).sort_values(order, kind="stable")
    assert list(tab.model.listing.rows) == list(expected.index)


def test_threshold_filters_immediately_and_keeps_confirmed_rows(tab, session, analyse_table, cohort):
    analyse_table(cohort, methods=METHODS, threshold=-100)
    assert tab.model.rowCount() == 36
    session.change_settings(threshold=1000)
    assert 20 <= tab.model.rowCount() < 36
    assert get_cells(tab, "evidence")[0] == "✓ confirmed"
    assert tab.caption.text().startswith("No score reaches the threshold")


def test_confirmed_and_negative_rows_are_shaded(tab, analyse_table, cohort):
    analyse_table(cohort, methods=METHODS, threshold=-100)
    fills = [fill and fill.name() for fill in get_cells(tab, "features", Qt.BackgroundRole)]
    signs = get_cells(tab, "sign")
    assert fills[0] == theme.colors.confirmed_fill
    assert "−" in signs[1:]
    assert fills[1:] == [theme.colors.negative_fill if sign == "−" else None for sign in signs[1:]]


def test_look_alikes_are_indented_only_under_their_lead(tab, analyse_table, cohort):
    correlated = cohort["copper"] + np.random.default_rng(1).normal(0, 0.4, len(cohort))
    analyse_table(cohort.assign(twin=correlated), methods=METHODS)
    assert get_cells(tab, "evidence")[:2] == ["✓ confirmed", "≈ look-alike"]
    assert tab.model.get_row(1).is_under_lead
    tab.search.setText("twin")
    assert not tab.model.get_row(0).is_under_lead
    assert "look-alike of Ruminococcus × copper" in get_cells(tab, "features", Qt.ToolTipRole)[0]


def test_search_finds_rows_below_threshold_in_any_script(tab, analyse_table, cohort):
    analyse_table(cohort.rename(columns={"zinc": "亜鉛 (mg)", "iron": "Vitamin_B12"}), methods=METHODS, threshold=1000)
    tab.search.setText("亜鉛")
    assert tab.model.rowCount() == 8
    tab.search.setText("vitamin ｂ１２ × 亜鉛 (")
    assert get_cells(tab, "features") == ["亜鉛 (mg) × Vitamin_B12"]
    tab.search.setText("selenium")
    assert tab.caption.text().startswith("No row matches")


def test_large_sets_are_marked_as_untested(tab, analyse_table, cohort):
    analyse_table(cohort.iloc[:, -6:], methods=METHODS, order=4, trees=20, threshold=-100)
    patterns = zip(get_cells(tab, "features"), get_cells(tab, "pattern"), strict=True)
    assert {pattern for features, pattern in patterns if features.count("×") == 3} == {"untested"}


def test_copy_and_export_preserve_display_order(
    tab, analyse_table, wait_until_idle, cohort, qtbot, tmp_path, monkeypatch
):
    result = analyse_table(cohort.rename(columns={"copper": "=銅"}), methods=METHODS)
    tab.search.setText("銅")
    tab.by_score.click()
    scores = result.interactions["score"].take(tab.model.listing.rows).tolist()
    tab.view.selectAll()
    qtbot.keyClick(tab.view, Qt.Key_C, Qt.ControlModifier)
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: tmp_path / "list.csv")
    tab.export_button.click()
    wait_until_idle()
    copied = pd.read_csv(io.StringIO(QGuiApplication.clipboard().text()), sep="\t")
    for table in (copied, pd.read_csv(tmp_path / "list.csv")):
        assert table["score"].tolist() == pytest.approx(scores)
        assert ((table["feature_1"] == "'=銅") | (table["feature_2"] == "'=銅")).all()


def test_unconfirmed_patterns_are_qualified(tab, analyse_table, cohort):
    analyse_table(cohort, methods=METHODS, threshold=-100)
    confirmed, *others = filter(None, get_cells(tab, "pattern"))
    assert not confirmed.startswith("perhaps")
    assert others and all(pattern.startswith("perhaps ") for pattern in others)


def test_forest_only_run_hides_evidence_columns_and_sorts_by_score(tab, session, analyse_table, cohort):
    analyse_table(cohort, methods=("forest",))
    assert tab.view.isColumnHidden(COLUMN_INDICES["q"])
    assert (tab.by_evidence.isChecked(), tab.by_score.isChecked()) == (False, True)
    analyse_table(cohort, methods=METHODS)
    assert tab.view.columnWidth(COLUMN_INDICES["q"]) > 30
    assert (tab.by_evidence.isChecked(), tab.by_score.isChecked()) == (True, False)
