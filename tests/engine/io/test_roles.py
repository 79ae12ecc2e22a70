import pandas as pd

from engine.io.sources import read_study


def test_phone_numbers_are_ignored_but_similarly_named_measurements_are_kept(tmp_path):
    rows = range(12)
    columns = {
        "id": [f"P{row}" for row in rows],
        "Mobile": [f"+44 7700 9000{row:02}" for row in rows],
        "Fax": [2025550100 + 7 * row for row in rows],
        "フリガナ": [f"ヤマダ{'アイウエオカキクケコサシ'[row]}" for row in rows],
        "TEL": [5.1 + row / 7 for row in rows],
        "Cell": ["T", "B", "NK"] * 4,
    }
    pd.DataFrame(columns).to_csv(tmp_path / "clinic.csv", index=False)
    assert set(read_study([tmp_path / "clinic.csv"]).ignored) == {"Mobile", "Fax", "フリガナ"}
