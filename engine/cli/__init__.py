"""The command line: `featint run`, `featint predict`, `featint convert` and `featint report`."""

import argparse
import io
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from engine.cli import commands
from engine.cli.flags import add_flags
from engine.cli.terminal import open_progress_bar
from engine.errors import InputError
from engine.parallel import Progress
from engine.settings import SECTIONS
from engine.settings.reading import FileChoices

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

ReportWriter = Callable[[Path, Path, Progress], None]


def run_command(argv: list[str], write_report: ReportWriter) -> int:
    """Run the subcommand in `argv` (without the program name) and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console's code page may not encode every column name
    arguments = _build_parser(write_report).parse_args(argv)
    status = 0
    try:
        status = arguments.command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`; every file is written before anything is printed
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        print(f"featint: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return status


def _run_report(write_report: ReportWriter, arguments: argparse.Namespace) -> int:
    with open_progress_bar() as progress:
        write_report(arguments.project, arguments.out, progress)
    print(f"The report is in {arguments.out}")
    return 0


def _build_parser(write_report: ReportWriter) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="featint",
        description="Find which features matter together for an outcome. With no command, or with only files, "
        "the window opens.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"FeatInt {version('featint')}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    run_parser = subcommands.add_parser(
        "run",
        help="analyse one or more tables, or repeat a project",
        description="Analyse one or more tables, joined on their sample ids. Lists are comma-separated; a name that "
        "holds a comma goes in a flag of its own.",
        usage="featint run FILE... --outcome NAME --out DIR [settings]\n       featint run PROJECT.featint --out DIR",
    )
    run_parser.set_defaults(command=commands.run_analysis)
    run_parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    run_parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="The directory to write the results to."
    )
    run_parser.add_argument("--workbook", action="store_true", help="Also write all results as one Excel workbook.")
    run_parser.add_argument(
        "--second-cohort",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="Test the confirmed interactions again in these files, with their cut points fixed.",
    )
    for section in SECTIONS:
        add_flags(run_parser, section)
    add_flags(run_parser, FileChoices)

    predict_parser = subcommands.add_parser(
        "predict",
        help="apply a project's model to new patients",
        description="Apply a project's preprocessing and prediction model to new patients; nothing is refitted. If "
        "the files have the outcome, the external validation is printed.",
        usage="featint predict PROJECT.featint FILE... --out predictions.csv [settings]",
    )
    predict_parser.set_defaults(command=commands.write_predictions)
    predict_parser.add_argument("project", type=Path, metavar="PROJECT.featint")
    predict_parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    predict_parser.add_argument("--out", required=True, type=Path, metavar="predictions.csv", help="The file to write.")
    add_flags(predict_parser, FileChoices)

    convert_parser = subcommands.add_parser(
        "convert",
        help="write the joined table as read",
        description="Write the joined table as read: a row a sample, ids first, nothing filtered.",
        usage="featint convert FILE... --out TABLE.csv [settings]",
    )
    convert_parser.set_defaults(command=commands.convert_tables)
    convert_parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    convert_parser.add_argument("--out", required=True, type=Path, metavar="TABLE.csv", help="The file to write.")
    add_flags(convert_parser, FileChoices)

    report_parser = subcommands.add_parser(
        "report",
        help="write a project's results as a PDF",
        description="Write a project's results as a PDF, with figures and a methods paragraph. It needs no display.",
        usage="featint report PROJECT.featint --out REPORT.pdf",
    )
    report_parser.set_defaults(command=partial(_run_report, write_report))
    report_parser.add_argument("project", type=Path, metavar="PROJECT.featint")
    report_parser.add_argument("--out", required=True, type=Path, metavar="REPORT.pdf", help="The file to write.")
    return parser
