import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QComboBox, QLabel

from engine.examples.tables import PLANTED_PAIR, simulate_hay_fever
from engine.reporting.figures.export import fit_page, render_svg
from engine.reporting.figures.layers import Bars, Points
from featint_gui.detail import DetailPanel
from featint_gui.plotting.view import FigureView

COLUMNS = [*PLANTED_PAIR, "Sex", "Age", "Slackia", "Blautia"]


@pytest.fixture
def table():
    cohort = simulate_hay_fever()
    return cohort[COLUMNS].assign(outcome=cohort["Hay fever"])


@pytest.fixture
def panel(show_widget, session):
    return show_widget(DetailPanel(session), 340, 590)


@pytest.fixture
def select(qtbot, session, panel, failures):
    def select(*members):
        session.select(members)
        qtbot.waitUntil(lambda: panel.explanation is not None or bool(failures))
        assert not failures
        assert not panel.grab().isNull()
        assert panel.widget().width() <= panel.viewport().width()
        return get_text(panel)

    return select


def find_views(panel, title):
    return [view for view in panel.widget().findChildren(FigureView) if view.figure.title.startswith(title)]


def find_layers(view, kind):
    return [layer for layer in view.panels[0].layers if isinstance(layer, kind)]


def get_text(panel):
    return "\n".join(label.text() for label in panel.widget().findChildren(QLabel))


def test_a_confirmed_pair_shows_its_table_effects_and_caveat(analyse_table, table, panel, select):
    analyse_table(table, methods=["evidence"])
    text = select(0, 1)
    whole = panel.get_figures()[-1]
    saved = render_svg(whole, fit_page(whole, 175))
    for cell in panel.explanation.layers[0].table.cells:
        assert f"{cell.events} of {cell.samples}" in saved
    for wanted in ("Confirmed", "Ratio of odds ratios", "RERI", "after selection"):
        assert wanted in text and wanted in saved
    assert "no interaction:" in saved


def test_the_whole_table_is_in_view_on_a_small_screen(analyse_table, table, panel, select):
    analyse_table(table, methods=["evidence"])
    select(0, 1)
    (view,) = find_views(panel, "2 × 2")
    assert len(find_layers(view, Bars)) == 4 and view.geometry().bottom() < panel.viewport().height()


def test_a_forest_only_result_is_called_untested(analyse_table, table, select):
    analyse_table(table, methods=["forest"])
    text = select(0, 1)
    assert "Not tested" in text
    assert "Confirmed" not in text


def test_a_triple_shows_both_levels_and_a_larger_set_offers_a_choice(analyse_table, table, panel, select):
    analyse_table(table, methods=["evidence"])
    text = select(0, 1, 2)
    assert "Where Sex is female" in text
    assert "Where Sex is male" in text
    assert len(find_views(panel, "Patients")) == 2
    pair = panel.get_figures()[3]
    assert "Where Sex is male" in render_svg(pair, fit_page(pair, 85))

    select(0, 1, 2, 3, 4)
    choice = panel.widget().findChild(QComboBox)
    assert choice.count() == 8
    choice.activated.emit(5)
    panel.grab()
    assert len(find_layers(find_views(panel, "Patients")[0], Points)[0].x) == panel.explanation.layers[5].shown.sum()


def test_another_class_can_be_chosen(qtbot, analyse_table, table, panel, select):
    table["outcome"] = np.where(table.outcome == "yes", "cat", np.where(np.arange(480) % 2, "dog", "owl"))
    analyse_table(table, methods=["evidence"])
    select(0, 1)
    assert panel.explanation.response.event == "cat"
    panel.widget().findChild(QComboBox).textActivated.emit("owl")
    qtbot.waitUntil(lambda: "“owl” is set against" in get_text(panel))


def test_long_and_marked_up_names_stay_text_and_fit(analyse_table, table, select):
    name = "<b>k__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridiales;g__Ruminococcus</b>"
    analyse_table(table.rename(columns={PLANTED_PAIR[0]: name}), methods=["evidence"])
    assert name in select(0, 1).replace("\N{ZERO WIDTH SPACE}", "")


def test_pointing_at_a_mark_names_the_sample_and_gaps_have_no_mark(analyse_table, table, panel, select):
    table.iloc[1:240, 0] = np.nan
    analyse_table(table, methods=["evidence"])
    select(0, 1)
    (scatter,) = find_views(panel, "Patients")
    pixels = find_layers(scatter, Points)[0].get_anchors(scatter.panels[0].viewport)
    named = {scatter.get_tooltip(QPointF(x, y)).split("\n")[0] for x, y in zip(*pixels, strict=True)}
    assert len(named) > 230
    assert named <= set(table.dropna().index)


def test_a_new_run_clears_the_panel(analyse_table, table, panel, select):
    analyse_table(table, methods=["evidence"])
    select(0, 1)
    analyse_table(table.iloc[:, 2:], methods=["evidence"])
    assert panel.explanation is None and not panel.get_figures()
    assert PLANTED_PAIR[0] not in get_text(panel)
