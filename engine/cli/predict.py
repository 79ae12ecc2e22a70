"""`featint predict`."""

import sys
from argparse import Namespace

from engine.cli.inputs import read_tables
from engine.cli.terminal import open_progress_bar
from engine.errors import InputError
from engine.io.output_directory import replace_output_file
from engine.io.writers.csv import write_csv
from engine.methods.prediction.application import describe_columns
from engine.project import open_project
from engine.text import format_count


def write_predictions(arguments: Namespace) -> int:
    """Return the exit status."""
    with open_progress_bar() as progress:
        result = open_project(arguments.project, progress).result
    if result is None:
        raise InputError(f"{arguments.project.name} holds no result.", "Run the analysis, and save the project again.")
    study = read_tables(arguments.files, arguments)
    predictions = result.predict_study(study)
    inputs = [arguments.project, *arguments.files]
    with replace_output_file(arguments.out, "predictions", inputs, is_reproducible=True) as staging_path:
        write_csv(predictions.to_export_table(), staging_path)
    for note in study.redact_messages(predictions.notes):
        print(note, file=sys.stderr)
    if external := predictions.external:
        print(external.heading, *(f"  {line}" for line in external.validation.format_lines()), sep="\n")
    print(describe_columns(result.dataset, result.settings))
    print(f"Wrote predictions for {format_count(predictions.table['prediction'].count(), 'sample')} to {arguments.out}")
    return 0
