import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from engine.errors import InputError
from engine.io.sources import read_study

IDS = ["a1", "a2", "a3", "a4"]


def get_note_codes(study):
    return {note.code for note in study.notes}


def test_spss_labels_give_missing_values_levels_and_remarks(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"id": IDS, "age": [30, 999, 41, 52], "site": [1, 2, 3, 7], "smoker": [0, 1, 8, 1]}),
        tmp_path / "t.sav",
        column_labels={"age": "Age at entry"},
        variable_value_labels={
            "age": {999: "Missing"},
            "site": {1: "arm", 3: "leg", 7: "hip"},
            "smoker": {0: "no", 1: "yes", 8: "Refused / don't know"},
        },
        variable_measure={"age": "nominal", "site": "nominal"},
    )
    study = read_study([tmp_path / "t.sav"])
    np.testing.assert_array_equal(study.get_column("age"), [30, np.nan, 41, 52])
    assert study.levels == {"site": ("arm", "2", "leg", "hip"), "smoker": ("no", "yes")}
    assert study.remarks["age"] == ("Age at entry",)


@pytest.mark.parametrize(
    ("name", "write_file", "date_format"),
    [("t.sav", pyreadstat.write_sav, "DATE11"), ("t.dta", pyreadstat.write_dta, "%td")],
)
def test_out_of_range_date_is_ignored(tmp_path, name, write_file, date_format):
    table = pd.DataFrame({"id": IDS, "seen": [1e4, 2e4, 9e13, 3e4], "crp": [1.5, 2, 3, 4]})
    write_file(table, tmp_path / name, variable_format={"seen": date_format})
    study = read_study([tmp_path / name])
    assert list(study.ignored) == ["seen"]
    assert study.get_column("crp").tolist() == [1.5, 2, 3, 4]


def test_excel_hidden_rows_durations_and_booleans(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "stay", "smoker"])
    for sample, hours, smoker in zip(IDS, [1.5, 30, 49.25, 8], [True, 0, 1, False], strict=True):
        book.active.append([sample, timedelta(hours=hours), smoker])
    book.active.row_dimensions[3].hidden = book.active.row_dimensions[9].hidden = True
    book.save(tmp_path / "t.xlsx")
    study = read_study([tmp_path / "t.xlsx"])
    assert study.values.T.tolist() == [[1.5, 30, 49.25, 8], [1, 0, 1, 0]]
    assert "t.xlsx: 1 hidden or filtered row read like the others." in study.notes


def test_qiime_comments_and_insdc_terms(read_files):
    rows = ["sample-id\tsite\tage", "P1\tgut\t30", "#P99\tgut\t31", "P2\tmissing: control sample\t32"]
    study = read_files({"m.tsv": "\n".join([*rows, "P3\trestricted access\t33", "P4\tskin\t34\n"])})
    assert (study.ids, study.levels["site"]) == (("P1", "P2", "P3", "P4"), ("gut", "skin"))
    assert "comment_rows" in get_note_codes(study)


RANKS = ["k__Bacteria", "p__Firmicutes"]


@pytest.mark.parametrize("metadata", [RANKS, json.dumps({"taxonomy": RANKS}), {"taxonomy": json.dumps(RANKS)}])
def test_biom_json_metadata_variants(read_files, metadata):
    table = {
        "rows": [{"id": name, "metadata": metadata} for name in ("f1", "f2")],
        "columns": [{"id": "a1", "metadata": ["gut"]}, {"id": "a2", "metadata": ["skin"]}],
        "matrix_type": "dense",
        "data": [[1, 2], [3, 4]],
    }
    study = read_files({"t.biom": json.dumps(table)})
    assert (study.taxa["f1"], study.levels["metadata 1"]) == (("Bacteria", "Firmicutes"), ("gut", "skin"))


def test_biom_hdf5_with_json_metadata(tmp_path):
    with h5py.File(tmp_path / "t.biom", "w") as file:
        file["observation/ids"], file["sample/ids"] = ["f1", "f2"], ["a1", "a2"]
        for name, values in {"data": [5.0, 7.0], "indices": [0, 1], "indptr": [0, 1, 2]}.items():
            file[f"observation/matrix/{name}"] = values
        file["observation/metadata"] = [json.dumps([{"taxonomy": RANKS}] * 2)]
        file["sample/metadata"] = [json.dumps([{"site": "gut"}, {"site": "skin"}])]
    study = read_study([tmp_path / "t.biom"])
    assert (study.taxa["f2"], study.levels["site"]) == (("Bacteria", "Firmicutes"), ("gut", "skin"))


def test_locked_sqlite_file_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.io.readers.typed.SQLITE_TIMEOUT_SECONDS", 0)
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        database.executescript("CREATE TABLE t (id, crp); BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match="locked by another program"):
            read_study([tmp_path / "t.db"])


@pytest.mark.parametrize(
    ("cells", "expected_levels"),
    [
        ("NA EU AS NA", ("AS", "EU", "NA")),
        ("NA CD UC NA", ("CD", "UC")),
        ("Vegan Vegan. Vegan Fish", ("Fish", "Vegan")),
    ],
)
def test_levels_with_na_or_full_stop(read_files, cells, expected_levels):
    rows = "".join(f"{sample},{cell},1.5\n" for sample, cell in zip(IDS, cells.split(), strict=True))
    assert read_files("id,answer,crp\n" + rows).levels["answer"] == expected_levels


def test_accounting_negatives_are_read(read_files):
    study = read_files("id,change\na1,(1.25)\na2,0.5\na3,(3)\na4,2\n")
    assert study.get_column("change").tolist() == [-1.25, 0.5, -3, 2]
    assert "accounting_negative" in get_note_codes(study)
