"""Entry point. Imports stay inside `main` so that the window shows before the heavy libraries load."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.parallel import Progress

SUBCOMMANDS = {"run", "predict", "convert", "report"}


def main() -> int:
    arguments = sys.argv[1:]
    if _is_command(arguments):
        return _run_command(arguments)

    from featint_gui.app import open_window

    return open_window(arguments)


def _is_command(arguments: list[str]) -> bool:
    """Whether `arguments` hold an option or start with a subcommand, valid or not. The window takes only paths."""
    if not arguments:
        return False
    first = arguments[0]
    is_path = Path(first).exists() or bool(Path(first).suffix) or Path(first).name != first
    has_option = any(argument.startswith("-") and not Path(argument).exists() for argument in arguments)
    return first in SUBCOMMANDS or has_option or not is_path


def _run_command(arguments: list[str]) -> int:
    """Imports create many long-lived objects, which the garbage collector would traverse often and again at exit."""
    gc.set_threshold(100_000)
    from engine.cli import run_command

    status = run_command(arguments, _write_report)
    gc.freeze()
    return status


def _write_report(project_path: Path, output_path: Path, progress: Progress) -> None:
    """The report's charts need Qt, which the engine may not import."""
    from featint_gui.report import run_report_command

    run_report_command(project_path, output_path, progress)


if __name__ == "__main__":
    sys.exit(main())
