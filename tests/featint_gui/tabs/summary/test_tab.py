import pytest
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLabel, QPushButton

from engine.examples.tables import PLANTED_PAIR, simulate_hay_fever
from featint_gui.tabs.summary import SummaryTab
from featint_gui.tabs.summary.cards import MainEffects


@pytest.fixture
def table():
    return (
        simulate_hay_fever()
        .drop(columns="Severity")
        .rename(columns={"Hay fever": "outcome"})
        .iloc[:, [0, 2, 5, 51, -3, -1]]
    )


@pytest.fixture
def tab(show_widget, session):
    return show_widget(SummaryTab(session), 520, 400)


@pytest.fixture
def wait_for_summary(qtbot, tab):
    def wait_for_summary():
        qtbot.waitUntil(lambda: tab.overview is not None)
        assert tab.widget().minimumSizeHint().width() <= tab.viewport().width()
        return "\n".join(label.text() for label in tab.widget().findChildren(QLabel))

    return wait_for_summary


def find_buttons(tab):
    return {button.text(): button for button in reversed(tab.widget().findChildren(QPushButton))}


def test_a_confirmed_pair_comes_first_and_can_be_selected(analyse_table, session, table, tab, wait_for_summary):
    result = analyse_table(table, methods=["evidence"])
    assert wait_for_summary().startswith(f"Confirmed\n{' × '.join(PLANTED_PAIR)}")
    assert "Check in a second cohort…" in find_buttons(tab)
    find_buttons(tab)["Show"].click()
    assert session.selection == result.members_of(0)


def test_finding_nothing_still_says_something_useful(qtbot, analyse_table, session, table, tab, wait_for_summary):
    analyse_table(table.drop(columns=PLANTED_PAIR[1]), methods=["evidence"])
    text = wait_for_summary()
    for wanted in ("could have detected", "all unproven", "voids the q-values", "patients"):
        assert wanted in text
    assert "Confirmed" not in text
    effects = tab.findChild(MainEffects).table.model()
    assert [effects.index(0, column).data() for column in (0, 1)] == ["Faecalibacterium", "lower when it is high"]
    with qtbot.waitSignal(session.narrowing_requested):
        find_buttons(tab)["Narrow the question…"].click()
    find_buttons(tab)["Copy this summary"].click()
    assert QGuiApplication.clipboard().text().startswith("No interaction stands out")


def test_narrowing_after_a_look_is_said_and_confirms_nothing(
    analyse_table, session, wait_until_idle, table, wait_for_summary
):
    analyse_table(table, methods=["evidence"])
    session.change_settings(pairs=[PLANTED_PAIR])
    session.run()
    wait_until_idle()
    text = wait_for_summary()
    assert text.startswith("This search was narrowed after")
    assert "Confirmed" not in text


def test_a_run_without_the_test_says_so(analyse_table, table, wait_for_summary):
    analyse_table(table, methods=["forest"])
    assert "no evidence test" in wait_for_summary()


def test_a_long_list_of_features_unfolds(qtbot):
    effects = MainEffects([{"feature": f"f{n}", "direction": "higher", "q": 0.01} for n in range(9)], 9, "mean")
    qtbot.addWidget(effects)
    short = effects.table.height()
    assert (effects.toggle_button.text(), effects.table.isRowHidden(8)) == ("Show all 9", True)
    effects.toggle_button.click()
    assert not effects.table.isRowHidden(8)
    assert effects.table.height() > short
