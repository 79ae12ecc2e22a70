"""Everything that a project file holds."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata

from engine.data.study import Study
from engine.explain import Replication
from engine.results import Result
from engine.results.post_hoc import SearchRecord
from engine.settings import Settings
from engine.settings.reading import FileChoices

PACKAGES = ("featint", "numpy", "scipy", "pandas", "numba", "scikit-learn")  # those that the numbers depend on


@cache
def get_installed_versions() -> Mapping[str, str]:
    versions = {"system": f"{platform.system()} {platform.machine()}", "python": platform.python_version()}
    for package in PACKAGES:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            versions[package] = "unknown"
    return versions


@dataclass(frozen=True, eq=False)
class Project:
    """`study` and `settings` are the current ones. The result came from `analysed_study` and `result.settings`."""

    study: Study
    settings: Settings
    result: Result | None = None
    replication: Replication | None = None  # the result's check in a second cohort
    earlier_study: Study | None = None  # the result's, if the files have been read again since
    looks: tuple[SearchRecord, ...] = ()  # the first search made for each outcome
    versions: Mapping[str, str] = field(default_factory=get_installed_versions)  # of what computed the result

    @property
    def analysed_study(self) -> Study:
        return self.earlier_study or self.study

    @property
    def choices(self) -> dict[str, FileChoices]:
        """The user's read options, by file name."""
        return {source.path.name: source.chosen for source in self.study.sources}
