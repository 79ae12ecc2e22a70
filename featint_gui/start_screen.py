"""The start screen: a drop area, the examples and recent files."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QLabel, QScrollArea, QWidget

from engine.examples import EXAMPLES
from featint_gui.preferences import get_recent_studies
from featint_gui.projects.recovery_prompt import RecoveryPrompt
from featint_gui.widgets.basic import (
    Label,
    clear_layout,
    create_button,
    create_column,
    create_row,
    set_style_properties,
    wrap_layout,
)
from resources import ICON

WIDTH = 720
MAX_RECENT_LINKS = 5
FORMATS = "CSV, Excel, SPSS, Stata, SAS, BIOM, QIIME 2, MetaPhlAn, mothur, MetaboAnalyst, REDCap and more"


def format_study_title(paths: tuple[Path, ...], widget: QWidget, width: int) -> str:
    names = ", ".join(path.name for path in paths)
    return widget.fontMetrics().elidedText(names, Qt.TextElideMode.ElideMiddle, width)


class StartScreen(QScrollArea):
    open_requested = Signal()
    example_chosen = Signal(str)
    files_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        logo = QLabel()
        logo.setPixmap(QIcon(str(ICON)).pixmap(60, 60))
        tagline = Label("Which features matter together, in which direction, and whether to believe it.", "muted")
        header = create_row(logo, create_column(Label("FeatInt", "title"), tagline, spacing=0), None, spacing=14)

        self.open_button = create_button(
            "Open files…", "Choose one or more tables, or a project.", self.open_requested.emit, "primary"
        )
        self._drop_area = QFrame()
        self._drop_area.setProperty("role", "drop")
        self._drop_area.setMinimumHeight(170)
        drop_layout = create_column(None, spacing=9, margin=20)
        for widget in (
            Label("Drop your tables or a project here", "headline"),
            Label("Bacteria, diet, lab values and outcome may be separate files. They are joined by sample id."),
            self.open_button,
            Label(FORMATS, "muted"),
        ):
            drop_layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        drop_layout.addStretch(1)
        self._drop_area.setLayout(drop_layout)

        examples = create_column(Label("TRY AN EXAMPLE", "section"), spacing=2)
        self.example_buttons = {}
        for key, example in EXAMPLES.items():
            link = create_button(example.title, "Open this example.", partial(self.example_chosen.emit, key), "link")
            self.example_buttons[key] = link
            examples.addSpacing(4)
            examples.addWidget(link)
            examples.addWidget(Label(example.description, "muted", wrap=True))
        examples.addStretch(1)
        self._recent_layout = create_column(spacing=4)
        choices = create_row(spacing=36)
        choices.addWidget(wrap_layout(examples), 1)
        choices.addWidget(
            wrap_layout(create_column(Label("RECENT", "section"), self._recent_layout, None, spacing=6)), 1
        )

        self.recovery_prompt = RecoveryPrompt()
        page = QWidget()
        page.setFixedWidth(WIDTH)
        privacy = Label("FeatInt works offline. Your data never leaves this computer.", "muted")
        page.setLayout(
            create_column(None, header, self.recovery_prompt, self._drop_area, choices, privacy, None, spacing=22)
        )
        self.setWidget(wrap_layout(create_row(None, page, None, margin=12)))

    def set_drop_highlight(self, active: bool) -> None:
        set_style_properties(self._drop_area, active=active)

    def refresh(self) -> None:
        self.recovery_prompt.refresh()
        clear_layout(self._recent_layout)
        for paths in get_recent_studies()[:MAX_RECENT_LINKS]:
            title = format_study_title(paths, self, WIDTH // 2 - 30)
            tip = "\n".join(map(str, paths))
            self._recent_layout.addWidget(create_button(title, tip, partial(self.files_chosen.emit, paths), "link"))
        if not self._recent_layout.count():
            self._recent_layout.addWidget(Label("Files and projects you open will be listed here.", "muted"))
