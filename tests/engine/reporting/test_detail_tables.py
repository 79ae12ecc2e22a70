import numpy as np
import pandas as pd
import pytest

import engine
from engine.export import write_results, write_workbook
from engine.reporting.detail_tables import DETAIL_TABLE_NAMES, build_detail_tables


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((300, 4)), columns=["=a", "b", "c", "age"])
    level = 2 * np.sign(table["=a"] * table.b) + 2 * table.c + table.age + rng.standard_normal(300)
    return table.assign(outcome=level)


@pytest.fixture(scope="module")
def result(table):
    return engine.analyze(table, "outcome", covariates=["age"], trees=20, resamples=4, validation_repeats=1, threads=1)


def test_cells_and_effects_match_input_data(table):
    table = table.assign(outcome=np.where(table.outcome > 0, "case", "control"))
    result = engine.analyze(table, "outcome", methods=["evidence"], threads=1)
    tables, actual = build_detail_tables(result), result.findings.rows.iloc[0]
    rates = (table.outcome == "case").groupby([table["=a"] > actual.cut_1, table.b > actual.cut_2]).mean().to_numpy()
    odds = rates / (1 - rates)
    ratios = [*(odds[[2, 3, 1, 3]] / odds[[0, 1, 0, 2]]), odds[0] * odds[3] / odds[1] / odds[2]]

    assert tables["cells"]["observed"].to_list() == pytest.approx(rates)
    assert tables["effects"]["estimate"][:5].to_list() == pytest.approx(ratios, rel=1e-5)
    assert tables["effects"]["contrast"][0] == "=a: high against low"
    assert tables["effects"]["where"][0].startswith("b is low")


def test_lasso_tables_reproduce_fit(table, result):
    tables = build_detail_tables(result)
    (lam,) = tables["lasso_lambdas"].query("chosen")["lambda"]
    path = tables["lasso_path"]
    kept = path[path["lambda"] == lam].merge(tables["lasso_scaling"], on="feature")
    terms = pd.concat([kept, tables["lasso_covariates"]])
    standardised = (table.assign(intercept=1)[terms.feature] - terms["mean"].to_numpy()) / terms.sd.to_numpy()
    residuals = table.outcome - standardised @ terms.coefficient.to_numpy()

    assert list(terms.feature) == ["c", "intercept", "age"]
    assert [residuals.mean(), residuals.corr(table.age)] == pytest.approx([0, 0], abs=1e-4)
    assert (residuals * standardised.c).mean() == pytest.approx(lam, rel=1e-3)


def test_detail_tables_are_exported_and_stale_files_removed(table, result, tmp_path):
    write_workbook(result, tmp_path / "results.xlsx")
    write_results(result, tmp_path)
    sheets = pd.read_excel(tmp_path / "results.xlsx", sheet_name=None, engine="openpyxl")
    tables = build_detail_tables(result)

    assert tuple(tables) == tuple(name for name in DETAIL_TABLE_NAMES if name in tables)
    assert {"cells", "effects", "panel_validation", "lasso_scaling"} <= tables.keys()
    for name, expected in tables.items():
        file = pd.read_csv(tmp_path / "details" / f"{name}.csv")
        for column in expected.select_dtypes("number"):
            np.testing.assert_array_equal(sheets[name.capitalize().replace("_", " ")][column], expected[column])
            np.testing.assert_array_equal(file[column], expected[column])
    write_results(engine.analyze(table, "outcome", methods=["forest"], trees=5), tmp_path)
    assert not list((tmp_path / "details").iterdir())
