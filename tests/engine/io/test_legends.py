import numpy as np
import pandas as pd
import pytest

from engine.io.legends import find_unused_legends, parse_legend
from engine.io.sources import read_study
from engine.settings.reading import FileChoices

CODES = ["M1", "M2", "M3", "M4", "M5"]


@pytest.fixture
def measurements():
    values = np.random.default_rng(0).random((12, len(CODES))).round(2)
    return pd.DataFrame(values, pd.Index([f"S{index}" for index in range(12)], name="SampleID"), CODES)


def write_workbook(path, data, other):
    with pd.ExcelWriter(path) as book:
        data.to_excel(book, sheet_name="Data")
        other.to_excel(book, sheet_name="Other", index=False)
    return path


def test_legend_renames_columns_only_when_selected(tmp_path, measurements):
    labels = ["Citrate", "Alanine", "Urea", "Taurine", "Valine"]
    path = write_workbook(
        tmp_path / "nmr.xlsx", measurements, pd.DataFrame({"Name": CODES[::-1], "Label": labels[::-1]})
    )
    plain, named = read_study([path]), read_study([path], FileChoices(more_sheets=("Other",)))
    assert list(plain.names) == CODES
    assert [sheet for _, sheet, _ in find_unused_legends(plain)] == ["Other"]
    assert list(named.names) == labels
    assert np.array_equal(named.values, plain.values)
    assert named.block_names == plain.block_names
    assert not find_unused_legends(named)


@pytest.mark.parametrize("id_header", ["SampleID", "Name"])
def test_sample_metadata_of_transposed_table_is_not_a_legend(tmp_path, measurements, id_header):
    sample_metadata = pd.DataFrame({id_header: measurements.index, "Label": ["case", "control"] * 6})
    path = write_workbook(tmp_path / "nmr.xlsx", measurements.T.rename_axis("metabolite"), sample_metadata)
    assert not find_unused_legends(read_study([path]))


def test_duplicate_labels_keep_codes_and_ambiguous_labels_are_skipped():
    rows = [
        ("code", "label"),
        *((f"M{index}", f"N{index}") for index in range(10)),
        ("M9", "Other"),
        ("M10", "N0"),
        ("M11", ""),
    ]
    names = parse_legend(rows, [f"M{index}" for index in range(12)])
    assert (names["M0"], names["M10"], names["M1"]) == ("N0 (M0)", "N0 (M10)", "N1")
    assert not names.keys() & {"M9", "M11"}


def test_gastric_workbook_legend_names_metabolites(shared):
    study = read_study([shared / "data" / "formats" / "gastric_nmr.xlsx"], FileChoices(more_sheets=("Peak",)))
    assert study.get_column("1_3-Dimethylurate")[0] == 90.1
    assert len(study.names) == 152
