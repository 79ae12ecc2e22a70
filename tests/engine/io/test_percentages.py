import io

import openpyxl
import pytest
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

from engine.errors import InputError


def write_xlsx(rows, number_format="0.0%"):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [[], *rows]:
        book.active.append([None, *row])
    for row in book.active.iter_rows():
        for cell in row:
            if isinstance(cell.value, float):
                cell.number_format = number_format
    book.save(buffer)
    return buffer.getvalue()


def write_ods(rows):
    book, table, buffer = OpenDocumentSpreadsheet(), Table(name="Data"), io.BytesIO()
    for values in rows:
        table.addElement(row := TableRow())
        for value in values:
            if isinstance(value, str):
                row.addElement(cell := TableCell(valuetype="string"))
                cell.addElement(P(text=value))
            else:
                row.addElement(TableCell(valuetype="percentage" if isinstance(value, float) else "float", value=value))
    book.spreadsheet.addElement(table)
    book.write(buffer)
    return buffer.getvalue()


def create_rows(values):
    return [["id", "x", "age"], *([f"P{index}", value, 40 + index] for index, value in enumerate(values))]


def write_csv(values):
    return "".join(";".join(map(str, row)) + "\n" for row in create_rows(values))


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
@pytest.mark.parametrize(
    ("text", "expected"), [("<4.0%", 0.02), ("4.5%", 0.045), ("4,5 %", 0.045), (">90%", 0.9), ("0.06%", 0.0006)]
)
def test_percent_text_takes_the_scale_of_percent_formatted_numbers(read_files, write, text, expected):
    values = read_files(write(create_rows([0.05, 0.06, text, 0.07]))).get_column("x")
    assert values.tolist() == pytest.approx([0.05, 0.06, expected, 0.07])


def test_percent_format_applies_to_a_row_of_a_transposed_sheet(read_files):
    content = write_xlsx(list(zip(*create_rows([0.5, 0.6, "<0.1%", 0.7]), strict=True)))
    assert read_files(content, orientation="columns").get_column("x").tolist() == pytest.approx([0.5, 0.6, 0.0005, 0.7])


@pytest.mark.parametrize("number_format", ["General", '0.0"%"', r"0.0\%"])
def test_literal_percent_sign_in_a_format_does_not_rescale(read_files, number_format):
    assert read_files(write_xlsx(create_rows([5.5, 6.5, "<4.0%"]), number_format)).get_column("x").tolist() == [
        5.5,
        6.5,
        2,
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.05, 0.06, "<4.0%"], [0.05, 0.06, 0.02]),
        ([0.05, 0.06, "4.5%"], [0.05, 0.06, 0.045]),
        ([0.05, 0.06, ">90%"], [0.05, 0.06, 0.9]),
        ([0.3, 0.8, "<2%"], [0.3, 0.8, 0.01]),
        ([1.1, 1.4, "120%"], [1.1, 1.4, 1.2]),
        ([5.5, 6.5, "<4.0%"], [5.5, 6.5, 2]),
        ([5.5, 6.5, ">90%"], [5.5, 6.5, 90]),
        ([0.5, 0.7, "0.6%"], [0.5, 0.7, 0.6]),
        (["5%", 0, "<4%"], [5, 0, 2]),
    ],
)
def test_text_column_with_some_percent_signs_has_one_scale(read_files, values, expected):
    assert read_files(write_csv(values)).get_column("x").tolist() == pytest.approx(expected)


@pytest.mark.parametrize("text", ["6%", "<0.1%"])
def test_ambiguous_scale_is_refused(read_files, text):
    with pytest.raises(InputError, match=r"“x” mixes percentages .* could be fractions or percent"):
        read_files(write_csv([0.5, 0.7, text]))
