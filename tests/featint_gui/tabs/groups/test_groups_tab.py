import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from engine.reporting.figures.export import fit_page, render_image
from featint_gui.sidebar.parameters import ParameterPanel
from featint_gui.tabs.groups import GroupsTab
from featint_gui.tabs.groups.editor import GroupEditor

GROUPS = {"Blautia": ("gut", "<b>both</b>"), "Dorea": "gut", "zinc": ("diet", "<b>both</b>"), "iron": "diet"}


@pytest.fixture
def tab(session, show_widget):
    return show_widget(GroupsTab(session), 1076, 580)


@pytest.fixture
def run_lasso(analyse_table, cohort):
    score = cohort["zinc"] - 2 * cohort["Blautia"] + np.random.default_rng(1).standard_normal(len(cohort))
    table = cohort.assign(outcome=score, twin=cohort["age"] + 0.1 * cohort["iron"])
    return lambda **chosen: analyse_table(table, **{"methods": ("lasso",), "groups": GROUPS} | chosen)


def test_a_group_opens_to_its_signed_coefficients(tab, run_lasso):
    result = run_lasso(groups={"Blautia": "gut", "Dorea": "gut"})
    model = tab.table.model()
    assert (tab.group_name.text(), model.index(0, 0).data(), model.index(0, 1).data()[0]) == ("gut", "Blautia", "−")
    tab.groups.row_activated.emit(1)
    assert (model.rowCount(), model.index(0, 0).data(), model.index(0, 1).data()[0]) == (1, "zinc", "+")
    assert tab.features.figure.get_table()["coefficient"][0] == result.coefficients["coefficient"][2]


def test_the_marker_previews_until_its_lambda_is_taken(tab, run_lasso, session, qtbot):
    result = run_lasso()
    tab.grab()
    qtbot.mouseClick(tab.curve.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(1, 80))
    assert "keeps none" in tab.headline.text() and "so strict" in tab.why_empty.text() and tab.why_empty.isVisible()
    for _ in range(3):
        qtbot.keyClick(tab.path, Qt.Key.Key_Right)
    assert tab.groups.figure.get_table()["lambda"].iloc[0] == result.lasso.lambdas[3] and session.result is result
    assert f"still use {result.lasso.lam:g}" in tab.bar.state.text()

    tab.bar.use_button.click()
    assert session.result.lasso.lam == session.settings.lam == result.lasso.lambdas[3]
    assert not session.is_stale and not tab.bar.use_button.isVisible()


def test_resampling_is_added_on_request_and_every_chart_can_be_printed(tab, run_lasso, session, wait_until_idle):
    assert run_lasso().lasso.stability is None
    tab.resample_button.click()
    wait_until_idle()
    result = session.result
    assert result.settings.resamples == result.lasso.stability.resamples == 100 and not session.is_stale
    assert tab.stability.isVisible() and not tab.resample_button.isVisible()
    assert len(tab.figure.figures) == 6
    for figure in tab.figure.figures:
        assert np.min(render_image(figure, fit_page(figure, 85, 72))) < 128 and len(figure.get_table())


def test_groups_made_from_the_outcome_show_no_curve_and_cannot_be_edited_into_foreknown_ones(
    tab, analyse_table, cohort, wait_until_idle
):
    analyse_table(cohort, methods=("evidence", "lasso"), group_by="pairs")
    assert tab.group_name.text() == "Ruminococcus × copper" and tab.warning.isVisible()
    assert not tab.curve.isVisible() and not tab.resample_button.isVisible()
    tab.edit_button.click()
    wait_until_idle()
    assert not any(tab.findChild(GroupEditor).model.groups.values())


def test_editing_starts_from_the_clusters_and_reaches_the_next_run(tab, run_lasso, session, wait_until_idle):
    (cluster,) = run_lasso(groups={}).lasso.memberships()["twin"]
    tab.edit_button.click()
    wait_until_idle()
    editor = tab.findChild(GroupEditor)
    editor.search.setText("IA")
    editor.table.selectAll()
    editor.name.setEditText("gut")
    editor.move_button.click()
    editor.search.setText("zinc")
    editor.model.setData(editor.model.index(0, 1), "gut; metals ;")
    editor.save_button.click()
    assert session.is_stale
    session.run()
    wait_until_idle()
    expected = {"age": (cluster,), "twin": (cluster,), "Blautia": ("gut",), "zinc": ("gut", "metals")}
    assert session.result.lasso.memberships() == expected


def test_forgetting_the_edits_brings_the_clusters_back_after_all_was_ungrouped(
    tab, run_lasso, session, wait_until_idle
):
    run_lasso(groups={})
    tab.edit_button.click()
    wait_until_idle()
    editor = tab.findChild(GroupEditor)
    editor.table.selectAll()
    editor.ungroup_button.click()
    editor.save_button.click()
    assert session.is_stale
    tab.edit_button.click()
    wait_until_idle()
    tab.findChildren(GroupEditor)[-1].reset_button.click()
    assert not session.is_stale


def test_what_qualifies_the_fit_is_said_beside_it(tab, run_lasso):
    run_lasso(group_by="none")
    assert tab.warning.isVisible() and "were not used" in tab.warning.text()


def test_lambda_is_typed_in_any_spelling_or_left_automatic(session, show_widget, qtbot):
    box = show_widget(ParameterPanel(session), 290, 400).controls["lam"].widget
    assert box.text() == "Automatic"
    for typed, expected in (("0,00002", 2e-5), ("3e-7", 3e-7), ("-1", 3e-7), ("auto", None), ("120", 120), ("0", None)):
        box.selectAll()
        qtbot.keyClicks(box, typed)
        qtbot.keyClick(box, Qt.Key.Key_Return)
        assert session.settings.lam == expected
