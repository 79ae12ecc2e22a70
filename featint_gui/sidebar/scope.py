"""The search scope: all pairs, pairs between two files, or a custom subset."""

import re
from collections import Counter
from functools import partial
from itertools import combinations, takewhile
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QRadioButton, QWidget

from engine.data.blocks import keep_valid_assignments, resolve_blocks
from engine.data.dataset import Dataset
from engine.data.study import Study
from engine.preprocessing import prepare
from engine.settings import Settings
from featint_gui.session import UNRESTRICTED_SEARCH, Session
from featint_gui.sidebar.narrowing import NarrowingDialog, describe_search
from featint_gui.widgets.basic import (
    Label,
    clear_layout,
    create_button,
    create_column,
    create_row,
    elide_names,
    escape_mnemonics,
    format_tooltip,
)

MAX_PAIRED_BLOCKS = 3  # only the largest blocks get radio buttons; the dialog lists the rest
TEXT_WIDTH = 225


class ScopePanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._searches: list[dict[str, Any]] = []
        self._treatment: str | None = None
        self.options: list[QRadioButton] = []
        tip = "Search fewer pairs, chosen in advance, so that each needs less evidence. (Ctrl+L)"
        self.narrow_button = create_button("Narrow…", tip, self.narrow_search, "link")
        self._rows = create_column(spacing=3)
        title = create_row(Label("SEARCH", "section"), None, self.narrow_button)
        self.setLayout(create_column(title, self._rows, spacing=3))
        session.settings_changed.connect(self._refresh)
        session.narrowing_requested.connect(self.narrow_search)
        self._refresh()

    def narrow_search(self) -> None:
        """Open the dialog with the preprocessed features, as preprocessing may merge, rename or exclude columns."""
        study, settings = self._session.study, self._session.settings
        if study is not None:
            self._session.run_job("Listing the features", lambda progress: prepare(study, settings), self._open_dialog)

    def _open_dialog(self, dataset: Dataset) -> None:
        NarrowingDialog(self._session, dataset, self).open()

    def _refresh(self) -> None:
        study, settings = self._session.study, self._session.settings
        if study is None:
            return
        current = {name: getattr(settings, name) for name in UNRESTRICTED_SEARCH}
        between = [
            UNRESTRICTED_SEARCH | {"between": (a,), "against": (b,)} for a, b in _list_block_pairs(study, settings)
        ]
        searches = [UNRESTRICTED_SEARCH, *(() if settings.treatment else between)]
        if current not in searches:
            searches.append(current)
        if (searches, settings.treatment) != (self._searches, self._treatment):
            self._searches, self._treatment = searches, settings.treatment
            clear_layout(self._rows)
            self.options = [self._add_option(settings.replace_values(**search), search) for search in searches]
            if len(searches) == 1:
                self.options[0].hide()  # a single option needs no radio button
                self._rows.addWidget(
                    Label("Treatment × each feature", tip="Which features modify the effect of an arm.")
                    if settings.treatment
                    else Label("All pairs of features", tip="Every feature with every other.")
                )
        self.options[searches.index(current)].setChecked(True)

    def _add_option(self, settings: Settings, search: dict[str, Any]) -> QRadioButton:
        description, metrics = describe_search(settings), self.fontMetrics()
        if len(settings.between) == len(settings.against) == 1:
            width = TEXT_WIDTH - metrics.horizontalAdvance(" only")
            text = f"{elide_names(_remove_common_prefix([*settings.between, *settings.against]), metrics, width)} only"
        else:
            text = metrics.elidedText(description, Qt.TextElideMode.ElideRight, TEXT_WIDTH)
        option = QRadioButton(escape_mnemonics(text))
        advice = "Fewer pairs give more power, if chosen before you look at results."
        option.setToolTip(
            format_tooltip(
                "Every feature with every other." if search is UNRESTRICTED_SEARCH else f"{description}. {advice}"
            )
        )
        option.clicked.connect(partial(self._select_search, search))
        self._rows.addWidget(option)
        return option

    def _select_search(self, search: dict[str, Any], checked: bool = True) -> None:
        self._session.change_settings(**search)


def _remove_common_prefix(names: list[str]) -> list[str]:
    """Remove the leading words common to all `names`, which the files of one study often share."""
    columns = zip(*(re.findall(r".*?[\W_]", name) for name in names), strict=False)
    prefix = "".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))
    return [name.removeprefix(prefix) or name for name in names]


def _list_block_pairs(study: Study, settings: Settings) -> list[tuple[str, str]]:
    non_features = {settings.outcome, settings.subject, *settings.covariates, *settings.ignore, *study.ignored}
    by_column = resolve_blocks(study, keep_valid_assignments(study, settings.blocks)).by_column
    sizes = Counter(
        block
        for name, block in by_column.items()
        if name not in non_features and study.blocks[name] not in non_features
    )
    blocks = [block for block, _ in sizes.most_common() if block not in settings.ignore]
    return list(combinations(blocks[:MAX_PAIRED_BLOCKS], 2))
