"""Handlers of `featint run`, `featint predict` and `featint convert`. Each returns the exit status."""

import sys
from argparse import Namespace
from pathlib import Path

from engine.cli.inputs import read_tables
from engine.cli.terminal import open_progress_bar
from engine.errors import InputError
from engine.io.output_directory import replace_output_file
from engine.io.writers.csv import write_csv
from engine.preprocessing.columns import check_finite
from engine.text import format_count

CSV_SUFFIXES = (".csv", ".txt", "")


def run_analysis(arguments: Namespace) -> int:
    from engine.cli import run  # deferred: importing numba is slow, and `convert` does not need it

    return run.run_analysis(arguments)


def write_predictions(arguments: Namespace) -> int:
    _check_csv_suffix("predict", arguments.out)
    from engine.cli import predict

    return predict.write_predictions(arguments)


def _check_csv_suffix(command: str, path: Path) -> None:
    if path.suffix.casefold() not in CSV_SUFFIXES:
        raise InputError(
            f"“featint {command}” writes CSV, but the name {path.name} ends in “{path.suffix}”.", "End --out in .csv."
        )


def convert_tables(arguments: Namespace) -> int:
    _check_csv_suffix("convert", arguments.out)
    study = read_tables(arguments.files, arguments)
    with (
        replace_output_file(arguments.out, "table", arguments.files, is_reproducible=True) as staging_path,
        open_progress_bar() as progress,
    ):
        write_csv(study.to_export_table(), staging_path, progress)
    for note in study.redact_messages(study.notes):
        print(note, file=sys.stderr)
    try:
        check_finite(study.values, study.names, study.ids)
    except InputError as error:  # the table is written as read, but a run would stop here
        print(error, file=sys.stderr)
    print(
        f"Wrote {format_count(len(study.ids), 'sample')} and "
        f"{format_count(len(study.names), 'column')} to {arguments.out}"
    )
    return 0
