"""The interface that a method implements in its `registration` module. docs/architecture.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.messages import Message
from engine.parallel import Workers
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result
from engine.settings import Settings
from engine.settings_section import Section
from engine.storage.codecs import Codec


class ResultTable(NamedTuple):
    columns: Sequence[str]  # of the empty table, if the method did not run
    build: Callable[[Any], pd.DataFrame]  # takes the method's output


class Method[Output](ABC):
    """A stateless analysis method. Hooks that take `output` are called only if the result holds one."""

    name: ClassVar[str]  # its key in REGISTRY, `Settings.methods`, `Result.outputs` and the project file
    codec: ClassVar[Codec]  # of the output
    settings_section: ClassVar[type[Section] | None] = None
    predecessors: ClassVar[tuple[str, ...]] = ()  # methods that run first, if they are selected
    summary_key: ClassVar[str | None] = None  # under which summary.json holds `build_summary`
    tables: ClassVar[Mapping[str, ResultTable]] = {}  # each is an attribute of Result, a CSV file and a sheet
    detail_table_names: ClassVar[tuple[str, ...]] = ()  # all that `build_detail_tables` may return
    file_writers: ClassVar[Mapping[str, Callable[[Result, Path], None]]] = {}  # other exports, by file name
    references: ClassVar[Mapping[str, str]] = {}  # works that its report cites, by citation key

    def is_applicable(self, dataset: Dataset, settings: Settings) -> bool:
        """Return False to be skipped, or raise InputError for unusable `settings`. Called before any method runs."""
        return True

    @abstractmethod
    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        """Return a rough run time, which determines the method's fraction of the progress bar."""

    @abstractmethod
    def run(self, result: Result, workers: Workers) -> Result:
        """Return `result`, which holds the outputs of the earlier methods, with this method's output added."""

    @abstractmethod
    def check_output(self, output: Output, result: Result, /) -> None:
        """Raise CorruptProjectError unless the shapes and indices in `output` are consistent with `result`."""

    @abstractmethod
    def build_report(self, output: Output, context: ReportContext, /) -> MethodReport:
        """Return the method's parts of the report."""

    def build_summary(self, output: Output, /) -> Any:
        """Return the JSON value of `summary_key`."""
        return None

    def build_detail_tables(self, output: Output, /) -> Mapping[str, pd.DataFrame]:
        return {}

    def build_comparison_tables(self, output: Output, /) -> Mapping[str, pd.DataFrame]:
        """Return the numbers, besides `tables`, that a repeated analysis must reproduce."""
        return {}

    def get_notes(self, output: Output, /) -> tuple[Message, ...]:
        """Return notes that follow the output when it is amended, unlike `Result.method_notes`."""
        return ()

    def format_primary_result(self, output: Output, result: Result, /) -> str | None:
        """Return a sentence that precedes the interactions in the headline, such as a trial's overall effect."""
        return None

    def format_headline(self, output: Output, result: Result, cohort: str, /) -> str | None:
        """Return the headline of a result without an evidence test. `cohort` is, for example, "80 patients"."""
        return None

    def format_terminal_lines(self, output: Output, result: Result, /) -> list[str]:
        """Return the lines that `featint run` prints after the overview."""
        return []

    def mask_levels(self, output: Output, replacements: Mapping[str, Mapping[str, str]], /) -> Output:
        """Return `output` for the report, with each level it names replaced by `replacements[column][level]`."""
        return output
