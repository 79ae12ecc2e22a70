import shutil
import stat
import sys

import pytest

from featint_gui.preferences import get_recent_studies, get_recovery_directory
from featint_gui.projects import recovery
from featint_gui.projects.recovery_store import RecoverySlot, find_orphans


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr(recovery, "DELAY_SECONDS", 0.01)
    monkeypatch.setattr(recovery, "COOLDOWN_FACTOR", 0)


def list_copies():
    return list(get_recovery_directory().glob("*/*.featint"))


@pytest.fixture
def orphan_directory(unsaved_window, session, qtbot):
    """The recovery directory that a crash of the window would leave."""
    from engine.project import open_project

    qtbot.waitUntil(lambda: bool(list_copies()) and open_project(list_copies()[0]).result is not None)
    qtbot.waitUntil(
        lambda: not unsaved_window.recovery._task.is_running and not unsaved_window.recovery._timer.isActive()
    )
    directory = shutil.copytree(list_copies()[0].parent, get_recovery_directory() / "crashed")
    session.open_study(None)
    qtbot.waitUntil(lambda: len(list_copies()) == 1)
    return directory


def test_copy_is_private_and_deleted_on_save_and_clean_exit(
    unsaved_window, session, wait_until_idle, answer_message_box, project_path, qtbot
):
    qtbot.waitUntil(lambda: bool(list_copies()))
    (copy,) = list_copies()
    if sys.platform != "win32":
        assert [stat.S_IMODE(path.stat().st_mode) for path in (copy, *copy.parents[:2])] == [0o600, 0o700, 0o700]
    assert find_orphans() == []  # locked, so a second window ignores it
    unsaved_window.document.save()
    wait_until_idle()
    qtbot.waitUntil(lambda: not list_copies())
    session.change_settings(seed=3)
    qtbot.waitUntil(lambda: bool(list_copies()))
    session.change_settings(seed=4)
    qtbot.wait(12)  # so that the next autosave is running
    unsaved_window.close()
    answer_message_box("Discard")
    assert list(get_recovery_directory().iterdir()) == []


def test_orphan_is_listed_and_recovered(orphan_directory, window, session, wait_until_idle, project_path, qtbot):
    prompt = window.start_screen.recovery_prompt
    assert prompt.isVisible() and [orphan.metadata.name for orphan in prompt.orphans] == ["bacteria + clinic"]
    prompt.recover_chosen.emit(prompt.orphans[0])
    wait_until_idle()
    assert session.result.confirmed_count == 1 and window.isWindowModified() and window.document.path is None
    assert orphan_directory.exists() and find_orphans() == []
    assert not any(orphan_directory in path.parents for paths in get_recent_studies() for path in paths)
    window.document.save()
    qtbot.waitUntil(lambda: not orphan_directory.exists())
    assert project_path.exists()


def test_orphan_persists_until_discarded(orphan_directory, window, wait_until_idle, answer_message_box, failures):
    prompt = window.start_screen.recovery_prompt
    (other_slot := RecoverySlot(orphan_directory)).try_lock()
    prompt.recover_chosen.emit(prompt.orphans[0])
    assert "Another window" in answer_message_box("OK")
    other_slot.unlock()

    (orphan_directory / "unsaved.featint").write_bytes(b"PK\x03\x04")
    prompt.recover_chosen.emit(prompt.orphans[0])
    wait_until_idle()
    assert "damaged" in answer_message_box("OK") and len(find_orphans()) == 1
    failures.clear()
    prompt.discard_chosen.emit(prompt.orphans[0])
    answer_message_box("Discard")
    assert not orphan_directory.exists() and not prompt.isVisible()


def test_interrupt_keeps_recovery_copy(unsaved_window, qtbot):
    qtbot.waitUntil(lambda: bool(list_copies()))
    unsaved_window.interrupt()
    assert not unsaved_window.isVisible() and len(list_copies()) == 1


def test_recovered_work_prompts_before_overwriting_later_save(
    unsaved_window, session, wait_until_idle, answer_message_box, project_path, qtbot
):
    unsaved_window.document.save()
    wait_until_idle()
    qtbot.waitUntil(lambda: not list_copies() and not unsaved_window.recovery._task.is_running)
    session.change_settings(seed=3)
    qtbot.waitUntil(lambda: bool(list_copies()))
    shutil.copytree(list_copies()[0].parent, get_recovery_directory() / "crashed")
    session.change_settings(seed=1234)
    unsaved_window.document.save()
    wait_until_idle()
    unsaved_window.recovery.recover(*find_orphans())
    wait_until_idle()
    assert (session.settings.seed, unsaved_window.document.path) == (3, project_path)
    unsaved_window.document.save()
    assert "has been changed since" in answer_message_box("Cancel")
