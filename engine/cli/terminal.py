"""Interactive terminal features: the progress bar and prompts."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm

from engine.errors import InputError
from engine.parallel import NullProgress, Progress
from engine.text import format_list

MAX_LISTED_OPTIONS = 20


@dataclass
class _TerminalProgress(NullProgress):
    bar: tqdm

    def report(self, stage: str, fraction: float) -> None:
        self.bar.set_description_str(f"{stage:<28}", refresh=False)
        self.bar.update(max(0.0, min(1.0, fraction) - self.bar.n))


@contextmanager
def open_progress_bar() -> Iterator[Progress]:
    bar_format = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
    with tqdm(total=1.0, bar_format=bar_format, disable=None, leave=False, miniters=0, smoothing=0) as bar:
        yield NullProgress() if bar.disable else _TerminalProgress(bar)


def is_declined_by_user(question: str) -> bool:
    """Ask `question` if stdin and stdout are terminals. Return True only if the answer is no."""
    if not is_interactive():
        return False
    return input(f"{question} [Y/n] ").strip().casefold() in ("n", "no")


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def choose_option(question: str, options: Sequence[str], default: str | None = None) -> str:
    """Ask until the reply is one of `options`, in any letter case. An empty reply selects `default`."""
    while True:
        try:
            reply = input(f"{question} {format_list(options, MAX_LISTED_OPTIONS)}{f' [{default}]' * bool(default)}: ")
        except EOFError:
            raise InputError(f"There was no reply to: {question}", "Give the answer as a flag.") from None
        reply = reply.strip() or default or ""
        matches = [reply] if reply in options else [name for name in options if name.casefold() == reply.casefold()]
        if len(matches) == 1:
            return matches[0]
