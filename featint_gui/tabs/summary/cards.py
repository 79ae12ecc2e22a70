"""The rows of the summary."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QFrame, QHeaderView, QWidget

from engine.explain.evidence_status import Q_MEANING
from engine.reporting.formatting import format_q_statement
from featint_gui.session import Session
from featint_gui.widgets.basic import Label, create_button, create_column, create_row
from featint_gui.widgets.tables import TableView, create_text_item

COLLAPSED_ROW_COUNT = 6
FOLLOW_UP_TIP = (
    "A rough size for a new cohort like this one, to test this interaction alone. It allows for the winner's curse: "
    "the best of many always looks stronger than it is."
)


class InteractionCard(QFrame):
    """A confirmed row or a lead, from `engine.explain.overview`."""

    def __init__(self, session: Session, entry: dict[str, Any]) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session, self._members = session, tuple(entry["members"])
        confirmed = entry["evidence"] == "confirmed"
        name = Label(" × ".join(entry["features"]), "heading" if confirmed else "", wrap=True)
        verdict = Label(
            ("✓ " if confirmed else "") + entry["verdict"], "confirmed" if confirmed else "muted", tip=Q_MEANING
        )
        self.show_button = create_button(
            "Show", "See the patients, the 2 × 2 and the effects.", self._select_members, "link"
        )
        top = create_row(name, verdict, self.show_button, spacing=10)
        top.setStretch(0, 1)
        top.setAlignment(verdict, Qt.AlignmentFlag.AlignVCenter)
        lines = [Label(entry["sentence"], "" if confirmed else "muted", wrap=True)] if entry["sentence"] else []
        lines.append(Label(entry["follow_up_text"], "muted", wrap=True, tip=FOLLOW_UP_TIP))
        layout = create_column(top, *lines, spacing=4 if confirmed else 0)
        layout.setContentsMargins(10, 8 if confirmed else 4, 10, 8 if confirmed else 6)
        self.setLayout(layout)

    def _select_members(self) -> None:
        self._session.select(self._members)


class MainEffects(QWidget):
    """An expandable table of the strongest univariable associations."""

    def __init__(self, effects: list[dict[str, Any]], count: int, direction_of: str) -> None:
        super().__init__()
        self.table = TableView()
        self._row_count, self._expanded = len(effects), True
        self._expand_text = f"Show all {count}" if count <= len(effects) else f"Show the strongest {len(effects)}"
        model = QStandardItemModel(self)
        headings = {
            "Feature": "Strongest evidence first.",
            f"The {direction_of}": "How the outcome goes with this feature. It shows association, not cause.",
            "Evidence": Q_MEANING,
        }
        for column, (heading, tip) in enumerate(headings.items()):
            model.setHorizontalHeaderItem(column, create_text_item(heading, tip))
        for effect in effects:
            model.appendRow(
                [
                    create_text_item(text, text)
                    for text in (effect["feature"], effect["direction"], format_q_statement(effect["q"]))
                ]
            )
        self.table.setModel(model)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.verticalHeader().setMinimumSectionSize(1)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.table.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setSectionResizeMode(2, QHeaderView.ResizeMode.ResizeToContents)
        self.toggle_button = create_button("", "Lengthen or shorten this list.", self._toggle_expanded, "link")
        self.setLayout(create_column(self.table, create_row(self.toggle_button, None), spacing=2))
        self.toggle_button.setVisible(len(effects) > COLLAPSED_ROW_COUNT)
        self._toggle_expanded()

    def _toggle_expanded(self) -> None:
        self._expanded = not self._expanded
        self.toggle_button.setText("Show fewer" if self._expanded else self._expand_text)
        lines = self._row_count if self._expanded else min(self._row_count, COLLAPSED_ROW_COUNT)
        for line in range(COLLAPSED_ROW_COUNT, self._row_count):
            self.table.setRowHidden(line, not self._expanded)
        self.table.ensurePolished()
        frame = self.table.horizontalHeader().sizeHint().height() + 2 * self.table.frameWidth()
        self.table.setFixedHeight(frame + lines * self.table.verticalHeader().defaultSectionSize())
