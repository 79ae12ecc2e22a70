"""The session state (study, settings, result and selection) and its transitions."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from engine.errors import InputError
from engine.project_paths import is_project_path
from engine.settings import Settings
from engine.settings.data import DataSettings
from engine.settings.staleness import CHECK_FIELDS, diff_settings, needs_rerun
from featint_gui.session.inputs import Inputs, LoadedStudy, read_example, read_files, read_project
from featint_gui.session.jobs import JobManager
from featint_gui.session.result_state import ResultState, create_project
from featint_gui.session.settings_transfer import DroppedSettings, transfer_settings
from featint_gui.session.tasks import JobThread

if TYPE_CHECKING:
    from engine.data.study import Study
    from engine.explain import Replication
    from engine.project import Project
    from engine.results import Result
    from engine.results.post_hoc import SearchHistory
    from engine.settings.reading import FileChoices


class Session(JobManager):
    opened = Signal(object)  # a new study replaced the previous one: its project's path, or None
    study_changed = Signal()
    settings_changed = Signal()
    result_changed = Signal()
    replication_changed = Signal()
    selection_changed = Signal()
    run_started = Signal()
    notice_posted = Signal(str)  # a notice that stays visible until dismissed
    narrowing_requested = Signal()
    close_requested = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._study: Study | None = None
        self._inputs = Inputs()
        self._settings = Settings()
        self._user_settings: Settings | None = None  # the user's settings from before a project was opened
        self._dropped_settings: DroppedSettings | None = None
        self._result_state: ResultState | None = None
        self._previous_result_state: ResultState | None = None
        self._selection: tuple[int, ...] | None = None
        self._run_started_at = 0.0
        self._has_first_result = False

        self._load_task, self._run_task = self.create_task(), self.create_task()
        self._load_task.succeeded.connect(self._on_study_loaded)
        self._run_task.delivered.connect(self._on_stage_finished)
        self._run_task.succeeded.connect(self._finish_run)
        self._run_task.failed.connect(self._roll_back_run)
        self._run_task.cancelled.connect(self._roll_back_run)

    @property
    def study(self) -> Study | None:
        return self._study

    @property
    def paths(self) -> tuple[Path, ...]:
        """The open files; empty for an example. A file embedded in an opened project has only its name."""
        return self._inputs.paths

    @property
    def choices(self) -> Mapping[str, FileChoices]:
        """The user's reading options for each file, by path."""
        return self._inputs.choices

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def result(self) -> Result | None:
        return self._result_state.result if self._result_state else None

    @property
    def result_study_name(self) -> str:
        return self._result_state.study.name if self._result_state else ""

    @property
    def replication(self) -> Replication | None:
        """The replication of the result in a second cohort."""
        return self._result_state.replication if self._result_state else None

    @property
    def selection(self) -> tuple[int, ...] | None:
        """Indices into `result.dataset.features`, ascending."""
        return self._selection

    @property
    def is_stale(self) -> bool:
        if (result_state := self._result_state) is None:
            return False
        from engine.preprocessing.endpoints import find_endpoints

        study, result = result_state.study, result_state.result
        if study is not self._study or needs_rerun(result.settings, self._settings):
            return True
        # A project of format version 1 holds the analysis of an event without its follow-up time.
        return result.dataset.outcome.times is None and find_endpoints(study, self._settings).follow_up is not None

    @property
    def is_next_run_post_hoc(self) -> bool:
        """Whether a run with the current settings would have invalid q-values."""
        return self._study is not None and self._history.is_post_hoc(self._study, self._settings)

    @property
    def is_running(self) -> bool:
        """Whether an analysis is running, so that a more complete result may follow."""
        return self._run_task.is_running

    @property
    def has_first_result(self) -> bool:
        """Whether the displayed result comes from the most recently started run."""
        return self._has_first_result

    @property
    def state(self) -> tuple[object, ...]:
        """A value that compares equal whenever the saved project would be the same."""
        return self._study, self._settings.model_copy(update={"threads": None}), self._saveable_result_state

    @property
    def _saveable_result_state(self) -> ResultState | None:
        """The previous run's complete result, in preference to the current run's partial one."""
        return self._previous_result_state or self._result_state

    @cached_property
    def _history(self) -> SearchHistory:
        from engine.results.post_hoc import SearchHistory

        return SearchHistory()

    def create_snapshot(self) -> Project:
        """Return an immutable snapshot of the current state. Requires an open study."""
        return create_project(self._study, self._settings, self._saveable_result_state, self._history)

    def create_saveable_snapshot(self) -> Project:
        """Return a snapshot without any result of a previous study, whose patients must not be saved."""
        result_state = self._saveable_result_state
        return create_project(
            self._study,
            self._settings,
            None if result_state and result_state.is_from_previous_study else result_state,
            self._history,
        )

    def open_files(self, paths: Iterable[Path | str]) -> None:
        """Open `paths`: one or more tables, or one project."""
        inputs = Inputs().add_paths(paths)
        if len(inputs.paths) == 1 and is_project_path(inputs.paths[0]):
            self._load_task.start(partial(read_project, inputs.paths[0]))
        else:
            self._load_inputs(inputs, is_new_study=True)

    def add_files(self, paths: Iterable[Path | str]) -> None:
        self._load_inputs(self._inputs.add_paths(paths), is_new_study=not self.paths)

    def remove_file(self, path: Path) -> None:
        if len(self.paths) > 1:
            self._load_inputs(self._inputs.remove_path(path))
        else:
            self.request_close()

    def replace_file(self, old: Path, new: Path) -> None:
        """Reload with the file `new` instead of `old`, keeping the reading options."""
        self._load_inputs(self._inputs.replace_path(old, new.absolute()), replaced_paths={old: new.absolute()})

    def reload_files(self, choices: Mapping[str, FileChoices]) -> None:
        self._load_inputs(replace(self._inputs, choices=choices))

    def open_example(self, key: str) -> None:
        self._load_task.start(partial(read_example, key))

    def open_study(self, study: Study | None, outcome: str | None = None) -> None:
        """Replace the open study with an in-memory `study`, or close it if that is None."""
        self._load_task.cancel()
        self._on_study_loaded(LoadedStudy(study, outcome=outcome))

    def change_settings(self, **values: Any) -> None:
        try:
            settings = self._settings.replace_values(**values)
            if self._study and self._study.withheld and values.keys() & DataSettings.model_fields.keys():
                from engine.project.redaction_plan import check_no_redacted_columns

                check_no_redacted_columns(self._study, settings)
        except InputError as error:
            self.failed.emit(error)
            return
        if settings != self._settings:
            self._settings = settings
            self.settings_changed.emit()

    def select(self, members: Sequence[int] | None) -> None:
        selection = tuple(sorted(map(int, members))) if members is not None and len(members) else None
        if selection != self._selection:
            self._selection = selection
            self.selection_changed.emit()

    def run(self) -> None:
        study, settings = self._study, self._settings
        if study is None:
            return

        def run_analysis(progress: JobThread) -> None:
            progress.report("Getting ready", 0.0)
            from engine.analysis import run_stages
            from engine.project.model import get_installed_versions

            for result in run_stages(study, settings, progress):
                progress.emit_partial_result(ResultState(result, study, get_installed_versions(), is_complete=False))

        self._run_task.cancel()
        self._side_job.cancel()
        self._previous_result_state, self._has_first_result = self._result_state, False
        self._run_started_at = time.monotonic()
        self._run_task.start(run_analysis)
        self.run_started.emit()

    def amend_result(self, result: Result) -> None:
        """Show an extended copy of the result, such as with a validation, and sync the settings with it."""
        if self._result_state is None or result.dataset is not self._result_state.result.dataset:
            return
        changed = diff_settings(self._result_state.result.settings, result.settings)
        persistent = {name: value for name, value in changed.items() if name not in CHECK_FIELDS}
        self._settings = self._settings.replace_values(**persistent)
        self._set_result_state(replace(self._result_state, result=result))
        if persistent:
            self.settings_changed.emit()

    def set_replication(self, result: Result, replication: Replication) -> None:
        if self._result_state and result.dataset is self._result_state.result.dataset:
            self._result_state = replace(self._result_state, replication=replication)
            self.replication_changed.emit()

    def request_close(self) -> None:
        """Ask the window to close the study, after it has prompted about unsaved work."""
        self.close_requested.emit()

    def request_narrowing(self) -> None:
        self.narrowing_requested.emit()

    def _load_inputs(
        self, inputs: Inputs, is_new_study: bool = False, replaced_paths: Mapping[Path, Path] | None = None
    ) -> None:
        if inputs.paths:
            self._load_task.start(partial(read_files, inputs, is_new_study, replaced_paths or {}))

    def _on_study_loaded(self, loaded: LoadedStudy) -> None:
        study, project = loaded.study, loaded.project
        if loaded.is_new_study:
            self._close_previous_study(loaded)
            user_settings, self._dropped_settings, notice = self._user_settings or self._settings, None, ""
            settings = loaded.get_initial_settings(user_settings).replace_values(threads=self._settings.threads)
            self._user_settings = user_settings if project else None
        else:
            assert self._study
            settings, self._dropped_settings, notice = transfer_settings(
                self._settings, self._study, loaded, self._dropped_settings
            )
        self._study, self._inputs, self._settings = study, loaded.inputs, settings
        self.study_changed.emit()
        self.settings_changed.emit()
        if project and project.result:
            self._set_result_state(
                ResultState(
                    project.result,
                    project.analysed_study,
                    project.versions,
                    project.replication,
                )
            )
        if loaded.is_new_study:
            self.opened.emit(loaded.project_path)
        if notice:
            self.notice_posted.emit(notice)

    def _close_previous_study(self, loaded: LoadedStudy) -> None:
        self._run_task.cancel()
        self._side_job.cancel()
        if loaded.study is None or loaded.study.problem is None or loaded.project:
            self._set_result_state(None)
        elif self._result_state:  # an unusable file must not discard the results
            self._result_state = replace(self._result_state, is_from_previous_study=True)
        if loaded.study:
            self._history.switch_study(loaded.project.looks if loaded.project else ())

    def _on_stage_finished(self, result_state: ResultState) -> None:
        self._has_first_result = True
        self._set_result_state(
            replace(result_state, result=self._history.record_search(result_state.result, result_state.study))
        )

    def _finish_run(self) -> None:
        self._previous_result_state = None
        self._result_state = self._result_state and replace(self._result_state, is_complete=True)
        self.announced.emit(f"Finished in {time.monotonic() - self._run_started_at:.1f} s.")

    def _roll_back_run(self) -> None:
        result_state, self._previous_result_state = self._saveable_result_state, None
        self._set_result_state(result_state)

    def _set_result_state(self, result_state: ResultState | None) -> None:
        current = self._result_state
        if result_state is current:
            return
        if result_state is None or current is None or result_state.result.dataset is not current.result.dataset:
            self.select(None)
        self._result_state = result_state
        self.result_changed.emit()
