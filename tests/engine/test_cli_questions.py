import json

import numpy as np
import pandas as pd
import pytest

from engine.cli import run_command


@pytest.mark.parametrize(
    ("flags", "replies", "event"),
    [([], ["nonsense", "group", "", "uc"], "UC"), (["--outcome", "group"], None, "CD")],
    ids=["terminal", "pipe"],
)
def test_terminal_gets_a_prompt_and_pipe_gets_a_note(flags, replies, event, tmp_path, monkeypatch, capsys):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    table.assign(group=["CD", "UC", "UC"] * 20).to_csv(tmp_path / "cohort.csv", index=False)
    if replies:
        monkeypatch.setattr("engine.cli.questions.is_interactive", lambda: True)
        monkeypatch.setattr("builtins.input", lambda prompt: replies.pop(0))
    words = ["run", str(tmp_path / "cohort.csv"), *flags, "--methods", "evidence", "--out", str(tmp_path / "out")]
    assert run_command(words, write_report=None) == 0
    assert json.loads((tmp_path / "out/summary.json").read_text(encoding="utf-8"))["event"] == event
    assert ("Directions refer to “CD”" in capsys.readouterr().out) == (replies is None)
