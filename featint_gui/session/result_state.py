"""A result with the metadata that the GUI needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.data.study import Study
    from engine.explain import Replication
    from engine.project import Project
    from engine.results import Result
    from engine.results.post_hoc import SearchHistory
    from engine.settings import Settings


@dataclass(frozen=True, eq=False)
class ResultState:
    result: Result
    study: Study
    versions: Mapping[str, str]  # package name -> version that computed the result
    replication: Replication | None = None
    is_complete: bool = True  # False while methods are pending, or if the run was cancelled before they finished
    is_from_previous_study: bool = (
        False  # belongs to the previous study; still shown because the new files are not yet usable
    )

    @property
    def reproducible_result(self) -> Result:
        """The result, with settings that list only the finished methods, so that a rerun reproduces it."""
        result = self.result
        if self.is_complete:
            return result
        methods = [method for method in result.settings.methods if method in result.outputs]
        return replace(result, settings=result.settings.replace_values(methods=methods or result.settings.methods))


def create_project(
    study: Study | None, settings: Settings, result_state: ResultState | None, history: SearchHistory
) -> Project:
    from engine.project import Project

    assert study is not None
    if result_state is None:
        return Project(study, settings)
    result, earlier_study = (
        result_state.reproducible_result,
        None if result_state.study is study else result_state.study,
    )
    return Project(
        study, settings, result, result_state.replication, earlier_study, history.study_records, result_state.versions
    )
