import numpy as np
import pandas as pd
import pytest

from engine.io.dataframes import create_study
from engine.preprocessing import prepare
from engine.preprocessing.columns import get_non_feature_roles
from featint_gui.detail import DetailPanel
from featint_gui.sidebar.question import QuestionPanel
from featint_gui.tabs.data.edits import get_role_changes

random = np.random.default_rng(0)
TABLE = pd.DataFrame(random.normal(size=(150, 2)), columns=["a", "b"]).assign(
    death=random.integers(0, 2, 150), days=np.ceil(random.exponential(400, 150))
)


@pytest.fixture
def panel(show_widget, session):
    return show_widget(QuestionPanel(session), 300, 400)


def choose_item(box, value):
    box.setCurrentIndex(box.findData(value))
    box.activated.emit(box.currentIndex())


@pytest.mark.parametrize("outcome", ["death", "days"])
def test_the_time_is_proposed_and_can_be_declined(panel, session, outcome):
    session.open_study(create_study(TABLE), outcome)
    assert (panel.kind.currentData(), panel.times["time"].currentText()) == ("survival", "days")
    assert [picker.isVisible() for picker in panel.times.values()] == [True, False, False]
    assert panel.counts.text().startswith(f"{TABLE.death.sum()} events")

    choose_item(panel.kind, "binary")
    dataset = prepare(session.study, session.settings)
    assert (dataset.outcome.name, dataset.outcome.kind, dataset.features.names) == ("death", "binary", ("a", "b"))
    assert not panel.times["time"].isVisible()


def test_unrecognised_dates_can_be_chosen(panel, session):
    starts = pd.Series(pd.date_range("2015-01-01", periods=150))
    table = TABLE.assign(first=starts, second=starts + pd.to_timedelta(TABLE.days, "D")).drop(columns="days")
    session.open_study(create_study(table), "death")
    choose_item(panel.kind, "survival")
    for field, name in (("time", "second"), ("start", "first")):
        assert panel.times[field].isVisible()
        panel.times[field].picked.emit((name,))
    np.testing.assert_array_equal(prepare(session.study, session.settings).outcome.times, TABLE.days)


def test_competing_causes_offer_each_as_the_event(panel, session):
    session.open_study(create_study(TABLE.assign(death=np.arange(150) % 3)), "death")
    assert "competing causes" in panel.counts.text()
    assert panel.event_level.isVisible()
    choose_item(panel.event_level, "2")
    assert panel.counts.text().startswith("50 events")
    assert panel.event_level.count() == 3


def test_the_data_tab_assigns_and_removes_the_time(session):
    session.open_study(create_study(TABLE.assign(span=TABLE.days + 1)), "death")
    for name, role, expected in [
        ("days", "feature", {"death": "outcome"}),
        ("span", "time", {"death": "outcome", "span": "time"}),
        ("span", "ignore", {"death": "outcome", "span": "ignore"}),
    ]:
        roles = get_non_feature_roles(session.study, session.settings)
        session.change_settings(**get_role_changes(session.study, session.settings, [name], role, roles))
        assert get_non_feature_roles(session.study, session.settings) == expected


def test_a_selected_pair_shows_and_exports_its_curves(qtbot, show_widget, session, analyse_table):
    detail = show_widget(DetailPanel(session), 340, 590)
    analyse_table(TABLE, "death", methods=["evidence"])
    session.select((0, 1))
    qtbot.waitUntil(lambda: detail.explanation is not None)
    assert not detail.grab().isNull()
    assert detail.get_figures()[0].title == "Kaplan–Meier curves, a × b"
