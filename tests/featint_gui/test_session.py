import threading
from dataclasses import replace

import pytest

import engine.analysis
from engine.errors import InputError
from featint_gui.session.tasks import Task, stop_all_jobs


def test_results_are_emitted_per_method(session, analyse_table, cohort):
    states = []
    session.result_changed.connect(lambda: states.append((session.result.scored, session.result.network is not None)))
    analyse_table(cohort, methods=("forest", "evidence", "modules"))
    assert states == [(False, False), (True, False), (True, True)]


def test_only_result_affecting_settings_mark_stale(session, analyse_table, cohort):
    analyse_table(cohort, methods=("evidence",))
    session.change_settings(threshold=3, threads=2)
    assert not session.is_stale
    session.change_settings(covariates=("age",))
    assert session.is_stale
    session.change_settings(covariates=())
    assert not session.is_stale


def test_invalid_setting_is_rejected_atomically(session, failures):
    before = session.settings
    session.change_settings(trees=0, seed=5)
    assert session.settings == before
    assert isinstance(failures[0], InputError)


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_aborted_run_restores_previous_result(
    ending, session, analyse_table, wait_until_idle, cohort, qtbot, monkeypatch, failures
):
    previous = analyse_table(cohort, methods=("evidence",))
    release = threading.Event()

    def yield_stages(study, settings, progress):
        yield replace(previous, settings=settings)
        release.wait()
        raise RuntimeError

    monkeypatch.setattr(engine.analysis, "run_stages", yield_stages)
    session.change_settings(seed=1)
    with qtbot.waitSignal(session.result_changed):
        session.run()
    assert session.result is not previous and not session.is_stale
    if ending == "cancelled":
        session.cancel()
        assert not session.is_busy
    release.set()
    wait_until_idle()
    assert session.result is previous and session.is_stale
    assert len(failures) == (ending == "failed")


def test_new_run_does_not_cancel_export(session, analyse_table, cohort, wait_until_idle):
    release, messages = threading.Event(), []
    analyse_table(cohort, methods=("evidence",))
    session.announced.connect(messages.append)
    session.run_save_job(lambda progress: (release.wait(), f"cancelled: {progress.cancelled()}")[1])
    session.run()
    release.set()
    wait_until_idle()
    assert "cancelled: False" in messages


def test_superseded_job_result_is_discarded(qtbot):
    task, results, release = Task(), [], threading.Event()
    task.succeeded.connect(results.append)
    task.start(lambda progress: (release.wait(), "late")[1])
    with qtbot.waitSignal(task.succeeded):
        task.start(lambda progress: "expected")
    release.set()
    assert stop_all_jobs(10)
    qtbot.wait(10)
    assert results == ["expected"]
