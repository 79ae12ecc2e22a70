"""The window once a study is open: the sidebar, the headline, the tabs and the selected set."""

from collections.abc import Iterator
from pkgutil import resolve_name

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QSplitter, QTabWidget, QWidget

from featint_gui import export_actions
from featint_gui.detail import DetailPanel
from featint_gui.dialogs import standard as dialogs
from featint_gui.headline import Headline
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.replication import ReplicationDialog
from featint_gui.report import export_report
from featint_gui.session import Session
from featint_gui.sidebar import Sidebar
from featint_gui.tabs import TABS
from featint_gui.tabs.cohorts import CohortsTab
from featint_gui.tabs.data import DataTab
from featint_gui.tabs.group_interactions import GroupInteractionsTab
from featint_gui.tabs.groups import GroupsTab
from featint_gui.tabs.interactions import InteractionsTab
from featint_gui.tabs.network import NetworkTab
from featint_gui.tabs.prediction import PredictionTab
from featint_gui.tabs.scores.tab import ScoresTab
from featint_gui.tabs.summary import SummaryTab
from featint_gui.tabs.treatment import TreatmentTab
from featint_gui.widgets.basic import Label, create_close_button, create_column, create_row, format_tooltip

DETAIL_WIDTH = 380
DETAIL_WIDTH_STEP = 60
MIN_DETAIL_WIDTH = 300


class Workspace(QFrame):
    # Each tab is an attribute, named by its title in lower case.
    data: DataTab
    summary: SummaryTab
    scores: ScoresTab
    interactions: InteractionsTab
    network: NetworkTab
    groups: GroupsTab
    treatment: TreatmentTab
    cohorts: CohortsTab
    group_interactions: GroupInteractionsTab
    prediction: PredictionTab

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "page")
        self._session = session
        self._awaiting_result = False

    def build(self) -> Iterator[QWidget]:
        """Create the child widgets incrementally, yielding after each."""
        session = self._session
        self.sidebar = Sidebar(session)
        yield from self.sidebar.build()
        yield self.sidebar
        self.headline = Headline(session)
        self.headline.run_requested.connect(self.sidebar.run_button.click)
        self.tabs = QTabWidget()
        self._splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._splitter.addWidget(self.tabs)
        self._splitter.setStretchFactor(0, 1)
        self.setLayout(create_row(self.sidebar, create_column(self.headline, self._splitter, spacing=0), spacing=0))
        self._splitter.setSizePolicy(self.tabs.sizePolicy())
        self.ensurePolished()
        yield self

        for entry in TABS:
            tab = resolve_name(f"featint_gui.tabs.{entry.widget_class}")(session)
            setattr(self, entry.title.lower().replace(" ", "_"), tab)
            yield tab
            self.tabs.setTabToolTip(self.tabs.addTab(tab, entry.title), format_tooltip(entry.tooltip))
            tab.ensurePolished()
            yield tab

        self.detail = DetailPanel(session)
        self.close_detail = create_close_button("Close this panel.", lambda: session.select(None))
        self.save_detail = FigureButton(self.detail.get_figures, "link")
        title_row = create_row(Label("SELECTED", "section"), None, self.save_detail, self.close_detail)
        title_row.setContentsMargins(12, 7, 8, 0)
        self._detail_pane = QFrame()
        self._detail_pane.setProperty("role", "pane")
        self._detail_pane.setLayout(create_column(title_row, self.detail, spacing=0))
        self._splitter.addWidget(self._detail_pane)
        self._splitter.setSizes([1, DETAIL_WIDTH])

        session.study_changed.connect(self._show_new_study)
        session.opened.connect(self._on_study_opened)
        session.run_started.connect(self._await_result)
        session.result_changed.connect(self._show_first_result)
        session.settings_changed.connect(self._update_tab_visibility)
        session.result_changed.connect(self._update_tab_visibility)
        self._update_tab_visibility()
        session.selection_changed.connect(self._update_detail_pane)
        self.tabs.currentChanged.connect(self._update_detail_pane)
        self._update_detail_pane()
        yield self
        self.grab()  # the first layout and paint are slow; doing them here shortens opening a file

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._session.selection is not None:
            self._update_detail_pane()

    def export_results(self) -> None:
        export_actions.export_results(self, self._session)

    def export_workbook(self) -> None:
        export_actions.export_workbook(self, self._session)

    def export_report(self) -> None:
        export_report(self, self._session)

    def find_feature(self) -> None:
        self.tabs.setCurrentWidget(self.interactions)
        self.interactions.search.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def widen_detail(self, steps: int) -> None:
        """Widen the detail pane by `steps` times DETAIL_WIDTH_STEP pixels; negative values narrow it."""
        tabs, detail = self._splitter.sizes()
        self._splitter.setSizes([tabs - steps * DETAIL_WIDTH_STEP, detail + steps * DETAIL_WIDTH_STEP])

    def check_in_second_cohort(self) -> None:
        ReplicationDialog(self._session, self).open()

    def _update_tab_visibility(self) -> None:
        session = self._session
        settings = [session.settings, *([session.result.settings] if session.result else [])]
        for index, entry in enumerate(TABS):
            if name := entry.required_setting:
                has_output = session.result is not None and name in session.result.outputs
                self.tabs.setTabVisible(index, has_output or any(getattr(one, name) for one in settings))

    def _show_new_study(self) -> None:
        self.tabs.setCurrentWidget(self.data)

    def _on_study_opened(self) -> None:
        """Point file dialogs at the new study's directory, and focus the outcome picker."""
        if self._session.paths and self._session.paths[0].is_absolute():
            dialogs.set_dialog_directory(self._session.paths[0])
        self.sidebar.question.outcome.setFocus()

    def _await_result(self) -> None:
        self._awaiting_result = True

    def _show_first_result(self) -> None:
        if self._awaiting_result and self._session.result and self.tabs.currentWidget() is self.data:
            self.tabs.setCurrentWidget(self.treatment if self._session.result.settings.treatment else self.summary)
        self._awaiting_result = False

    def _update_detail_pane(self) -> None:
        shows_selection = TABS[self.tabs.currentIndex()].shows_selection
        is_open = self._session.selection is not None and shows_selection
        # A small screen fits two of the three columns. Hide one before showing the other.
        if not is_open:
            self._detail_pane.hide()
        required_width = self.sidebar.width() + self.tabs.minimumSizeHint().width() + MIN_DETAIL_WIDTH
        self.sidebar.setVisible(not is_open or self.width() >= required_width)
        self._detail_pane.setVisible(is_open)
