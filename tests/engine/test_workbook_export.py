import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import engine
from engine.errors import Cancelled
from engine.examples import EXAMPLES
from engine.export import write_workbook
from engine.io.writers import xlsx
from engine.io.writers.xlsx import write_sheets
from engine.parallel import NullProgress
from engine.results import get_table_names


def read_sheet_rows(path, name):
    return list(openpyxl.load_workbook(path, read_only=True)[name].values)


def test_text_stays_text(tmp_path):
    names = ["=SUM(A1)", "<b>x</b> & y", "007", " padded ", '酪酸 "α"', "two\nlines", "http://example.org", "TRUE"]
    table = pd.DataFrame({"=name": names, "level": pd.Categorical(names), "mixed": pd.Series(names, dtype=object)})
    write_sheets({"Names": table}, tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx")["Names"].rows
    assert [cell.value for cell in header] == list(table)
    assert [[cell.value for cell in row] for row in rows] == [[name] * 3 for name in names]
    assert {cell.data_type for row in (header, *rows) for cell in row} == {"s"}


def test_characters_invalid_in_xml_round_trip(tmp_path):
    names = ["bell\x07", "a\rb", "_x0041_"]
    write_sheets({"Names": pd.DataFrame({"name": names})}, tmp_path / "out.xlsx")
    book = CalamineWorkbook.from_path(tmp_path / "out.xlsx")
    rows = book.get_sheet_by_name("Names", load_merged_cells=False).to_python()
    assert [name for (name,) in rows[1:]] == names


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_keep_every_digit(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("numbers") / "out.xlsx"
    write_sheets({"Numbers": pd.DataFrame({"column": numbers, "mixed": pd.Series(numbers, dtype=object)})}, path)
    assert [tuple(map(float, row)) for row in read_sheet_rows(path, "Numbers")[1:]] == list(
        zip(numbers, numbers, strict=True)
    )


def test_missing_values_booleans_and_infinity(tmp_path):
    table = pd.DataFrame(
        {"number": [np.nan, np.inf], "boolean": [True, False], "text": ["", None], "mixed": [True, 1], "last": [1, 2]}
    )
    write_sheets({"Kinds": table, "Empty": table[:0]}, tmp_path / "out.xlsx")
    rows = read_sheet_rows(tmp_path / "out.xlsx", "Kinds")[1:]
    assert repr(rows) == repr([(None, True, None, True, 1), ("inf", False, None, 1, 2)])
    assert read_sheet_rows(tmp_path / "out.xlsx", "Empty") == [tuple(table)]


def test_table_over_the_row_limit_continues_in_the_next_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_SHEET_ROWS", 7)
    monkeypatch.setattr(xlsx, "ROWS_PER_CHUNK", 3)
    write_sheets({"Long": pd.DataFrame({"row": range(16)})}, tmp_path / "out.xlsx")
    sheets = pd.read_excel(tmp_path / "out.xlsx", sheet_name=None, engine="openpyxl")
    assert list(sheets) == ["Long", "Long 2", "Long 3"]
    assert pd.concat(sheets.values())["row"].tolist() == list(range(16))


def test_cancelling_leaves_the_old_file(tmp_path):
    class CancelledProgress(NullProgress):
        def cancelled(self):
            return True

    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(Cancelled):
        write_sheets({"Any": pd.DataFrame({"a": [1]})}, path, CancelledProgress())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.xlsx", "old")]


def test_workbook_contains_every_table_and_setting(tmp_path):
    example = EXAMPLES["breast-cancer"]
    study = example.load()
    first, second, third = study.names[:3]
    result = engine.analyze(
        study, example.outcome, trees=50, validation_repeats=1, groups={first: "=size"}, ignore=[second, third]
    )
    write_workbook(result, tmp_path / "results.xlsx")
    sheets = pd.read_excel(tmp_path / "results.xlsx", sheet_name=None, engine="openpyxl")
    for name in get_table_names():
        table, sheet = getattr(result, name), sheets[name.capitalize().replace("_", " ")]
        assert (list(sheet), len(sheet)) == (list(table), len(table))
        for column in table.select_dtypes("number"):
            np.testing.assert_array_equal(sheet[column], table[column])
    assert sheets["Panel validation"]["estimate"].tolist() == result.network.validation.metrics["estimate"].tolist()
    assert result.headline in sheets["Summary"]["value"].tolist()
    settings = sheets["Settings"].set_index("setting")["value"]
    assert {name.partition(":")[0] for name in settings.index} == set(engine.Settings.model_fields)
    assert (settings["trees"], settings[f"groups: {first}"]) == (50, "=size")
    assert settings["ignore"].tolist() == [second, third]
