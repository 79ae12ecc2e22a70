"""Legend sheets, which map coded column names to labels: M4 to 1-methylnicotinamide."""

import re
from collections import Counter
from collections.abc import Sequence

from engine.data.name_patterns import normalize_name
from engine.data.study import Source, Study
from engine.messages import Message

MAX_LEGEND_COLUMNS = 60
MAX_LEGEND_ROWS = 20_000  # above the column limit of an Excel sheet
# In order of priority, as a legend may have both a “Name” that is the code and a “Label”.
LABEL_HEADERS = (
    re.compile(r"(variable |feature )?label"),
    re.compile(r"(metabolite|compound|chemical|biochemical|analyte)( name)?"),
    re.compile(r"((full|long|common) )?name|description"),
)
UNUSED_LEGEND = "unused_legend"  # a message code
SAMPLE_HEADING = re.compile(r"sample|patient|subject|participant|specimen", re.I)

Rows = Sequence[Sequence[str]]


def find_label_indices(header: Sequence[str]) -> list[int]:
    """Return the indices in `header` of the possible label columns, in order of priority."""
    words = [normalize_name(cell) for cell in header]
    return [index for pattern in LABEL_HEADERS for index, word in enumerate(words) if pattern.fullmatch(word)]


def parse_legend(rows: Rows, columns: Sequence[str]) -> dict[str, str]:
    """Map `columns` to their labels if the sheet's `rows` list most of them. A non-unique label keeps its code."""
    header, *body = rows
    known = set(columns)
    match_counts = [len(known.intersection(row[index] for row in body)) for index in range(len(header))]
    code_index = match_counts.index(max(match_counts))
    label_index = next((index for index in find_label_indices(header) if index != code_index), None)
    if (
        label_index is None
        or match_counts[code_index] <= max(2, len(known) / 2)
        or SAMPLE_HEADING.search(header[code_index])
    ):
        return {}
    pairs = {
        (row[code_index], row[label_index])
        for row in body
        if row[code_index] in known and row[label_index] not in ("", row[code_index])
    }
    code_counts, label_counts = Counter(code for code, _ in pairs), Counter(label for _, label in pairs)
    if len(label_counts) < 0.8 * len(pairs):
        return {}  # classes, and not names
    names = {
        code: label if label_counts[label] == 1 and label not in known else f"{label} ({code})"
        for code, label in pairs
        if code_counts[code] == 1
    }
    return {column: names[column] for column in columns if column in names}


def build_legend_note(file_name: str, sheet: str, names: dict[str, str]) -> Message:
    code, name = next(iter(names.items()))
    template = t"the sheet “{sheet}” has names for the columns, such as “{name}” for {code}."
    return Message(UNUSED_LEGEND, template, source=file_name)


def find_unused_legends(study: Study) -> list[tuple[Source, str, Message]]:
    """Return the source, the sheet name and the note of each unused legend in `study`."""
    return [
        (source, str(note.parameters["sheet"]), note)
        for source in study.sources
        for note in study.notes
        if note.code == UNUSED_LEGEND and note.source == source.path.name
    ]
