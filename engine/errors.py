"""The exceptions for invalid input and for cancellation."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from engine.messages import to_message


class InputError(ValueError):
    """Invalid input. `cause` names the file or column and the position; `hint` says how to correct it.

    Errors are shown unredacted. A cause that `Study.problem` may hold is stored, so it must mark its patient text.
    """

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(cause, hint)
        self.cause = to_message(cause)
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.cause} {self.hint}"


class Cancelled(Exception):
    """The user cancelled the operation."""


def create_unknown_name_error(noun: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for an unknown `name` of a `noun` (column, block, level), suggesting the nearest `known`."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    hint = f"Did you mean “{by_folded[nearest[0]]}”?" if nearest else "Check the spelling."
    return InputError(f"There is no {noun} named “{name}”.", hint)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` raised while writing `path` to an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}.",
            "If it is open in another program, close it there; or choose another location.",
        ) from error
