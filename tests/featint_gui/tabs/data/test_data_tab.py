import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QPushButton, QWidget

from featint_gui.tabs.data import DataTab
from featint_gui.tabs.data.columns import MISSING, NOTES, ROLE


@pytest.fixture
def tab(qtbot, session):
    tab = DataTab(session)
    qtbot.addWidget(tab)
    tab.show()
    return tab


@pytest.fixture
def wait_for_review(qtbot, tab, wait_until_idle):
    def wait_for_review():
        wait_until_idle()
        qtbot.waitUntil(lambda: not tab.review_task.is_running)
        qtbot.wait(1)  # new widgets are shown by the event loop

    return wait_for_review


@pytest.fixture
def loaded_study(tmp_path, session, wait_for_review):
    """A simulated clinic sheet, and a table of taxa in which one id is spelt differently."""
    rng = np.random.default_rng(0)
    ids = [f"P{row:02d}" for row in range(40)]
    clinic = pd.DataFrame({"outcome": ["ill", "well", "ill", "well", "QC"] * 8, "age": rng.integers(20, 80, 40)}, ids)
    clinic = clinic.assign(
        sick=(clinic["outcome"] == "ill") * 1, crp=[np.nan, 999, *rng.random(38)], kcal=np.arange(900, 2900, 50)
    )
    taxa = [f"k__Bacteria;p__P{number % 2};c__C{number}" for number in range(4)]
    clinic.to_csv(tmp_path / "clinic.csv", index_label="id")
    pd.DataFrame(rng.poisson(9, (4, 40)), taxa, ["p00", *ids[1:]]).to_csv(tmp_path / "gut.tsv", sep="\t")
    session.open_files([tmp_path / "clinic.csv", tmp_path / "gut.tsv"])
    wait_for_review()


def click_button(parent, text):
    next(b for b in parent.findChildren(QPushButton) if b.text() == text and b.isVisibleTo(parent)).click()


def find_control(page, name, number=0):
    QApplication.processEvents()  # widgets added to a visible page appear in the next event loop iteration
    return [matches for matches in page.findChildren(QWidget, name) if matches.isVisibleTo(page)][number]


def select_option(box, text):
    box.setCurrentText(text)
    assert box.currentText() == text
    box.activated.emit(box.currentIndex())


def test_each_warning_action_resolves_it(tab, session, loaded_study, wait_for_review, failures):
    assert "41 rows read" in tab.count.text()
    assert "39 samples analysed" in tab.count.text()
    for action_text in "Match them", "Leave it out", "Ignore it":
        click_button(tab, action_text)
        wait_for_review()
    assert tab.count.text().startswith("40 rows read  →  8 in a class you left out  →  32 samples analysed")
    assert (session.settings.ignore, failures) == (("sick",), [])
    assert "1 missing value in 1 feature imputed" in tab.notes.toPlainText()


def test_samples_and_classes_can_be_excluded_and_restored(tab, session, loaded_study, wait_for_review):
    preview = tab.preview
    cells = [preview.model.index(1, column).data() for column in range(preview.model.columnCount())]
    assert cells[0] == "well" and "999" in cells
    preview.view.selectRow(2)
    preview.exclude_button.click()
    wait_for_review()
    assert "left out by you" in preview.model.index(2, 0).data(Qt.ItemDataRole.ToolTipRole)
    preview.restore_button.click()
    preview.class_menu.list_classes()
    next(action for action in preview.class_menu.actions() if action.text() == "QC (8)").trigger()
    assert (session.settings.leave_out_samples, session.settings.leave_out_classes) == ((), ("QC",))


def test_edit_applies_to_all_selected_columns(tab, session, loaded_study, wait_for_review, qtbot, failures):
    page = tab.columns
    tab.pages.setCurrentWidget(page)
    page.search.setText("GUT")
    page.view.selectAll()
    select_option(page.role, "Ignore")
    wait_for_review()
    assert len(session.settings.ignore) == 4
    assert [page.model.index(3, field).data()[:9] for field in (ROLE, NOTES)] == ["Ignore", "Set aside"]
    select_option(page.role, "Outcome")
    assert "Only one column" in failures.pop().cause

    page.search.setText("crp")
    page.view.selectAll()
    qtbot.keyClicks(page.codes, "999\r")
    assert page.model.index(0, MISSING).data() == "3"
    page.log.click()
    select_option(page.role, "Adjust for")
    assert (session.settings.log, session.settings.covariates) == (("crp",), ("crp",))
    select_option(page.type, "Category")
    assert session.settings.types == {"crp": "category"}


def test_changed_reading_option_reloads_file(tab, session, loaded_study, wait_for_review):
    tab.pages.setCurrentWidget(tab.files)
    assert find_control(tab.files, "encoding").currentText() == "UTF-8"
    assert find_control(tab.files, "orientation", 1).currentText() == "Columns"
    select_option(find_control(tab.files, "orientation", 1), "Rows")
    wait_for_review()
    assert "share no sample ids" in session.study.problem.cause
    click_button(tab.files, "Guess again")
    wait_for_review()
    assert session.study.problem is None


def test_preparation_is_chosen_per_block(tab, session, loaded_study, wait_for_review):
    tab.pages.setCurrentWidget(tab.preparation)
    wait_for_review()
    select_option(find_control(tab.preparation, "rank"), "Phylum")
    select_option(find_control(tab.preparation, "energy"), "kcal")
    click_button(tab.preparation, "Move down")
    click_button(tab.preparation, "Use this order")
    wait_for_review()
    settings = session.settings
    assert (settings.rank, settings.energy) == ({"gut": "phylum"}, {"clinic": "kcal"})
    assert settings.outcome_order == ("QC", "ill", "well")
    assert "2 fewer at one taxonomic rank" in tab.count.text()


def test_every_page_paints_with_a_study_and_without(tab, session, loaded_study, wait_for_review, failures):
    for _ in range(2):
        for page in range(tab.pages.count()):
            tab.pages.setCurrentIndex(page)
            assert not tab.grab().isNull()
        session.open_study(None)
        wait_for_review()
    assert (tab.count.text(), tab.preview.model.rowCount(), failures) == ("", 0, [])


def test_another_sheet_is_joined_from_the_files_page(tab, session, wait_for_review, tmp_path, failures):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for sheet, name in ("Clinic", "age"), ("Diet", "zinc"):
            pd.DataFrame({"id": ["P1", "P2", "P3"], name: [40, 50, 45]}).to_excel(book, sheet_name=sheet, index=False)
    session.open_files([tmp_path / "book.xlsx"])
    wait_for_review()
    tab.pages.setCurrentWidget(tab.files)
    select_option(find_control(tab.files, "more_sheets"), "Diet")
    wait_for_review()
    assert (session.study.blocks, failures) == ({"age": "Clinic", "zinc": "Diet"}, [])
    click_button(tab.files, "Guess again")
    wait_for_review()
    assert session.study.names == ("age",)


def test_proposed_split_is_shown_and_can_be_changed(tab, session, shared, wait_for_review, qtbot, failures):
    session.open_files([shared / "data/tables/gut_diet_bmi_combo2011.csv"])
    wait_for_review()
    assert "“taxa” (87 columns), “nutrients” (2 columns)" in tab.notes.toPlainText()
    session.change_settings(log=("nutrients",))
    page = tab.columns
    tab.pages.setCurrentWidget(page)
    page.search.setText("nutrients")
    page.view.selectAll()
    assert (page.model.names, page.block.text()) == (["calorie_intake", "fat_intake"], "nutrients")
    page.block.selectAll()
    qtbot.keyClicks(page.block, "diet\r")
    wait_for_review()
    assert session.settings.blocks == {"calorie_intake": "diet", "fat_intake": "diet"}
    assert (session.settings.log, failures) == (("diet",), [])
    assert "“diet” (2 columns)" in tab.notes.toPlainText()
