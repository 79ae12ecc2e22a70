"""Read text files: delimited tables, GMT gene sets and GEO series matrices."""

from typing import IO

from engine.io.grid import SEPARATOR
from engine.io.raw_table import RawTable, create_corrupt_file_error
from engine.io.readers.delimited import find_decoding_error, parse_lines, read_lines
from engine.messages import Message, add_hint
from engine.parallel import Progress
from engine.settings.reading import FileChoices

GENE_SETS = "gene sets (GMT)"
DELIMITER_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}


def read_text(stream: IO[bytes], name: str, choices: FileChoices, progress: Progress) -> RawTable:
    lines, delimiter, encoding, has_final_newline = read_lines(stream, choices, progress)
    decoding_error = find_decoding_error(lines, encoding)
    first_line = next((line for line in lines if line.strip(SEPARATOR + " ")), "")
    if name.lower().removesuffix(".gz").endswith(".gmt"):
        raw = parse_lines(GENE_SETS, _parse_gene_sets(lines), delimiter, choices, progress)
    elif first_line.startswith(("!Series_", "!Sample_")):
        raw = _parse_series_matrix(lines, choices, progress)
    else:
        format = f"{DELIMITER_NAMES.get(delimiter, delimiter)}-separated text"
        raw = parse_lines(format, lines, delimiter, choices, progress)
    raw.encoding, raw.ends_mid_line, raw.problem = encoding, not has_final_newline, decoding_error or raw.problem
    if not encoding.startswith("utf-8"):
        hint = "If letters look wrong, choose another encoding."
        raw.notes.append(add_hint(Message("text_encoding", t"The text is read as {encoding}."), hint))
    return raw


def _parse_gene_sets(lines: list[str]) -> list[str]:
    sets = [line.split(SEPARATOR) for line in lines]
    pairs = [("feature", "group"), *((member, cells[0]) for cells in sets for member in cells[2:] if member.strip())]
    return [SEPARATOR.join(pair) for pair in pairs]


def _parse_series_matrix(lines: list[str], choices: FileChoices, progress: Progress) -> RawTable:
    """Parse the probe table, and add a row for each “name: value” sample characteristic."""
    keys = [line.split(SEPARATOR, 1)[0].strip() for line in lines]
    if "!series_matrix_table_begin" not in keys or "!series_matrix_table_end" not in keys:
        raise create_corrupt_file_error("the series matrix has no end")
    begin, end = keys.index("!series_matrix_table_begin"), keys.index("!series_matrix_table_end")
    table = [line for line in lines[begin + 1 : end] if line.strip(SEPARATOR)]
    if not table:
        raise create_corrupt_file_error("the series matrix has no table")
    sample_count = table[0].rstrip(SEPARATOR).count(SEPARATOR)
    characteristics: dict[str, list[str]] = {}
    for key, line in zip(keys[:begin], lines, strict=False):
        if key == "!Sample_title" or key.startswith(("!Sample_characteristics", "!Sample_source_name")):
            field = key.removeprefix("!Sample_").removesuffix("_ch1").replace("_", " ")
            # A missing characteristic shifts the sample's others up a line, so each cell is keyed by its own label.
            for sample, cell in enumerate(line.split(SEPARATOR)[1 : sample_count + 1]):
                label, colon, value = cell.partition(":")
                label, value = (label, value) if colon and "characteristics" in key else (field, cell)
                while label in characteristics and characteristics[label][sample]:
                    label += " again"
                if value.strip():
                    characteristics.setdefault(label, [""] * sample_count)[sample] = value.strip()
    added = [SEPARATOR.join([label, *values]) for label, values in characteristics.items()]
    raw = parse_lines("GEO series matrix", [table[0], *added, *table[1:]], "\t", choices, progress)
    raw.has_fixed_header, raw.orientation = True, "columns"
    raw.ignored = dict.fromkeys(characteristics, "describes the samples")
    return raw
