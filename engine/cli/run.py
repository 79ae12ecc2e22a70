"""`featint run`, on tables or on a project."""

import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace

from engine.analysis import analyze
from engine.cli.flags import format_flag, parse_flag_values
from engine.cli.inputs import read_tables
from engine.cli.output import format_result_lines
from engine.cli.questions import ask_about_design, resolve_outcome
from engine.cli.terminal import open_progress_bar
from engine.data.blocks import resolve_blocks
from engine.data.study import Study
from engine.errors import InputError
from engine.explain import check_in_second_cohort
from engine.explain.replication import NOTHING_CONFIRMED_HINT
from engine.export import REPLICATION_FILE, RESULT_FILES, ResultWriter, list_output_files
from engine.io.output_directory import OutputDirectory, is_input
from engine.project import Project, open_project, save_project
from engine.project.redaction_plan import format_privacy_notice
from engine.project.reproduction import build_reproduction_settings, compare_results, find_differing_tables
from engine.project_paths import SUFFIX, is_project_path
from engine.results import Result
from engine.results.post_hoc import POST_HOC_WARNING, SearchHistory
from engine.settings import Settings
from engine.settings.reading import FileChoices
from engine.settings.staleness import needs_rerun

PROJECT_FILE, WORKBOOK_FILE = f"analysis{SUFFIX}", "results.xlsx"
EXIT_NOT_REPRODUCED = 1


def run_analysis(arguments: Namespace) -> int:
    """Return the exit status."""
    output_directory = OutputDirectory(arguments.out, "results", [*arguments.files, *(arguments.second_cohort or ())])
    stored = (
        _open_stored_project(arguments) if len(arguments.files) == 1 and is_project_path(arguments.files[0]) else None
    )
    study = stored.analysed_study if stored else read_tables(arguments.files, arguments)
    second_cohort = read_tables(arguments.second_cohort, arguments) if arguments.second_cohort else None
    settings = _resolve_settings(study, stored, arguments)
    is_repeat = _is_repeat(stored.result.settings, settings) if stored and stored.result else False
    keeps_project = is_repeat and not second_cohort and is_input(arguments.out / PROJECT_FILE, arguments.files)
    optional_files = {
        PROJECT_FILE: not keeps_project,
        WORKBOOK_FILE: arguments.workbook,
        REPLICATION_FILE: second_cohort or (is_repeat and stored and stored.replication),
    }
    output_directory.check_replaceable([*list_output_files(settings), *filter(optional_files.get, optional_files)])

    if stored and SearchHistory(stored.looks).is_post_hoc(study, settings):
        print(POST_HOC_WARNING, file=sys.stderr, flush=True)
    with open_progress_bar() as progress:
        result = analyze(study, progress=progress, **dict(settings))
    project, messages = _build_project(study, result, stored, is_repeat)
    exported_result = project.result
    assert exported_result is not None
    replication_lines = []
    try:
        if second_cohort and len(exported_result.rows_to_check):
            project = replace(project, replication=check_in_second_cohort(exported_result, second_cohort))
        elif second_cohort:
            replication_lines = ["", "Nothing was confirmed, so there is nothing to check in the second cohort."]
            replication_lines.append(NOTHING_CONFIRMED_HINT)
        elif project.replication:
            messages.append("The check in a second cohort is the stored one, as the project does not hold that table.")
    finally:  # the analysis is exported even if the second cohort is unusable
        lines = _export_project(project, output_directory, not keeps_project, arguments.workbook)
    if project.replication:
        replication_lines = ["", project.replication.headline, *project.replication.warnings]
    if keeps_project:
        messages.append(f"{PROJECT_FILE} is the input, and was left as it is.")
    else:
        messages.append(f"{PROJECT_FILE} opens this analysis again. {format_privacy_notice(project)}")
    with suppress(BrokenPipeError):  # a closed pipe must not hide the exit status
        print(*lines, *replication_lines, "", *messages, f"The results are in {arguments.out}", sep="\n")
    return EXIT_NOT_REPRODUCED if is_repeat and stored and find_differing_tables(stored, exported_result) else 0


def _open_stored_project(arguments: Namespace) -> Project:
    if not arguments.second_cohort:
        for name in parse_flag_values(arguments, FileChoices):
            raise InputError(
                f"{format_flag(name)} says how to read a table, and a project holds its tables as they were read.",
                "Leave it out, or run on the source files.",
            )
    with open_progress_bar() as progress:
        return open_project(arguments.files[0], progress)


def _resolve_settings(study: Study, stored: Project | None, arguments: Namespace) -> Settings:
    values = parse_flag_values(arguments, Settings, {*study.names, *resolve_blocks(study, {}).members})
    settings = build_reproduction_settings(stored, **values) if stored else Settings().replace_values(**values)
    settings = resolve_outcome(study, settings)
    return settings if stored else ask_about_design(study, settings)


def _is_repeat(stored: Settings, settings: Settings) -> bool:
    return not (needs_rerun(stored, settings) or needs_rerun(settings, stored))


def _build_project(study: Study, result: Result, stored: Project | None, is_repeat: bool) -> tuple[Project, list[str]]:
    """Return the new project, and messages on how `result` compares with the result in `stored`."""
    looks = SearchHistory(stored.looks if stored else ())
    recorded_result = looks.record_search(result, study)
    project = Project(study, result.settings, recorded_result, looks=looks.study_records)
    if stored is None or stored.result is None:
        return project, []
    if not is_repeat:
        return project, ["The flags change the project's settings, so the numbers were not compared with those stored."]
    result = result.mark_post_hoc() if stored.result.chosen_after_look else result
    if (groups := stored.result.group_findings) and groups.is_post_hoc:
        result = result.mark_groups_post_hoc()
    is_identical, verdict = compare_results(stored, result)
    messages = [verdict]
    if stored.earlier_study or needs_rerun(stored.result.settings, stored.settings):
        messages.append("The project's data or settings were changed after its last run. This repeats that run.")
    return replace(project, result=result, replication=stored.replication if is_identical else None), messages


def _export_project(
    project: Project, output_directory: OutputDirectory, with_project_file: bool, with_workbook: bool
) -> list[str]:
    """Replace the files of any earlier run in one transaction. Return the result's lines for the terminal."""
    assert project.result is not None
    with (
        output_directory.replace_files([*RESULT_FILES, WORKBOOK_FILE]) as staging_directory,
        open_progress_bar() as progress,
    ):
        writer = ResultWriter(project.result, project.replication, progress)
        writer.write_files(staging_directory)
        if with_project_file:
            save_project(project, staging_directory / PROJECT_FILE, progress)
        if with_workbook:
            writer.write_workbook(staging_directory / WORKBOOK_FILE)
    return format_result_lines(project.result, writer.overview)
