"""The dialog that narrows the search: two sets of features, one feature, or pairs named in advance."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLayout, QListWidget, QTabWidget, QWidget

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace, build_search_space
from engine.errors import InputError
from engine.settings import Settings
from featint_gui.session import UNRESTRICTED_SEARCH, Session
from featint_gui.sidebar.pickers import NameList
from featint_gui.widgets.basic import (
    Label,
    create_button,
    create_column,
    create_row,
    format_tooltip,
    resize_within_screen,
    wrap_layout,
)

PRESPECIFIED_ADVICE = (
    "The fewer pairs are searched, the less evidence each needs. Choose from what you knew before this study."
)
POST_HOC_ADVICE = (
    "You have seen results for these data. Narrowing the search now voids the q-values: "
    "what it finds is a lead for another cohort, not a confirmed finding."
)


def describe_search(settings: Settings) -> str:
    if settings.pairs:
        return f"Named in advance: {'; '.join(map(' × '.join, settings.pairs))}"
    if settings.involving:
        return f"Pairs with {settings.involving}"
    if settings.between:
        sides = (settings.between, settings.against)
        return " × ".join(side[0] if len(side) == 1 else f"{len(side):,} chosen" for side in sides) + " only"
    return f"{settings.treatment} × each feature" if settings.treatment else "All pairs"


class NarrowingDialog(QDialog):
    def __init__(self, session: Session, dataset: Dataset, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Narrow the search")
        features = dataset.features
        self._session, self._features, self._groups = session, features, dataset.group_members
        settings = session.settings
        self._pairs = list(settings.pairs)
        blocks = features.blocks if len(set(features.blocks)) > 1 else ()
        groups = sorted(name for name, members in self._groups.items() if len(members) > 1)
        feature_names = set(features.names)  # such a name always means the feature
        self._set_names = tuple(name for name in dict.fromkeys([*blocks, *groups]) if name not in feature_names)
        sets = [*self._set_names, *features.names]

        self.between, self.against = (
            self._create_name_list(True, sets, settings.between),
            self._create_name_list(True, sets, settings.against),
        )
        self.involving = self._create_name_list(False, sets, [settings.involving] if settings.involving else [])
        self.first, self.second = (
            self._create_name_list(False, features.names, []),
            self._create_name_list(False, features.names, []),
        )
        self.pair_list = QListWidget()
        self.pair_list.addItems([" × ".join(pair) for pair in self._pairs])
        self.pair_list.setFixedHeight(92)
        self.pair_list.setToolTip(format_tooltip("The only pairs that will be tested."))
        self.add_pair = create_button("Add this pair", "Add the two marked features as a pair.", self._add_pair)
        self.remove_pair = create_button("Remove", "Take the marked pair off the list.", self._remove_pair)

        self.mode_tabs = QTabWidget()
        complement_button = create_button(
            "Tick all the others", "Tick every feature that is not ticked on the left.", self._select_complement, "link"
        )
        block_hint = " A name in bold stands for all the features of that block or group." if self._set_names else ""
        self._add_mode_tab(
            "Two sets",
            f"Only pairs with one member from each side. Shift ticks a run of names.{block_hint}",
            create_row(
                self._add_selection_buttons(self.between),
                Label("×", "headline"),
                self._add_selection_buttons(self.against, complement_button),
            ),
        )
        self._add_mode_tab(
            "One feature",
            f"Only pairs that include this feature, which is also tested against each group and block.{block_hint}",
            self.involving,
        )
        self._add_mode_tab(
            "Named pairs",
            "Only the pairs that you name. Mark one feature on each side, then add the pair.",
            create_row(self.first, Label("×", "headline"), self.second),
            create_row(self.pair_list, create_column(self.add_pair, self.remove_pair, None, spacing=5)),
        )
        self.mode_tabs.setCurrentIndex(2 if settings.pairs else 1 if settings.involving else 0)
        self.mode_tabs.currentChanged.connect(self._update_pair_count)
        self.pair_list.currentRowChanged.connect(self._update_pair_count)

        has_result = session.result is not None
        self.advice = Label(
            POST_HOC_ADVICE if has_result else PRESPECIFIED_ADVICE, "warning" if has_result else "", wrap=True
        )
        self.count_label = Label(role="muted", wrap=True)
        self.apply_button = create_button("Narrow", "Use this search for the next run.", self._apply_search, "primary")
        footer = create_row(
            self.count_label, create_button("Cancel", "Keep the search as it is.", self.reject), self.apply_button
        )
        footer.setStretch(0, 1)
        self.setLayout(create_column(self.advice, self.mode_tabs, footer, spacing=10, margin=16))
        resize_within_screen(self, 680, 560)
        self._update_pair_count()

    def _create_name_list(self, multi_select: bool, names: Sequence[str], selected: Sequence[str]) -> NameList:
        name_list = NameList(multi_select)
        name_list.set_names(names, selected, bold=self._set_names)
        name_list.changed.connect(self._update_pair_count)
        return name_list

    def _add_selection_buttons(self, names: NameList, *extra_buttons: QWidget) -> QWidget:
        tip = "Tick every name that the search above shows."
        select_button = create_button(
            "Tick all shown", tip, lambda: names.select_names([*names.selected, *names.matches]), "link"
        )
        clear_button = create_button("Untick all", "Choose none.", partial(names.select_names, ()), "link")
        return wrap_layout(
            create_column(names, create_row(select_button, *extra_buttons, None, clear_button, spacing=14), spacing=3)
        )

    def _select_complement(self) -> None:
        left, features = set(self.between.selected), self._features
        left |= {features.names[member] for name in left & self._groups.keys() for member in self._groups[name]}
        self.against.select_names(
            [n for n, block in zip(features.names, features.blocks, strict=True) if not {n, block} & left]
        )

    def _add_mode_tab(self, title: str, explanation: str, *items: QWidget | QLayout) -> None:
        page = QWidget()
        layout = create_column(Label(explanation, "muted", wrap=True), *items)
        layout.setContentsMargins(0, 10, 0, 0)
        layout.setStretch(1, 1)
        page.setLayout(layout)
        self.mode_tabs.setTabToolTip(self.mode_tabs.addTab(page, title), format_tooltip(explanation))

    def _get_search_settings(self) -> dict[str, Any]:
        searches: list[dict[str, Any]] = [
            {"between": self.between.selected, "against": self.against.selected},
            {"involving": next(iter(self.involving.selected), None)},
            {"pairs": tuple(self._pairs)},
        ]
        return searches[self.mode_tabs.currentIndex()]

    def _add_pair(self) -> None:
        self._pairs.append((self.first.selected[0], self.second.selected[0]))
        self.pair_list.addItem(" × ".join(self._pairs[-1]))
        self._update_pair_count()

    def _remove_pair(self) -> None:
        del self._pairs[self.pair_list.currentRow()]
        self.pair_list.takeItem(self.pair_list.currentRow())
        self._update_pair_count()

    def _update_pair_count(self) -> None:
        selected = {*self.first.selected, *self.second.selected}
        self.add_pair.setEnabled(len(selected) == 2 and selected not in map(set, self._pairs))
        self.remove_pair.setEnabled(self.pair_list.currentRow() >= 0)
        total_count, search = (
            SearchSpace.from_feature_count(len(self._features)).pair_count,
            self._get_search_settings(),
        )
        count, text = 0, f"{total_count:,} pairs in all"
        if all(search.values()):
            try:
                count = build_search_space(self._features, Settings().replace_values(**search), self._groups).pair_count
                text = f"{count:,} of {total_count:,} pairs"
            except InputError as error:
                text = str(error)
        self.count_label.setText(text)
        self.apply_button.setEnabled(count > 0)

    def _apply_search(self) -> None:
        self._session.change_settings(**(UNRESTRICTED_SEARCH | self._get_search_settings()))
        self.accept()
