"""Command-line flags, generated from the settings' field names, defaults and descriptions."""

import argparse
import csv
from collections import defaultdict
from collections.abc import Collection, Iterable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from engine.errors import InputError
from engine.settings_section import Section

PAIR_SEPARATOR = ":"
FLAG_ALIASES = {"lam": ["--lambda"]}  # `lambda` is a Python keyword, so the setting is `lam`


def add_flags(parser: argparse.ArgumentParser, section: type[Section]) -> None:
    group = parser.add_argument_group(section.heading)
    for name, field in section.model_fields.items():
        value_type = _unwrap_optional(field.annotation)
        text = (field.description or "").replace("%", "%%")
        if field.default not in (None, (), {}) and value_type is not bool:
            text += f" Default: {','.join(field.default) if isinstance(field.default, tuple) else field.default}."
        options: dict[str, Any] = {"metavar": _format_metavar(value_type)}
        if value_type is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif get_origin(value_type) in (tuple, dict):
            options["action"] = "append"
        group.add_argument(
            format_flag(name), *FLAG_ALIASES.get(name, ()), default=argparse.SUPPRESS, help=text, **options
        )


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_flag_values(
    arguments: argparse.Namespace, section: type[Section], names: Collection[str] = ()
) -> dict[str, Any]:
    """Return the given flags of `section` by field name. A list item that is in `names` is not split at commas."""
    values = {}
    for name, field in section.model_fields.items():
        if not hasattr(arguments, name):
            continue
        value, value_type = getattr(arguments, name), _unwrap_optional(field.annotation)
        if get_origin(value_type) in (tuple, dict):
            value = [item for text in value for item in ([text] if text in names else _split_items(text))]
        if get_origin(value_type) is dict:
            value = _build_mapping((_split_pair(name, item, "=", names) for item in value), get_args(value_type)[1])
        elif _is_pair_sequence(value_type):
            value = [_split_pair(name, item, PAIR_SEPARATOR, names) for item in value]
        values[name] = value
    return values


def _split_items(text: str) -> list[str]:
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), []) if item.strip()]


def _build_mapping(pairs: Iterable[tuple[str, str]], value_type: Any) -> dict[str, Any]:
    """A repeated key keeps its last value, or all its values if `value_type` allows a tuple."""
    if not any(get_origin(option) is tuple for option in get_args(value_type)):
        return dict(pairs)
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return {key: key_values if len(key_values) > 1 else key_values[0] for key, key_values in values.items()}


def _split_pair(name: str, item: str, separator: str, names: Collection[str]) -> tuple[str, str]:
    """Split `item` at the `separator` that yields the most parts in `names`; a name such as C16:0 may contain it."""
    splits = [(item[:index], item[index + 1 :]) for index, character in enumerate(item) if character == separator]
    if not splits:
        raise InputError(f"{format_flag(name)} cannot take “{item}”.", f"Write two parts joined by “{separator}”.")
    return max(splits, key=lambda parts: sum(part in names for part in parts))


def _unwrap_optional(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        return next(option for option in get_args(annotation) if option is not NoneType)
    return annotation


def _is_pair_sequence(value_type: Any) -> bool:
    return get_origin(value_type) is tuple and get_origin(get_args(value_type)[0]) is tuple


def _format_metavar(value_type: Any) -> str:
    if get_origin(value_type) is Literal:
        return "|".join(get_args(value_type))
    if get_origin(value_type) is dict:
        return f"NAME={_format_metavar(_unwrap_optional(get_args(value_type)[1])).replace('NAME', 'VALUE')},..."
    if get_origin(value_type) is tuple:
        return (
            f"A{PAIR_SEPARATOR}B,..."
            if _is_pair_sequence(value_type)
            else f"{_format_metavar(get_args(value_type)[0])},..."
        )
    return "NAME" if value_type is str else "NUMBER"
