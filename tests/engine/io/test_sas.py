"""No Python library writes sas7bdat, but the C library inside pyreadstat does."""

import ctypes
from ctypes import c_char_p, c_double, c_int, c_long, c_size_t, c_ssize_t, c_void_p

import pytest
from pyreadstat import _readstat_writer

from engine.errors import InputError
from engine.io.sources import read_study

LIBRARY = ctypes.CDLL(_readstat_writer.__file__)
DOUBLE = c_int(5)
Sink = ctypes.CFUNCTYPE(c_ssize_t, c_void_p, c_size_t, c_void_p)
pytestmark = pytest.mark.skipif(
    not hasattr(LIBRARY, "readstat_begin_writing_sas7bcat"), reason="this build of pyreadstat hides its SAS writer"
)


def call_readstat(name, *arguments):
    function = getattr(LIBRARY, f"readstat_{name}")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def write_sas_file(path, fill):
    chunks = []
    sink = Sink(lambda data, size, _: chunks.append(ctypes.string_at(data, size)) or size)
    writer = call_readstat("writer_init")
    call_readstat("set_data_writer", writer, sink)
    fill(writer)
    call_readstat("end_writing", writer)
    call_readstat("writer_free", writer)
    path.write_bytes(b"".join(chunks))


def fill_table(writer):
    variables = [
        call_readstat("add_variable", writer, c_char_p(name), DOUBLE, c_size_t(8)) for name in (b"id", b"age", b"dx")
    ]
    call_readstat("variable_set_format", variables[2], c_char_p(b"DXF"))
    call_readstat("begin_writing_sas7bdat", writer, None, c_long(3))
    for row in (101, 40.5, 1), (102, 51, 2), (103, 62, 1):
        call_readstat("begin_row", writer)
        for variable, value in zip(variables, row, strict=True):
            call_readstat("insert_double_value", writer, variable, c_double(value))
        call_readstat("end_row", writer)


def fill_catalog(writer):
    labels = call_readstat("add_label_set", writer, DOUBLE, c_char_p(b"DXF"))
    for code, label in (1, b"Healthy"), (2, b"Asthma"):
        call_readstat("label_double_value", labels, c_double(code), c_char_p(label))
    call_readstat("begin_writing_sas7bcat", writer, None)


def test_sas7bdat_applies_catalog_and_rejects_truncation(tmp_path):
    path = tmp_path / "t.sas7bdat"
    write_sas_file(path, fill_table)
    table = read_study([path]).table
    assert (table["age"].to_dict(), table["dx"].tolist()) == ({"101": 40.5, "102": 51, "103": 62}, [1, 2, 1])
    write_sas_file(tmp_path / "formats.sas7bcat", fill_catalog)
    assert read_study([path]).table["dx"].tolist() == ["Healthy", "Asthma", "Healthy"]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    with pytest.raises(InputError, match="truncated"):
        read_study([path])
