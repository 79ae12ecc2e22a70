"""The cross-validated performance of the panel."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QHeaderView, QWidget

from engine.methods.network.result import Validation
from featint_gui.widgets.basic import Label, create_column, create_row
from featint_gui.widgets.tables import TableView, create_text_item

MAX_LISTED = 200
METRIC_TIPS = (
    "Accuracy is the share of held-out samples that were classed correctly. AUC is the chance that a held-out case "
    "scores higher than a sample that is none: 0.5 is a coin toss, 1 is perfect.",
    "The share of held-out cases that were recognised, and the share of the others that were recognised as such.",
    "Naming the likeliest outcome misses most cases of a rare one. The balanced cut lies halfway between the scores "
    "of cases and others, and finds more cases at the price of more false alarms.",
)
HEADING = "The selection on held-out patients"
POST_HOC_HEADING = "Optimistic: the search was narrowed after a look at all patients"
COLUMNS = {
    "Feature": "A feature that was selected in at least one fold.",
    "Chosen": "The share of the folds that selected it. A low share means that others can stand in for it.",
}


class ValidationCard(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.metric_labels = [Label(tip=f"{tip} In brackets, the 95% interval.", wrap=True) for tip in METRIC_TIPS]
        self.explanation = Label(role="muted", wrap=True)
        self.chosen = QStandardItemModel(0, len(COLUMNS), self)
        for column, (title, tip) in enumerate(COLUMNS.items()):
            self.chosen.setHorizontalHeaderItem(column, create_text_item(title, tip))
        table = TableView()
        table.setModel(self.chosen)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.heading = Label(role="heading", wrap=True)
        layout = create_row(spacing=16)
        layout.addLayout(create_column(self.heading, *self.metric_labels, self.explanation, None, spacing=3), 2)
        layout.addWidget(table, 1)
        self.setLayout(layout)

    def show_validation(self, validation: Validation, is_post_hoc: bool) -> None:
        self.heading.setText(POST_HOC_HEADING if is_post_hoc else HEADING)
        *lines, explanation = validation.format_lines()
        lines += [""] * (len(self.metric_labels) - len(lines))
        for label, line in zip([*self.metric_labels, self.explanation], [*lines, explanation], strict=True):
            label.setVisible(bool(line))
            label.setText(line)
        self.chosen.setRowCount(0)
        for feature, fraction in validation.frequency.head(MAX_LISTED).itertuples(index=False):
            self.chosen.appendRow(
                [create_text_item(feature, feature), create_text_item(f"{fraction:.0%}", COLUMNS["Chosen"])]
            )
