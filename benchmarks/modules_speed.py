"""Speed and memory of the gains, the module search and the network picture.

python -m benchmarks.modules_speed
"""

import gc
import os
import time
from functools import partial

import mdfs
import numpy as np
from threadpoolctl import threadpool_limits

import engine
from benchmarks.modules_accuracy import fit_network, read_table
from benchmarks.timing import measure_best_time, measure_peak_memory, print_table, simulate_table
from engine.parallel import count_available_cores, open_workers

THREADS = sorted({1, count_available_cores()})


def benchmark_gains() -> None:
    rows = []
    for samples, features in ((200, 3000), (2000, 1500)):
        table = simulate_table(samples, features)
        y = table.pop("outcome").to_numpy(np.int32)
        X = np.asfortranarray(table)
        # The peer's quickest way through all pairs, which keeps only the best gain of each feature.
        peer = partial(mdfs.compute_max_ig, X, y, dimensions=2, divisions=4, seed=0, range_=0.0)
        for threads in THREADS:
            ours = measure_best_time(partial(engine.interaction_gain, X, y, threads=threads), 5)
            with threadpool_limits(threads, "openmp"):
                theirs = measure_best_time(peer, 2)
            case = {"all gains": f"{samples:,} x {features:,}", "threads": threads}
            rows.append(case | {"FeatInt, s": ours, "mdfs, s": theirs, "times faster": theirs / ours})
    print_table(rows)


def benchmark_method() -> None:
    from sklearn.ensemble import RandomForestClassifier

    table = read_table("gut_metabolites_crc_sinha2016.csv.gz")
    rows = []
    for threads in THREADS:
        ours = measure_best_time(partial(fit_network, table, threads=threads))
        forest = RandomForestClassifier(2000, n_jobs=threads, random_state=0)
        theirs = measure_best_time(partial(forest.fit, table.drop(columns="outcome"), table["outcome"]), 2)
        case = {"whole method": "131 x 616", "threads": threads}
        rows.append(case | {"FeatInt, s": ours, "scikit-learn, 2,000 trees, s": theirs, "times faster": theirs / ours})
    print_table(rows)


def search_simulated(samples: int, features: int) -> None:
    fit_network(simulate_table(samples, features))


def benchmark_scaling() -> None:
    rows = []
    for samples, features in ((500, 2000), (500, 20_000), (20_000, 500)):
        seconds, megabytes = measure_peak_memory(search_simulated, samples, features)
        rows.append({"whole method": f"{samples:,} x {features:,}", "s": seconds, "peak MB": megabytes})
    print_table(rows)


def benchmark_rendering() -> None:
    """Time the network view with a full redraw per frame, as during zooming or dragging."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PySide6.QtWidgets import QApplication

    from engine.methods.network.graph import Graph
    from engine.methods.network.layout import compute_layout
    from engine.reporting.figures.builders.network import NetworkDrawing
    from engine.reporting.figures.builders.network_links import GAIN, rank_links
    from featint_gui.plotting.network import NetworkView

    application = QApplication([])
    view = NetworkView()
    view.resize(1000, 600)
    view.show()
    application.processEvents()
    rows = []
    for features in (300, 5000):
        result = engine.analyze(simulate_table(200, features), outcome="outcome", methods=["modules"])
        graph = Graph.from_ranking(result.dataset, result.network, rank_links(result, GAIN, 0), np.empty(0, np.intp))
        with open_workers(1) as workers:
            layout = partial(compute_layout, len(graph.nodes), graph.ends, 1.5, workers)
            layout_seconds = measure_best_time(layout, 2)
            view.show_drawing(NetworkDrawing(graph, layout(), ("", "")))
            view.set_appearance((), None, None, "")
        gc.freeze()  # as the window does, or a collection of the loaded libraries would land in a frame
        frames = []
        for _ in range(40):
            start = time.perf_counter()
            view.zoom(1.06)
            view.viewport().repaint()
            frames.append(1000 * (time.perf_counter() - start))
        case = {"edges drawn": f"{len(graph.edges):,}", "nodes": f"{len(graph.nodes):,}", "layout, s": layout_seconds}
        rows.append(case | {"median frame, ms": float(np.median(frames)), "slowest frame, ms": max(frames)})
    print_table(rows)


if __name__ == "__main__":
    benchmark_gains()
    benchmark_method()
    benchmark_scaling()
    benchmark_rendering()
