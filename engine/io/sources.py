"""Read the user's files into a study."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from engine.data.study import Source, Study, is_sheet_of
from engine.errors import InputError
from engine.io.attachments import attach_taxonomy, extract_taxonomy, get_membership_columns, is_groups_file
from engine.io.cached_sources import CachedSources
from engine.io.format_detection import read_raw_table
from engine.io.id_matching import count_shared_ids, find_join_keys
from engine.io.join import join_tables
from engine.io.layouts.dispatch import resolve_layout
from engine.io.layouts.profile_sets import merge_profiles
from engine.io.legends import build_legend_note, parse_legend
from engine.io.opened_file import OpenedFile
from engine.io.orientation import find_orientation
from engine.io.raw_table import choose_sheet
from engine.io.readers.groups import index_groups_by_feature, parse_memberships
from engine.io.tables import Table, build_table
from engine.messages import Message
from engine.parallel import NullProgress, Progress, raise_if_cancelled
from engine.settings.reading import Choices, FileChoices
from engine.text import format_count, format_list


@dataclass
class FileProgress:
    """Map the progress of file `index` of `count` onto its interval of `parent`."""

    parent: Progress
    name: str
    index: int
    count: int

    def report(self, stage: str, fraction: float) -> None:
        self.parent.report(f"Reading {self.name}", (self.index + fraction) / self.count)

    def cancelled(self) -> bool:
        return self.parent.cancelled()


def read_study(
    paths: Sequence[Path | str],
    choices: Choices | None = None,
    progress: Progress | None = None,
    cached: CachedSources | None = None,
) -> Study:
    """Read, type and join the tables. A taxonomy or a file of groups among them is attached to the features.

    `choices` applies to all files, or is keyed by path or file name. Sources in `cached` are not read from disk.
    """
    progress = progress or NullProgress()
    distinct = list(dict.fromkeys(map(Path, [paths] if isinstance(paths, str | Path) else paths)))
    if not distinct:
        raise InputError("No file was given.", "Choose a table to open.")
    files = []
    sources = {source.path: source for source in cached.sources} if cached else {}
    for index, path in enumerate(distinct):
        if path in sources:
            continue
        chosen = _get_file_choices(path, choices)
        file_progress = FileProgress(progress, path.name, index, len(distinct))
        file_progress.report("", 0.0)
        files.append(file := _open_file(path, path, chosen, file_progress))
        for sheet in _resolve_extra_sheets(file):
            if names := _read_legend(file, sheet):
                file.layout.names = [names.get(name, name) for name in file.layout.names]
                file.layout.notes.append(
                    Message("legend_applied", t"{format_count(len(names), 'column')} named as in the sheet “{sheet}”.")
                )
                continue
            display_path = _make_sheet_path(path, sheet)
            sheet_choices = choices.get(str(display_path), FileChoices()) if isinstance(choices, Mapping) else chosen
            sheet_file = _open_file(path, display_path, sheet_choices.replace_values(sheet=sheet), file_progress)
            files.append(
                OpenedFile(
                    display_path,
                    sheet_choices,
                    replace(sheet_file.raw, sheet=None, sheets=(), legends={}),
                    sheet_file.layout,
                    sheet,
                )
            )
            file.block = file.raw.sheet
    if isinstance(choices, FileChoices):
        _apply_shared_choices(choices, files)

    order = [*distinct, *sources, *(file.path for file in files)]

    def get_sort_index(path: Path) -> int:
        """Sort an additional sheet directly after its workbook."""
        return next(position for position, other in enumerate(order) if path == other or is_sheet_of(path, other))

    opened_files, files = files, merge_profiles(files)
    is_single_file = len(files) + len(sources) == 1
    taxonomies = {file.path: lineages for file in files if (lineages := extract_taxonomy(file)) and not is_single_file}
    group_files = {
        file.path: file for file in files if file.path not in taxonomies and is_groups_file(file, files, cached)
    }
    sample_files = [file for file in files if file.path not in taxonomies and file.path not in group_files]
    if not sample_files and not any(source.block for source in sources.values()):
        raise InputError(
            f"“{distinct[0].name}” describes features, and holds no samples.", "Open it together with the tables."
        )
    tables = _build_tables(sample_files, cached.build_tables(()) if cached else [], progress)
    titles = {file.path: file.block or _strip_suffixes(file.path) for file in sample_files}
    notes = cached.attach_taxonomy(tables) if cached else []
    tables += cached.build_tables({name for table in tables for name in table.names}) if cached else []
    tables.sort(key=lambda table: get_sort_index(table.source.path))
    notes += [attach_taxonomy(path, lineages, tables) for path, lineages in taxonomies.items()]
    study = join_tables(tables, [titles.get(table.source.path, table.source.block) for table in tables])
    notes += _describe_unread_sheets(files)
    notes += [
        build_legend_note(file.path.name, sheet, names)
        for file in sample_files
        for sheet in file.raw.legends
        if sheet not in _resolve_extra_sheets(file) and (names := _read_legend(file, sheet))
    ]
    pairs = cached.get_memberships() if cached else []
    if not group_files:  # the user's groups replace the pathway classes in the tables
        pairs += [pair for file in sample_files for pair in file.raw.memberships if pair[0] in study.column_indices]
    for file in group_files.values():
        file_pairs = parse_memberships(
            file.raw.grid.take(columns=get_membership_columns(file)).get_text().tolist(), study.column_indices
        )
        pairs += file_pairs
        count = format_count(len(dict(file_pairs).keys() & study.column_indices), "column")
        notes.append(Message("groups_attached", t"groups for {count}.", source=file.path.name))

    sources |= {source.path: source for source in study.sources}
    for file in opened_files:
        kind = "taxonomy" if file.path in taxonomies else "groups" if file.path in group_files else file.raw.format
        used = FileChoices(sheet=file.raw.sheet, encoding=file.raw.encoding)
        attached = Source(file.path, kind, file.choices, used, sheets=file.raw.sheets, shape=file.layout.body.shape)
        sources.setdefault(file.path, attached)
    problems = [_add_error_source(file.path, file.raw.problem) for file in opened_files if file.raw.problem]
    study = replace(
        study,
        groups=index_groups_by_feature(pairs),
        sources=tuple(
            sources[path]
            for path in sorted(dict.fromkeys([*(file.path for file in opened_files), *sources]), key=get_sort_index)
        ),
        notes=(*study.notes, *notes),
        problem=problems[0] if problems else study.problem,
    )
    return cached.restore_metadata(study) if cached else study


def _open_file(path: Path, display_path: Path, choices: FileChoices, progress: Progress) -> OpenedFile:
    with _attribute_errors_to(display_path):
        raw = read_raw_table(path, choices, progress)
        layout = resolve_layout(raw, choices, path.name)
    return OpenedFile(display_path, choices, raw, layout)


def _resolve_extra_sheets(file: OpenedFile) -> list[str]:
    sheets = dict.fromkeys(file.raw.sheets, 1)
    with _attribute_errors_to(file.path):
        requested = [choose_sheet(sheets, sheet, "sheet") for sheet in file.choices.more_sheets if sheets]
    return [sheet for sheet in dict.fromkeys(requested) if sheet != file.raw.sheet]


def _read_legend(file: OpenedFile, sheet: str) -> dict[str, str]:
    """Return the labels that the legend `sheet` gives the columns of `file`, except the first (the id)."""
    if sheet not in file.raw.legends or (file.choices.orientation or find_orientation(file.layout)) != "rows":
        return {}
    return parse_legend(file.raw.legends[sheet], file.layout.names[1:])


def _make_sheet_path(path: Path, sheet: str) -> Path:
    """Return the virtual path of an additional sheet, used in messages and as the key of its choices."""
    return path.with_name(f"{path.name} [{re.sub(r'[/:]', ' ', sheet)}]")


def _strip_suffixes(path: Path) -> str:
    return re.sub(r"(\.\w{1,8})?(\.gz|\.zip)?$", "", path.name, count=1)


def _describe_unread_sheets(files: list[OpenedFile]) -> list[Message]:
    return [
        Message(
            "unread_sheets",
            t"only “{file.raw.sheet}” was read, not {format_list(others)}. To join another, set “More sheets”.",
            source=file.path.name,
        )
        for file in files
        if (others := [sheet for sheet in file.raw.sheets if sheet != file.raw.sheet])
        and not (file.choices.sheet or file.choices.more_sheets or file.raw.is_microbiome)
    ]


def _get_file_choices(path: Path, choices: Choices | None) -> FileChoices:
    if isinstance(choices, Mapping):
        return choices.get(str(path)) or choices.get(path.name) or FileChoices()
    return choices or FileChoices()


def _apply_shared_choices(choices: FileChoices, files: list[OpenedFile]) -> None:
    """Restrict the shared `choices.id_column` to the `files` that have it, and reject choices that apply to none."""
    if files_with_id := [file for file in files if choices.id_column in file.layout.names]:
        for file in files:
            if not any(file is other for other in files_with_id):
                file.choices = choices.model_copy(update={"id_column": None})
    applies = {
        "sheet": any(file.raw.sheets for file in files),
        "more_sheets": not choices.more_sheets or any(file.raw.sheets for file in files),
        "header_row": not all(file.raw.has_fixed_header for file in files),
        "orientation": any(file.raw.orientation in (None, choices.orientation) for file in files),
        "encoding": any(file.raw.encoding for file in files),
        "decimal": any(file.raw.decimal for file in files),
    }
    for name, is_used in applies.items():
        if getattr(choices, name) is not None and not is_used:
            title = FileChoices.model_fields[name].title
            raise InputError(f"The choice “{title}” does not apply to {files[0].raw.format}.", "Leave it out.")


def _add_error_source(path: Path, error: InputError) -> InputError:
    return InputError(error.cause.with_source(path.name), error.hint)


@contextmanager
def _attribute_errors_to(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _add_error_source(path, error) from None


def _build_tables(files: list[OpenedFile], cached: list[Table], progress: Progress) -> list[Table]:
    """Build a table per file, transposing one whose header matches the other tables' ids."""
    tables = []
    for file in files:
        raise_if_cancelled(progress)
        with _attribute_errors_to(file.path):
            tables.append(
                build_table(file.path, file.raw, file.layout, file.choices, "rows" if extract_taxonomy(file) else None)
            )
    if len(tables) + len(cached) == 1:
        return tables
    for index, file in enumerate(files):
        table = tables[index]
        others = [
            cell
            for other in tables + cached
            if other is not table
            for key in find_join_keys(other)
            for cell in key.cells
        ]
        shared_id_count = max((count_shared_ids(key.cells, others) for key in find_join_keys(table)), default=0)
        can_transpose = table.source.used.orientation is not None and file.choices.orientation is None
        if can_transpose and count_shared_ids(table.names, others) > max(1, 2 * shared_id_count):
            with _attribute_errors_to(file.path):
                is_transposed = table.source.used.orientation == "columns"
                table = build_table(
                    file.path, file.raw, file.layout, file.choices, "rows" if is_transposed else "columns"
                )
        elif table.id_name is None and not file.choices.id_column and _has_shared_first_column(file, files):
            choices = file.choices.model_copy(update={"id_column": table.names[0]})
            with _attribute_errors_to(file.path):
                table = build_table(file.path, file.raw, file.layout, choices)
            table.source = replace(table.source, chosen=file.choices)
        tables[index] = table
    return tables


def _has_shared_first_column(file: OpenedFile, files: list[OpenedFile]) -> bool:
    """Return whether the first column of `file` is unique and has the same name as that of another file."""
    name, cells = file.layout.names[0].casefold(), file.layout.body.get_column(0)
    is_shared = any(other is not file and other.layout.names[0].casefold() == name for other in files)
    return bool(name) and is_shared and len(set(cells)) == len(cells)
