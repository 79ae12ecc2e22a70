import copy
import random

from engine.messages import Message, add_hint, join_messages, quote_cells, quote_ids, remove_hint, to_message


def test_message_has_code_and_named_parameters():
    count, ids = 1200, quote_ids(list("abcdefg"))
    message = Message("unmatched_ids", t"{count:,} ids: {ids}.")
    assert message == "1,200 ids: “a”, “b”, “c”, “d”, “e” and 2 more."
    assert (message.code, message.parameters) == ("unmatched_ids", {"count": "1,200", "ids": ids})
    assert message.with_source("a.csv") == f"a.csv: {message}"
    assert vars(copy.deepcopy(message)) == vars(message)


def test_redaction_removes_cells_and_personal_ids_from_nested_messages():
    inner = Message("inner", t"{quote_cells(['Ada Quill'])} of {quote_ids(['S1'])}")
    message = Message("outer", t"“age”: {inner.with_source('a.csv')}")
    assert message.redact(lambda ids: False) == "“age”: a.csv: [redacted] of “S1”"
    assert message.redact(lambda ids: True) == "“age”: a.csv: [redacted] of [redacted]"
    assert "Quill" not in repr(vars(message.redact(lambda ids: False)))


def test_hint_is_removed_from_joined_messages():
    message = join_messages("joined", ["First.", add_hint(Message("inner", "Second."), "Try again."), "Third."])
    assert message == "First. Second. Try again. Third."
    assert remove_hint(message) == "First. Second. Third."


def test_text_is_never_interpreted_as_a_template():
    rng = random.Random(0)
    for _ in range(200):
        first, second = ("".join(rng.choices(["$", "{", "}", "_0", "first", "”"], k=6)) for _ in range(2))
        joined = join_messages("joined", [to_message(first), Message("a", t"${first}{quote_cells([second])}"), second])
        assert joined == f"{first} ${first}“{second}” {second}"
        assert joined.redact(bool) == f"{first} ${first}[redacted] {second}"
