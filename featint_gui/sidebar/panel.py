"""The sidebar widget and its Run button."""

from collections.abc import Iterator

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QAbstractSpinBox, QComboBox, QFrame, QScrollArea, QWidget

from engine.results.post_hoc import POST_HOC_WARNING
from featint_gui.session import Session
from featint_gui.sidebar.checks import RunChecks
from featint_gui.sidebar.files import FileList
from featint_gui.sidebar.parameters import ParameterPanel
from featint_gui.sidebar.question import QuestionPanel
from featint_gui.sidebar.scope import ScopePanel
from featint_gui.sidebar.trial import TrialPanel
from featint_gui.widgets.basic import Label, create_button, create_column

WIDTH_IN_LINES = 17  # in text line heights, so that the sidebar scales with the font


class Sidebar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setProperty("role", "sidebar")
        self.setFixedWidth(max(290, WIDTH_IN_LINES * self.fontMetrics().height()))

    def build(self) -> Iterator[QWidget]:
        """Create the child widgets incrementally, yielding after each."""
        session = self._session
        self.files = FileList(session)
        yield self.files
        self.question = QuestionPanel(session)
        yield self.question
        self.trial = TrialPanel(session)
        self.scope = ScopePanel(session)
        self.parameters = ParameterPanel(session)
        yield self.parameters
        self._checks = RunChecks(session, self)
        self._checks.event_requested.connect(self._request_event)
        self.run_button = create_button("Run", "Analyse the data. (Ctrl+R)", self._on_run_clicked, "primary")
        self.warning = Label(POST_HOC_WARNING, "warning", wrap=True)

        content = QWidget()
        sections = create_column(self.files, self.question, self.trial, self.scope, self.parameters, None, spacing=10)
        sections.setContentsMargins(12, 10, 12, 0)
        content.setLayout(sections)
        content.setMinimumWidth(self.width() - 20)  # overrides the size hint of long names
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll_area.setWidget(content)
        footer = create_column(self.warning, self.run_button)
        footer.setContentsMargins(12, 8, 12, 10)
        layout = create_column(scroll_area, footer, spacing=0)
        layout.setContentsMargins(0, 0, 1, 0)  # for the border
        self.setLayout(layout)
        self._scroll_bar = scroll_area.verticalScrollBar()
        self.parameters.opened.connect(lambda: QTimer.singleShot(30, self, self._scroll_to_parameters))
        session.busy_changed.connect(self._update_run_button)
        session.settings_changed.connect(self._update_warning)
        session.result_changed.connect(self._update_warning)
        self._update_warning()

    def _on_run_clicked(self) -> None:
        for box in self.findChildren(QAbstractSpinBox):
            box.interpretText()  # after Ctrl+R, typed text may not be committed yet
        if self._session.settings.outcome is None and self._session.study and not self._session.study.problem:
            self._request_choice(self.question.outcome, "outcome: the column to explain, such as a diagnosis")
        elif self.trial.needs_reference:
            self._request_choice(self.trial.reference, "reference arm: the one that the others are compared with")
        else:
            self._checks.start()

    def _request_event(self) -> None:
        self._request_choice(self.question.event_level, "event: the level to which directions refer")

    def _request_choice(self, control: QComboBox, description: str) -> None:
        self._session.announced.emit(f"First choose the {description}.")
        self._scroll_bar.setValue(0)
        control.setFocus()
        control.showPopup()

    def _scroll_to_parameters(self) -> None:
        self._scroll_bar.setValue(self.parameters.y() - 8)

    def _update_warning(self) -> None:
        self.warning.setVisible(self._session.is_next_run_post_hoc)

    def _update_run_button(self) -> None:
        self.run_button.setEnabled(not self._session.is_busy)
