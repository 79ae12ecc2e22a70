"""The first-use workflow, from opening files to the first result."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QPushButton, QRadioButton

from featint_gui.preferences import get_preferences
from featint_gui.sidebar.narrowing import NarrowingDialog
from featint_gui.widgets.basic import resize_within_screen

IDS = pd.Index([f"S{index:02}" for index in range(36)], name="sample")


@pytest.fixture
def open_files(window, session, wait_until_idle, qtbot):
    def open_files(*paths):
        session.open_files(paths)
        wait_until_idle()
        qtbot.waitUntil(lambda: not window.workspace.data.review_task.is_running)
        qtbot.wait(10)
        return window.workspace

    return open_files


@pytest.fixture
def microbiome(tmp_path):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(
        rng.poisson(30, (20, 36)), pd.Index([f"Otu{index:03}" for index in range(20)], name="#OTU ID"), IDS
    )
    counts.to_csv(tmp_path / "trial_otus.tsv", sep="\t")
    metadata = {
        "barcode": [f"ACGT{'ACGT'[index % 4]}" for index in range(36)],
        "site": ["gut", "palm", "tongue"] * 12,
        "antibiotics": rng.choice(["yes", "no"], 36),
        "year": rng.integers(2008, 2011, 36),
        "month": rng.integers(1, 13, 36),
    }
    pd.DataFrame(metadata, IDS).to_csv(tmp_path / "trial_clinic.csv")
    return tmp_path / "trial_otus.tsv", tmp_path / "trial_clinic.csv"


def find_buttons(widget):
    return {button.text(): button for button in widget.findChildren(QPushButton) if button.isVisible()}


def test_clinical_columns_come_first_and_file_prefix_is_removed(open_files, microbiome, tmp_path):
    workspace = open_files(*microbiome)
    model = workspace.data.preview.model
    assert [model.headerData(index, Qt.Orientation.Horizontal) for index in (1, 5)] == ["site", "Otu000"]
    assert workspace.sidebar.scope.options[1].text() == "otus × clinic only"
    assert get_preferences().value("folder") == str(tmp_path)


def test_run_without_outcome_opens_outcome_picker(open_files, microbiome, get_message_boxes):
    sidebar = open_files(*microbiome).sidebar
    sidebar.run_button.click()
    names = sidebar.question.outcome.list
    assert names.isVisible() and not get_message_boxes()
    assert (names.matches[0], names.matches[-1]) == ("site", "barcode")
    QApplication.activePopupWidget().hide()


def test_date_parts_and_missing_taxonomy_are_flagged(open_files, microbiome, session):
    buttons = find_buttons(open_files(*microbiome).data)
    assert "Add a taxonomy…" in buttons
    buttons["Ignore them"].click()
    assert session.settings.ignore == ("year", "month")


def test_class_menu_restricts_outcome_to_two_classes(open_files, microbiome, session, wait_until_idle):
    workspace = open_files(*microbiome)
    session.change_settings(outcome="site", methods=("evidence",), independent=True)
    menu = find_buttons(workspace.sidebar)["Classes"].menu()
    menu.aboutToShow.emit()
    menu.actions()[1].trigger()
    session.change_settings(event="gut")
    session.run()
    wait_until_idle()
    assert workspace.headline.context.text().endswith("site: gut against tongue")


def test_legend_sheet_supplies_feature_names(open_files, session, wait_until_idle, tmp_path):
    codes, labels = ["M1", "M2", "M3", "M4"], ["Citrate", "Alanine", "Urea", "Valine"]
    with pd.ExcelWriter(tmp_path / "nmr.xlsx") as workbook:
        pd.DataFrame(np.random.default_rng(0).random((36, 4)), IDS, codes).to_excel(workbook, sheet_name="Data")
        pd.DataFrame({"Name": codes, "Label": labels}).to_excel(workbook, sheet_name="Peak", index=False)
    find_buttons(open_files(tmp_path / "nmr.xlsx").data)["Use these names"].click()
    wait_until_idle()
    assert list(session.study.names) == labels


def test_single_table_is_split_into_two_feature_sets(open_files, session, wait_until_idle, cohort, tmp_path, qtbot):
    cohort.to_csv(tmp_path / "all.csv")
    scope = open_files(tmp_path / "all.csv").sidebar.scope
    assert not any(option.isVisible() for option in scope.findChildren(QRadioButton))
    scope.narrow_search()
    wait_until_idle()
    dialog = scope.findChild(NarrowingDialog)
    for row, modifier in (0, Qt.KeyboardModifier.NoModifier), (3, Qt.KeyboardModifier.ShiftModifier):
        dialog.between.view.selectRow(row)
        qtbot.keyClick(dialog.between.search, Qt.Key.Key_Return, modifier)
    find_buttons(dialog)["Tick all the others"].click()
    dialog.apply_button.click()
    assert session.settings.between == ("Ruminococcus", "Blautia", "Dorea", "Prevotella")
    assert session.settings.against == ("copper", "zinc", "iron", "fibre", "age")


def test_detail_pane_replaces_sidebar_on_small_screen(window, session, analyse_table, cohort, qtbot):
    window.resize(910, 480)
    result, workspace = analyse_table(cohort, methods=("evidence",)), window.workspace
    session.select(result.members_of(0))
    qtbot.wait(30)
    assert window.width() == 910 and window.height() == 480
    assert not workspace.sidebar.isVisible() and workspace.detail.width() >= 300
    workspace.close_detail.click()
    assert workspace.sidebar.isVisible()


def test_dialog_fits_screen(qtbot):
    qtbot.addWidget(dialog := QDialog())
    resize_within_screen(dialog, 300, 9000)
    assert dialog.width() == 300 and dialog.height() < dialog.screen().availableSize().height()


def test_two_subjects_are_counted_and_yield_no_leads(
    open_files, session, wait_until_idle, cohort, tmp_path, answer_message_box, qtbot
):
    cohort.head(40).assign(subject=["subject-1", "subject-2"] * 20).to_csv(tmp_path / "visits.csv")
    workspace = open_files(tmp_path / "visits.csv")
    session.change_settings(methods=("evidence",))
    workspace.sidebar.run_button.click()
    wait_until_idle()
    assert "that makes 2 patients" in answer_message_box("Yes")
    qtbot.waitUntil(lambda: workspace.summary.overview is not None)
    assert workspace.summary.overview["leads"] == []
    assert "only 2 patients" in workspace.summary.overview["main_effects_text"]
