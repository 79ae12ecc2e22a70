"""Cell parsing and column type inference."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.io.dataframes import create_study


def format_column_csv(cells, separator=","):
    return f"id{separator}x\n" + "".join(f"s{row}{separator}{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["0,435", "1,25", "2,500", "7"], ";", [0.435, 1.25, 2.5, 7]),
        (["1.234,5", "2.500", "0,5"], ";", [1234.5, 2500, 0.5]),
        (["1,250", "2,375"], ";", [1.25, 2.375]),
        (["0.435", "1.250"], ";", [0.435, 1.25]),
        (['"0,435"', '"1,250"'], ",", [0.435, 1.25]),
        (['"1,250"', "980", '"12,000.5"'], ",", [1250, 980, 12000.5]),
        (["1 250,5", "1,5E-03"], "\t", [1250.5, 0.0015]),
        (["−1.5", " 2 ", "１２", "+3", "(4)"], ",", [-1.5, 2, 12, 3, np.nan]),
        (["10.5 H", "0.2 L", "5.5*", "7↑", "neg", "trace"], ",", [10.5, 0.2, 5.5, 7, 0.1, 0.1]),
        (["0", "1", "refused", "1", "2"], ",", [0, 1, np.nan, 1, 2]),
        (["12%", "7.5 %"], ",", [12, 7.5]),
        (["0", "0", "1", "2"], ",", [0, 0, 1, 2]),
        (["3", "NA", "#DIV/0!", "", "-", "-999"], ",", [3, *[np.nan] * 5]),
        (["4", "<0.5", "0.6", "<LOD", "n.d.", ">10"], ",", [4, 0.25, 0.6, 0.3, 0.3, 10]),
        (["0", "2", "n.d."], ",", [0, 2, 0]),
        (["<0,5", "1,25"], ";", [0.25, 1.25]),
    ],
)
def test_number_formats_are_parsed(read_files, cells, separator, expected):
    study = read_files(format_column_csv(cells, separator))
    study.raise_if_invalid()
    assert not study.levels
    np.testing.assert_array_equal(study.get_column("x"), expected)


def test_anomalous_cells_are_counted(read_files):
    study = read_files(format_column_csv([*range(20), "<0.5", "<LOD", "#DIV/0!", "haemolysed"]))
    assert not study.levels
    for expected in ("2 cells below a detection limit", "1 cell with a spreadsheet error", "1 cell with words"):
        assert expected in "; ".join(study.remarks["x"])
        assert any(expected in note for note in study.notes)


def test_ambiguous_comma_requires_decimal_choice(read_files):
    text = format_column_csv(["1,250", "2,375"], "\t")
    with pytest.raises(InputError, match=r"2,375.*thousands separator"):
        read_files(text).to_export_table()
    assert read_files(text, decimal="comma").to_export_table()["x"].tolist() == [1.25, 2.375]
    assert read_files(text, decimal="point").to_export_table()["x"].tolist() == [1250, 2375]


def test_ambiguous_point_requires_decimal_choice(read_files):
    text = format_column_csv(["1.250", "980"], ";")
    assert "1.250" in read_files(text).problem.cause
    assert read_files(text, decimal="comma").to_export_table()["x"].tolist() == [1250, 980]


@pytest.mark.parametrize("cells", [["1", "2", "2", "3", "4a"], ["<50", ">=50"], ["5 mg", "2 g"], ["None", "mild"]])
def test_codes_stay_text(read_files, cells):
    assert read_files(format_column_csv(cells)).table["x"].tolist() == cells


@pytest.mark.parametrize("header", ["id", "sample", "", "Patient No.", "tag"])
@pytest.mark.parametrize("ids", [("007", "1.10", "1.1", "1E5", "1248_1", "7", "NA"), ("007", "1.10", "1.1", "1E5")])
def test_id_text_is_preserved(read_files, header, ids):
    assert read_files(f"{header},x\n" + "".join(f"{sample},{row}\n" for row, sample in enumerate(ids))).ids == ids


def test_column_names_are_preserved(read_files):
    study = read_files('id,Na,NA,# of visits,"1,6-β-glucose",Na,1.10\ns1,1,2,3,4,5,6\ns2,7,8,9,1,2,3\n')
    assert study.names == ("Na", "NA", "# of visits", "1,6-β-glucose", "Na (2)", "1.10")
    assert study.values[0].tolist() == [1, 2, 3, 4, 5, 6]


def test_level_variants_are_merged_except_genotypes(read_files):
    assert read_files(format_column_csv(["Yes", "yes", "YES ", "Yes", "No"])).table["x"].tolist() == ["Yes"] * 4 + [
        "No"
    ]
    assert len(read_files(format_column_csv(["AA", "Aa", "aa"])).levels["x"]) == 3


@pytest.mark.parametrize(
    "levels",
    [("Lean", "Overweight", "Obese"), ("none", "mild", "moderate", "severe"), ("Stage I", "Stage II", "Stage IV")],
)
def test_ordinal_levels_are_ordered(read_files, levels):
    study = read_files(format_column_csv(levels[::-1]))
    assert (study.levels["x"], study.ordered) == (levels, {"x"})


def test_declared_missing_codes_become_nan(read_files):
    study = read_files("id,x,y\na,99,yes\nb,1,Refused\nc,refused,no\n", missing=("99", "refused"))
    assert study.table.isna().to_numpy().tolist() == [[True, False], [False, True], [True, False]]


def test_names_dates_and_record_numbers_are_ignored(read_files):
    rows = "".join(f"s{i},Ann{i},2021-03-0{i},0{i}/03/2021,{4711 + 7 * i},{i}.5,1{i}.2,{i % 2}\n" for i in range(1, 8))
    study = read_files("id,Name,visit,seen,Record No,Pt,PT,patient\n" + rows)
    assert set(study.ignored) == {"Name", "visit", "seen", "Record No"}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.floats(-90, 1e12), min_size=3, max_size=3), min_size=2, max_size=6),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_pandas_csv_round_trips_exactly(read_files, rows, marks, line_end):
    table = pd.DataFrame([*rows, [0.5] * 3], columns=["a", "b", "c"]).rename(index="s{}".format)
    text = table.to_csv(sep=marks[0], decimal=marks[1], lineterminator=line_end)
    np.testing.assert_array_equal(read_files(text).values, table.to_numpy())


def test_dataframe_values_and_dtypes_are_preserved():
    table = pd.DataFrame(
        {
            0: [1, 2, 3],
            "name": pd.array([1, None, 3], dtype="Int64"),
            "flag": [True, False, True],
            "boxed": pd.Series([1.5, None, 2], dtype=object),
            "grade": pd.Categorical(["b", "c", "a"], ["c", "b", "a"], ordered=True),
            "k__Bacteria;p__Firmicutes": [-999.0, 1, 2],
        }
    )
    study = create_study(table)
    assert (study.ids, study.names[0]) == (("0", "1", "2"), "0")
    assert study.levels == {"flag": ("False", "True"), "grade": ("c", "b", "a")}
    assert (study.ordered, study.ignored, study.taxa) == ({"grade"}, {}, {})
    np.testing.assert_array_equal(study.values[:2], [[1, 1, 1, 1.5, 1, -999], [2, np.nan, 0, np.nan, 0, 1]])
