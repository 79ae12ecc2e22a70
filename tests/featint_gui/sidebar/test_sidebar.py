import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from engine.io.dataframes import create_study
from engine.settings import Settings
from engine.settings.data import DataSettings
from featint_gui.session import UNRESTRICTED_SEARCH
from featint_gui.sidebar import Sidebar
from featint_gui.sidebar.narrowing import NarrowingDialog


@pytest.fixture
def sidebar(qtbot, session, cohort):
    sidebar = Sidebar(session)
    list(sidebar.build())
    qtbot.addWidget(sidebar)
    sidebar.show()
    session.change_settings(methods=("evidence",))
    session.open_study(create_study(cohort), "outcome")
    return sidebar


@pytest.fixture
def pick_name(qtbot):
    def pick_name(names, text):
        names.search.clear()
        qtbot.keyClicks(names.search, text)
        qtbot.keyClick(names.search, Qt.Key_Return)

    return pick_name


@pytest.fixture
def dialog(sidebar, session, wait_until_idle):
    session.request_narrowing()
    wait_until_idle()
    return sidebar.findChild(NarrowingDialog)


def test_every_method_setting_has_control(sidebar):
    assert set(Settings.model_fields) - set(DataSettings.model_fields) - set(UNRESTRICTED_SEARCH) <= set(
        sidebar.parameters.controls
    )


@pytest.mark.parametrize(
    ("name", "typed", "value"), [("threshold", "2,5", 2.5), ("threshold", "-1.25", -1.25), ("trees", "5,000", 5000)]
)
def test_number_box_parses_separators(name, typed, value, sidebar, session, qtbot):
    box = sidebar.parameters.controls[name].widget
    box.selectAll()
    qtbot.keyClicks(box, typed)
    qtbot.keyClick(box, Qt.Key_Return)
    assert getattr(session.settings, name) == value


def test_uncommitted_number_is_used_in_run(sidebar, session, wait_until_idle, qtbot):
    box = sidebar.parameters.controls["seed"].widget
    box.selectAll()
    qtbot.keyClicks(box, "42")
    sidebar.run_button.click()
    wait_until_idle()
    assert session.result.settings.seed == 42


def test_narrowing_warns_only_post_hoc(sidebar, session, wait_until_idle):
    session.change_settings(involving="zinc")
    sidebar.run_button.click()
    wait_until_idle()
    assert not sidebar.warning.isVisible()
    session.change_settings(involving="copper")
    assert sidebar.warning.isVisible()


def test_ignoring_most_features_warns_but_log_transform_does_not(sidebar, session, wait_until_idle):
    sidebar.run_button.click()
    wait_until_idle()
    session.change_settings(log=("zinc",))
    assert not sidebar.warning.isVisible()
    session.change_settings(log=(), ignore=session.result.dataset.features.names[2:])
    assert sidebar.warning.isVisible()


def test_ambiguous_event_is_unset_and_prompts(sidebar, session, wait_until_idle, answer_message_box, cohort):
    session.open_study(create_study(cohort.assign(outcome=["CD", "UC", "UC", "healthy"] * 60)), "outcome")
    assert sidebar.question.event_level.currentIndex() == -1
    sidebar.run_button.click()
    wait_until_idle()
    assert session.result is None
    assert "is the event" in answer_message_box("UC")
    assert session.result.dataset.outcome.event == sidebar.question.event_level.currentText() == "UC"


def test_stepping_skips_invalid_value_and_reaches_automatic(sidebar, session, failures):
    controls = sidebar.parameters.controls
    controls["shuffles"].widget.stepUp()
    controls["threads"].widget.stepDown()
    assert (session.settings.shuffles, session.settings.threads, failures) == (2, None, [])
    sidebar.parameters.reset_button.click()
    assert session.settings == Settings(outcome="outcome")
    assert controls["shuffles"].widget.text() == "0"


def test_wheel_does_not_change_unfocused_control(sidebar, session):
    wheel = QWheelEvent(
        QPointF(), QPointF(), QPoint(), QPoint(0, 120), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    )
    QApplication.sendEvent(sidebar.parameters.controls["order"].widget, wheel)
    assert session.settings.order == 2


def test_changing_outcome_resets_event_and_removes_covariate(sidebar, session, pick_name):
    question = sidebar.question
    session.change_settings(event="control")
    question.covariates.showPopup()
    pick_name(question.covariates.list, "AGE")
    pick_name(question.covariates.list, "fib")
    assert session.settings.covariates == ("age", "fibre")
    question.outcome.showPopup()
    pick_name(question.outcome.list, "age")
    assert (session.settings.outcome, session.settings.event, session.settings.covariates) == ("age", None, ("fibre",))
    assert question.kind.currentText() == "A number"
    assert not question.event_level.isVisible()


@pytest.mark.parametrize(("reply", "patient_count"), [("Yes", 80), ("No", 240), ("Cancel", None)])
def test_repeated_subjects_prompt(reply, patient_count, sidebar, session, wait_until_idle, answer_message_box, cohort):
    visits = cohort.assign(patient_id=[f"P{number:02}" for number in np.arange(240) // 3])
    session.open_study(create_study(visits), "outcome")
    sidebar.run_button.click()
    wait_until_idle()
    assert session.result is None
    assert "patient_id" in answer_message_box(reply)
    assert (session.result and session.result.dataset.patient_count) == patient_count


@pytest.mark.parametrize(("reply", "is_feature"), [("Ignore", False), ("Keep", True)])
def test_target_leakage_prompts_once(
    reply, is_feature, sidebar, session, wait_until_idle, answer_message_box, get_message_boxes, cohort
):
    weight = np.where(cohort["outcome"] == "case", 2000, 3000) + np.arange(240) * 1.5
    session.open_study(create_study(cohort.assign(bwt=weight)), "outcome")
    sidebar.run_button.click()
    wait_until_idle()
    assert "bwt" in answer_message_box(reply)
    assert ("bwt" in session.result.dataset.features.names) == is_feature
    sidebar.run_button.click()
    wait_until_idle()
    assert not get_message_boxes()


@pytest.mark.parametrize(("reply", "patient_count"), [("Yes", 220), ("No", 240)])
def test_quality_controls_prompt(reply, patient_count, sidebar, session, wait_until_idle, answer_message_box, cohort):
    cohort.iloc[:20, -1] = "QC"
    session.open_study(create_study(cohort), "outcome")
    sidebar.run_button.click()
    wait_until_idle()
    assert "QC" in answer_message_box(reply)
    assert session.result.dataset.patient_count == patient_count


def test_narrowing_to_two_sets(dialog, session, pick_name):
    assert not dialog.apply_button.isEnabled()
    pick_name(dialog.between, "rumino")
    pick_name(dialog.between, "dorea")
    pick_name(dialog.against, "copper")
    assert dialog.count_label.text() == "2 of 36 pairs"
    dialog.apply_button.click()
    assert (session.settings.between, session.settings.against) == (("Ruminococcus", "Dorea"), ("copper",))


def test_narrowing_to_one_feature_is_reversible(dialog, sidebar, session, pick_name):
    dialog.mode_tabs.setCurrentIndex(1)
    pick_name(dialog.involving, "zinc")
    dialog.apply_button.click()
    assert [option.text() for option in sidebar.scope.options if option.isChecked()] == ["Pairs with zinc"]
    sidebar.scope.options[0].click()
    assert session.settings.involving is None


def test_narrowing_to_named_pairs(dialog, sidebar, session, wait_until_idle, pick_name):
    dialog.mode_tabs.setCurrentIndex(2)
    pick_name(dialog.first, "rumino")
    for partner in ("zinc", "copper"):
        pick_name(dialog.second, partner)
        dialog.add_pair.click()
    dialog.pair_list.setCurrentRow(0)
    dialog.remove_pair.click()
    dialog.apply_button.click()
    sidebar.run_button.click()
    wait_until_idle()
    assert session.result.headline == "1 interaction confirmed among 1 pair in 240 patients"
