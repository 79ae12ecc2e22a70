import threading
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import engine.analysis
from engine.errors import InputError
from engine.explain import check_in_second_cohort
from engine.io.dataframes import create_study
from engine.project import open_project, save_project
from engine.project.reproduction import compare_results
from featint_gui.dialogs import standard as dialogs
from featint_gui.preferences import get_recent_studies
from featint_gui.projects.source_replacement import choose_replacement
from featint_gui.replication import ReplicationDialog
from featint_gui.session import Session
from featint_gui.tabs.data.edits import reload_file

VERSION_1 = Path(__file__).parents[2] / "engine/project/version-1.featint"


def test_saved_project_opens_without_source_files(
    unsaved_window, session, wait_until_idle, source_paths, project_path, cohort, get_message_boxes
):
    assert unsaved_window.isWindowModified()
    session.set_replication(
        session.result,
        check_in_second_cohort(session.result, cohort.sample(frac=1).iloc[:80].reset_index(drop=True).round(2)),
    )
    headline, replication_headline = session.result.headline, session.replication.headline
    unsaved_window.document.save()
    wait_until_idle()
    assert not unsaved_window.isWindowModified() and "study.featint" in unsaved_window.windowTitle()
    assert "holds patient data" in unsaved_window.workspace.headline.notice.text()
    session.request_close()
    for path in source_paths:
        path.unlink()

    unsaved_window.open_files(get_recent_studies()[0])
    wait_until_idle()
    assert unsaved_window.workspace.summary.isVisible() and unsaved_window.workspace.headline.title.text() == headline
    assert not (session.is_stale or unsaved_window.isWindowModified() or get_message_boxes())
    assert ReplicationDialog(session, unsaved_window).replication.headline == replication_headline
    session.change_settings(threads=2)
    assert not unsaved_window.isWindowModified()
    session.change_settings(threshold=2)
    assert unsaved_window.isWindowModified()


def test_narrowing_in_later_session_is_post_hoc(unsaved_window, wait_until_idle, project_path, qtbot):
    unsaved_window.document.save()
    wait_until_idle()
    later_session = Session()
    with qtbot.waitSignal(later_session.opened):
        later_session.open_files([project_path])
    later_session.change_settings(involving="copper")
    later_session.run()
    qtbot.waitUntil(lambda: not later_session.is_busy)
    assert later_session.result.chosen_after_look


def test_every_tab_renders_version_1_project(window, session, wait_until_idle, answer_message_box, failures, qtbot):
    window.open_files([VERSION_1])
    wait_until_idle()
    assert session.is_stale and not window.isWindowModified()
    session.select(session.result.members_of(0))
    workspace = window.workspace
    for tabs in workspace.data.pages, workspace.tabs:
        workspace.tabs.setCurrentWidget(workspace.data)
        for index in range(tabs.count()):
            tabs.setCurrentIndex(index)
            qtbot.wait(20)
            window.repaint()
    qtbot.waitUntil(lambda: workspace.detail.explanation is not None)
    session.change_settings(methods=("evidence",), seed=1)
    session.run()
    wait_until_idle()
    assert not (failures or session.is_stale)
    session.change_settings(include=("Name",))
    assert "without the cells" in answer_message_box("OK") and session.settings.include == ()

    window.open_example("hay-fever")
    answer_message_box("Discard")
    assert (session.settings.seed, session.settings.trees) == (0, 200)


def test_close_prompts_and_waits_for_save(unsaved_window, answer_message_box, project_path, monkeypatch, failures):
    assert not unsaved_window.close()
    assert "patient data" in answer_message_box("Cancel") and unsaved_window.isVisible()

    project_path.mkdir()
    unsaved_window.close()
    answer_message_box("Save")
    assert "cannot be written" in answer_message_box("OK") and isinstance(failures.pop(), InputError)
    assert unsaved_window.isVisible() and unsaved_window.isWindowModified()

    project_path.rmdir()
    unsaved_window.close()
    answer_message_box("Save")
    assert not unsaved_window.isVisible() and open_project(project_path).result.confirmed_count == 1


def test_close_during_save_waits_for_completion(unsaved_window, wait_until_idle, project_path, get_message_boxes):
    unsaved_window.document.save()
    assert not unsaved_window.close()
    wait_until_idle()
    assert not (unsaved_window.isVisible() or get_message_boxes()) and open_project(project_path).result


def test_open_prompts_about_unsaved_work(unsaved_window, session, answer_message_box, monkeypatch):
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: None)
    for reply in ("Cancel", "Save"):
        unsaved_window.open_example("hay-fever")
        answer_message_box(reply)
        assert session.result is not None
    session.request_close()
    answer_message_box("Discard")
    assert unsaved_window.start_screen.isVisible() and unsaved_window.close()


def test_source_file_is_replaced_in_opened_project(
    unsaved_window, session, wait_until_idle, source_paths, project_path, cohort, tmp_path, monkeypatch
):
    session.change_settings(covariates=("age",), between=("bacteria",), against=("clinic",))
    unsaved_window.document.save()
    wait_until_idle()
    for path in source_paths:
        path.unlink()
    unsaved_window.open_files([project_path])
    wait_until_idle()
    (cohort.iloc[::-1, :4] * 2).to_csv(corrected := tmp_path / "corrected.csv", sep=";")
    monkeypatch.setattr(dialogs, "ask_open_path", lambda *question: corrected)
    choose_replacement(unsaved_window, session, session.paths[0])
    wait_until_idle()
    assert session.study.table["Dorea"].to_dict() == (cohort["Dorea"] * 2).to_dict()
    assert (session.settings.covariates, session.settings.between) == (("age",), ("corrected",))
    assert session.is_stale and unsaved_window.isWindowModified() and unsaved_window.document.path == project_path
    unsaved_window.document.save()
    wait_until_idle()
    project = open_project(project_path)
    assert (project.study.name, project.analysed_study.name) == ("corrected + clinic", "bacteria + clinic")


def test_cancelled_run_keeps_reproducible_partial_result(session, cohort, qtbot, monkeypatch):
    stages, release = engine.analysis.run_stages, threading.Event()

    def block_after_first_stage(*arguments):
        yield next(stages(*arguments))
        release.wait()

    session.open_study(create_study(cohort), "outcome")
    with monkeypatch.context() as patch, qtbot.waitSignal(session.result_changed):
        patch.setattr(engine.analysis, "run_stages", block_after_first_stage)
        session.run()
        qtbot.waitUntil(lambda: session.has_first_result)
    session.cancel()
    release.set()
    project = session.create_snapshot()
    assert compare_results(project, engine.analyze(project.study, **dict(project.result.settings)))[0]


def test_amended_result_is_not_stale(session, analyse_table, cohort):
    result = analyse_table(cohort, methods=("evidence",))
    session.amend_result(
        replace(result, settings=result.settings.replace_values(lam=0.5, validation_repeats=2, resamples=9))
    )
    assert (session.is_stale, session.settings.lam, session.settings.validation_repeats) == (False, 0.5, 0)
    assert session.settings.resamples == 0


def test_replaced_workbook_keeps_additional_sheets(
    window, session, wait_until_idle, project_path, cohort, tmp_path, failures
):
    for name, table in {"old": cohort, "new": cohort.assign(iron=cohort["iron"] + 1)}.items():
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as workbook:
            table.iloc[:, :4].to_excel(workbook, sheet_name="Gut")
            table.iloc[:, 4:8].to_excel(workbook, sheet_name="Diet")
    cohort.iloc[:, 8:].to_csv(tmp_path / "clinic.csv")
    window.open_files([tmp_path / "old.xlsx", tmp_path / "clinic.csv"])
    wait_until_idle()
    for step in (
        lambda: reload_file(session, session.paths[0], more_sheets=("Diet",)),
        window.document.save,
        lambda: window.open_files([project_path]),
        lambda: session.replace_file(session.paths[1], tmp_path / "clinic.csv"),
        lambda: session.replace_file(session.paths[0], tmp_path / "new.xlsx"),
    ):
        step()
        wait_until_idle()
        assert (session.study.block_names, len(session.paths), failures) == (("Gut", "Diet", "clinic"), 2, [])
    assert session.study.get_column("iron") == pytest.approx(cohort["iron"].to_numpy() + 1)


def test_external_change_is_not_overwritten_without_prompt(
    unsaved_window, session, wait_until_idle, answer_message_box, project_path
):
    unsaved_window.document.save()
    wait_until_idle()
    external_project = open_project(project_path)
    save_project(replace(external_project, settings=external_project.settings.replace_values(seed=1234)), project_path)
    session.change_settings(seed=2)
    unsaved_window.close()
    answer_message_box("Save")
    assert "has been changed since" in answer_message_box("Cancel")
    assert unsaved_window.isVisible() and open_project(project_path).settings.seed == 1234
    unsaved_window.document.save()
    answer_message_box("Replace")
    session.change_settings(seed=3)
    unsaved_window.document.save()
    wait_until_idle()
    assert open_project(project_path).settings.seed == 3


def test_saved_project_excludes_previous_study(
    unsaved_window, session, wait_until_idle, answer_message_box, project_path, cohort, tmp_path
):
    others = [tmp_path / "a.csv", tmp_path / "b.csv"]
    cohort.iloc[:, :4].rename(index="A{}".format).to_csv(others[0])
    cohort.iloc[:, 4:].rename(index="B{}".format).to_csv(others[1])
    unsaved_window.open_files(others)
    answer_message_box("Discard")
    assert session.study.problem and session.result
    session.remove_file(others[0])
    wait_until_idle()
    unsaved_window.document.save()
    wait_until_idle()
    project = open_project(project_path)
    assert (project.result, project.earlier_study, project.study.ids[0]) == (None, None, "BS000")


def test_settings_are_restored_after_wrong_replacement_file(
    unsaved_window, session, wait_until_idle, source_paths, cohort, tmp_path
):
    session.change_settings(covariates=("age",), ignore=("iron",), between=("bacteria",), against=("clinic",))
    expected = session.settings
    cohort[["zinc"]].to_csv(wrong := tmp_path / "wrong.csv")
    session.replace_file(source_paths[1], wrong)
    wait_until_idle()
    assert session.settings.covariates == () and "check them" in unsaved_window.workspace.headline.notice.text()
    session.replace_file(wrong, source_paths[1].rename(tmp_path / "right.csv"))
    wait_until_idle()
    assert session.settings == expected.replace_values(against=("right",))
