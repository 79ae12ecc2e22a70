import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QSplitter, QStackedLayout, QWidget

from engine.explain.group_interactions import DESCRIPTIVE, GroupExplanation, describe_group_count, explain_group_pair
from engine.methods.evidence.groups.result import GroupFindings
from engine.parallel import Progress, open_workers
from engine.reporting.figures.builders.group_interactions import build_heat_map_figure, build_member_figure
from engine.reporting.figures.builders.interaction import build_pair_figure
from engine.reporting.figures.spec import FigureSpec
from featint_gui.detail.page import Page
from featint_gui.detail.panel import create_part_widget
from featint_gui.detail.parts import (
    InlineFigure,
    Part,
    TextPart,
    build_closing_parts,
    build_layer_parts,
    build_opening_parts,
)
from featint_gui.listing import format_placeholder_text
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.session import Session
from featint_gui.session.tasks import Task
from featint_gui.tabs.group_interactions.views import GroupPairModel, HeatMapView
from featint_gui.widgets.basic import Label, Placeholder, create_column, create_row, wrap_layout
from featint_gui.widgets.tables import TableView

NOT_TESTED = (
    "This run tested no groups. That takes the evidence test with “Group tests” on, and two groups of features: from a "
    "taxonomy, a groups file or “Edit groups…”, or else clusters of correlated features. To test one feature against "
    "whole blocks, narrow the search to that feature."
)


class GroupInteractionsTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._findings: GroupFindings | None = None
        self.explained: GroupExplanation | None = None
        self.caption, self.placeholder = Label(wrap=True), Placeholder()
        self.figure = FigureButton(self.get_figures)
        self.heat_map, self.table, self.detail = HeatMapView(), TableView(), Page()
        self._model = GroupPairModel(self)
        self.table.setModel(self._model)
        self.table.setAccessibleName("Pairs of groups")
        self.table.setSelectionMode(TableView.SelectionMode.SingleSelection)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for index, widest in enumerate(("8.8e-108", "8.8e-108", "not significant"), 1):
            self.table.setColumnWidth(index, self.fontMetrics().horizontalAdvance(widest) + 20)

        top = create_row(self.caption, self.figure)
        top.setStretch(0, 1)
        overview = create_column(top, self.heat_map, self.table, spacing=6, margin=12)
        overview.setStretch(1, 7)
        overview.setStretch(2, 3)
        self._content = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._content.addWidget(wrap_layout(overview))
        self._content.addWidget(self.detail)
        self._content.setSizes([600, 400])
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.placeholder)
        self._pages.addWidget(self._content)

        self._task = Task(self)
        self._task.succeeded.connect(self._show_explanation)
        self._task.failed.connect(session.failed)
        self.heat_map.row_activated.connect(self.table.selectRow)
        self.table.selectionModel().currentRowChanged.connect(self._explain_selection)
        session.result_changed.connect(self._show_result)
        session.busy_changed.connect(self._show_result)

    def get_figures(self) -> list[FigureSpec | None]:
        figures: list[FigureSpec | None] = [build_heat_map_figure(self._findings)] if self._findings else []
        if self.explained:
            explanation = self.explained.explanation
            figures += [build_pair_figure(explanation, explanation.layers[0]), build_member_figure(self.explained)]
        return figures

    def showEvent(self, event: QShowEvent) -> None:
        self._show_result()

    def _show_result(self) -> None:
        if not self.isVisible():  # the end of a run is a busy moment
            return
        session = self._session
        findings = session.result.group_findings if session.result else None
        has_ended = session.result and not session.is_running
        self.placeholder.setText(
            NOT_TESTED if has_ended else format_placeholder_text(session, "The group interactions")
        )
        self._pages.setCurrentWidget(self._content if findings else self.placeholder)
        if findings is self._findings:
            return
        self._findings, self.explained = findings, None
        self._task.cancel()
        self.detail.show_parts()
        self._model.set_table(findings.build_table() if findings else pd.DataFrame())
        self.heat_map.show_findings(findings, None)
        if findings:
            self.caption.setText(describe_group_count(findings))
            self.table.selectRow(0)

    def _explain_selection(self) -> None:
        result, selected_row = self._session.result, self.table.currentIndex().row()
        if result is None or result.group_findings is not self._findings or selected_row < 0:
            return

        def explain(progress: Progress) -> GroupExplanation:
            with open_workers(1, progress) as workers:
                return explain_group_pair(result, selected_row, workers)

        self.heat_map.show_findings(self._findings, selected_row)
        self._task.start(explain)

    def _show_explanation(self, explained: GroupExplanation) -> None:
        self.explained, explanation = explained, explained.explanation
        parts: list[Part] = [*build_opening_parts(explanation), TextPart(" ".join(explained.definitions), "muted")]
        table, *rest = build_layer_parts(explanation, explanation.layers[0]) or [TextPart("")]
        parts.append(table)
        if members := build_member_figure(explained):
            parts += [InlineFigure(members), TextPart(DESCRIPTIVE, "muted")]
        self.detail.show_parts(*map(create_part_widget, [*parts, *rest, *build_closing_parts(explanation)]))
