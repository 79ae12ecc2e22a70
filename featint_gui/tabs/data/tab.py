"""The Data tab: sample and column counts, warnings, and pages."""

import re
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QFrame, QPlainTextEdit, QTabWidget, QWidget

from engine.data.study import Study
from engine.errors import InputError
from engine.io.legends import find_unused_legends
from engine.parallel import Progress, raise_if_cancelled
from engine.preprocessing import (
    PreprocessingSummary,
    count_outcome_levels,
    find_leaking_columns,
    summarize_preprocessing,
)
from engine.preprocessing.endpoints import find_endpoints
from engine.preprocessing.outcome import QUALITY_CONTROL
from engine.settings import Settings
from engine.settings.data import DataSettings
from engine.text import format_count, format_list
from featint_gui.dialogs import standard as dialogs
from featint_gui.session import Session
from featint_gui.session.tasks import Task
from featint_gui.tabs.data.columns import ColumnsPage
from featint_gui.tabs.data.edits import reload_file, update_members
from featint_gui.tabs.data.files import FilesPage
from featint_gui.tabs.data.preparation import PreparationPage
from featint_gui.tabs.data.preview import PreviewPage
from featint_gui.widgets.basic import Label, clear_layout, create_button, create_column, create_row, format_tooltip

REVIEW_DELAY_SECONDS = 0.08  # the views redraw first, as they would queue behind the review for the GIL
TAXON_CODE = re.compile(r"(z?otu|asv)?[_ ]?\d+|[0-9a-f]{32}", re.I)
DATE_PARTS = ("year", "month", "day")
PAGES = {
    "Preview": "The joined table, a row a sample.",
    "Columns": "The block, role, type, missing values and histogram of each column.",
    "Files": "How each file was read, and which samples matched.",
    "Preparation": "Taxonomic rank, relative abundance, logarithms and energy adjustment.",
    "Notes": "Everything that was skipped, set aside or imputed, with counts.",
}


class Review(NamedTuple):
    summary: PreprocessingSummary | None
    problem: InputError | None = None
    leaking_columns: tuple[str, ...] = ()


def review_study(study: Study, settings: Settings, progress: Progress) -> Review:
    time.sleep(REVIEW_DELAY_SECONDS)
    raise_if_cancelled(progress)
    try:
        return Review(summarize_preprocessing(study, settings, progress), None, find_leaking_columns(study, settings))
    except InputError as error:
        return Review(None, error)


class DataTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._cache_key: tuple[Study | None, list[object]] | None = None
        self.count = Label(wrap=True, tip="From what was read to what is analysed. The Notes page names each one.")
        self.preview = PreviewPage(session)
        self.columns = ColumnsPage(session)
        self.files = FilesPage(session)
        self.preparation = PreparationPage(session)
        self.notes = QPlainTextEdit(readOnly=True)
        self.notes.setToolTip(format_tooltip(PAGES["Notes"]))
        self.notes.setFrameShape(QFrame.Shape.NoFrame)
        self.pages = QTabWidget()
        widgets = (self.preview, self.columns, self.files, self.preparation, self.notes)
        for page, (title, tip) in zip(widgets, PAGES.items(), strict=True):
            self.pages.setTabToolTip(self.pages.addTab(page, title), format_tooltip(tip))
        self._warnings = create_column(spacing=6)
        self.setLayout(create_column(self.count, self._warnings, self.pages, spacing=6, margin=12))

        self.review_task = Task(self)
        self.review_task.succeeded.connect(self._show_review)
        self.review_task.failed.connect(session.failed)
        self.pages.currentChanged.connect(self._refresh_page)
        session.study_changed.connect(self._refresh)
        session.settings_changed.connect(self._refresh)
        session.opened.connect(lambda: self.pages.setCurrentWidget(self.preview))
        session.failed.connect(self._revert_file_options)
        self._refresh()

    def _revert_file_options(self) -> None:
        """Rebuild the Files page, so that it does not display an option with which reading failed."""
        self.files.invalidate()
        self._refresh_page()

    def _refresh(self) -> None:
        study, settings = self._session.study, self._session.settings
        cache_key = study, [getattr(settings, name) for name in DataSettings.model_fields]
        if cache_key == self._cache_key:
            return
        if self._cache_key is None or study is not self._cache_key[0]:
            clear_layout(self._warnings)
            self.columns.invalidate()
            self.files.invalidate()
            self.preparation.invalidate()
            self.count.setText("Counting…\n" if study else "")
        self._cache_key = cache_key
        self.preview.refresh()
        self._refresh_page()
        if study is None:
            self.review_task.cancel()
        else:
            self.review_task.start(partial(review_study, study, settings))

    def _refresh_page(self) -> None:
        """Refresh only the current page, since these pages are slow to populate."""
        page = self.pages.currentWidget()
        if isinstance(page, ColumnsPage | FilesPage | PreparationPage):
            page.refresh()

    def _show_review(self, result: Review) -> None:
        study = self._session.study
        assert study is not None
        self.count.setText(format_counts(study, result.summary))
        self.preview.model.show_summary(result.summary)
        self.columns.model.show_summary(result.summary)
        notes = [*study.notes, *(result.summary.notes if result.summary else ())]
        self.notes.setPlainText("\n\n".join(notes) or "Nothing was skipped, set aside or imputed.")
        self.pages.setTabText(self.pages.indexOf(self.notes), f"Notes ({len(notes)})" if notes else "Notes")
        self._show_warnings(study, result)

    def _show_warnings(self, study: Study, result: Review) -> None:
        clear_layout(self._warnings)
        session, settings = self._session, self._session.settings
        proposals = [source for source in study.sources if source.repairs and not source.used.repair_ids]
        for source in proposals:
            pairs = [f"{source_id} = {study_id}" for source_id, study_id in source.repairs.items()]
            self._add_warning(
                f"{format_count(len(pairs), 'id')} in {source.path.name} would match if spelling "
                "were ignored, one to one: "
                f"{format_list(pairs, 3)}.",
                "Match them",
                partial(reload_file, session, source.path, repair_ids=True),
            )
        if result.problem and study.problem and not proposals:
            self._add_warning(str(result.problem), "Show files", lambda: self.pages.setCurrentWidget(self.files))
        elif result.problem and not study.problem:
            self._warnings.addWidget(Label(str(result.problem), "warning", wrap=True))
        if result.leaking_columns:
            self._add_warning(
                f"“{settings.outcome}” can be read off {format_list(result.leaking_columns, 4)}. A "
                "column that restates the "
                "outcome drowns out every real finding.",
                "Ignore it" if len(result.leaking_columns) == 1 else "Ignore them",
                lambda: session.change_settings(
                    ignore=update_members(session.settings.ignore, result.leaking_columns, True),
                    covariates=update_members(session.settings.covariates, result.leaking_columns, False),
                ),
            )
        levels = [level for level in count_outcome_levels(study, settings) if level not in settings.leave_out_classes]
        if controls := [level for level in levels if QUALITY_CONTROL.fullmatch(level)]:
            self._add_warning(
                f"The class {format_list(controls)} looks like quality controls, not patients.",
                "Leave it out",
                lambda: session.change_settings(leave_out_classes=(*settings.leave_out_classes, *controls), event=None),
            )
        self._show_suggestions(study)

    def _show_suggestions(self, study: Study) -> None:
        session, settings = self._session, self._session.settings
        for source, sheet, note in find_unused_legends(study):
            if source.path.is_absolute():
                sheets = (*source.chosen.more_sheets, sheet)
                self._add_warning(
                    note, "Use these names", partial(reload_file, session, source.path, more_sheets=sheets)
                )
        if not any(study.taxa.values()) and (codes := list(filter(TAXON_CODE.fullmatch, study.taxa))) and session.paths:
            self._add_warning(
                f"The bacteria have only codes, such as {codes[0]}. With a taxonomy file they get their names.",
                "Add a taxonomy…",
                self._add_taxonomy,
            )
        in_use = {
            *find_endpoints(study, settings).related,
            settings.outcome,
            settings.subject,
            *settings.covariates,
            *settings.ignore,
            *study.ignored,
        }
        parts = [name for name in study.names if name.casefold() in DATE_PARTS and name not in in_use]
        if len(parts) > 1:
            self._add_warning(
                f"{format_list(parts)} look like the parts of a date, and would be searched as features.",
                "Ignore them",
                lambda: session.change_settings(ignore=update_members(session.settings.ignore, parts, True)),
            )

    def _add_taxonomy(self) -> None:
        if paths := dialogs.ask_open_paths(self, "Add the taxonomy of these bacteria"):
            self._session.add_files(paths)

    def _add_warning(self, text: str, action: str, on_click: Callable[[], object]) -> None:
        frame = QFrame()
        frame.setProperty("role", "warning")
        line = create_row(Label(text, wrap=True), create_button(action, text, on_click), margin=6)
        line.setStretch(0, 1)
        frame.setLayout(line)
        self._warnings.addWidget(frame)


def format_counts(study: Study, result: PreprocessingSummary | None) -> str:
    rows, columns = (
        [f"{format_count(len(study.ids), 'row')} read"],
        [f"{format_count(len(study.names), 'column')} read"],
    )
    if result:
        rows += [f"{len(ids):,} {reason}" for reason, ids in result.excluded_samples.items()]
        rows.append(f"{format_count(result.sample_count, 'sample')} analysed")
        excluded_count = sum(map(len, result.excluded_columns.values()))
        if result.other_roles:
            columns.append(f"{len(result.other_roles):,} as {' or '.join(dict.fromkeys(result.other_roles))}")
        if merged := len(study.names) - len(result.other_roles) - excluded_count - result.feature_count:
            columns.append(f"{merged:,} fewer at one taxonomic rank")
        if excluded_count:
            columns.append(f"{excluded_count:,} set aside")
        columns.append(
            format_count(result.feature_count, "feature")
            + (f", {format_count(result.missing_count, 'value')} imputed" if result.missing_count else "")
        )
    return "\n".join("  →  ".join(steps) for steps in (rows, columns))
