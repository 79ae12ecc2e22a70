import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt
from msoffcrypto.format.ooxml import OOXMLFile

from engine.errors import Cancelled, InputError
from engine.io import limits
from engine.io.sources import read_study
from engine.parallel import NullProgress
from engine.settings.reading import FileChoices

TABLE = pd.DataFrame({"id": ["007", "1.10", "1.1"], "Na": [0.435, None, 1250.0], "outcome": ["yes", "no", "yes"]})


def write_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        pd.DataFrame({"version": [1]}).to_sql("about", database, index=False)
        TABLE.to_sql('the "data"', database, index=False)


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cells in enumerate([list(TABLE), *TABLE.values.tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, None if pd.isna(cell) else cell)
    book.save(path)


WRITERS = {
    "t.csv.gz": lambda path: TABLE.to_csv(path, index=False),
    "t.csv.zip": lambda path: TABLE.to_csv(path, index=False),
    "t.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "t.xls": write_xls,
    "t.ods": lambda path: TABLE.to_excel(path, index=False),
    "t.parquet": lambda path: TABLE.set_index("id").to_parquet(path),
    "t.dta": lambda path: TABLE.to_stata(path, write_index=False),
    "new.dta": lambda path: TABLE.to_stata(path, write_index=False, version=118),
    "t.sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "t.xpt": lambda path: pyreadstat.write_xport(TABLE, path),
    "t #1?.db": write_sqlite,
}


@pytest.mark.parametrize("name", WRITERS)
def test_format_round_trips_and_rejects_truncation(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    content = path.read_bytes()
    pd.testing.assert_frame_equal(
        read_study([path]).to_export_table(), TABLE, check_dtype=False, check_categorical=False
    )
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)
    path.write_bytes(content[: len(content) // 2 + 1])
    with pytest.raises(InputError, match="truncated"):
        read_study([path])


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ("β-carotene", "年齢")),
        ("utf-8-sig", ("β-carotene", "年齢")),
        ("utf-16", ("β-carotene", "年齢")),
        ("cp1252", ("Hämoglobin", "µg/l")),
        ("cp1252", ("Größe", "µg")),
        ("cp1252", ("âge", "Protéine")),
        ("shift_jis", ("ビフィズス菌", "食物繊維")),
        ("gbk", ("双歧杆菌", "膳食纤维")),
    ],
)
@pytest.mark.parametrize("sample_count", [2, 300])
def test_encoding_is_detected(read_files, encoding, names, sample_count):
    rows = "".join(f"S{row},0.{row}7,{row}\r\n" for row in range(sample_count))
    study = read_files(f"id,{','.join(names)}\r\n{rows}".encode(encoding))
    assert (study.id_name, study.names, study.problem) == ("id", names, None)
    assert any(study.sources[0].used.encoding in note for note in study.notes) != encoding.startswith("utf-8")


def test_encoding_can_be_overridden(read_files):
    content = "id,возраст\na,1\nb,3\n".encode("cp1251")
    assert read_files(content, encoding="cp1251").names == ("возраст",)
    with pytest.raises(InputError, match="Line 1 has characters that cannot be read as utf-8"):
        read_files(content, encoding="utf-8").raise_if_invalid()
    with pytest.raises(InputError, match="no encoding named"):
        read_files(content, encoding="klingon")


def test_workbook_with_cover_sheet_margin_and_errors_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [], [None, "id", "x", "y"], [None, 1, 1.25, "#DIV/0!"], [None, 2, "0,5", 3], [None, 3, 2.125, 4]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    study = read_study([tmp_path / "book.xlsx"])
    assert (study.ids, study.get_column("x").tolist()) == (("1", "2", "3"), [1.25, 0.5, 2.125])
    assert "spreadsheet error" in study.remarks["y"][0]
    assert (study.sources[0].used.sheet, study.sources[0].used.header_row) == ("Data", 2)
    with pytest.raises(InputError, match="Did you mean “Data”"):
        read_study([tmp_path / "book.xlsx"], FileChoices(sheet="Dta"))


def test_spss_value_labels_and_missing_codes_are_applied(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"scale": [4, 2, 1, 5], "pain": [3, 1, 2, 9]}),
        tmp_path / "t.sav",
        variable_value_labels={"pain": {1: "slightly", 2: "badly", 3: "awfully"}, "scale": {1: "low", 5: "high"}},
        missing_ranges={"pain": [9]},
        variable_measure={"pain": "ordinal"},
    )
    study = read_study([tmp_path / "t.sav"])
    assert (study.levels, study.ordered) == ({"pain": ("slightly", "badly", "awfully")}, {"pain"})
    assert study.table["pain"].cat.codes.tolist() == [2, 0, 1, -1]


def test_long_record_numbers_stay_distinct(tmp_path):
    pd.DataFrame({"id": [2**60, 2**60 + 1], "x": [1, 2]}).to_parquet(tmp_path / "t.parquet")
    assert read_study([tmp_path / "t.parquet"]).ids == (str(2**60), str(2**60 + 1))


def test_dense_biom_includes_taxonomy_and_metadata(read_files):
    table = {
        "matrix_type": "dense",
        "rows": [
            {"id": "a", "metadata": {"taxonomy": ["k__Bacteria", "p__Firmicutes"]}},
            {"id": "b", "metadata": None},
        ],
        "columns": [{"id": "s1", "metadata": {"site": "gut"}}, {"id": "s2", "metadata": {"site": "skin"}}],
        "data": [[1, 2], [3, 4]],
    }
    study = read_files({"t.biom": json.dumps(table)})
    assert study.table.loc["s2"].tolist() == ["skin", 2, 4]
    assert study.taxa == {"a": ("Bacteria", "Firmicutes"), "b": ()}


def create_encrypted_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("t.csv", "id,x")
        archive.infolist()[0].flag_bits |= 1
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n\r\n", "is empty"),
        (gzip.compress(b"", mtime=0), "is empty"),
        (b'{"rows": [{"id": ', "truncated"),
        (b'{"a": 1}', "not a BIOM table"),
        (b"\x89HDF\r\n\x1a\n" + bytes(100), "truncated"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600) + "EncryptedPackage".encode("utf-16-le"), "password"),
        (b"\x1c\0\0\0\0\0\0\0ENCRYPTEDSAV", "password"),
        (create_encrypted_zip(), "password"),
        (b"%PDF-1.7", "not a table"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        (b'!Series_title\t"x"\n!series_matrix_table_begin\nID_REF\ta\n1\t2\n', "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_refused_with_their_cause(read_files, content, cause):
    with pytest.raises(InputError, match=f"table.csv: .*{cause}"):
        read_files(content)


def test_missing_file_and_directory_are_rejected(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_study([tmp_path / "gone.csv"])
    with pytest.raises(InputError, match="folder"):
        read_study([tmp_path])


def test_oversized_input_is_refused(read_files, monkeypatch):
    text = "id,x,y\n" + "a,1,2\n" * 1000
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    for content in text, gzip.compress(text.encode()):
        with pytest.raises(InputError, match="file is too large"):
            read_files(content)
    monkeypatch.undo()
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="table is too large"):
        read_files(text)


def test_reading_can_be_cancelled(tmp_path):
    class CancelledProgress(NullProgress):
        def cancelled(self):
            return True

    TABLE.to_csv(tmp_path / "t.csv")
    with pytest.raises(Cancelled):
        read_study([tmp_path / "t.csv"], progress=CancelledProgress())


def test_encrypted_workbook_is_rejected(tmp_path):
    TABLE.to_excel(tmp_path / "open.xlsx", index=False)
    with (tmp_path / "open.xlsx").open("rb") as plain, (tmp_path / "locked.xlsx").open("wb") as encrypted:
        OOXMLFile(plain).encrypt("secret", encrypted)
    with pytest.raises(InputError, match="password"):
        read_study([tmp_path / "locked.xlsx"])


def test_spss_portable_is_read(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"ID": ["007", "8"], "AGE": [40.5, 51]}), tmp_path / "t.por")
    assert read_study([tmp_path / "t.por"]).table["AGE"].to_dict() == {"007": 40.5, "8": 51}


def test_vertically_merged_cell_fills_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [[], ["group", "id", "Labs"], [None, None, "Na", "K"], ["case", "P1", 140, 4.1], [None, "P2", 141, 4.2]]
    for cells in [*rows, ["control", "P3", 139, 4.0], [None, "P4", 138, 3.9]]:
        book.active.append([None, *cells])
    for merged in "B2:B3", "C2:C3", "D2:E2", "B4:B5", "B6:B7":
        book.active.merge_cells(merged)
    book.save(tmp_path / "t.xlsx")
    table = read_study([tmp_path / "t.xlsx"]).table
    assert list(table) == ["group", "Na", "K"]
    assert table["group"].to_dict() == {"P1": "case", "P2": "case", "P3": "control", "P4": "control"}


def test_sheets_of_one_workbook_are_joined_as_blocks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"id": ["P1", "P2", "P3"], "age": [40, 50, 60]}).to_excel(book, sheet_name="Clinic", index=False)
        pd.DataFrame({"id": ["P3", "P1", "P2"], "zinc": [9, 7, 8]}).to_excel(book, sheet_name="Diet", index=False)
    assert "not “Diet”" in read_study([path]).notes[0]
    study = read_study([path], FileChoices(more_sheets=("diet", "Clinic")))
    assert (study.blocks, study.get_column("zinc").tolist()) == ({"age": "Clinic", "zinc": "Diet"}, [7, 8, 9])
    choices = {str(path): FileChoices(more_sheets=("Diet",)), str(study.sources[1].path): FileChoices(missing=("9",))}
    assert read_study([path], choices).table["zinc"].isna().tolist() == [False, False, True]
    with pytest.raises(InputError, match="Dit"):
        read_study([path], FileChoices(more_sheets=("Dit",)))


def test_id_column_takes_precedence_over_integer_parquet_index(tmp_path):
    pd.DataFrame({"id": ["a", "b", "c"], "x": [1.5, 2, 3]}, index=[0, 3, 4]).to_parquet(tmp_path / "t.parquet")
    study = read_study([tmp_path / "t.parquet"])
    assert (study.ids, set(study.names) - set(study.ignored)) == (("a", "b", "c"), {"x"})
