"""Inputs that risk dropped, spurious or mismatched samples."""

import pandas as pd
import pytest

from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.preprocessing import read_outcome
from engine.settings import Settings

HEADER = "id,a,b,y\n"
ROWS = "P1,1,2.5,case\nP2,2,3.5,control\nP3,6,3,case\n"


def format_csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS + "\nn,3,3,\nMean,3,3,\nSD,2.6,0.5,\nSEM,1.5,0.3,\nMin,1,2.5,\nMax,6,3.5,\n",
        HEADER + ROWS + "Mean ± SD,3 ± 2.6,3 ± 0.5,\n",
        HEADER + ROWS + "\n,9,9,\n",
        HEADER + ROWS + ",3,3,\n,2.6,0.5,\n",
        HEADER + ROWS.replace("P3", "Mean,1.5,3,\nP3"),
        "Study of diet, gut, and asthma, 2024\n" + HEADER + ROWS,
        HEADER + ",mg,g/L,\nRef range,1-5,2.0-4.5,\n" + ROWS,
        HEADER + "Response ID,How old?,How tall?,Ill?\n{rid},{QID1},{QID2},{QID3}\n" + ROWS,
        "id,Labs,,y\n,a,b,\n" + ROWS,
        HEADER + "#q2:types,numeric,numeric,categorical\n#P0,5,5,case\n" + ROWS,
    ],
)
def test_non_data_rows_are_not_samples(read_files, text):
    pd.testing.assert_frame_equal(read_files(text).table, read_files(HEADER + ROWS).table)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("id,sex,y\n#A1,m,case\n#A2,f,control\nA3,f,case\n", 3),
        ("name,a,b,y\nAnn,haemolysed,clotted,case\nBob,1.5,2.5,control\nCy,2,3,case\n", 3),
        ("initials,a,b,y\nAB,1,2,case\nCD,1.5,2.5,control\nSD,2,3,case\n", 3),
        ("name,a,b,y\nAnn,1,2,case\nBob,1.5,2.5,control\nMax,2,3,case\nMean,1.5,2.5,\n", 3),
        ("gastrectomy,a,b\n" + "Partial,1,2\nTotal,2,3\n" * 3, 6),
        ("code,a,b,c\nP1,1,2,3\nP2,lost,lost,lost\nP3,2,3,4\nP4,3,4,5\n", 4),
        ("P1,case\nP2,control\nP3,case\n", 3),
        (HEADER + ROWS + ",4,1,control\n", 4),
    ],
)
def test_sample_rows_are_not_dropped(read_files, text, count):
    assert len(read_files(text).ids) == count


@pytest.mark.parametrize(
    "cells", [["22.0", "22", "23.1", "25"], ["<0.5", "0.5", "3.1", "2"], ["n.d.", "NA", "1.5", "2"]]
)
def test_first_column_of_measurements_is_not_an_id(read_files, cells):
    assert read_files(format_csv("crp,x", zip(cells, range(5, 9), strict=True))).names == ("crp", "x")


def test_decimal_commas_in_the_first_column_are_no_ids(read_files):
    assert read_files("crp;x\n" + "".join(f"{row + 1},125;0,5\n" for row in range(40))).get_column("crp")[0] == 1.125


def test_identifiers_are_ignored_but_similarly_named_features_are_kept(read_files):
    numbers = ["NHS number", "Fallnummer", "カルテ番号", "Medical record number"]
    rows = [
        [f"2024-01-{row + 1:02}", 100 + row * 3, *[4_000_000 + row * 977] * 4, 20240101 + row, row % 2, row % 2, "Na"]
        for row in range(12)
    ]
    study = read_files(format_csv(",".join(["seen", "ID", *numbers, "visit", "PID", "Mobile phone", "test"]), rows))
    assert (study.id_name, set(study.ignored)) == ("ID", {"seen", *numbers, "visit"})
    assert study.levels["test"] == ("Na",)


@pytest.mark.parametrize(("name", "code"), [("code", "P{}".format), ("Studiennummer", "10{}".format)])
def test_files_are_not_joined_on_their_row_numbers(read_files, name, code):
    study = read_files(
        {
            "a.csv": format_csv(f",{name},x", [(row + 1, code(row), row / 2) for row in range(8)]),
            "b.csv": format_csv(f",{name},z", [(row + 1, code(7 - row), (7 - row) / 2) for row in range(8)]),
        }
    )
    study.raise_if_invalid()
    assert study.get_column("x").tolist() == study.get_column("z").tolist()


def test_join_contradicted_by_shared_column_is_rejected(read_files):
    files = {
        "a.csv": format_csv("No,Tier,x", [(row + 1, 100 + row, row / 2) for row in range(8)]),
        "b.csv": format_csv("No,Tier,z", [(row + 1, 107 - row, (7 - row) / 2) for row in range(8)]),
    }
    with pytest.raises(InputError, match="same values of “Tier”"):
        read_files(files).raise_if_invalid()
    study = read_files(files, id_column="Tier")
    study.raise_if_invalid()
    assert study.get_column("x").tolist() == study.get_column("z").tolist()


def test_numeric_sample_ids_are_not_matched_to_patient_ids(read_files):
    samples = format_csv("sample_id,patient_id,x", [(row + 1, row // 2 + 1, row // 2 + 1.5) for row in range(12)])

    def read_with_patients(count):
        return read_files(
            {"s.csv": samples, "p.csv": format_csv("id,z", [(row + 1, row + 1.5) for row in range(count)])}
        )

    assert read_with_patients(6).get_column("z").tolist() == read_with_patients(6).get_column("x").tolist()
    with pytest.raises(InputError, match="match both"):
        read_with_patients(7).raise_if_invalid()


@pytest.mark.parametrize(
    "others", [{}, {"m.csv": format_csv("id,age", [(f"P{row}", 40 + row) for row in range(1, 7)])}]
)
def test_batch_files_are_stacked(read_files, others):
    second = ROWS.replace("P1", "P4").replace("P2", "P5").replace("P3", "P6")
    study = read_files(others | {"a.csv": HEADER + ROWS, "b.csv": HEADER + second})
    assert study.problem is None and study.table["cohort"].tolist() == list("aaabbb")


def test_metaphlan_id_suffix_is_repaired(read_files):
    gut = "clade_name\tP1_profile\tP2_profile\tP3_profile\nk__Bacteria\t99\t98\t97\nk__Archaea\t1\t2\t3\n"
    assert read_files({"m.csv": HEADER + ROWS, "gut.txt": gut}, repair_ids=True).get_column("k__Archaea").tolist() == [
        1,
        2,
        3,
    ]


def test_trailing_group_row_implies_column_orientation(read_files):
    assert read_files("ID,007,1.10,1E5\nage,40,50,45\nzinc,3.1,2.2,4.7\nGroup,0,1,0\n").ids == ("007", "1.10", "1E5")


def test_outcome_among_ids_suggests_orientation_flag(read_files):
    study = read_files("ID,A,B,C\nage,40,50,45\nzinc,3.1,2.2,4.7\nasthma,0,1,0\n")
    with pytest.raises(InputError, match="--orientation columns"):
        read_outcome(study, Settings(outcome="asthma"))


def test_groups_attach_to_table_without_ids(read_files):
    study = read_files({"g.csv": "metabolite,pathway\na,G1\nb,G2\n", "t.csv": "a,b,y\n1.5,2,x\n2.5,3,z\n3.5,1,x\n"})
    assert (study.groups["a"], study.groups["b"], len(study.ids)) == (("G1",), ("G2",), 3)


def test_dataframe_dates_and_record_numbers_are_ignored():
    table = pd.DataFrame({"patient_id": range(100, 106), "seen": pd.date_range("2024", periods=6), "reads": range(6)})
    assert set(create_study(table).ignored) == {"patient_id", "seen"}
