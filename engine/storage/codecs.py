"""Codecs between the values of a project and JSON plus arrays.

Only the schema determines what is built from a file. A file names no class, and a value of the wrong type is rejected.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from engine.errors import InputError
from engine.settings_section import Section
from engine.storage.archive import CorruptProjectError, Reader, Writer


@dataclass(frozen=True)
class Codec:
    """An encoder and a decoder. Both take the value's path, such as result/members, for member names and errors."""

    encode: Callable[[Any, Writer, str], Any]
    decode: Callable[[Any, Reader, str], Any]
    paths: tuple[str, ...] = ("",)  # of the stored keys below this value; * stands for every item


def require_type(stored: Any, expected_type: type | tuple[type, ...], key_path: str) -> Any:
    if not isinstance(stored, expected_type):
        raise CorruptProjectError(f"{key_path} is not what it should be")
    return stored


def require_key(stored: Any, key: str, key_path: str) -> Any:
    if key not in require_type(stored, dict, key_path):
        raise CorruptProjectError(f"{key_path}/{key} is missing".lstrip("/"))
    return stored[key]


def _create_scalar_codec(value_type: type) -> Codec:
    return Codec(
        lambda value, writer, key_path: value_type(value),
        lambda stored, reader, key_path: require_type(stored, value_type, key_path),
    )


TEXT, INTEGER, FLAG = _create_scalar_codec(str), _create_scalar_codec(int), _create_scalar_codec(bool)
NUMBER = Codec(
    lambda value, writer, key_path: (
        float(value) if math.isfinite(value) else str(float(value))
    ),  # JSON has no inf or nan
    lambda stored, reader, key_path: float(require_type(stored, (int, float, str), key_path)),
)


def create_enum_codec(*choices: str) -> Codec:
    def validate_choice(value: Any, archive: Reader | Writer, key_path: str) -> str:
        if value not in choices:
            raise CorruptProjectError(f"{key_path} is not what it should be")
        return str(value)

    return Codec(validate_choice, validate_choice, tuple(f"={value}" for value in choices))


def create_converting_codec(codec: Codec, to_stored: Callable[[Any], Any], from_stored: Callable[[Any], Any]) -> Codec:
    return Codec(
        lambda value, writer, key_path: codec.encode(to_stored(value), writer, key_path),
        lambda stored, reader, key_path: from_stored(codec.decode(stored, reader, key_path)),
        codec.paths,
    )


def create_optional_codec(codec: Codec) -> Codec:
    return Codec(
        lambda value, writer, key_path: None if value is None else codec.encode(value, writer, key_path),
        lambda stored, reader, key_path: None if stored is None else codec.decode(stored, reader, key_path),
        codec.paths,
    )


def create_sequence_codec(codec: Codec) -> Codec:
    def encode(values: Iterable[Any], writer: Writer, key_path: str) -> list[Any]:
        if codec is TEXT:
            return list(values)
        return [codec.encode(value, writer, f"{key_path}/{index}") for index, value in enumerate(values)]

    def decode(stored: Any, reader: Reader, key_path: str) -> tuple[Any, ...]:
        if codec is TEXT and set(map(type, require_type(stored, list, key_path))) <= {str}:
            return tuple(stored)
        return tuple([codec.decode(item, reader, key_path) for item in require_type(stored, list, key_path)])

    return Codec(encode, decode, tuple(f"/*{path}" for path in codec.paths))


TEXTS = create_sequence_codec(TEXT)
TEXT_SET = create_converting_codec(TEXTS, sorted, frozenset)


def create_mapping_codec(codec: Codec, key: type = str) -> Codec:
    """Return a mapping codec. Archive members are named by index, so no user-supplied name becomes a member name."""

    def encode(values: Mapping[Any, Any], writer: Writer, key_path: str) -> dict[str, Any]:
        return {
            str(name): codec.encode(values[name], writer, f"{key_path}/{index}") for index, name in enumerate(values)
        }

    def decode(stored: Any, reader: Reader, key_path: str) -> dict[Any, Any]:
        return {
            key(name): codec.decode(item, reader, key_path)
            for name, item in require_type(stored, dict, key_path).items()
        }

    return Codec(encode, decode, tuple(f"/*{path}" for path in codec.paths))


def create_array_codec(dtype: DTypeLike, dimensions: int = 1) -> Codec:
    def decode(stored: Any, reader: Reader, key_path: str) -> Any:
        values = reader.read_array(require_type(stored, str, key_path))
        if values.ndim != dimensions or not np.can_cast(values.dtype, dtype, "equiv"):
            raise CorruptProjectError(f"{key_path} does not hold the numbers that it should")
        return values.astype(dtype, copy=False)

    return Codec(lambda value, writer, key_path: writer.add_array(key_path, np.asarray(value, dtype)), decode)


NUMBERS, MATRIX, FLAGS, INTEGERS = (
    create_array_codec(np.float64),
    create_array_codec(np.float64, 2),
    create_array_codec(np.bool_),
    create_sequence_codec(INTEGER),
)


def create_keyed_codec(codecs: Mapping[str, Codec]) -> Codec:
    """Return the codec of a mapping that holds any subset of the keys of `kinds`, each with its own codec."""

    def encode(values: Mapping[str, Any], writer: Writer, key_path: str) -> dict[str, Any]:
        return {key: codecs[key].encode(value, writer, f"{key_path}/{key}") for key, value in values.items()}

    def decode(stored: Any, reader: Reader, key_path: str) -> dict[str, Any]:
        if not require_type(stored, dict, key_path).keys() <= codecs.keys():
            raise CorruptProjectError(f"{key_path} has an unknown key")
        return {key: codecs[key].decode(value, reader, f"{key_path}/{key}") for key, value in stored.items()}

    return Codec(encode, decode, tuple(f"/{key}{path}" for key, codec in codecs.items() for path in codec.paths))


class _FieldReferences:
    def __getattr__(self, name: str) -> str:
        return name


def reference_fields[T](model: type[T]) -> T:
    """Return a proxy whose attributes evaluate to their own names, so that type checkers and rename tools see them."""
    return cast(T, _FieldReferences())


def create_record_codec(build: Callable[..., Any], fields: Mapping[str, tuple[Any, Codec]]) -> Codec:
    """Return the codec of a JSON object.

    `fields` maps each stored key to an attribute of a `reference_fields` proxy and that attribute's codec. `build`
    receives the attributes as keyword arguments. If it is a dataclass, `fields` must cover all of its fields.
    """
    if dataclasses.is_dataclass(build):
        attributes = {attribute for attribute, _ in fields.values()}
        if mismatched := attributes ^ {field.name for field in dataclasses.fields(build)}:
            raise TypeError(f"The schema of {build} differs from its fields in {sorted(mismatched)}.")

    def encode(value: Any, writer: Writer, key_path: str) -> dict[str, Any]:
        return {
            key: codec.encode(getattr(value, attribute), writer, f"{key_path}/{key}".lstrip("/"))
            for key, (attribute, codec) in fields.items()
        }

    def decode(stored: Any, reader: Reader, key_path: str) -> Any:
        values = {
            attribute: codec.decode(require_key(stored, key, key_path), reader, f"{key_path}/{key}".lstrip("/"))
            for key, (attribute, codec) in fields.items()
        }
        return build(**values)

    return Codec(encode, decode, tuple(f"/{key}{path}" for key, (_, codec) in fields.items() for path in codec.paths))


def create_settings_codec(model: type[Section]) -> Codec:
    """Return the codec of a settings `model`. Every field is required, so a default never replaces a stored value."""

    def decode(stored: Any, reader: Reader, key_path: str) -> Section:
        try:
            return model().replace_values(
                **{name: require_key(stored, name, key_path) for name in (*model.model_fields, *stored)}
            )
        except InputError as error:
            raise CorruptProjectError(
                f"in {key_path}, {error.cause[0].lower()}{error.cause[1:200].rstrip('.')}"
            ) from None

    paths = tuple(f"/{name}" for name in model.model_fields)
    return Codec(lambda value, writer, key_path: value.model_dump(mode="json"), decode, paths)
