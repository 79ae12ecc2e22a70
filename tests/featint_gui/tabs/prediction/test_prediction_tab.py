import pandas as pd
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel, QTableView

from featint_gui.dialogs import standard as dialogs
from featint_gui.tabs.prediction import PredictionTab
from featint_gui.tabs.prediction.dialog import PredictionDialog
from tests.engine.methods.prediction.simulated import get_settings, simulate_table


def get_page_text(page):
    return "\n".join(label.text() for label in page.widget().findChildren(QLabel))


@pytest.mark.parametrize(
    ("kind", "metric", "plot"), [("numeric", "R²", "Prediction error"), ("survival", "Harrell's C", "Decision curve")]
)
def test_the_tab_shows_performance_curves_and_formula(qtbot, session, analyse_table, show_widget, kind, metric, plot):
    tab = show_widget(PredictionTab(session), 900, 700)
    result = analyse_table(simulate_table(kind), covariates=["b"], **get_settings(kind))
    qtbot.waitUntil(lambda: bool(tab.figures))
    assert f"Covariates alone\n{metric} " in get_page_text(tab.page)
    curves = tab.figures[0].get_table()
    assert {"Calibration", plot} <= set(curves["plot"])
    assert {"full model", "panel", "covariates alone"} <= set(curves["model"])
    assert tab.page.widget().findChild(QTableView).model().rowCount() == len(result.panel_formula)

    analyse_table(simulate_table(kind, 9), **get_settings(kind))
    assert tab.placeholder.isVisible() and "too few patients" in tab.placeholder.text()


def test_a_dropped_file_is_predicted_and_saved(qtbot, window, analyse_table, tmp_path, monkeypatch):
    result, table = analyse_table(simulate_table(), **get_settings("binary")), simulate_table(seed=1)
    table.to_csv(tmp_path / "new.csv", index_label="sample")
    window.workspace.tabs.setCurrentWidget(window.workspace.prediction)
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(tmp_path / "new.csv")])
    window.dropEvent(
        QDropEvent(
            QPointF(), Qt.DropAction.CopyAction, mime_data, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        )
    )
    dialog = window.findChild(PredictionDialog)
    qtbot.waitUntil(dialog.save_button.isEnabled)
    assert "External validation in 300 patients" in get_page_text(dialog.page)
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *arguments: tmp_path / "out.csv")
    dialog.save_button.click()
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == pytest.approx(
        result.predict(table)["prediction"].tolist()
    )
    dialog.reject()

    table[["noise_0", "noise_1"]].to_csv(tmp_path / "other.csv", index_label="sample")
    dialog = window.workspace.prediction.predict_files([tmp_path / "other.csv"])
    qtbot.waitUntil(lambda: "lacks too much" in get_page_text(dialog.page))
    assert not dialog.save_button.isEnabled()
    dialog.reject()
