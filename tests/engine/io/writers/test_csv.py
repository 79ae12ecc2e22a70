import csv

import numpy as np
import pandas as pd
import pytest

from engine.errors import Cancelled
from engine.io.writers.csv import write_csv
from engine.parallel import NullProgress


def test_formulas_are_escaped_and_other_values_are_unchanged(tmp_path):
    names = ["=1+1", "@home", "-cmd", "+", "-", "-3.5", "007", '酪酸, "α"', None]
    table = pd.DataFrame({"=name": names, "level": pd.Categorical(names), "value": [0.1 + 0.2, -2, *[np.nan] * 7]})
    write_csv(table, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        name, level, value = zip(*csv.reader(file), strict=True)
    assert name == ("'=name", "'=1+1", "'@home", "'-cmd", "+", "-", "-3.5", "007", '酪酸, "α"', "")
    assert level[1:] == name[1:]
    assert value[:4] == ("value", "0.30000000000000004", "-2", "")


def test_a_cancelled_export_leaves_the_old_file(tmp_path):
    class CancelledProgress(NullProgress):
        def cancelled(self):
            return True

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(Cancelled):
        write_csv(pd.DataFrame({"a": [1]}), path, CancelledProgress())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]
