"""The Preparation page: preprocessing options of the outcome and of each block."""

from collections.abc import Callable
from itertools import islice
from typing import Any, get_args

from PySide6.QtWidgets import QAbstractItemView, QListWidget, QWidget

from engine.data.blocks import Blocks
from engine.data.study import ColumnKind, Study
from engine.errors import InputError
from engine.io.column_kinds import ENERGY_NAME
from engine.preprocessing import count_outcome_levels, read_outcome
from engine.preprocessing.microbiome import DEFAULT_PREVALENCE
from engine.settings import Settings
from engine.settings.data import Rank
from engine.text import format_count
from featint_gui.session import Session
from featint_gui.tabs.data.controls import CardPage, ChoiceComboBox, create_card, create_field_grid, describe_control
from featint_gui.tabs.data.edits import get_blocks, update_entries, update_members
from featint_gui.widgets.basic import create_button, create_column, create_row

MAX_ENERGY_CANDIDATES = 300
SCALES = {False: "As read", True: "Logarithm"}


class PreparationPage(CardPage):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._bindings: list[tuple[ChoiceComboBox, Callable[[Settings], Any]]] = []
        self._cache_key: tuple | None = None

    def refresh(self) -> None:
        """Rebuild the cards only if their inputs changed, so that the active control keeps the focus."""
        study, settings = self._session.study, self._session.settings
        levels = self._get_levels(study, settings) if study else ()
        if (study, settings.outcome, levels, settings.blocks) != self._cache_key:
            self._cache_key, self._bindings = (study, settings.outcome, levels, settings.blocks), []
            blocks = get_blocks(study, settings) if study else None
            cards = (
                [self._create_block_card(study, blocks, block) for block in blocks.names] if study and blocks else []
            )
            self.show_cards(
                [self._create_outcome_card(settings.outcome, levels), *cards] if settings.outcome else cards
            )
        for choice, getter in self._bindings:
            choice.show_value(getter(settings))

    def invalidate(self) -> None:
        self._cache_key = None

    @staticmethod
    def _get_levels(study: Study, settings: Settings) -> tuple[str, ...]:
        try:
            return read_outcome(study, settings).levels
        except InputError:  # this page is where a missing level order is set
            return tuple(
                level for level in count_outcome_levels(study, settings) if level not in settings.leave_out_classes
            )

    def _create_choice(
        self, name: str, options: dict[Any, str], getter: Callable[[Settings], Any], convert: Callable[[Any], Any]
    ) -> QWidget:
        choice = ChoiceComboBox(options, lambda value: self._session.change_settings(**{name: convert(value)}))
        self._bindings.append((choice, getter))
        return describe_control(choice, Settings, name)

    def _create_outcome_card(self, name: str, levels: tuple[str, ...]) -> QWidget:
        if len(levels) == 2:
            return create_card(f"Outcome: {name}", "Two classes, or an event and its time, need no preparation.")
        if not levels:
            scale = self._create_choice("log_outcome", SCALES, lambda settings: settings.log_outcome, bool)
            return create_card(
                f"Outcome: {name}", "A skewed number is often better logged.", create_field_grid([scale])
            )
        self.level_list = QListWidget()
        self.level_list.addItems(list(levels))
        self.level_list.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.level_list.setCurrentRow(0)
        self.level_list.setFixedSize(240, max(100, self.level_list.sizeHintForRow(0) * min(len(levels), 7) + 6))
        describe_control(self.level_list, Settings, "outcome_order")
        buttons = create_column(
            create_button("Move up", "Make the selected level a lower grade.", lambda: self._move_level(-1)),
            create_button("Move down", "Make the selected level a higher grade.", lambda: self._move_level(1)),
            create_button("Use this order", "Analyse the levels as grades in this order.", self._apply_level_order),
            None,
            spacing=4,
        )
        return create_card(
            f"Outcome: {name}",
            "If the levels are grades, put the lowest first.",
            create_row(self.level_list, buttons, None),
        )

    def _move_level(self, step: int) -> None:
        index = self.level_list.currentRow()
        if 0 <= index + step < self.level_list.count():
            self.level_list.insertItem(index + step, self.level_list.takeItem(index))
            self.level_list.setCurrentRow(index + step)

    def _apply_level_order(self) -> None:
        order = tuple(self.level_list.item(index).text() for index in range(self.level_list.count()))
        self._session.change_settings(outcome_order=order, outcome_type=None, event=None)

    def _create_block_card(self, study: Study, blocks: Blocks, block: str) -> QWidget:
        session = self._session
        columns = [name for name in blocks.members[block] if blocks.by_column[name] == block]
        kinds, file = {blocks.kinds.get(name) for name in columns}, study.blocks[columns[0]]

        def get_value(settings: Settings, name: str) -> Any:
            """A setting may name the file in place of the block that it applies to."""
            values = getattr(settings, name)
            kind: ColumnKind = "nutrients" if name == "energy" else "taxa"
            is_inherited = file in values and not set(columns).isdisjoint(blocks.select_kind(file, kind))
            return values.get(block, values[file] if is_inherited else None)

        def set_value(name: str, value: Any) -> dict[str, Any]:
            values = getattr(session.settings, name)
            if block not in values and get_value(session.settings, name) is not None:
                values = update_entries(values, [file], None)
            return update_entries(values, [block], value)

        def create_block_choice(name: str, options: dict[Any, str]) -> QWidget:
            return self._create_choice(
                name,
                options,
                lambda settings: get_value(settings, name),
                lambda value: set_value(name, value),
            )

        log = self._create_choice(
            "log", SCALES, lambda s: block in s.log, lambda is_on: update_members(session.settings.log, [block], is_on)
        )
        size = format_count(len(columns), "column") + (f" of {file}" if file != block else "")
        if blocks.taxa.keys().isdisjoint(columns):
            measures = [name for name in study.names if name not in study.levels and name not in study.taxa]
            candidates = [*filter(ENERGY_NAME.search, measures), *islice(measures, MAX_ENERGY_CANDIDATES)]
            abundance = {None: "Not a microbiome", "relative": "Relative abundance", "clr": "Centred log-ratio"}
            controls = [log]
            if kinds != {"taxa"}:
                controls.append(create_block_choice("energy", {None: "No"} | {name: name for name in candidates}))
            if kinds != {"nutrients"}:
                controls.append(create_block_choice("abundance", abundance))
            return create_card(block, size, create_field_grid(controls))
        prevalences = {0.0: "Keep all"} | {
            fraction: f"{fraction:.0%} of samples" for fraction in (0.05, 0.1, 0.2, 0.3, 0.5)
        }
        controls = [
            create_block_choice(
                "abundance", {None: "Relative abundance", "clr": "Centred log-ratio", "as-read": "As read"}
            ),
            create_block_choice(
                "prevalence",
                {None if fraction == DEFAULT_PREVALENCE else fraction: text for fraction, text in prevalences.items()},
            ),
            log,
        ]
        if any(map(blocks.taxa.get, columns)):
            ranks = {rank: rank.replace("-", " ").capitalize() for rank in get_args(Rank)}
            controls.insert(0, create_block_choice("rank", {None: "Automatic"} | ranks))
        return create_card(block, f"Microbiome · {size}", create_field_grid(controls))
