from pypdf import PdfReader

from engine.project import open_project, save_project
from featint_gui.report.pdf import write_report
from tests.engine.test_cohorts import simulate_cohorts


def test_the_tab_the_report_and_the_project_hold_the_cohorts(window, session, analyse_table, tmp_path):
    workspace = window.workspace
    index = workspace.tabs.indexOf(workspace.cohorts)
    assert not workspace.tabs.isTabVisible(index)
    analyse_table(simulate_cohorts(effect=1.5), methods=["evidence", "lasso"])
    assert workspace.tabs.isTabVisible(index)
    assert workspace.cohorts.figures[0].title == "a × b, by cohort"
    workspace.cohorts.choice.activated.emit(1)
    assert [row.label[:6] for row in workspace.cohorts.figures[0].content.rows] == [*"PQRS", "Pooled"]

    write_report(session.create_snapshot(), tmp_path / "report.pdf")
    text = " ".join(" ".join(page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages).split())
    for phrase in ("a × b, by cohort", "came from 4 cohorts", "left out one whole cohort"):
        assert phrase in text
    save_project(session.create_snapshot(), tmp_path / "cohorts.featint")
    assert open_project(tmp_path / "cohorts.featint").result.cohort_effects.equals(session.result.cohort_effects)

    workspace.sidebar.question.cohort.picked.emit(("None: one cohort",))
    assert (session.settings.cohort, session.settings.detect_cohort) == (None, False)
