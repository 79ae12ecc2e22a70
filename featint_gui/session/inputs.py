"""The input files of a study, and the jobs that load them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.parallel import Progress
from engine.project_paths import is_project_path
from engine.settings import Settings
from engine.settings.data import DataSettings
from engine.settings.staleness import UNRESTRICTED_SEARCH

if TYPE_CHECKING:
    from engine.data.study import Study
    from engine.project import Project
    from engine.settings.reading import FileChoices


@dataclass(frozen=True)
class Inputs:
    """A file on disk has an absolute path; a file embedded in an opened project has only its name."""

    paths: tuple[Path, ...] = ()
    choices: Mapping[str, FileChoices] = field(default_factory=dict)  # by path
    stored_study: Study | None = None  # the opened project's study

    @classmethod
    def from_project(cls, project: Project) -> Inputs:
        from engine.data.study import is_sheet_of

        paths = [source.path for source in project.study.sources]
        files = tuple(path for path in paths if not any(is_sheet_of(path, other) for other in paths))
        return cls(files, project.choices, project.study)

    def add_paths(self, paths: Iterable[Path | str]) -> Inputs:
        return replace(self, paths=tuple(dict.fromkeys([*self.paths, *(Path(path).absolute() for path in paths)])))

    def remove_path(self, path: Path) -> Inputs:
        return replace(self, paths=tuple(other for other in self.paths if other != path))

    def replace_path(self, old: Path, new: Path) -> Inputs:
        """Replace `old` with `new`, which inherits its position and its choices, including those for sheets."""
        moved_choices = {
            f"{new}{path.removeprefix(str(old))}": file_choices
            for path, file_choices in self.choices.items()
            if path == str(old) or path.startswith(f"{old} [")
        }
        paths = tuple(dict.fromkeys(new if path == old else path for path in self.paths))
        return replace(self, paths=paths, choices={**self.choices, **moved_choices})

    def read(self, progress: Progress) -> Study:
        from engine.io.cached_sources import CachedSources
        from engine.io.sources import read_study

        for path in filter(is_project_path, self.paths):
            raise InputError(f"{path.name} is a project, and cannot be joined to other files.", "Open it on its own.")
        return read_study(
            self.paths, self.choices, progress, CachedSources.from_study(self.stored_study, self.paths, self.choices)
        )


@dataclass(frozen=True)
class LoadedStudy:
    study: Study | None
    inputs: Inputs = Inputs()
    outcome: str | None = None  # the suggested outcome column
    is_new_study: bool = True  # False if the same study was reloaded
    replaced_paths: Mapping[Path, Path] = field(default_factory=dict)
    project: Project | None = None
    project_path: Path | None = None
    preset: Mapping[str, str] = field(default_factory=dict)  # the settings of an example

    def get_initial_settings(self, user_settings: Settings) -> Settings:
        """Return the project's settings, or else `user_settings` with the study-specific fields reset."""
        if self.project:
            return self.project.settings
        defaults = {name: value for name, value in Settings() if name in DataSettings.model_fields}
        return user_settings.replace_values(
            **defaults | UNRESTRICTED_SEARCH | {"outcome": self.outcome, "lam": None, "group_by": None, **self.preset}
        )


def read_files(
    inputs: Inputs, is_new_study: bool, replaced_paths: Mapping[Path, Path], progress: Progress
) -> LoadedStudy:
    progress.report("Reading", 0.0)
    from engine.preprocessing import suggest_outcome

    study = inputs.read(progress)
    return LoadedStudy(study, inputs, suggest_outcome(study), is_new_study, replaced_paths)


def read_example(key: str, progress: Progress) -> LoadedStudy:
    progress.report("Opening the example", 0.0)
    from engine.examples import EXAMPLES

    return LoadedStudy(EXAMPLES[key].load(), outcome=EXAMPLES[key].outcome, preset=EXAMPLES[key].settings)


def read_project(path: Path, progress: Progress) -> LoadedStudy:
    progress.report("Opening the project", 0.0)
    from engine.project import open_project

    project = open_project(path, progress)
    if project.result:
        _ = project.result.rows_to_check, project.result.is_confirmed  # cache these off the GUI thread
    return LoadedStudy(project.study, Inputs.from_project(project), project=project, project_path=path)
