import gc
from functools import partialmethod

import numpy as np
import pandas as pd
import pytest
from PySide6.QtWidgets import QApplication, QMessageBox
from pytestqt.qtbot import QtBot

from featint_gui.preferences import HOME_VARIABLE
from featint_gui.session import Session
from featint_gui.session.tasks import stop_all_jobs
from featint_gui.theme import theme

TIMEOUT_SECONDS = 240  # the first run compiles the kernels


@pytest.fixture(autouse=True)
def extended_timeouts(monkeypatch):
    """Extend pytest-qt's five-second timeout, which a small job can exceed on a busy machine."""
    for method_name in ("waitUntil", "waitSignal"):
        monkeypatch.setattr(
            QtBot, method_name, partialmethod(getattr(QtBot, method_name), timeout=TIMEOUT_SECONDS * 1000)
        )


@pytest.fixture(autouse=True)
def main_thread_gc():
    """Disable automatic GC, as the app does: destroying a Qt object in a worker thread can crash."""
    gc.disable()
    yield
    gc.collect(0)  # everything allocated since gc.disable
    gc.enable()


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch, qapp, main_thread_gc):
    """Isolate preferences and the log in a temporary directory, and join all job threads at teardown."""
    directory = tmp_path / "home"
    monkeypatch.setenv(HOME_VARIABLE, str(directory))
    theme.apply("light")
    yield directory
    assert stop_all_jobs(TIMEOUT_SECONDS)


@pytest.fixture
def failures():
    """The errors emitted by `session.failed`."""
    return []


@pytest.fixture
def session(failures):
    session = Session()
    session.change_settings(threads=1, trees=200)
    session.failed.connect(failures.append)
    yield session
    session.cancel()


@pytest.fixture
def wait_until_idle(qtbot, session):
    """Return a function that waits until the session has no running job."""
    return lambda: qtbot.waitUntil(lambda: not session.is_busy)


@pytest.fixture
def analyse_table(session, wait_until_idle, failures):
    """Return a function that opens the DataFrame `table`, runs with `settings`, and returns the result."""

    def analyse_table(table, outcome="outcome", **settings):
        from engine.io.dataframes import create_study

        session.open_study(create_study(table), outcome)
        session.change_settings(**settings)
        session.run()
        wait_until_idle()
        if failures:
            raise failures[0]
        return session.result

    return analyse_table


@pytest.fixture
def get_message_boxes():
    """Return a function that lists the visible message boxes."""

    def find_visible_boxes():
        return [box for box in QApplication.topLevelWidgets() if isinstance(box, QMessageBox) and box.isVisible()]

    yield find_visible_boxes
    for box in find_visible_boxes():
        box.done(0)


@pytest.fixture
def answer_message_box(get_message_boxes, wait_until_idle):
    """Return a function that clicks the button starting with `prefix` in the only message box, and returns its text."""

    def answer_message_box(prefix):
        box, *others = get_message_boxes()
        assert not others, [(other.text(), other.detailedText()) for other in (box, *others)]
        text = box.text()
        next(button for button in box.buttons() if button.text().replace("&", "").startswith(prefix)).click()
        wait_until_idle()
        return text

    return answer_message_box


@pytest.fixture
def show_widget(qtbot):
    """Return a function that shows `widget` at `width` × `height` until the test ends, and returns it."""

    def show_widget(widget, width, height):
        qtbot.addWidget(widget)
        widget.resize(width, height)
        widget.show()
        return widget

    return show_widget


@pytest.fixture
def window(qtbot, session, get_message_boxes):
    from featint_gui.main_window import MainWindow

    window = MainWindow(session)
    qtbot.addWidget(window, before_close_func=MainWindow.close_without_asking)
    window.resize(1366, 736)
    with qtbot.waitSignal(window.ready):
        window.show()
    return window


@pytest.fixture
def cohort():
    """Simulated patients in whom Ruminococcus and copper interact, and Blautia acts alone."""
    rng = np.random.default_rng(0)
    names = ["Ruminococcus", "Blautia", "Dorea", "Prevotella", "copper", "zinc", "iron", "fibre", "age"]
    table = pd.DataFrame(rng.standard_normal((240, len(names))).round(3), columns=names)
    risk = 2.5 * table["Ruminococcus"] * table["copper"] - 1.5 * table["Blautia"] + rng.logistic(size=len(table))
    table["outcome"] = np.where(risk > 0.5, "case", "control")
    return table.set_axis(pd.Index([f"S{number:03}" for number in range(len(table))], name="sample"))
