"""The project file: an analysis that can be closed, sent on, opened and repeated."""

from engine.project.file import open_project, save_project
from engine.project.model import Project

__all__ = ["Project", "open_project", "save_project"]
