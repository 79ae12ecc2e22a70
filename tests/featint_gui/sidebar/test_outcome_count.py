import threading

import numpy as np
import pandas as pd

from engine.io.dataframes import create_study
from engine.preprocessing import read_outcome
from featint_gui.sidebar import question


def test_large_study_is_counted_off_the_gui_thread(qtbot, session, show_widget, monkeypatch):
    threads = []

    def record_thread(*arguments):
        threads.append(threading.current_thread())
        return read_outcome(*arguments)

    monkeypatch.setattr(question, "read_outcome", record_thread)
    panel = show_widget(question.QuestionPanel(session), 300, 300)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12_000, 4)), columns=[*"abcy"])
    session.open_study(create_study(pd.concat([table, table[:100]], ignore_index=True)), "y")
    qtbot.waitUntil(lambda: panel.counts.text().startswith("12,000 samples"))
    assert threading.main_thread() not in threads
