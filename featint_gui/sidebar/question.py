"""Controls for the outcome, its event level, the covariates and the subject column."""

from functools import partial

from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QWidget

from engine.data.study import Study
from engine.errors import InputError
from engine.outcomes import FAMILIES, Outcome
from engine.preprocessing import ID_STEM, count_outcome_levels, get_outcome_reset, read_outcome
from engine.preprocessing.cohorts import find_cohort_columns
from engine.preprocessing.endpoint_columns import is_date_column
from engine.preprocessing.endpoints import find_endpoints, lacks_times
from engine.preprocessing.outcome import is_event_ambiguous
from engine.settings import Settings
from featint_gui.class_menu import CLASSES_TIP, ClassMenu
from featint_gui.session import Session
from featint_gui.session.follow_up import TIME_FIELDS, get_time_changes
from featint_gui.session.tasks import Task
from featint_gui.sidebar.form import DropDown, Form, populate_combo_box
from featint_gui.sidebar.pickers import NamePicker
from featint_gui.widgets.basic import Label, create_button, create_column, create_row, elide_names, set_style_properties

ASK_OPTION = "Ask if ids repeat"
INDEPENDENT_OPTION = "None: rows are patients"
MAX_LISTED_LEVELS = 10
MAX_SYNCHRONOUS_ROWS = 10_000  # with more, the search for duplicate rows would block the GUI thread
NO_COHORT_OPTION = "None: one cohort"
LEVEL_WIDTH = 170  # leaves room on its line for the count


class QuestionPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._names: list[str] = []
        self._counting = Task(self)
        self._counting.succeeded.connect(lambda arguments: self._show_outcome(*arguments))
        self._counting.failed.connect(session.failed)
        self.outcome = NamePicker("Choose…")
        self.kind = DropDown()
        self.event_level = DropDown()
        self.event_level.setPlaceholderText("Choose…")
        self.times = {field: NamePicker("None" if field == "last_contact" else "Choose…") for field in TIME_FIELDS}
        self.counts = Label(role="muted", wrap=True, tip="The samples that have an outcome and are not left out.")
        self.covariates = NamePicker("Nothing", multi_select=True)
        self.subject = NamePicker(ASK_OPTION)
        self.cohort = NamePicker(NO_COHORT_OPTION)

        self._form = Form()
        self._form.add_setting("outcome", self.outcome)
        self._form.add_setting("outcome_type", self.kind)
        self._form.add_setting("event", self.event_level)
        for field, picker in self.times.items():
            self._form.add_setting(field, picker)
            picker.picked.connect(partial(self._choose_time, field))
        # A form of its own, as Qt misjudges the height of one in which rows follow a hidden row.
        adjustments = Form()
        adjustments.add_setting("covariates", self.covariates)
        adjustments.add_setting("subject", self.subject)
        adjustments.add_setting("cohort", self.cohort)
        self.classes = create_button("Classes", CLASSES_TIP, lambda: None, "link")
        self._class_menu = ClassMenu(session, self)
        self.classes.setMenu(self._class_menu)
        self.classes.setProperty("has_menu", True)
        title = create_row(Label("QUESTION", "section"), None, self.classes)
        self.setLayout(create_column(title, self._form, self.counts, adjustments, spacing=5))

        self.outcome.picked.connect(self._choose_outcome)
        self.kind.activated.connect(self._choose_kind)
        self.event_level.activated.connect(lambda: session.change_settings(event=self.event_level.currentData()))
        self.covariates.picked.connect(lambda names: session.change_settings(covariates=names))
        self.subject.picked.connect(self._choose_subject)
        self.cohort.picked.connect(self._choose_cohort)
        session.study_changed.connect(self._list_columns)
        session.settings_changed.connect(self._refresh)
        self._list_columns()
        self._refresh()

    def _choose_outcome(self, names: tuple[str]) -> None:
        (name,), settings = names, self._session.settings
        if name != settings.outcome:
            covariates = tuple(other for other in settings.covariates if other != name)
            subject = None if settings.subject == name else settings.subject
            changes = {"outcome": name, "covariates": covariates, "subject": subject}
            changes["cohort"] = None if settings.cohort == name else settings.cohort
            self._session.change_settings(**(get_outcome_reset() | changes))

    def _choose_time(self, field: str, names: tuple[str]) -> None:
        if study := self._session.study:
            self._session.change_settings(**get_time_changes(study, self._session.settings, field, names[0]))

    def _choose_kind(self) -> None:
        kind, study, settings = self.kind.currentData(), self._session.study, self._session.settings
        applicable = FAMILIES[kind].setting_names if kind else frozenset()
        follow_up = find_endpoints(study, settings).follow_up if study and "event" in applicable else None
        self._session.change_settings(
            **{field: None for field in TIME_FIELDS if "time" not in applicable},
            outcome=follow_up.outcome if follow_up else settings.outcome,
            outcome_type=kind,
            event=settings.event if "event" in applicable else None,
            outcome_order=settings.outcome_order if "outcome_order" in applicable else (),
            log_outcome=settings.log_outcome and "log_outcome" in applicable,
        )

    def _choose_subject(self, names: tuple[str]) -> None:
        subject = None if names[0] in (ASK_OPTION, INDEPENDENT_OPTION) else names[0]
        self._session.change_settings(subject=subject, independent=names[0] == INDEPENDENT_OPTION)

    def _choose_cohort(self, names: tuple[str]) -> None:
        cohort = None if names[0] == NO_COHORT_OPTION else names[0]
        self._session.change_settings(cohort=cohort, detect_cohort=cohort is not None)

    def _list_columns(self) -> None:
        """List text columns first, as outcomes and subjects usually are text, and ignored ones last."""
        if study := self._session.study:
            self._names = sorted(
                study.names_by_block_size, key=lambda name: (name in study.ignored, name not in study.levels)
            )

    def _refresh(self) -> None:
        study, settings = self._session.study, self._session.settings
        if study is None:
            return
        names = self._names
        covariate_candidates = [name for name in names if name != settings.outcome and name != settings.subject]
        self.outcome.set_names(names, [settings.outcome] if settings.outcome else [])
        self.covariates.set_names(covariate_candidates, settings.covariates)
        subjects = [name for name in names if name != settings.outcome and name not in settings.covariates]
        subjects.sort(key=lambda name: name not in study.ignored)  # a patient's code is among those
        subject = settings.subject or (INDEPENDENT_OPTION if settings.independent else ASK_OPTION)
        self.subject.set_names([ASK_OPTION, INDEPENDENT_OPTION, ID_STEM, *subjects], [subject])
        detected = find_cohort_columns(study, settings) if settings.detect_cohort else []
        cohorts = [name for name in covariate_candidates if name not in (settings.time, settings.treatment)]
        self.cohort.set_names([NO_COHORT_OPTION, *cohorts], [settings.cohort or [*detected, NO_COHORT_OPTION][0]])

        self._counting.cancel()
        if len(study.ids) > MAX_SYNCHRONOUS_ROWS and settings.outcome:
            self._counting.start(lambda _: (study, settings, *_try_read_outcome(study, settings)))
        else:
            self._show_outcome(study, settings, *_try_read_outcome(study, settings))

    def _show_outcome(self, study: Study, settings: Settings, outcome: Outcome | None, problem: str) -> None:
        kinds: dict[str, object] = {family.title: kind for kind, family in FAMILIES.items()}
        populate_combo_box(self.kind, kinds, outcome.kind if outcome else settings.outcome_type)
        self._form.setRowVisible(self.kind, settings.outcome is not None)
        is_survival = self._show_follow_up(study, settings)
        levels = outcome.levels if outcome else ()
        if is_survival or (settings.event and not outcome):  # with competing causes, any of them may be the event
            levels = tuple(count_outcome_levels(study, settings))
        if is_survival and not outcome:
            populate_combo_box(self.kind, kinds, next(k for k, f in FAMILIES.items() if "time" in f.setting_names))
        event = outcome.event if outcome else settings.event
        is_unset = outcome is not None and is_event_ambiguous(outcome, settings)
        populate_combo_box(self.event_level, {level: level for level in levels}, None if is_unset else event)
        self._form.setRowVisible(self.event_level, event is not None or (is_survival and bool(levels)))
        self.classes.setVisible(
            len(self._class_menu.get_level_counts()) > 2 and (not outcome or outcome.family.has_levels)
        )
        self.counts.setText(problem or (_describe_outcome(outcome, self.counts.fontMetrics()) if outcome else ""))
        set_style_properties(self.counts, role="warning" if problem else "muted")
        self.counts.setVisible(bool(self.counts.text()))

    def _show_follow_up(self, study: Study, settings: Settings) -> bool:
        """Show the given or detected time columns, and return whether the outcome is a time to an event."""
        follow_up, _, problem = find_endpoints(study, settings)
        family = FAMILIES.get(settings.outcome_type or "")
        is_survival = bool(follow_up or problem or (family and "time" in family.setting_names))
        columns = {field: getattr(follow_up or settings, field) for field in TIME_FIELDS}
        time = columns["time"]
        is_visible = {
            "time": is_survival,
            "start": is_survival and (problem is not None or time in study.levels or is_date_column(study, time or "")),
            "last_contact": bool(
                follow_up and time in study.column_indices and lacks_times(study, follow_up.time, follow_up.outcome)
            ),
        }
        for field, picker in self.times.items():
            picker.set_names(self._names, [columns[field]] if columns[field] else [])
            self._form.setRowVisible(picker, is_visible[field] or columns[field] is not None)
        return is_survival


def _try_read_outcome(study: Study, settings: Settings) -> tuple[Outcome | None, str]:
    """Return the outcome, or the message of the `InputError` that reading it raises."""
    try:
        return read_outcome(study, settings) if settings.outcome else None, ""
    except InputError as error:
        return None, str(error)


def _describe_outcome(outcome: Outcome, metrics: QFontMetrics) -> str:
    if follow_up := outcome.family.describe_follow_up():
        return follow_up
    values = outcome.values
    if not outcome.levels or len(outcome.levels) > MAX_LISTED_LEVELS:
        low, high = (outcome.levels[0], outcome.levels[-1]) if outcome.levels else (values.min(), values.max())
        span = f"{low} to {high}" if outcome.levels else f"{low:,.5g} to {high:,.5g}"
        return f"{len(values):,} samples, from {span}"
    counts = {level: int((values == code).sum()) for code, level in enumerate(outcome.levels)}
    levels = sorted(counts, key=lambda level: level != outcome.event)
    items = (f"{elide_names([level], metrics, LEVEL_WIDTH)} (n = {counts[level]:,})" for level in levels)
    return ",  ".join(item.replace(" ", "\N{NO-BREAK SPACE}") for item in items)
