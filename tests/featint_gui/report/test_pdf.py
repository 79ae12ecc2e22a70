import errno
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from PySide6.QtGui import QFontDatabase

from engine.errors import Cancelled, InputError
from engine.explain import explain
from engine.parallel import NullProgress
from engine.project import open_project, save_project
from engine.reporting.blocks import Picture
from featint_gui.report import write_report
from featint_gui.report.pages import LEFT, TOP
from featint_gui.report.pictures import build_figure


def is_within_margins(document):
    for page in document:
        ink = page.render(grayscale=True).to_numpy().squeeze() < 250
        side, top = int(LEFT) - 3, int(TOP) - 3
        if ink[:, :side].any() or ink[:, -side:].any() or ink[:top].any() or ink[-25:].any():
            return False
    return True


def test_the_pdf_holds_the_results_numbers_as_text_and_its_figures_as_vectors(
    build_project, cohort, tmp_path, open_pdf, read_pages
):
    project, path = build_project(cohort, model="forest"), tmp_path / "report.pdf"
    write_report(project, path)
    result, pages, document = project.result, read_pages(path), open_pdf(path)
    text = " ".join(pages)

    assert result.headline in pages[0]
    assert f"{(cohort.outcome == 'case').sum()} of 240 patients" in pages[0]
    explanation = explain(result, result.members_of(0))
    assert explanation.sentence in text
    assert all(f"{cell.events} of {cell.samples}" in text for cell in explanation.layers[0].table.cells)
    best = result.interactions.query("evidence in ('suggestive', 'candidate')").iloc[0]
    p, q, score = re.search(rf"{best.feature_1} × {best.feature_2} \w+ (\S+) (\S+) (\S+)", text).groups()
    assert [float(p), float(q), float(score.replace("−", "-"))] == pytest.approx([best.p, best.q, best.score], rel=0.05)
    assert f"{result.network.found[0].auc:.2f} yes" in text
    assert f"{result.coefficients.coefficient[0]:.2g}".replace("-", "−") in text
    assert all(page.endswith(f"Page {number} of {len(pages)}") for number, page in enumerate(pages, 1))
    assert all(page.get_size() == pytest.approx((595, 842), abs=1) for page in document)
    kinds = [[thing.type for thing in page.get_objects()] for page in document]
    assert not any(pypdfium2.raw.FPDF_PAGEOBJ_IMAGE in page for page in kinds)
    (with_patients,) = [number for number, page in enumerate(pages) if "Figure 1. 240 patients" in page]
    assert kinds[with_patients].count(pypdfium2.raw.FPDF_PAGEOBJ_PATH) > 240
    assert is_within_margins(document)
    assert not re.search(r"\bS\d{3}\b", text)
    assert tmp_path.name not in text + str(document.get_metadata_dict())


def test_a_saved_project_gives_the_same_report(build_project, cohort, tmp_path, read_pages):
    project = build_project(
        cohort.assign(name=[f"Person {n}" for n in range(240)]), ignore=["name"], covariates=["age"]
    )
    save_project(project, tmp_path / "saved.featint")
    write_report(project, tmp_path / "before.pdf")
    write_report(open_project(tmp_path / "saved.featint"), tmp_path / "after.pdf")

    assert read_pages(tmp_path / "before.pdf") == read_pages(tmp_path / "after.pdf")


def test_names_stay_text_and_inside_the_margins(build_project, cohort, tmp_path, open_pdf, read_pages):
    names = {"Ruminococcus": "<b>x</b>", "copper": "=SUM(A1)", "Blautia": "Lachnospiraceae_" * 200, "age": "a\nb &amp;"}
    table = cohort.rename(columns=names | {"outcome": "<i>y</i> " * 40})
    write_report(build_project(table, table.columns[-1], covariates=["a\nb &amp;"]), tmp_path / "report.pdf")
    text = " ".join(read_pages(tmp_path / "report.pdf"))

    assert all(name in text for name in ("<b>x</b> × =SUM(A1)", "<i>y</i>", "a b &amp;"))
    assert is_within_margins(open_pdf(tmp_path / "report.pdf"))


def test_japanese_names_can_be_read_back(build_project, cohort, tmp_path, read_pages):
    if not QFontDatabase.families(QFontDatabase.WritingSystem.Japanese):
        pytest.skip("needs a Japanese font, such as fonts-noto-cjk")
    table = cohort.rename(columns={"Ruminococcus": "ルミノコッカス", "copper": "銅"})
    write_report(build_project(table, methods=["evidence"]), tmp_path / "report.pdf")

    assert "ルミノコッカス×銅" in read_pages(tmp_path / "report.pdf")[0].replace(" ", "")


def test_in_a_long_report_nothing_is_stranded_and_headers_repeat(build_project, tmp_path, open_pdf, read_pages):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((400, 56)), columns=[f"f{number}" for number in range(56)])
    table["outcome"] = (table.iloc[:, 0:8:2].to_numpy() * table.iloc[:, 1:8:2].to_numpy()).sum(axis=1)
    project = build_project(table, methods=["evidence"], covariates=list(table.columns[10:56]))
    write_report(project, tmp_path / "report.pdf")
    pages = read_pages(tmp_path / "report.pdf")

    assert project.result.confirmed_count >= 3
    for number, row in enumerate(project.result.interactions[project.result.is_confirmed].itertuples(), 1):
        (page,) = [page for page in pages if f"{row.feature_1} × {row.feature_2} Confirmed (q" in page]
        assert re.search(rf"{row.feature_1} × {row.feature_2} Confirmed .* cut point .* Figure {number}\. ", page)
    continued = [page for page in pages if "continued." in page]
    assert continued
    assert all(page.startswith("Table 3, continued. All ≤") for page in continued)
    assert all(f" f{number} " in " ".join(pages) for number in range(10, 56))
    assert is_within_margins(open_pdf(tmp_path / "report.pdf"))


@pytest.mark.parametrize("at", [0.1, 0.4, 0.7, 1.0])
def test_cancelling_leaves_the_old_file(build_project, cohort, tmp_path, at):
    class Impatient(NullProgress):
        done = 0.0

        def report(self, stage, fraction):
            assert fraction >= self.done - 1e-9
            self.done = fraction

        def cancelled(self):
            return self.done >= at * 0.8

    path = tmp_path / "reports" / "report.pdf"
    path.parent.mkdir()
    path.write_text("old")
    with pytest.raises(Cancelled):
        write_report(build_project(cohort, methods=["evidence", "forest"]), path, Impatient())

    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_full_disk_is_told_and_leaves_the_old_file(build_project, cohort, tmp_path, monkeypatch):
    def write_partially(temporary_path, content):
        with temporary_path.open("wb") as file:
            file.write(content[:1000])
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "report.pdf"
    path.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.raises(InputError, match="No space left"):
        write_report(build_project(cohort, methods=["evidence"]), path)

    assert path.read_text() == "old"


def test_the_scores_drawn_are_the_highest_unconfirmed_ones(build_project, cohort):
    noise = pd.DataFrame(np.random.default_rng(0).random((len(cohort), 20)), cohort.index).add_prefix("noise ")
    result = build_project(cohort.join(noise), methods=["forest", "evidence"], model="forest", threshold=1e6).result
    scores = result.interactions["score"].sort_values(ascending=False)
    evidence = result.interactions["evidence"].copy()
    evidence[:] = np.where(evidence.index.isin(scores.index[:8]), "confirmed", "candidate")
    result = replace(result, interactions=result.interactions.assign(evidence=evidence))

    assert (
        build_figure(Picture("scores", ""), result, None).get_table()["score"].to_list() == scores.iloc[8:18].to_list()
    )
