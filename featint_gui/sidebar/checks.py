"""Prompts before a run: quality controls, the event level, repeated subjects, and target leakage."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.outcomes import Outcome
from engine.preprocessing import ID_STEM, find_leaking_columns, find_subject_columns, read_outcome
from engine.preprocessing.outcome import QUALITY_CONTROL, is_event_ambiguous
from engine.preprocessing.subjects import get_subject_column
from engine.settings import Settings
from engine.text import format_list
from featint_gui.dialogs import standard as dialogs
from featint_gui.session import Session
from featint_gui.session.tasks import JobThread
from featint_gui.widgets.basic import escape_mnemonics

MAX_ANSWER_BUTTONS = 4


class RunChecks(QObject):
    event_requested = Signal()  # the outcome has too many levels for a button each

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._widget = session, parent
        # (outcome, column or class) pairs that the user kept despite a warning
        self._acknowledged: set[tuple[str | None, str]] = set()
        session.study_changed.connect(self._clear_acknowledged)

    def start(self) -> None:
        study, settings = self._session.study, self._session.settings
        if study is None:
            return

        def run_checks(progress: JobThread) -> Callable[[], None]:
            """Return the next step, to be called in the GUI thread."""
            study.raise_if_invalid()
            outcome = read_outcome(study, settings)
            if controls := self._filter_unacknowledged(filter(QUALITY_CONTROL.fullmatch, outcome.levels), settings):
                return partial(self._ask_about_controls, controls)
            if is_event_ambiguous(outcome, settings):
                return partial(self._ask_about_event, outcome)
            if subjects := find_subject_columns(study, settings):
                codes = get_subject_column(study, settings.replace_values(subject=subjects[0]))
                assert codes is not None
                patient_count = len(np.unique(codes.values[~np.isnan(codes.values)]))
                return partial(self._ask_about_subject, subjects[0], patient_count)
            if leaking_columns := self._filter_unacknowledged(find_leaking_columns(study, settings), settings):
                return partial(self._ask_about_leakage, leaking_columns)
            return self._session.run

        def run_next_step(next_step: Callable[[], None]) -> None:
            if study is self._session.study and settings == self._session.settings:
                next_step()
            else:
                self.start()

        self._session.run_job("Checking the table", run_checks, run_next_step)

    def _clear_acknowledged(self) -> None:
        self._acknowledged.clear()

    def _filter_unacknowledged(self, names: Iterable[str], settings: Settings) -> tuple[str, ...]:
        return tuple(name for name in names if (settings.outcome, name) not in self._acknowledged)

    def _acknowledge(self, names: tuple[str, ...]) -> None:
        self._acknowledged.update((self._session.settings.outcome, name) for name in names)

    def _ask_about_controls(self, levels: tuple[str, ...]) -> None:
        settings = self._session.settings
        self._ask_question(
            f"Are the samples marked {format_list(levels)} quality controls?\n\n"
            "If they stay in, they are analysed as patients, in a class of their own.",
            {
                "Yes, leave them out": lambda: self._session.change_settings(
                    leave_out_classes=(*settings.leave_out_classes, *levels)
                ),
                "No, they are patients": partial(self._acknowledge, levels),
            },
        )

    def _ask_about_event(self, outcome: Outcome) -> None:
        if len(outcome.levels) > MAX_ANSWER_BUTTONS:
            self.event_requested.emit()
            return
        levels = sorted(outcome.levels, key=lambda level: level != outcome.event)
        self._ask_question(
            f"Which level of “{outcome.name}” is the event?\n\n"
            "That level counts as a case: “higher” and “lower” will refer to it.",
            {escape_mnemonics(level): partial(self._session.change_settings, event=level) for level in levels},
        )

    def _ask_about_subject(self, column: str, patient_count: int) -> None:
        indication = (
            "The sample ids share their beginnings, as P07_1 and P07_2 do"
            if column == ID_STEM
            else f"“{column}” looks like a patient's code, and its values repeat"
        )
        self._ask_question(
            f"Do some patients have more than one row?\n\n{indication}: that makes {patient_count:,} patients. "
            "If rows of one patient are counted as different patients, chance findings look real.",
            {
                "Yes, group them by patient": lambda: self._session.change_settings(subject=column),
                "No, each row is another patient": lambda: self._session.change_settings(independent=True),
            },
        )

    def _ask_about_leakage(self, columns: tuple[str, ...]) -> None:
        settings, pronoun = self._session.settings, "it" if len(columns) == 1 else "them"
        covariates = tuple(name for name in settings.covariates if name not in columns)
        self._ask_question(
            f"{format_list(columns)} {'seems' if len(columns) == 1 else 'seem'} to restate the outcome.\n\n"
            f"“{settings.outcome}” can be read off {pronoun} almost without error, "
            "which would drown out every other feature.",
            {
                f"Ignore {pronoun} and run": lambda: self._session.change_settings(
                    ignore=(*settings.ignore, *columns), covariates=covariates
                ),
                f"Keep {pronoun} and run": partial(self._acknowledge, columns),
            },
        )

    def _ask_question(self, question: str, answers: dict[str, Callable[[], object]]) -> None:
        """Ask `question`. The first of `answers` is the safe default. Any answer restarts the checks."""

        def on_answered(callback: Callable[[], object]) -> None:
            callback()
            self.start()

        dialogs.ask_question(
            self._widget, question, {text: partial(on_answered, callback) for text, callback in answers.items()}
        )
