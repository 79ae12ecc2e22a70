"""The Files page: the reading options of each file."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QRegularExpression
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QLayout, QWidget

from engine.data.study import Source
from engine.settings.reading import FileChoices
from engine.text import format_count, format_list
from featint_gui.projects.source_replacement import choose_replacement
from featint_gui.session import Session
from featint_gui.tabs.data.controls import (
    CardPage,
    ChoiceComboBox,
    CommitLineEdit,
    create_card,
    create_field_grid,
    describe_control,
)
from featint_gui.tabs.data.edits import reload_file
from featint_gui.widgets.basic import Label, Placeholder, create_button, create_row

ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8 with BOM",
    "utf-16": "UTF-16",
    "cp1252": "Western (Windows-1252)",
    "cp932": "Japanese (Shift-JIS)",
    "gb18030": "Chinese (GBK)",
    "big5": "Chinese (Big5)",
    "cp949": "Korean",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "mac_roman": "Western (Mac)",
}
EMBEDDED_TABLE_NOTE = "The project holds this table as it was read. To read it another way, replace it with the file."
# Option -> the dependent options that are detected again when it changes.
DEPENDENTS = {
    "sheet": ("header_row", "orientation", "id_column"),
    "header_row": ("id_column",),
    "orientation": ("id_column",),
    "encoding": ("id_column",),
}


class FilesPage(CardPage):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._is_current = False

    def invalidate(self) -> None:
        self._is_current = False

    def refresh(self) -> None:
        if self._is_current:
            return
        self._is_current = True
        sources = self._session.study.sources if self._session.study else ()
        cards = [self._create_card(source) for source in sources]
        self.show_cards(cards or [Placeholder("This table did not come from a file, so there was nothing to guess.")])

    def _create_card(self, source: Source) -> QWidget:
        rows, columns = source.shape
        size = (
            f"{format_count(rows, 'sample')}, {format_count(columns, 'column')}"
            if source.block
            else format_count(rows, "row")
        )
        controls, is_embedded = self._create_controls(source), not source.path.is_absolute()
        contents: list[QWidget | QLayout] = [create_field_grid(controls)]
        if is_embedded:
            for control in controls:
                control.setEnabled(False)
            contents.append(Label(EMBEDDED_TABLE_NOTE, "muted", wrap=True))
        for ids, description in (
            (source.unmatched, "not in every other file"),
            (source.duplicates, "on more than one row"),
        ):
            if ids:
                line = f"{format_count(len(ids), 'id')} {description}: {format_list(ids, 8)}."
                contents.append(Label(line, wrap=True, tip=", ".join(ids[:300])))
        links = []
        if source.path in self._session.paths:
            tip = "Read a corrected file in its place, keeping your choices."
            links.append(
                create_button("Replace…", tip, lambda: choose_replacement(self, self._session, source.path), "link")
            )
        if source.chosen != FileChoices() and not is_embedded:
            defaults = dict(FileChoices())
            tip = "Forget your choices for this file, an accepted repair of its ids too."
            links.append(
                create_button("Guess again", tip, lambda: reload_file(self._session, source.path, **defaults), "link")
            )
        contents.append(create_row(*links, None, spacing=16))
        return create_card(source.path.name, f"{source.format[0].upper()}{source.format[1:]} · {size}", *contents)

    def _create_controls(self, source: Source) -> list[QWidget]:
        def create_setter(name: str, parse: Callable[[Any], Any] = lambda value: value) -> Callable[[Any], None]:
            reset_options = dict.fromkeys(DEPENDENTS.get(name, ()))
            return lambda value: reload_file(self._session, source.path, **reset_options, **{name: parse(value)})

        used = source.used
        options: dict[str, dict[Any, str]] = {
            "sheet": {sheet: sheet for sheet in source.sheets},
            "orientation": {"rows": "Rows", "columns": "Columns"},
            "id_column": {name: name for name in source.id_candidates},
            "encoding": ENCODINGS | {used.encoding: ENCODINGS.get(str(used.encoding), str(used.encoding))},
            "decimal": {"point": "Point: 1.25", "comma": "Comma: 1,25"},
        }
        controls: dict[str, QWidget] = {
            name: ChoiceComboBox(items, create_setter(name), getattr(used, name))
            for name, items in options.items()
            if getattr(used, name) is not None
        }
        joined = source.chosen.more_sheets
        if others := [sheet for sheet in source.sheets if sheet != used.sheet and sheet not in joined]:
            more = ChoiceComboBox(
                {sheet: sheet for sheet in others}, create_setter("more_sheets", lambda sheet: (*joined, sheet))
            )
            more.setPlaceholderText("Join a sheet")
            controls["more_sheets"] = more
        if used.header_row is not None:
            header = CommitLineEdit(
                create_setter("header_row", lambda text: int(text) if text else None), str(used.header_row)
            )
            header.setValidator(QRegularExpressionValidator(QRegularExpression("[0-9]{0,6}"), header))
            controls["header_row"] = header
        if source.block:
            split = create_setter("missing", lambda text: tuple(filter(None, map(str.strip, text.split(";")))))
            controls["missing"] = CommitLineEdit(split, "; ".join(used.missing), "such as 999; refused")
        return [
            describe_control(controls[name], FileChoices, name) for name in FileChoices.model_fields if name in controls
        ]
