import pytest

from featint_gui.dialogs import standard as dialogs


@pytest.fixture
def source_paths(cohort, tmp_path):
    cohort.iloc[:, :4].to_csv(tmp_path / "bacteria.csv")
    cohort.iloc[:, 4:].assign(dob="1931-03-02").to_csv(tmp_path / "clinic.csv")
    return [tmp_path / "bacteria.csv", tmp_path / "clinic.csv"]


@pytest.fixture
def unsaved_window(window, session, wait_until_idle, source_paths, failures):
    """A window with results that are not saved."""
    window.open_files(source_paths)
    wait_until_idle()
    assert not window.isWindowModified()
    session.change_settings(methods=("evidence",))
    session.run()
    wait_until_idle()
    yield window
    assert not failures


@pytest.fixture
def project_path(tmp_path, monkeypatch):
    """The path that the save dialog returns."""
    monkeypatch.setattr(dialogs, "ask_save_path", lambda *question: tmp_path / "study.featint")
    return tmp_path / "study.featint"
