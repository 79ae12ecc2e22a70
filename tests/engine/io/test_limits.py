import gzip
import io
import struct
import zipfile

import h5py
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt

from engine.errors import InputError
from engine.io import limits

ROWS = [["id", "x", "y"], *([f"P{row}", row + 0.5, row * 2.5] for row in range(8))]
TEXT = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
TABLE_CELLS = {(row, column): value for row, values in enumerate(ROWS) for column, value in enumerate(values)}


def write_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write_xlsx(sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for (row, column), value in cells.items():
            sheet.cell(row + 1, column + 1, value)
    book.save(buffer)
    return buffer.getvalue()


def write_ods(sheets):
    xml = ""
    for name, cells in sheets.items():
        xml += f'<table:table table:name="{name}">'
        next_row = 0
        for row in sorted({row for row, _ in cells}):
            if gap := row - next_row:
                xml += f'<table:table-row table:number-rows-repeated="{gap}"><table:table-cell/></table:table-row>'
            xml += "<table:table-row>"
            next_row, next_column = row + 1, 0
            for column in sorted(column for cell_row, column in cells if cell_row == row):
                if gap := column - next_column:
                    xml += f'<table:table-cell table:number-columns-repeated="{gap}"/>'
                xml += f'<table:table-cell office:value-type="string"><text:p>{cells[row, column]}</text:p>'
                xml += "</table:table-cell>"
                next_column = column + 1
            xml += "</table:table-row>"
        xml += "</table:table>"
    return write_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{xml}</office:document-content>",
        }
    )


def write_xlsb(sheets):
    def pack_record(record_type, payload=b""):
        header = [record_type] if record_type < 128 else [record_type & 127 | 128, record_type >> 7]
        return bytes([*header, len(payload)]) + payload

    def pack_string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    members, book, relations = {}, b"", ""
    for index, (name, cells) in enumerate(sheets.items()):
        book += pack_record(156, struct.pack("<2I", 0, index) + pack_string(f"r{index}") + pack_string(name))
        relations += f'<Relationship Id="r{index}" Target="worksheets/{index}.bin" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"/>'
        last_row, last_column = map(max, zip(*cells, strict=True))
        sheet = pack_record(148, struct.pack("<4I", 0, last_row, 0, last_column)) + pack_record(145)
        for (row, column), value in sorted(cells.items()):
            sheet += pack_record(0, struct.pack("<I13x", row))
            sheet += pack_record(6, struct.pack("<2I", column, 0) + pack_string(str(value)))
        members[f"xl/worksheets/{index}.bin"] = sheet + pack_record(146) + pack_record(130)
    members["xl/workbook.bin"] = book + pack_record(144) + pack_record(157) + pack_record(132)
    members["xl/_rels/workbook.bin.rels"] = f"<Relationships>{relations}</Relationships>"
    members["_rels/.rels"] = (
        '<Relationships><Relationship Id="r" Target="xl/workbook.bin" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>'
    )
    return write_zip(members)


WRITERS = [write_xlsx, write_ods, write_xlsb]
DIAGONAL = {(row * 90, row * 90): "x" for row in range(40)}


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("position", "reference"),
    [((4999, 16383), "XFD5000"), ((1048575, 16383), "XFD1048576"), ((2, 16383), "XFD3"), ((900_000, 1), "B900001")],
)
def test_stray_cell_is_skipped_and_named(read_files, write, position, reference):
    study = read_files(write({"Data": TABLE_CELLS | {position: "note"}}))
    pd.testing.assert_frame_equal(study.table, read_files(TEXT).table)
    assert any(f"1 stray cell far from the table skipped: “{reference}”" in note for note in study.notes)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("cells", [{(1048575, 16383): 1}, {(500, 50): 1}])
def test_stray_cell_on_another_sheet_has_no_effect(read_files, write, cells):
    study = read_files(write({"Cover": {(0, 0): "Read me"} | cells, "Data": TABLE_CELLS}))
    pd.testing.assert_frame_equal(study.table, read_files(TEXT).table)


@pytest.mark.parametrize("write", WRITERS)
def test_sparse_sheet_is_refused_only_if_chosen(read_files, write):
    content = write({"Data": TABLE_CELLS, "Scratch": DIAGONAL})
    assert len(read_files(content).ids) == 8
    with pytest.raises(InputError, match="“Scratch” is too large: its cells extend to EEA3511"):
        read_files(content, sheet="Scratch")


@pytest.mark.parametrize("write", WRITERS)
def test_sample_far_below_the_table_is_kept(read_files, write):
    assert read_files(write({"Data": TABLE_CELLS | {(3000, 0): "P9", (3000, 1): 7.5}})).table.loc["P9", "x"] == 7.5


def test_sparse_xls_is_refused_with_the_cell_reference(read_files):
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data")
    for (row, column), value in (TABLE_CELLS | {(65535, 255): 1}).items():
        sheet.write(row, column, value)
    book.save(buffer)
    with pytest.raises(InputError, match="IV65536"):
        read_files(buffer.getvalue())


def write_biom(text):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file["sample/ids"] = file["observation/ids"] = ["a"]
        file.create_dataset("observation/matrix/data", (len(text),), float, compression="gzip")
    return buffer.getvalue()


CONTAINERS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": lambda text: write_zip({"t.csv": text}),
    "qza": lambda text: write_zip({"uuid/data/metadata.tsv": text, "uuid/VERSION": ""}),
    "xlsx": lambda text: write_zip({"xl/sharedStrings.xml": text}),
    "parquet": lambda text: pd.DataFrame({"x": [text[:1000]] * (len(text) // 1000)}).to_parquet(),
    "biom": write_biom,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_excessive_compression_ratio_is_refused(read_files, monkeypatch, container):
    monkeypatch.setattr(limits, "RATIO_EXEMPT_BYTES", 1_000_000)
    with pytest.raises(InputError, match="decompresses to over 1 MB and over 200 times"):
        read_files(CONTAINERS[container]("1,2,3,4\n" * 400_000))


@pytest.mark.parametrize("container", ["gzip", "zip"])
def test_file_larger_than_the_buffer_is_streamed(read_files, monkeypatch, container):
    monkeypatch.setattr(limits, "MAX_BUFFER_BYTES", 50)
    pd.testing.assert_frame_equal(read_files(CONTAINERS[container](TEXT)).table, read_files(TEXT).table)


@pytest.mark.parametrize(
    ("limit", "text", "cause"),
    [
        ("MAX_ROWS", TEXT + "1\n" * 200, "100 rows"),
        ("MAX_ROWS", TEXT + "\r" * 200, "100 rows"),
        ("MAX_EMPTY_ROWS", TEXT + ",,\n" * 200 + "P9,1,2", "200 of its 210 lines are empty"),
        ("MAX_COLUMNS", "a," * 200, "100 columns"),
        ("MAX_LINE_BYTES", TEXT + "a" * 101, "a line is longer"),
        ("MAX_PADDING_CELLS", TEXT + "," * 50 + "x", "line 10 has 51 cells"),
    ],
)
def test_oversized_text_is_refused(read_files, monkeypatch, limit, text, cause):
    monkeypatch.setattr(limits, limit, 100)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 16)
    with pytest.raises(InputError, match=cause):
        read_files(text)


def test_text_of_oversized_cells_is_refused(read_files, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 10_000)
    with pytest.raises(InputError, match="over 1,000 bytes on average"):
        read_files("id,x\n" + f"P1,{'a' * 5000}\n" * 10)


def test_trailing_empty_lines_are_not_padded(read_files, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    assert len(read_files(TEXT + "\n" * 1000).ids) == 8


@pytest.mark.parametrize("shape", [(500_001, 201), (1_001, 50_001), (50_001, 1_001), (5_000_001, 20)])
def test_documented_shapes_are_within_the_limits(shape):
    assert limits.check_cells(*shape) is None


@pytest.mark.parametrize("row_count", [3, 2000])
def test_repeated_shared_string_counts_once_per_cell(read_files, row_count):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "x", "comment"])
        for row in range(1, 2001):
            sheet.write_row(row, 0, [f"P{row}", row / 2, "long text " * 3000 if row <= row_count else "short"])
    if row_count == 3:
        assert read_files({"table.xlsx": buffer.getvalue()}).values.shape == (2000, 2)
    else:
        with pytest.raises(InputError, match="decompresses to over"):
            read_files({"table.xlsx": buffer.getvalue()})
