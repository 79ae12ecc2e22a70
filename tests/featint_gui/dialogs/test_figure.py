import pandas as pd
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QMessageBox

from engine.reporting.figures.bar_chart import Bar, BarChart
from engine.reporting.figures.layers import Axis
from engine.reporting.figures.spec import Caption, FigureSpec
from featint_gui.dialogs import standard as dialogs
from featint_gui.dialogs.figure import FigureDialog
from featint_gui.dialogs.figure_options import FigureOptions
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.preferences import get_preferences
from featint_gui.session import Session


@pytest.fixture
def button(show_widget):
    bars = BarChart(6, lambda index: Bar([f"feature {index}"], index, "accent"), Axis(0, 5, "Forest score"))
    scores = FigureSpec("Forest scores", bars, lambda: pd.DataFrame({"score": range(6)}))
    text = FigureSpec("2 × 2 table, =SUM(A1) × <b>x</b>", Caption("word " * 200), pd.DataFrame)
    return show_widget(FigureButton(lambda: [scores, None, text]), 100, 30)


@pytest.fixture
def open_dialog(button, tmp_path, monkeypatch):
    monkeypatch.setattr(dialogs, "ask_save_path", lambda parent, title, name, kinds: tmp_path / name)

    def open_dialog():
        button.save()
        return button.findChildren(FigureDialog)[-1]

    return open_dialog


def enter_text(qtbot, box, text):
    box.selectAll()
    qtbot.keyClicks(box, text)


def test_a_figure_is_saved_by_keyboard_with_its_numbers_and_the_choices_are_kept(qtbot, button, open_dialog, tmp_path):
    button.menu().popup(button.pos())
    qtbot.keyClick(button.menu(), Qt.Key_S)
    dialog = QApplication.activeModalWidget()
    qtbot.waitUntil(lambda: dialog.preview.image is not None)
    qtbot.keyClicks(dialog.format, "T")
    qtbot.keyClick(dialog.preset, Qt.Key_Down)
    assert dialog.width_box.value() == 175
    enter_text(qtbot, dialog.width_box, "101,6")
    enter_text(qtbot, dialog.dpi, "300")
    assert dialog.preset.currentText() == "Other"
    qtbot.waitUntil(lambda: "1,200 ×" in dialog.size_label.text())
    with qtbot.waitSignal(dialog.saved):
        qtbot.keyClick(dialog.dpi, Qt.Key_Return)
    with Image.open(tmp_path / "Forest scores.tif") as image:
        assert image.width == 1200
    assert len(pd.read_csv(tmp_path / "Forest scores tif numbers.csv")) == 6
    assert open_dialog().options == FigureOptions("TIFF", 101.6, None, 300)


def test_too_large_a_figure_is_refused_until_it_is_put_right(qtbot, open_dialog):
    dialog = open_dialog()
    dialog.format.setCurrentText("PNG")
    enter_text(qtbot, dialog.dpi, "60000")
    assert "60,000 dpi is too large" in dialog.error_label.text() and not dialog.save.isEnabled()
    dialog.format.setCurrentText("SVG")
    assert dialog.error_label.isHidden() and dialog.save.isEnabled()


def test_a_file_that_cannot_be_written_is_explained_and_another_can_be_chosen(
    qtbot, open_dialog, tmp_path, monkeypatch
):
    dialog = open_dialog()
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: tmp_path / "gone" / "chart.pdf")
    dialog.save.click()
    qtbot.waitUntil(dialog.error_label.isVisible)
    assert "chart.pdf cannot be written" in dialog.error_label.text()
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: tmp_path / "Figure 1.2")
    dialog.with_numbers.setChecked(False)
    with qtbot.waitSignal(dialog.saved):
        dialog.save.click()
    assert [path.name for path in tmp_path.glob("Figure*")] == ["Figure 1.2.pdf"]


def test_each_chart_can_be_copied(qtbot, button):
    button.menu().aboutToShow.emit()
    _, _, second = button.menu().actions()
    assert second.text() == "Copy: 2 × 2 table, =SUM(A1) × <b>x</b>"
    with qtbot.waitSignal(QGuiApplication.clipboard().dataChanged):
        second.trigger()
    image = QGuiApplication.clipboard().image()
    assert image.width() == round(85 / 25.4 * 300) and image.pixelColor(0, 0).name() == "#ffffff"
    QGuiApplication.clipboard().clear()


@pytest.mark.parametrize(
    "stored", ["{", "[1]", '{"width": "wide"}', '{"width": 1e9}', '{"format": []}', '{"dpi": "x"}']
)
def test_damaged_preferences_give_the_defaults(stored):
    get_preferences().setValue("figure", stored)
    assert FigureOptions.load() == FigureOptions()


@pytest.mark.parametrize(("typed", "there"), [("a.pdf", "a pdf numbers.csv"), ("a 1.2", "a 1.2.pdf")])
def test_a_file_that_was_not_named_is_replaced_only_after_asking(
    qtbot, open_dialog, tmp_path, monkeypatch, typed, there
):
    dialog = open_dialog()
    (tmp_path / there).write_text("mine")
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: tmp_path / typed)
    dialog.save.click()
    question = dialog.findChild(QMessageBox)
    assert there in question.text() and dialog.save.isEnabled() and (tmp_path / there).read_text() == "mine"
    with qtbot.waitSignal(dialog.saved):
        next(answer for answer in question.buttons() if answer.text() == "Replace").click()
    assert (tmp_path / there).read_bytes() != b"mine"


def test_too_low_a_figure_is_refused_once_it_is_measured(qtbot, open_dialog):
    dialog = open_dialog()
    dialog.figure_selector.setCurrentIndex(1)
    dialog.auto_height.setChecked(False)
    dialog.height_box.setValue(30)
    qtbot.waitUntil(dialog.error_label.isVisible)
    assert "needs a height" in dialog.error_label.text() and not dialog.save.isEnabled()
    dialog.auto_height.setChecked(True)
    qtbot.waitUntil(lambda: dialog.height_box.value() > 30)
    assert dialog.save.isEnabled()


def test_source_of_the_study_is_never_replaced(button, open_dialog, tmp_path, monkeypatch):
    source = tmp_path / "a pdf numbers.csv"
    source.write_text("mine")
    Session(button)
    monkeypatch.setattr(Session, "paths", [source])
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: tmp_path / "a.pdf")
    dialog = open_dialog()
    dialog.save.click()
    assert "is a source of the open study" in dialog.error_label.text()
    assert dialog.findChild(QMessageBox) is None and source.read_text() == "mine"
