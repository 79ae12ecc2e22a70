import pandas as pd

from engine.explain import check_in_second_cohort
from engine.io.dataframes import create_study
from featint_gui import export_actions
from featint_gui.dialogs import standard as dialogs


def test_export_includes_the_replication_and_reports_a_stale_result(
    session, analyse_table, wait_until_idle, cohort, tmp_path, monkeypatch
):
    result, announcements = analyse_table(cohort, methods=["evidence"]), []
    replication = check_in_second_cohort(result, create_study(cohort.rename(index="N{}".format).round(1)))
    monkeypatch.setattr(type(session), "replication", replication)
    monkeypatch.setattr(dialogs, "ask_directory", lambda *question: tmp_path)
    session.change_settings(seed=9)
    session.announced.connect(announcements.append)

    export_actions.export_results(None, session)
    wait_until_idle()

    saved = pd.read_csv(tmp_path / export_actions.EXPORT_NAME / "replication.csv")
    assert saved["verdict"].to_list() == replication.table["verdict"].to_list()
    assert "not the changes made since" in announcements[-1]


def test_save_dialog_replaces_a_confirmed_file_but_not_a_source(
    qtbot, session, wait_until_idle, cohort, tmp_path, monkeypatch
):
    def save_to(path):
        monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: path)
        export_actions.save_as(None, session, "a table", "table.csv", lambda path, progress: path.write_text("new"))

    for name in ("source.csv", "other.csv"):
        cohort.to_csv(tmp_path / name)
    session.open_files([tmp_path / "source.csv"])
    wait_until_idle()
    save_to(tmp_path / "other.csv")
    wait_until_idle()
    with qtbot.waitSignal(session.failed) as failure:
        save_to(tmp_path / "source.csv")

    assert "is a source of the open study" in str(failure.args[0])
    assert (tmp_path / "other.csv").read_text() == "new"
    assert pd.read_csv(tmp_path / "source.csv", index_col=0).shape == cohort.shape
