import threading

from featint_gui.widgets.status_bar import EtaEstimator, StatusBar


def test_eta_ignores_slow_start():
    estimator = EtaEstimator()
    estimator.add_sample(0, 0.0)
    assert estimator.format_time_left(29) == ""
    for second in range(5):
        estimator.add_sample(30 + second, 0.1 + 0.1 * second)
    assert estimator.format_time_left(34) == "about 5 s left"


def test_progress_shows_until_cancel(qtbot, session):
    status_bar, release = StatusBar(session), threading.Event()
    qtbot.addWidget(status_bar)
    status_bar.show()
    session.run_job("Starting", lambda progress: (progress.report("Growing trees", 0.25), release.wait()), print)
    qtbot.waitUntil(lambda: status_bar.bar.value() == 250)
    assert status_bar.message.text().startswith("Growing trees")
    status_bar.cancel_button.click()
    release.set()
    assert not status_bar.bar.isVisible()
    assert status_bar.message.text() == "Cancelled."
