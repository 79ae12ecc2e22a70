"""The summary line above the tabs, with a banner when the result is stale."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from engine.results import Result
from featint_gui.session import Session
from featint_gui.widgets.basic import (
    ElidedLabel,
    Label,
    create_button,
    create_close_button,
    create_column,
    create_row,
    set_style_properties,
)


class Headline(QWidget):
    run_requested = Signal()
    report_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.title = Label(role="headline", wrap=True)
        self.title.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.context = ElidedLabel(role="muted")
        self.stale_banner = QFrame()
        self.stale_banner.setProperty("role", "warning")
        self._rerun_button = create_button(
            "Run again", "Analyse with the present data and settings.", self.run_requested.emit
        )
        warning = Label("Out of date", tip="The data or the settings have changed since these results were worked out.")
        self.stale_banner.setLayout(create_row(warning, self._rerun_button, spacing=10, margin=6))
        self.stale_banner.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        tip = "Save a PDF with the findings, their figures and the methods. It names no patient. (Ctrl+P)"
        self.report_button = create_button("Report…", tip, self.report_requested.emit)
        layout = create_row(
            create_column(self.title, self.context, spacing=1), self.stale_banner, self.report_button, spacing=14
        )
        layout.setStretch(0, 1)
        self.notice = Label(wrap=True)
        self._notice_card = QFrame()
        self._notice_card.hide()
        self._notice_card.setProperty("role", "card")
        notice_layout = create_row(
            self.notice, create_close_button("Hide this notice.", self._notice_card.hide), margin=8
        )
        notice_layout.setStretch(0, 1)
        self._notice_card.setLayout(notice_layout)
        outer_layout = create_column(layout, self._notice_card, spacing=6)
        outer_layout.setContentsMargins(14, 10, 14, 4)
        self.setLayout(outer_layout)
        session.notice_posted.connect(self._show_notice)
        session.study_changed.connect(self._notice_card.hide)
        session.run_started.connect(self._notice_card.hide)
        for signal in (session.settings_changed, session.result_changed, session.busy_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _show_notice(self, text: str) -> None:
        self.notice.setText(text)
        self._notice_card.show()

    def _refresh(self) -> None:
        session, result = self._session, self._session.result
        self.stale_banner.setVisible(session.is_stale)
        self._rerun_button.setText("Run post hoc" if session.is_next_run_post_hoc else "Run again")
        self._rerun_button.setEnabled(not session.is_busy)
        self.report_button.setVisible(result is not None)
        self.report_button.setEnabled(not session.is_running)
        confirmed = result is not None and result.confirmed_count > 0
        tone = "stale" if session.is_stale else "confirmed" if confirmed else ""
        if tone != self.title.property("tone"):
            set_style_properties(self.title, tone=tone)
        if result is not None:
            self.title.setText(result.headline)
            self.context.setText(_describe_analysis(result, session.result_study_name))
        elif session.study is not None:
            prompt = f"{'Check' if session.settings.outcome else 'Choose'} the outcome, then press Run"
            if session.study.problem:
                prompt = "These files cannot be analysed yet"
            self.title.setText("Analysing…" if session.is_running else prompt)
            rows, columns = len(session.study.ids), len(session.study.names)
            self.context.setText(f"{session.study.name}  ·  {rows:,} rows  ·  {columns:,} columns")


def _describe_analysis(result: Result, study_name: str) -> str:
    """Describe the study and settings of `result`, as the sidebar may since have changed."""
    outcome, covariates = result.dataset.outcome, result.settings.covariates
    parts = [study_name, outcome.family.describe_comparison()]
    if covariates:
        parts.append(f"adjusted for {', '.join(covariates)}")
    if result.search.is_narrowed:
        parts.append("narrowed search")
    return "  ·  ".join(parts)
