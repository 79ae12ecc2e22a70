import pandas as pd
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QAction, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QToolButton

from featint_gui.dialogs import standard as dialogs
from featint_gui.preferences import get_preferences, get_recent_studies
from featint_gui.theme import DARK, theme


def drop_files(window, *paths):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    window.dropEvent(QDropEvent(QPointF(), Qt.CopyAction, mime_data, Qt.LeftButton, Qt.NoModifier))


def find_action(window, text):
    return next(action for action in window.findChildren(QAction) if action.text().replace("&", "") == text)


@pytest.fixture
def cohort_file(cohort, tmp_path):
    cohort.to_csv(tmp_path / "cohort.csv")
    return tmp_path / "cohort.csv"


@pytest.fixture
def three_files(cohort, tmp_path):
    parts = {"bacteria": cohort.iloc[:, :4], "nutrients": cohort.iloc[::-1, 4:8], "clinic": cohort[["outcome"]]}
    for name, part in parts.items():
        part.to_csv(tmp_path / f"{name}.csv")
    return [tmp_path / f"{name}.csv" for name in parts]


@pytest.fixture
def click_run(window, wait_until_idle, qtbot):
    def click_run():
        qtbot.mouseClick(window.workspace.sidebar.run_button, Qt.LeftButton)
        wait_until_idle()

    return click_run


def test_open_run_select_and_export(
    window, session, wait_until_idle, click_run, qtbot, cohort, cohort_file, tmp_path, monkeypatch, failures
):
    workspace = window.workspace
    assert window.start_screen.isVisible()
    monkeypatch.setattr(dialogs, "ask_open_paths", lambda *question: [cohort_file])
    qtbot.mouseClick(window.start_screen.open_button, Qt.LeftButton)
    wait_until_idle()
    question = workspace.sidebar.question
    assert workspace.data.isVisible()
    assert (question.outcome.currentText(), question.event_level.currentText()) == ("outcome", "case")
    assert f"case (n = {(cohort['outcome'] == 'case').sum()})" in question.counts.text().replace("\xa0", " ")

    click_run()
    assert workspace.summary.isVisible()
    assert workspace.headline.title.text() == "1 interaction confirmed among 36 pairs in 240 patients"

    find_action(window, "Interactions").trigger()
    tab = workspace.interactions
    assert [tab.model.index(0, column).data() for column in (0, 1)] == ["✓ confirmed", "Ruminococcus × copper"]
    assert not workspace.detail.isVisible()
    qtbot.mouseClick(tab.view.viewport(), Qt.LeftButton, pos=tab.view.visualRect(tab.model.index(0, 1)).center())
    assert workspace.detail.isVisible()
    assert workspace.scores.view.selected_row == 0
    workspace.close_detail.click()
    assert not workspace.detail.isVisible()
    assert not tab.view.selectionModel().hasSelection()

    monkeypatch.setattr(dialogs, "ask_directory", lambda *question: tmp_path)
    for directory in ("FeatInt results", "FeatInt results 2"):
        find_action(window, "Export all results…").trigger()
        wait_until_idle()
        saved = pd.read_csv(tmp_path / directory / "interactions.csv")
        assert saved.loc[0, ["feature_1", "feature_2", "evidence"]].tolist() == ["Ruminococcus", "copper", "confirmed"]
        assert directory in window.status.message.text()
    assert get_recent_studies() == [(cohort_file,)]
    assert not failures


def test_every_public_table_runs(
    window, session, wait_until_idle, click_run, shared, get_message_boxes, answer_message_box, failures
):
    tables = [path for path in sorted((shared / "data/tables").iterdir()) if ".groups." not in path.name]
    assert len(tables) >= 10
    for path in tables:
        session.open_files([path])
        wait_until_idle()
        assert session.result is None
        click_run()
        if path.name == "uci_parkinsons.csv":  # about six recordings a person
            assert "more than one row" in answer_message_box("Yes")
        assert (failures, get_message_boxes()) == ([], []), path.name
        assert session.result.scored and session.result.findings and session.result.network, path.name
        assert f"{session.result.dataset.patient_count:,} patients" in window.workspace.headline.title.text()
        session.select(session.result.members_of(0))
        for index in range(window.workspace.tabs.count()):
            window.workspace.tabs.setCurrentIndex(index)
            window.repaint()
        assert window.workspace.interactions.model.rowCount() >= 20
        assert window.minimumSizeHint().width() <= 1366


def test_example_opens_with_outcome(window, session, wait_until_idle):
    window.start_screen.example_buttons["hay-fever"].click()
    wait_until_idle()
    assert "simulated" in window.windowTitle()
    assert window.workspace.sidebar.question.outcome.currentText() == "Hay fever"


def test_dropped_files_are_joined_and_offered_as_search_scope(window, session, wait_until_idle, click_run, three_files):
    drop_files(window, *three_files)
    wait_until_idle()
    options = window.workspace.sidebar.scope.options
    assert [option.text() for option in options] == ["All pairs", "bacteria × nutrients only"]
    options[1].click()
    click_run()
    assert session.result.headline == "1 interaction confirmed among 16 pairs in 240 patients"


def test_add_and_remove_file(window, session, wait_until_idle, click_run, answer_message_box, three_files):
    bacteria, nutrients, clinic = three_files
    drop_files(window, bacteria, clinic)
    wait_until_idle()
    click_run()
    drop_files(window, nutrients)
    answer_message_box("Add")
    assert "copper" in session.study.names
    assert window.workspace.headline.stale_banner.isVisible()

    window.workspace.sidebar.scope.options[1].click()
    session.change_settings(covariates=("zinc",))
    window.workspace.sidebar.files.findChildren(QToolButton)[-1].click()
    wait_until_idle()
    assert session.paths == (bacteria, clinic)
    assert (session.settings.outcome, session.settings.covariates, session.settings.between) == ("outcome", (), ())


def test_post_hoc_result_is_never_shown_as_confirmed(window, session, wait_until_idle, click_run, three_files):
    drop_files(window, *three_files)
    wait_until_idle()
    click_run()
    window.workspace.sidebar.scope.options[1].click()
    click_run()
    assert "q-values do not hold" in window.workspace.headline.title.text()
    assert "confirmed" not in window.workspace.headline.title.text()
    assert window.workspace.interactions.model.index(0, 0).data() == "? post hoc"
    assert "None counts as confirmed" in window.workspace.scores.caption.text()
    assert find_action(window, "Check in a second cohort…").isEnabled()


def test_invalid_input_shows_error_and_keeps_result(
    window, session, wait_until_idle, click_run, answer_message_box, cohort, tmp_path
):
    cohort.assign(site="Osaka", rare=["odd", *["usual"] * 239]).to_csv(tmp_path / "cohort.csv")
    window.open_files([tmp_path / "cohort.csv"])
    wait_until_idle()
    click_run()
    result = session.result

    (tmp_path / "empty.csv").touch()
    window.open_files([tmp_path / "empty.csv"])
    answer_message_box("Discard")
    assert "empty.csv" in answer_message_box("OK")
    for outcome, cause in {"site": "only one class", "rare": "only one patient", "sample": "is an id"}.items():
        session.change_settings(outcome=outcome)
        assert cause in window.workspace.sidebar.question.counts.text()
        click_run()
        assert cause in answer_message_box("OK")
    assert session.result is result
    assert window.workspace.headline.title.text() == result.headline


def test_unjoinable_files_keep_previous_result(
    window, session, wait_until_idle, click_run, answer_message_box, cohort, three_files
):
    drop_files(window, *three_files)
    wait_until_idle()
    click_run()
    result = session.result
    cohort.iloc[:, :4].rename(index=lambda sample: f"stool {int(sample[1:]) + 500}").to_csv(three_files[0])
    window.open_files(three_files)
    answer_message_box("Discard")
    assert window.workspace.data.isVisible()
    click_run()
    assert "share no sample ids" in answer_message_box("OK")
    assert session.result is result and session.is_stale


def test_unexpected_error_is_logged_without_patient_values(
    window, session, wait_until_idle, answer_message_box, home_directory
):
    def raise_error(progress):
        patient = "Yamada Hanako"
        try:
            float(patient)
        except ValueError as error:
            raise KeyError(patient, 123.456) from error

    session.run_job("Failing", raise_error, print)
    wait_until_idle()
    assert "Yamada" not in answer_message_box("Close")
    log = (home_directory / "errors.log").read_text(encoding="utf-8")
    assert "KeyError" in log and "ValueError" in log and "in raise_error" in log
    assert "Yamada" not in log and "123.456" not in log


def test_theme_is_applied_and_persisted(window, qtbot):
    find_action(window, "Dark").trigger()
    assert theme.colors == DARK
    qtbot.waitUntil(window.updatesEnabled)
    assert window.grab().toImage().pixelColor(5, 300).lightness() < 60
    assert get_preferences().value("theme") == "dark"


def test_every_control_has_tooltip(window, session, wait_until_idle, three_files):
    drop_files(window, *three_files)
    wait_until_idle()
    workspace = window.workspace
    for part in (window.start_screen, workspace.sidebar, workspace.scores, workspace.interactions):
        for kind in (QAbstractButton, QComboBox, QAbstractSpinBox):
            for control in part.findChildren(kind):
                is_qt_internal = control.parent().inherits("QLineEdit") or control.parent().inherits("QTableView")
                assert is_qt_internal or control.toolTip() or control.parent().toolTip(), control


def test_closed_window_opens_no_dialog(window, session, get_message_boxes):
    window.close()
    session.failed.emit(RuntimeError())
    assert not get_message_boxes()
