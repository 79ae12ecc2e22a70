"""Export of a result as files in a directory, or as one workbook."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from engine.explain import overview
from engine.explain.replication import Replication
from engine.io.atomic_write import write_atomically
from engine.io.output_directory import OutputDirectory, replace_output_file
from engine.io.writers.csv import write_csv
from engine.methods import load_methods
from engine.parallel import Progress, raise_if_cancelled
from engine.reporting.detail_tables import DETAIL_TABLE_NAMES, build_detail_tables
from engine.results import Result, get_table_names
from engine.settings import SECTIONS, Settings

TABLE_FILES = {name: f"{name}.csv" for name in get_table_names()}
DETAIL_FILES = {name: f"details/{name}.csv" for name in DETAIL_TABLE_NAMES}
METHOD_FILES = {file: method.name for method in load_methods() for file in method.file_writers}
SUMMARY_FILE, REPLICATION_FILE = "summary.json", "replication.csv"
RESULT_FILES = (*TABLE_FILES.values(), *DETAIL_FILES.values(), *METHOD_FILES, SUMMARY_FILE, REPLICATION_FILE)


def write_results(
    result: Result, folder: Path | str, progress: Progress | None = None, replication: Replication | None = None
) -> dict[str, Any]:
    """Write the tables, the network and the summary to the directory `folder` atomically, and return the overview.

    `replication` adds the table of a second cohort. Raises `InputError` if a file that FeatInt did not write, or
    that was edited since, would be overwritten.
    """
    writer = ResultWriter(result, replication, progress)
    with OutputDirectory(Path(folder), "results").replace_files(RESULT_FILES) as staging_directory:
        writer.write_files(staging_directory)
    return writer.overview


def write_workbook(
    result: Result, path: Path | str, progress: Progress | None = None, replication: Replication | None = None
) -> None:
    """Write every table at full precision to the workbook `path`. Parameters and errors are as in `write_results`."""
    with replace_output_file(Path(path), "results") as staging_path:
        ResultWriter(result, replication, progress).write_workbook(staging_path)


def list_output_files(settings: Settings) -> list[str]:
    """Return the files that `write_results` may write for an analysis with `settings` and no second cohort."""
    method_files = [file for file, method_name in METHOD_FILES.items() if method_name in settings.methods]
    return [*TABLE_FILES.values(), *DETAIL_FILES.values(), *method_files, SUMMARY_FILE]


@dataclass(frozen=True)
class ResultWriter:
    """Writes one result in several formats, computing the derived tables once. It overwrites without checking."""

    result: Result
    replication: Replication | None = None
    progress: Progress | None = None

    @cached_property
    def overview(self) -> dict[str, Any]:
        return overview(self.result)

    @cached_property
    def details(self) -> dict[str, pd.DataFrame]:
        return build_detail_tables(self.result, self.progress)

    def write_files(self, directory: Path) -> None:
        """The main tables are written even if they are empty."""
        result = self.result
        tables = {file: getattr(result, name) for name, file in TABLE_FILES.items()}
        tables |= {DETAIL_FILES[name]: table for name, table in self.details.items()}
        if self.replication:
            tables[REPLICATION_FILE] = self.replication.table
        for file, table in tables.items():
            (directory / file).parent.mkdir(exist_ok=True)
            write_csv(table, directory / file, self.progress)
        for method, _ in result.iterate_outputs():
            for file, write_file in method.file_writers.items():
                write_file(result, directory / file)
        summary = result.summary() | {"overview": self.overview}
        with write_atomically(directory / SUMMARY_FILE) as temporary_path:
            temporary_path.write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        raise_if_cancelled(self.progress)

    def write_workbook(self, path: Path) -> None:
        """A sheet for each table, between a summary and the settings."""
        from engine.io.writers.xlsx import write_sheets

        result, replication = self.result, self.replication
        tables = result.build_tables() | self.details
        tables = {name.capitalize().replace("_", " "): table for name, table in tables.items()}
        summary = result.summary() | {"read": asdict(result.dataset.flow), "detectable": self.overview["detectable"]}
        del summary["settings"]
        if replication:
            tables["Second cohort"] = replication.table
            summary["second_cohort"] = [replication.headline, *replication.warnings, *map(str, replication.notes)]
        summary_rows = _flatten_value({"written by FeatInt": version("featint")} | summary)
        summary_table = pd.DataFrame(summary_rows, columns=["item", "value"], dtype=object)
        sheets = {"Summary": summary_table, **tables, "Settings": _build_settings_table(result.redact_settings())}
        write_sheets(sheets, path, self.progress)


def _flatten_value(value: Any, item: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (key path, scalar) for each scalar in nested mappings and lists."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _flatten_value(part, f"{item}: {key}" if item else key)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _flatten_value(" × ".join(part) if isinstance(part, tuple) else part, item)
    elif value is not None:
        yield item, value


def _build_settings_table(settings: Settings) -> pd.DataFrame:
    rows = []
    for section in SECTIONS:
        for name, field in section.model_fields.items():
            items = list(_flatten_value(getattr(settings, name), name)) or [(name, None)]
            rows += [
                (*items[0], section.heading, field.title, field.description),
                *((*fact, "", "", "") for fact in items[1:]),
            ]
    return pd.DataFrame(rows, columns=["setting", "value", "section", "in the window", "meaning"], dtype=object)
