"""A control for each setting, generated from its type, range and description in engine.settings."""

import math
from collections.abc import Callable
from functools import partial
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from PySide6.QtCore import QLocale, Signal
from PySide6.QtGui import QIcon, QValidator
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QWidget

from engine.errors import InputError
from engine.settings import SECTIONS, Settings
from featint_gui.session import RESULT_NEUTRAL_FIELDS, Session
from featint_gui.sidebar.form import ROW_HEIGHT, Form, populate_combo_box
from featint_gui.widgets.basic import Label, create_button, create_column, create_row
from resources import RESOURCE_DIRECTORY

EXCLUDED_FIELDS = {"outcome_type", "log_outcome", "independent", "detect_cohort"}  # so are names, lists and mappings
MAX_MAGNITUDE = 2**31 - 1
INITIAL_SCALE = 0.05  # one step up from “Automatic”
CHOICE_LABELS = {"one-se": "One std. error", "best": "Lowest error", "pairs": "Confirmed pairs", "none": "No groups"}

ChangeCallback = Callable[[Any], None]


class Control(NamedTuple):
    widget: QWidget
    set_value: Callable[[Any], object]


class NumberBox(QDoubleSpinBox):
    """Accepts a decimal point or comma in any locale. If `optional`, the minimum represents None."""

    def __init__(self, name: str, field: FieldInfo, is_integer: bool, optional: bool) -> None:
        super().__init__()
        self._name, self._is_integer, self._optional = name, is_integer, optional
        limits = {
            key: getattr(constraint, key)
            for constraint in field.metadata
            for key in ("ge", "gt", "le", "lt")
            if hasattr(constraint, key)
        }
        low = limits.get("ge", limits.get("gt", -MAX_MAGNITUDE))
        high = limits.get("le", limits.get("lt", MAX_MAGNITUDE))
        self.setLocale(QLocale.c())
        self.setDecimals(0 if is_integer else 4)
        self.setSingleStep(0.05 if not is_integer and high - low <= 1 else 100 if (field.default or 0) >= 1000 else 1)
        self.setRange(low - self.singleStep() if optional else low, high)
        self.setSpecialValueText("Automatic" if optional else "")
        self.setKeyboardTracking(name in RESULT_NEUTRAL_FIELDS)

    @property
    def setting(self) -> float | None:
        if self._optional and self.value() == self.minimum():
            return None
        return int(self.value()) if self._is_integer else self.value()

    def set_setting(self, value: float | None) -> None:
        if value != self.setting:
            self.setValue(self.minimum() if value is None else value)

    def textFromValue(self, value: float) -> str:
        return f"{value:.10g}"

    def validate(self, text: str, position: int) -> Any:
        return super().validate(text.replace(",", "" if self._is_integer else "."), position)

    def stepBy(self, steps: int) -> None:
        """Skip an invalid value inside the range, such as a shuffle count of 1."""
        try:
            Settings().replace_values(**{self._name: self.value() + steps * self.singleStep()})
        except InputError:
            steps += 1 if steps > 0 else -1
        super().stepBy(steps)


class ScaleBox(NumberBox):
    """An optional positive number of any magnitude, such as 0.00002. Zero or empty text represents None."""

    def __init__(self, name: str, field: FieldInfo) -> None:
        super().__init__(name, field, is_integer=False, optional=True)
        self.setDecimals(30)
        self.setMinimum(0)

    def valueFromText(self, text: str) -> float:
        return 0.0 if self.specialValueText().casefold().startswith(text.strip().casefold()) else _parse_number(text)

    def validate(self, text: str, position: int) -> Any:
        is_valid = self.minimum() <= self.valueFromText(text) <= self.maximum()
        return QValidator.State.Acceptable if is_valid else QValidator.State.Intermediate, text, position

    def fixup(self, text: str) -> str:
        return text

    def stepBy(self, steps: int) -> None:
        self.setValue(float(f"{self.value() * 1.25**steps:.3g}") or INITIAL_SCALE)


def _parse_number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


class ParameterPanel(QWidget):
    opened = Signal()  # the advanced settings were expanded

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.controls: dict[str, Control] = {}
        basic, advanced = Form(), Form()
        for section in SECTIONS:
            heading: Label | None = Label(section.heading.upper(), "section")
            for name, field in section.model_fields.items():
                control = (
                    None
                    if name in EXCLUDED_FIELDS
                    else _create_control(name, field, partial(self._change_setting, name))
                )
                if control is None:
                    continue
                self.controls[name] = control
                is_advanced = isinstance(field.json_schema_extra, dict) and field.json_schema_extra["advanced"]
                if is_advanced and heading:
                    heading.setContentsMargins(0, 6, 0, 0)
                    advanced.addRow(heading)
                    heading = None
                (advanced if is_advanced else basic).add_setting(name, control.widget)

        self.advanced = QWidget()
        self.advanced.setLayout(advanced)
        self.advanced_button = create_button(
            "Advanced", "Settings that seldom need changing.", self._toggle_advanced, "link"
        )
        self.reset_button = create_button(
            "Reset", "Put every parameter back to its default.", self._reset_parameters, "link"
        )
        title = create_row(Label("PARAMETERS", "section"), None, self.reset_button)
        self.setLayout(create_column(title, basic, create_row(self.advanced_button, None), self.advanced, spacing=4))
        self._toggle_advanced()
        session.settings_changed.connect(self._refresh)
        self._refresh()

    def _change_setting(self, name: str, value: object) -> None:
        self._session.change_settings(**{name: value})
        self._refresh()  # revert the control if the value was rejected

    def _get_defaults(self) -> dict[str, object]:
        return {name: Settings.model_fields[name].default for name in self.controls}

    def _reset_parameters(self) -> None:
        self._session.change_settings(**self._get_defaults())

    def _toggle_advanced(self) -> None:
        is_expanding = self.advanced.isHidden()
        self.advanced.setVisible(is_expanding)
        self.advanced_button.setIcon(
            QIcon(str(RESOURCE_DIRECTORY / "icons" / ("down.svg" if is_expanding else "right.svg")))
        )
        if is_expanding:
            self.opened.emit()

    def _refresh(self) -> None:
        values = {name: getattr(self._session.settings, name) for name in self.controls}
        for name, control in self.controls.items():
            control.widget.blockSignals(True)
            control.set_value(values[name])
            control.widget.blockSignals(False)
        self.reset_button.setEnabled(values != self._get_defaults())


def _create_control(name: str, field: FieldInfo, on_change: ChangeCallback) -> Control | None:
    annotation: Any = field.annotation
    optional = get_origin(annotation) in (Union, UnionType) and NoneType in get_args(annotation)
    if optional:
        annotation = get_args(annotation)[0]
    if annotation is bool:
        checkbox = QCheckBox()
        checkbox.setMinimumHeight(ROW_HEIGHT)
        checkbox.clicked.connect(on_change)
        return Control(checkbox, checkbox.setChecked)
    if annotation in (int, float):
        number = (
            ScaleBox(name, field)
            if annotation is float and optional
            else NumberBox(name, field, annotation is int, optional)
        )
        number.valueChanged.connect(lambda: on_change(number.setting))
        return Control(number, number.set_setting)
    if get_origin(annotation) is Literal:
        box = QComboBox()
        box.activated.connect(lambda: on_change(box.currentData()))
        options = {CHOICE_LABELS.get(option, option.capitalize()): option for option in get_args(annotation)}
        choices = ({"Automatic": None} if optional else {}) | options
        return Control(box, partial(populate_combo_box, box, choices))
    if get_origin(annotation) is tuple and get_origin(get_args(annotation)[0]) is Literal:
        return _create_checkbox_group(get_args(get_args(annotation)[0]), on_change)
    return None


def _create_checkbox_group(options: tuple[str, ...], on_change: ChangeCallback) -> Control:
    checkboxes = {option: QCheckBox(option.capitalize()) for option in options}
    for checkbox in checkboxes.values():
        checkbox.clicked.connect(
            lambda: on_change(tuple(option for option in options if checkboxes[option].isChecked()))
        )

    def set_value(selected: tuple[str, ...]) -> None:
        for option, checkbox in checkboxes.items():
            checkbox.setChecked(option in selected)
            checkbox.setEnabled(selected != (option,))

    container = QWidget()
    container.setLayout(create_column(*checkboxes.values(), spacing=3, margin=3))
    return Control(container, set_value)
