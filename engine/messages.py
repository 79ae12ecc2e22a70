"""Notes and error causes as data: a stable code, a template and named parameters, with patient text marked."""

import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from string.templatelib import Interpolation, Template
from typing import Any, Literal, Self

from engine.text import format_list

MAX_QUOTED_TEXTS = 5
REDACTED = "[redacted]"
LITERAL = "literal"  # the code of a sentence that has no parameters and no code of its own
UNUSED_SETTING = "unused_setting"  # the code of notes for the analyst, which are no limitation of a result

type QuoteKind = Literal["sample_id", "cell"]
type Parameter = str | Quote


@dataclass(frozen=True)
class Quote:
    """Patient text from the user's table. `texts` are the first of `count` items, and are empty after redaction."""

    kind: QuoteKind
    texts: tuple[str, ...]
    count: int

    def __str__(self) -> str:
        if not self.texts:
            return REDACTED if self.count else ""
        return format_list(self.texts, total=self.count)


def quote_ids(ids: Sequence[str]) -> Quote:
    """Mark `ids` as sample ids, which are redacted if they identify people."""
    return Quote("sample_id", tuple(ids[:MAX_QUOTED_TEXTS]), len(ids))


def quote_cells(cells: Sequence[str]) -> Quote:
    """Mark `cells` as text from a table's body, which is always redacted."""
    return Quote("cell", tuple(cells[:MAX_QUOTED_TEXTS]), len(cells))


class Message(str):
    """A string that keeps the data it was rendered from. Code tests `code` and `parameters`, never the text.

    `Message("footer_rows", t"{count} rows skipped: {quote_cells(cells)}.")` has the parameters `count` and `_1`: a
    variable keeps its name and any other expression is numbered. Nest a message in a t-string, not in an f-string,
    which would discard the marks on patient text. `source` is the name of the file that the message is about.
    """

    code: str
    template: str  # in the syntax of `string.Template`
    parameters: Mapping[str, Parameter]
    source: str

    def __new__(
        cls, code: str, template: Template | str, parameters: Mapping[str, Parameter] | None = None, source: str = ""
    ) -> Self:
        """A `str` without `parameters` is a constant sentence."""
        if parameters is None or isinstance(template, Template):
            template, parameters = _compile_template(template)
        text = string.Template(template).safe_substitute(parameters)
        message = super().__new__(cls, f"{source}: {text}" if source else text)
        message.code, message.template, message.parameters, message.source = code, template, parameters, source
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.code, self.template, self.parameters, self.source)

    def with_source(self, source: str) -> Message:
        return Message(self.code, self.template, self.parameters, source)

    def redact(self, are_ids_personal: Callable[[Sequence[str]], bool]) -> Message:
        """Remove all cell text, and the sample ids for which `are_ids_personal` is true."""
        redacted = {
            name: replace(value, texts=())
            for name, value in self.parameters.items()
            if isinstance(value, Quote) and (value.kind == "cell" or are_ids_personal(value.texts))
        }
        return Message(self.code, self.template, {**self.parameters, **redacted}, self.source)


def add_hint(message: Message, hint: str) -> Message:
    """Append a sentence that says what to try next."""
    hint = f" {hint}"
    return Message(message.code, t"{message}{hint}")


def remove_hint(text: str) -> Message:
    """Return `text` without the sentence from `add_hint`, on which the reader of a report cannot act."""
    message = to_message(text)
    return Message(message.code, message.template, {**message.parameters, "hint": ""}, message.source)


def to_message(text: str) -> Message:
    return text if isinstance(text, Message) else Message(LITERAL, text)


def join_messages(code: str, messages: Iterable[str], separator: str = " ") -> Message:
    parts = [part for message in messages for part in (separator, Interpolation(message))]
    return Message(code, Template(*parts[1:]))


def _compile_template(template: Template | str) -> tuple[str, dict[str, Parameter]]:
    """Return the `string.Template` text and the parameters, with nested messages inlined."""
    parameters: dict[str, Parameter] = {}

    def add_parameter(name: str, value: Parameter) -> str:
        if not (name.isascii() and name.isidentifier()) or name.startswith("_") or name in parameters:
            name = f"_{len(parameters)}"
        parameters[name] = value
        return f"${{{name}}}"

    def compile_part(part: str | Interpolation) -> str:
        if isinstance(part, str):
            return part.replace("$", "$$")
        value = part.value
        if isinstance(value, Message):
            placeholders = {name: add_parameter(name, nested) for name, nested in value.parameters.items()}
            prefix = compile_part(f"{value.source}: ") if value.source else ""
            return prefix + string.Template(value.template.replace("$$", "$$$$")).safe_substitute(placeholders)
        return add_parameter(part.expression, value if isinstance(value, Quote) else format(value, part.format_spec))

    return "".join(map(compile_part, [template] if isinstance(template, str) else template)), parameters
