"""The table model of a listing. Only visible rows are formatted."""

import math
from typing import Any, ClassVar, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from engine.reporting.figures.builders.scores import format_verdict
from engine.results import format_member_names
from engine.results.interactions import UNTESTED
from featint_gui.listing import Listing
from featint_gui.theme import theme
from featint_gui.widgets.basic import format_tooltip
from featint_gui.widgets.tables import FixedColumnModel, Index

MAX_CACHED_ROWS = 500


class Column(NamedTuple):
    name: str
    title: str
    widest_text: str  # sets the width; empty if the column shares the remaining width
    tip: str


COLUMNS = (
    Column(
        "evidence",
        "Evidence",
        "✓ confirmed ",
        "Confirmed: q at most 0.05. Suggestive: q at most 0.25. Look-alike: an echo of a stronger row. "
        "Post hoc: from a search narrowed after a look, so unproven. "
        "Candidate: not told apart from chance, whatever its score. Click to sort by evidence.",
    ),
    Column("features", "Features", "", "The features that may matter together."),
    Column("q", "q", "8.8e-188", "The p-value, corrected for every combination searched. This is the one to report."),
    Column(
        "score",
        "Score",
        "Score …",
        "The forest score: how much more often these features meet in the trees than chance would have them. "
        "A ranking, not a test. Click to sort by it.",
    ),
    Column(
        "sign",
        "Sign",
        "Sign…",
        "+ if most members, taken one by one, go with a higher outcome; − (shaded) if most go with a lower one; "
        "0 on a tie.",
    ),
    Column("pattern", "Pattern", "", "How the features act together on the outcome. Noise has patterns too."),
    Column(
        "p",
        "p",
        "8.8e-188",
        "The p-value before correction. Among thousands of pairs, small ones come by chance. "
        "Below the leading rows it is a cautious upper limit.",
    ),
    Column("observed", "Observed", "Observed…", "How often the features met in a branch of a tree."),
    Column("expected", "Expected", "Expected…", "How often they would meet if each tree's features were shuffled."),
    Column("sd", "SD", "888.88", "The standard deviation of that chance count."),
)
COLUMN_INDICES = {column.name: row_index for row_index, column in enumerate(COLUMNS)}


class Row(NamedTuple):
    texts: tuple[str, ...]
    names: list[str]
    evidence: str
    is_negative: bool
    lead: int  # index of the result row that this one is a look-alike of, or -1
    is_under_lead: bool


class InteractionModel(FixedColumnModel):
    columns: ClassVar = {column.title: column.tip for column in COLUMNS}

    def __init__(self) -> None:
        super().__init__()
        self.listing: Listing | None = None
        self._rows: dict[int, Row] = {}
        self._arrays: dict[str, Any] = {}
        self._leads: Any = ()

    def set_listing(self, listing: Listing | None) -> None:
        self.beginResetModel()
        self.listing, self._rows, self._arrays, self._leads = listing, {}, {}, ()
        if listing:
            self._arrays = {name: values.array for name, values in listing.result.interactions.items()}
            if findings := listing.result.findings:
                self._leads = findings.rows["lead"].to_numpy()
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.listing.rows) if self.listing else 0

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.get_row(index.row()).texts[index.column()]
        if role == Qt.ItemDataRole.BackgroundRole:
            return self._get_background(self.get_row(index.row()), index.column())
        if role == Qt.ItemDataRole.ToolTipRole and self.listing:
            row, result = self.get_row(index.row()), self.listing.result
            lines = [row.texts[COLUMN_INDICES["features"]], row.texts[COLUMN_INDICES["pattern"]]]
            if row.lead >= 0:
                lines.append(f"A look-alike of {format_member_names(result.dataset, result.members_of(row.lead))}")
            return format_tooltip("\n".join(filter(None, lines)))
        return None

    def get_row(self, row_index: int) -> Row:
        if row_index not in self._rows:
            if len(self._rows) >= MAX_CACHED_ROWS:
                self._rows.clear()
            self._rows[row_index] = self._format_row(row_index)
        return self._rows[row_index]

    def _format_row(self, row_index: int) -> Row:
        assert self.listing is not None
        row, names = self.listing.rows[row_index], self.listing.get_names(row_index)
        values = {name: array[row] for name, array in self._arrays.items()} | {"features": " × ".join(names)}
        if values["evidence"] != "confirmed" and values["pattern"] not in ("", UNTESTED):
            values["pattern"] = f"perhaps {values['pattern']}"
        texts = tuple(_format_cell(column.name, values[column.name]) for column in COLUMNS)
        lead = self._get_lead(row)
        above = self.listing.rows[row_index - 1] if row_index else None
        is_under_lead = lead >= 0 and above is not None and lead in (above, self._get_lead(above))
        return Row(texts, names, values["evidence"], values["sign"] == "-", lead, is_under_lead)

    def _get_lead(self, row: int) -> int:
        return int(self._leads[row]) if row < len(self._leads) else -1

    def _get_background(self, row: Row, column: int) -> QColor | None:
        if row.evidence == "confirmed" and not (row.is_negative and column > COLUMN_INDICES["q"]):
            return QColor(theme.colors.confirmed_fill)
        return QColor(theme.colors.negative_fill) if row.is_negative else None


def _format_cell(name: str, value: Any) -> str:
    if isinstance(value, str):
        return format_verdict(value) if name == "evidence" else "−" if (name, value) == ("sign", "-") else value
    if math.isnan(value):
        return ""
    if name in ("p", "q"):
        return "<1e-300" if value < 1e-300 else f"{value:.1e}" if value < 0.001 else f"{value:.3f}"
    return f"{value:,.0f}" if name == "observed" else f"{value:,.1f}".replace("-", "−")
