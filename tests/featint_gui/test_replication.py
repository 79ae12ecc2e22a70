import pandas as pd
import pytest
from PySide6.QtWidgets import QLabel

from engine.examples.tables import PLANTED_PAIR, simulate_hay_fever
from featint_gui.dialogs import standard as dialogs
from featint_gui.replication import ReplicationDialog


def simulate_cohort(seed):
    return simulate_hay_fever(seed=seed)[[*PLANTED_PAIR, "Age", "Fat (g)", "Hay fever"]]


def get_text(dialog):
    return "\n".join(label.text() for label in dialog.page.widget().findChildren(QLabel))


@pytest.fixture
def dialog(analyse_table, session):
    analyse_table(simulate_cohort(0), "Hay fever", methods=["evidence"])
    dialog = ReplicationDialog(session)
    dialog.open()
    yield dialog
    dialog.reject()


@pytest.fixture
def check_cohort(qtbot, dialog, tmp_path, monkeypatch):
    def check_cohort(table):
        table.to_csv(tmp_path / "second.csv")
        monkeypatch.setattr(dialogs, "ask_open_paths", lambda *_: [tmp_path / "second.csv"])
        dialog.choose_button.click()
        qtbot.waitUntil(lambda: not get_text(dialog).startswith("Checking"), timeout=60_000)
        return get_text(dialog)

    return check_cohort


def test_verdict_is_shown_and_saved(dialog, check_cohort, tmp_path, monkeypatch):
    assert not dialog.save_button.isEnabled()
    assert "1 of 1 interaction replicated in 480 other patients" in check_cohort(simulate_cohort(1))
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *_: tmp_path / "check.csv")
    dialog.save_button.click()
    assert pd.read_csv(tmp_path / "check.csv").verdict.tolist() == ["replicated"]


def test_invalid_file_shows_error_and_allows_retry(dialog, check_cohort, failures):
    assert "same patients" in check_cohort(simulate_cohort(0))
    assert "Hay fever" in check_cohort(simulate_cohort(1).drop(columns="Hay fever"))
    assert not dialog.save_button.isEnabled()
    assert "Not testable" in check_cohort(simulate_cohort(1).drop(columns=PLANTED_PAIR[1]))
    assert not failures


def test_choose_button_is_disabled_without_result(qtbot, session):
    dialog = ReplicationDialog(session)
    assert "no result" in get_text(dialog)
    assert not dialog.choose_button.isEnabled()


def test_second_workbook_uses_legend_sheet(dialog, tmp_path, qtbot):
    table = simulate_cohort(1)
    codes = {name: f"M{index}" for index, name in enumerate(table.columns[:-1])}
    with pd.ExcelWriter(tmp_path / "second.xlsx") as workbook:
        table.rename(columns=codes).to_excel(workbook, sheet_name="Data")
        pd.DataFrame({"Name": codes.values(), "Label": codes.keys()}).to_excel(workbook, sheet_name="Peak", index=False)
    dialog.start_replication([tmp_path / "second.xlsx"])
    qtbot.waitUntil(lambda: not get_text(dialog).startswith("Checking"))
    assert "1 of 1 interaction replicated" in get_text(dialog)
