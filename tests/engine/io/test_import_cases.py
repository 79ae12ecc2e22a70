"""The laboratory exports in the shared import_cases directory, against the readings in its expected.json."""

import json
import re

import pytest

from engine.io.sources import read_study

# case -> the number of columns that are not ignored, and text that the notes contain
CASES = {
    "accounting_negatives": (4, "read as negative"),
    "annotation_sheet_chosen": (12, "Peak Area Data"),
    "biocrates_limit_rows": (9, "LLOQ"),
    "bracken_num_frac": (10, "_num"),
    "category_spelled_na": (4, ""),
    "features_read_as_samples": (50, ""),
    "humann_id_suffix": (8, "_Abundance"),
    "humann_strata": (6, "Only the totals"),
    "lefse_class_row_first": (10, ""),
    "level_with_full_stop": (4, "spelling"),
    "long_format": (7, "Long format"),
    "metaphlan_single_profile": (4, "mpa_v30"),
    "metaphlan_version_and_remainder": (12, "mpa_vJun23_CHOCOPhlAnSGB_202307.*species leave out"),
    "msdial_alignment": (9, ""),
    "mzmine_quant": (10, "Peak area"),
    "nightingale_subheader_rows": (6, "Success %"),
    "nul_byte_in_text": (3, ""),
    "olink_wide": (6, "LOD"),
    "one_row_label_file": (5, "their labels"),
    "taxa_blank_is_zero": (10, "read as 0"),
}


@pytest.mark.parametrize("case", CASES)
def test_case_gives_the_expected_reading(shared, case):
    directory = shared / "data/import_cases"
    expected = json.loads((directory / "expected.json").read_text())[case]
    study = read_study([directory / name for name in expected["files"]])
    column_count, note_pattern = CASES[case]
    assert study.problem is None
    assert len(study.ids) == (1 if case == "metaphlan_single_profile" else expected.get("samples", 24))
    assert len(study.names) - len(study.ignored) == column_count
    assert re.search(note_pattern, " ".join(study.notes))
    for sample, fragment, value in expected.get("cells", ()):
        (name,) = [fragment] if fragment in study.names else [name for name in study.names if fragment in name]
        assert study.table.loc[sample, name] == value
