import shutil
import subprocess
from functools import cache

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from PIL import Image

import engine
from engine.explain import explain
from engine.methods.network.diagnostics import compute_principal_components
from engine.parallel import open_workers
from engine.reporting.figures.builders import interaction
from engine.reporting.figures.builders.module import build_module_figures
from engine.reporting.figures.builders.network import build_network_figure
from engine.reporting.figures.builders.scores import build_score_figure
from engine.reporting.figures.export import write_figure

LINEAGE = "k__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridiales;f__Ruminococcaceae;g__"
NAMES = {
    "marked up": ("=SUM(A1)", "<b>x</b>", "β-菌", "a & b", "@case"),
    "long": (
        f"{LINEAGE}Ruminococcus",
        "ビフィドバクテリウム属の相対存在量" * 3,
        "two\nlines\x0b",
        "W" * 90,
        "case " * 20 + "1",
    ),
}


@cache
def _analyze(kind):
    """Simulated patients in whom the first two features interact."""
    rng = np.random.default_rng(0)
    *names, event = NAMES[kind]
    table = pd.DataFrame(rng.standard_normal((200, 4)), columns=names, index=[f"PATIENT{k}" for k in range(200)])
    risk = 2 * np.sign(table[names[0]] * table[names[1]]) + table[names[2]] + rng.logistic(size=200)
    table["outcome"] = np.where(risk > 0, event, "control")
    methods = ["forest", "evidence", "modules"]
    return table, engine.analyze(
        table, outcome="outcome", event=event, methods=methods, model="forest", trees=50, threads=1
    )


@cache
def _build_figures(kind):
    result = _analyze(kind)[1]
    pair = explain(result, (0, 1))
    layer = pair.layers[0]
    with open_workers(1) as workers:
        network = build_network_figure(result, workers)
        module = build_module_figures(
            result, 1, compute_principal_components(result.dataset, range(4), workers), workers
        )
    rows = result.interactions["score"].sort_values(ascending=False).index.to_numpy()
    return {
        "scores": build_score_figure(result, rows, result.settings.threshold),
        "pair": interaction.build_pair_figure(pair, layer),
        "scatter": interaction.build_scatter_figure(pair, layer),
        "fourfold": interaction.build_contingency_figure(pair, layer),
        "network": network,
        "module": module.combined,
        "roc": module.roc,
        "pca": module.module_pca,
    }


@pytest.fixture
def result():
    return _analyze("marked up")[1]


@pytest.fixture
def table():
    return _analyze("marked up")[0]


@pytest.fixture
def charts():
    return _build_figures("marked up")


@pytest.fixture
def long_named_charts():
    return _build_figures("long")


@pytest.fixture
def render_pixels(tmp_path):
    """`render_pixels(chart, paper, "pdf")` saves the figure and rasterizes it with an independent program."""

    def render_pixels(chart, paper, suffix):
        path = tmp_path / f"figure.{suffix}"
        write_figure(chart, path, paper)
        if suffix == "pdf":
            with pypdfium2.PdfDocument(path.read_bytes()) as document:
                image = document[0].render(scale=paper.dpi / 72, fill_color=(0, 0, 0, 255)).to_pil().convert("RGB")
        elif suffix == "svg":
            if not shutil.which("rsvg-convert"):
                pytest.skip("rsvg-convert (librsvg2-bin) is not installed")
            dpi, drawn = str(paper.dpi), tmp_path / "drawn.png"
            subprocess.run(["rsvg-convert", "-d", dpi, "-p", dpi, "-b", "black", "-o", drawn, path], check=True)
            image = Image.open(drawn)
        else:
            image = Image.open(path)
        assert image.size == pytest.approx(paper.pixels, abs=1 + paper.dpi / 144)  # a PDF's page is in whole points
        return np.asarray(image.convert("RGB"), int)

    return render_pixels
