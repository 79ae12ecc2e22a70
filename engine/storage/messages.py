"""The stored form of a `Message`."""

from typing import Any

from engine.messages import Message, Quote, to_message
from engine.storage.codecs import (
    INTEGER,
    TEXT,
    TEXTS,
    Codec,
    create_converting_codec,
    create_enum_codec,
    create_mapping_codec,
    create_record_codec,
    create_sequence_codec,
    reference_fields,
)

_quote = reference_fields(Quote)
QUOTE = create_record_codec(
    Quote,
    {
        "kind": (_quote.kind, create_enum_codec("sample_id", "cell")),
        "texts": (_quote.texts, TEXTS),
        "count": (_quote.count, INTEGER),
    },
)


def _select_codec(parameter: Any) -> Codec:
    return TEXT if isinstance(parameter, str) else QUOTE


PARAMETER = Codec(
    lambda value, writer, path: _select_codec(value).encode(value, writer, path),
    lambda stored, reader, path: _select_codec(stored).decode(stored, reader, path),
    (*TEXT.paths, *QUOTE.paths),
)

_message = reference_fields(Message)
MESSAGE = create_converting_codec(
    create_record_codec(
        Message,
        {
            "code": (_message.code, TEXT),
            "template": (_message.template, TEXT),
            "parameters": (_message.parameters, create_mapping_codec(PARAMETER)),
            "source": (_message.source, TEXT),
        },
    ),
    to_message,
    to_message,
)
MESSAGES = create_sequence_codec(MESSAGE)
