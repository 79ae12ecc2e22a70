"""version-1.featint was saved from simulated data, and every later FeatInt must open it. Never save it again.

version-1.json holds figures of the same project, taken before it was saved. The directory version-1 holds
further projects that FeatInt 0.2.0 saved from simulated data, with the sums of their columns in expected.json.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import engine
from engine.export import write_results
from engine.parallel import open_workers
from engine.project import open_project
from engine.project.reproduction import build_reproduction_settings
from engine.reporting.sections import build_report

FILE = Path(__file__).with_name("version-1.featint")
DIRECTORY = Path(__file__).with_name("version-1")
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text(encoding="utf-8"))


def collect_statistics(project):
    result, check = project.result, project.replication
    dataset, network, lasso = result.dataset, result.network, result.lasso
    best = result.interactions.iloc[0]
    return {
        "files": [source.path.name for source in project.study.sources],
        "missing codes": list(project.choices["simulated clinic.csv"].missing),
        "fibre now": float(np.nansum(project.study.get_column("=fibre"))),
        "fibre as analysed": float(np.nansum(project.analysed_study.get_column("=fibre"))),
        "seeds": [project.settings.seed, result.settings.seed],
        "features": list(dataset.features.names),
        "sum of features": float(dataset.features.values.sum()),
        "gaps": int(dataset.features.missing.sum()),
        "sum of covariates": float(dataset.covariates.values.sum()),
        "cases": float(dataset.outcome.response.sum()),
        "patients": dataset.patient_count,
        "groups of zinc": list(dataset.groups["zinc"]),
        "samples set aside": list(dataset.flow.samples_set_aside.values()),
        "pairs searched": result.search.pair_count,
        "after a look": result.chosen_after_look,
        "pairs at the first look": project.looks[0].pair_count,
        "best": [best["feature_1"], best["feature_2"], best["evidence"], best["pattern"]],
        **{f"best {name}": float(best[name]) for name in ("p", "q", "score", "observed", "expected", "sd")},
        "sum of p": float(result.interactions["p"].sum()),
        "best cut": float(result.findings.rows.loc[0, "cut_1"]),
        "best main effect": float(result.findings.main_effects["p"].min()),
        "best gain": float(network.edges["gain"].max()),
        "best module": network.found[0].auc,
        "panel": network.panel,
        "validation": network.validation.metrics["estimate"].to_list(),
        "lambda": lasso.lam,
        "size of the coefficients": float(result.coefficients["coefficient"].abs().sum()),
        "lowest error": float(lasso.curve.error.min()),
        "lasso performance": [lasso.performance.value, lasso.performance.low, lasso.performance.high],
        "selected in resamples": int(lasso.stability.counts.sum()),
        "second cohort": check.table["verdict"].to_list(),
        "second cohort p": check.table["p"].to_list(),
    }


def test_version_1_project_opens_with_expected_values():
    stored = json.loads(FILE.with_suffix(".json").read_text(encoding="utf-8"))
    actual = collect_statistics(open_project(FILE))
    assert actual.keys() == stored.keys()
    for name, value in stored.items():
        assert actual[name] == (pytest.approx(value, rel=1e-12, abs=0) if isinstance(value, float) else value), name


def test_version_1_project_can_be_reanalysed():
    project = open_project(FILE)
    reproduced = engine.analyze(
        project.analysed_study, **dict(build_reproduction_settings(project, methods=["evidence"]))
    )
    np.testing.assert_allclose(reproduced.dataset.features.values, project.result.dataset.features.values)
    assert reproduced.members_of(0) == project.result.members_of(0)


@pytest.mark.parametrize("name", EXPECTED)
def test_version_1_project_opens_with_its_values_and_survives_saving(name, save_and_open, assert_equal):
    project, expected = open_project(DIRECTORY / f"{name}.featint"), EXPECTED[name]
    assert np.nansum(project.study.values) == pytest.approx(expected["study_sum"], rel=1e-12)
    assert np.nansum(project.analysed_study.values) == pytest.approx(expected["analysed_study_sum"], rel=1e-12)
    assert len(project.looks) == expected["look_count"]
    for key, column_sum in expected["column_sums"].items():
        table_name, column = key.split(".")
        table = project.replication.table if table_name == "replication" else getattr(project.result, table_name)
        assert table[column].abs().sum() == pytest.approx(column_sum, rel=1e-12), key
    assert_equal(project, save_and_open(project))


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"no-result"}))
def test_version_1_project_exports_reports_and_repeats(name, tmp_path):
    project = open_project(DIRECTORY / f"{name}.featint")
    result = project.result
    write_results(result, tmp_path)
    assert len(pd.read_csv(tmp_path / "interactions.csv")) == len(result.interactions) > 0
    with open_workers(1) as workers:
        assert build_report(project, workers).blocks[0].lead == f"{result.headline}."
    repeated = engine.analyze(project.analysed_study, **dict(build_reproduction_settings(project)))
    assert list(repeated.outputs) == list(result.outputs)
    np.testing.assert_allclose(repeated.dataset.features.values, result.dataset.features.values)
    assert repeated.members_of(0) == result.members_of(0)


def test_version_1_project_without_a_result_runs_its_settings():
    project = open_project(DIRECTORY / "no-result.featint")
    assert project.result is None
    result = engine.analyze(project.study, **dict(build_reproduction_settings(project)))
    assert (list(result.outputs), result.settings.trees) == (["forest"], 20)


def test_sentences_become_messages():
    notes = open_project(FILE).study.notes
    assert notes[4] == "simulated clinic.csv: 2 ids not in every other file: “S000”, “S001”."
    assert [(note.code, note.source) for note in notes[2:5:2]] == [
        ("literal", ""),
        ("unmatched_ids", "simulated clinic.csv"),
    ]
