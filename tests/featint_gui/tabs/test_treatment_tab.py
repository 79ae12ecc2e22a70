from pypdf import PdfReader

from benchmarks.trial_calibration import simulate_trial
from engine.io.dataframes import create_study
from featint_gui.report.pdf import write_report


def test_a_proposed_treatment_shows_its_tab_and_its_reference(window, session, wait_until_idle):
    session.open_study(create_study(simulate_trial("binary", 3, 0)), "outcome")
    wait_until_idle()
    workspace = window.workspace
    trial, index = workspace.sidebar.trial, workspace.tabs.indexOf(workspace.treatment)
    assert not workspace.tabs.isTabVisible(index)
    trial.proposal.click()
    assert session.settings.treatment == "arm"
    assert workspace.tabs.isTabVisible(index)
    assert (trial.reference.currentText(), trial.needs_reference) == ("placebo", False)
    session.change_settings(treatment="sex")
    assert trial.needs_reference


def test_the_tab_and_the_report_show_each_arm(window, session, analyse_table, tmp_path):
    table = simulate_trial("continuous", 3, 4, "linear", 1.2)
    analyse_table(table, treatment="arm", subgroups=["sex"], methods=["evidence"])
    tab = window.workspace.treatment
    assert window.workspace.tabs.currentWidget() is tab
    assert [one.title for one in tab.figures] == [
        "drug A against placebo, by subgroup",
        "drug A against placebo, along x1",
    ]
    assert [row.label for row in tab.figures[0].content.rows[:2]] == ["Overall", "sex *"]
    tab.arm.textActivated.emit("drug B")
    assert set(tab.figures[0].get_table()["arm"]) == {"drug B"}

    write_report(session.create_snapshot(), tmp_path / "report.pdf")
    text = " ".join(" ".join(page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages).split())
    for phrase in ("drug B against placebo, by subgroup", "reference arm “placebo”", "subgroups were those of “sex”"):
        assert phrase in text
