"""REDCap exports, which put each instance of a repeating instrument on a row of its own."""

import numpy as np

from engine.data.name_patterns import normalize_name
from engine.io.grid import EMPTY, build_grid
from engine.io.layout import Layout
from engine.io.raw_table import RawTable
from engine.messages import Message
from engine.text import format_count


def merge_repeating_instruments(raw: RawTable, layout: Layout) -> None:
    """Merge the rows of each record and event in place, into one for each instance of its repeating instruments.

    Fields that do not repeat, and instruments with a single instance, are copied to every row. The nth instances of
    several instruments share a row.
    """
    words = [normalize_name(name).removeprefix("redcap ") for name in layout.names[:6]]
    if words[0] == "record id" or "repeat instrument" in words:
        raw.ignored |= {name: "bookkeeping" for name in layout.names if name.endswith("_complete")}
    if "repeat instrument" not in words or "repeat instance" not in words:
        return
    body = layout.body
    records, instruments = body.get_column(0), body.get_column(words.index("repeat instrument"))
    if not any(instruments):
        return
    events = body.get_column(words.index("event name")) if "event name" in words else [""] * len(records)
    is_filled = body.get_token_ids() != EMPTY
    rows_by_visit: dict[tuple[str, str], dict[str, list[int]]] = {}
    for row, (record, event, instrument) in enumerate(zip(records, events, instruments, strict=True)):
        rows_by_visit.setdefault((record or str(-row), event), {}).setdefault(instrument, []).append(row)
    source_rows = []  # for each merged row, the row that each of its cells comes from
    for rows_by_instrument in rows_by_visit.values():
        # Repeating instruments come first, as the other row may hold defaults for their fields.
        series = [rows for _, rows in sorted(rows_by_instrument.items(), key=lambda item: not item[0])]
        for instance in range(max(map(len, series))):
            rows = [rows[instance % len(rows)] for rows in series if len(rows) == 1 or instance < len(rows)]
            source_rows.append(np.array(rows)[is_filled[rows].argmax(axis=0)])
    sources = np.array(source_rows)
    merged = body.gather_cells(sources[:, 1:], np.arange(1, body.shape[1]))
    layout.body = build_grid([[records[row] for row in sources[:, 0].tolist()]], merged)
    raw.orientation = "rows"
    counts = f"{format_count(len(records), 'row')} merged into {len(sources):,}"
    template = t"{counts}, so that each instance of a repeating instrument is beside the record's other fields."
    layout.notes.append(Message("repeating_instruments", template))
