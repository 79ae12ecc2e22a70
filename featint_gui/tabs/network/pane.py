"""The network view and its controls."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QMenu, QPushButton, QSlider, QWidget

from engine.io.writers.csv import write_csv
from engine.methods.network.graph import Graph, Ranking
from engine.parallel import open_workers
from engine.reporting.figures.builders import network_links as links
from engine.reporting.figures.builders.network import NetworkDrawing
from engine.results import Result
from engine.text import format_count
from featint_gui.export_actions import save_as
from featint_gui.plotting.network import NetworkView
from featint_gui.session import Session
from featint_gui.session.tasks import JobThread, Task
from featint_gui.widgets.basic import Label, create_button, create_row, format_tooltip, to_search_key

MEASURES = {links.GAIN: "Links by gain", links.SCORE: "Links by forest score"}
MAX_LINEAR_COUNT = 50  # above this, each slider step adds 10%


@dataclass(frozen=True, eq=False)
class Drawing:
    result: Result
    ranking: Ranking
    network: NetworkDrawing

    @property
    def graph(self) -> Graph:
        return self.network.graph


class GraphPane(QObject):
    """Owns the view and two rows of controls, which the tab places."""

    module_clicked = Signal(int)  # 0 for none

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._parent = session, parent
        self._drawing: Drawing | None = None
        self._link_count: int | None = None  # None until the user moves the slider
        self._module = 0
        self._threshold = session.settings.threshold
        self._counts = [0]
        self.task = Task(self)
        self.task.succeeded.connect(self._show_drawing)
        self.task.failed.connect(session.failed)

        self.view = NetworkView()
        self.overview = Label(wrap=True)
        self.measure = _create_combo_box(
            "Gain: what a pair tells about the outcome beyond its two members alone. "
            "Forest score: how much more often than chance the pair meets in the trees."
        )
        self.coloring = _create_combo_box(
            "Colour the features by their module, or by the block (file) that they came from."
        )
        self.coloring.addItems(["Colour by module", "Colour by block"])
        self.search = QLineEdit(placeholderText="Find a feature", clearButtonEnabled=True)
        self.search.setToolTip(
            format_tooltip("Highlights the features whose name holds this text. Enter zooms in on them.")
        )
        self.search.setAccessibleName("Find a feature")
        self.measure.setAccessibleName("Links by")
        self.coloring.setAccessibleName("Colour by")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setToolTip(
            format_tooltip("How many links to draw: the confirmed ones, then the clearest of the others.")
        )
        self.slider.setAccessibleName("Number of links")
        self.count = Label()
        self.count.setMinimumWidth(self.count.fontMetrics().horizontalAdvance("5,000 links"))
        self.export = QPushButton("Export")
        self.export.setToolTip(format_tooltip("Save the links and modules for another program."))
        menu = QMenu(self.export)
        menu.addAction("GraphML, for Cytoscape or Gephi…", self.export_graphml)
        menu.addAction("Links as CSV…", self.export_links)
        self._export_modules = menu.addAction("Modules as CSV…", self.export_modules)
        self.export.setMenu(menu)
        self.fit = create_button("Fit", "Show the whole network.", self.view.reset_zoom)
        self.controls = create_row(self.measure, self.coloring, self.search, self.export)
        self.count_controls = create_row(self.count, self.slider, self.fit)

        self.measure.activated.connect(self._reset_state)
        self.coloring.currentIndexChanged.connect(self._update_appearance)
        self.search.textChanged.connect(self._update_appearance)
        self.search.returnPressed.connect(self._zoom_to_matches)
        self.slider.valueChanged.connect(self._on_count_changed)
        self.view.edge_clicked.connect(self._select_edge)
        self.view.node_clicked.connect(self._select_node)
        self.view.background_clicked.connect(self._clear_selection)
        session.selection_changed.connect(self._update_appearance)
        session.settings_changed.connect(self._on_settings_changed)

    def show_result(self) -> None:
        result = self._session.result
        self.measure.clear()
        for measure in links.list_measures(result) if result else ():
            self.measure.addItem(MEASURES[measure], measure)
        self._drawing, self._module = None, 0
        self.view.show_drawing(None)
        self.export.setEnabled(False)
        self._export_modules.setEnabled(bool(result and result.network))
        self._reset_state()

    def highlight_module(self, number: int) -> None:
        self._module = number
        drawing = self._drawing
        if drawing and drawing.result.network and number:
            members = drawing.result.network.found[number - 1].members
            if not np.isin(members, drawing.graph.nodes.index).all():
                self._compute_layout()
        self._update_appearance()

    def export_graphml(self) -> None:
        self._save_file("the network", "network.graphml", lambda drawing, path: drawing.graph.write_graphml(path))

    def export_links(self) -> None:
        self._save_file(
            "the links", "links.csv", lambda drawing, path: write_csv(drawing.graph.build_edge_table(), path)
        )

    def export_modules(self) -> None:
        self._save_file("the modules", "modules.csv", lambda drawing, path: write_csv(drawing.result.modules, path))

    def _save_file(self, description: str, name: str, write: Callable[[Drawing, Path], object]) -> None:
        if drawing := self._drawing:
            save_as(self._parent, self._session, description, name, lambda path, progress: write(drawing, path))

    def _reset_state(self) -> None:
        self._link_count = None
        self._compute_layout()

    def _on_settings_changed(self) -> None:
        previous, self._threshold = self._threshold, self._session.settings.threshold
        if previous != self._threshold and self.measure.currentData() == links.SCORE:
            self._compute_layout()

    def _on_count_changed(self, step: int) -> None:
        self._link_count = self._counts[step]
        self.count.setText(format_count(self._link_count, "link"))
        assert self._drawing is not None
        self._compute_layout(self._drawing.ranking)

    def _compute_layout(self, ranking: Ranking | None = None) -> None:
        result, measure, link_count = self._session.result, self.measure.currentData(), self._link_count
        threshold, selected = self._threshold, self._module
        self.slider.setEnabled(ranking is not None)
        if result is None or measure is None:
            self.task.cancel()
            return
        self.overview.setText(links.describe_network(result, measure))

        def compute_drawing(progress: JobThread) -> Drawing:
            ranked = links.rank_links(result, measure, threshold) if ranking is None else ranking
            edges = ranked.take(slice(links.count_initial_links(ranked) if link_count is None else link_count))
            with open_workers(1, progress) as workers:
                return Drawing(result, ranked, NetworkDrawing.from_edges(result, edges, threshold, workers, selected))

        self.task.start(compute_drawing)

    def _show_drawing(self, drawing: Drawing) -> None:
        shown, max_count = len(drawing.graph.edges), len(drawing.ranking)
        if self._drawing is None or drawing.ranking is not self._drawing.ranking:
            steps = [*range(MAX_LINEAR_COUNT), *(int(round(MAX_LINEAR_COUNT * 1.1**k, -1)) for k in range(50))]
            self._counts = sorted({min(count, max_count) for count in (*steps, shown, max_count)})
            with QSignalBlocker(self.slider):
                self.slider.setRange(0, len(self._counts) - 1)
                self.slider.setValue(self._counts.index(shown))
        self._drawing = drawing
        self.slider.setEnabled(max_count > 0)
        self.export.setEnabled(True)
        self.count.setText(format_count(shown, "link"))
        self.view.show_drawing(drawing.network)
        self._update_appearance()

    def _find_matches(self) -> NDArray[np.bool_] | None:
        text = self.search.text().strip()
        return _match_names(self._drawing.graph.nodes["feature"], text) if text and self._drawing else None

    def _update_appearance(self) -> None:
        if self._drawing is None:
            return
        graph, highlighted, selection = self._drawing.graph, self._find_matches(), self._session.selection
        message = ""
        if highlighted is not None and not highlighted.any():
            is_in_dataset = _match_names(self._drawing.result.dataset.features.names, self.search.text().strip()).any()
            message = (
                "No such feature is drawn; try more links, or its module."
                if is_in_dataset
                else "No feature is named so."
            )
        elif highlighted is None and self._module:
            highlighted = graph.nodes["module"].to_numpy() == self._module
        pair = selection if selection and len(selection) == 2 else (-1, -1)
        rows = np.flatnonzero((graph.edges.pairs == pair).all(axis=1))
        if highlighted is not None and highlighted.any():
            highlighted[graph.ends[rows]] = True
        blocks = dict.fromkeys(self._drawing.result.dataset.features.blocks if self.coloring.currentIndex() else ())
        self.view.set_appearance(tuple(blocks), highlighted, int(rows[0]) if len(rows) else None, message)

    def _zoom_to_matches(self) -> None:
        matches = self._find_matches()
        if matches is not None and matches.any():
            self.view.zoom_to_nodes(matches)
        else:
            self.view.reset_zoom()

    def _select_edge(self, edge: int) -> None:
        assert self._drawing is not None
        self._session.select(self._drawing.graph.edges.pairs[edge].tolist())

    def _select_node(self, node: int) -> None:
        assert self._drawing is not None
        self.module_clicked.emit(int(self._drawing.graph.nodes["module"].iloc[node]))

    def _clear_selection(self) -> None:
        self.module_clicked.emit(0)


def _match_names(names: Iterable[str], text: str) -> NDArray[np.bool_]:
    return np.array([to_search_key(text) in to_search_key(name) for name in names], bool)


def _create_combo_box(tip: str) -> QComboBox:
    combo_box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
    combo_box.setToolTip(format_tooltip(tip))
    combo_box.setMinimumWidth(90)
    return combo_box
