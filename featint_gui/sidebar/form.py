"""Form layouts whose label column has one width throughout the sidebar."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QSizePolicy, QStyle, QStyleOptionComboBox, QStylePainter, QWidget

from engine.settings import Settings
from featint_gui.widgets.basic import Label

ARROW_AND_PADDING_WIDTH = 32
ROW_HEIGHT = 26
LONGEST_TITLE = "Score threshold"


class Form(QFormLayout):
    def __init__(self) -> None:
        super().__init__()
        self.setContentsMargins(0, 0, 0, 0)
        self.setHorizontalSpacing(8)
        self.setVerticalSpacing(3)
        self.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add_setting(self, name: str, control: QWidget) -> None:
        """Add a row for `control`, with the title and tooltip of the Settings field `name`."""
        field = Settings.model_fields[name]
        title = Label(str(field.title), wrap=True, tip=str(field.description))
        title.setFixedWidth(title.fontMetrics().horizontalAdvance(LONGEST_TITLE) + 4)
        title.setMinimumHeight(ROW_HEIGHT)
        control.setObjectName(name)
        control.setAccessibleName(str(field.title))
        control.setToolTip(title.toolTip())
        control.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        if control.focusPolicy() == Qt.FocusPolicy.WheelFocus:
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            control.installEventFilter(self)
        self.addRow(title, control)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Ignore wheel events on unfocused controls, so that scrolling the sidebar changes no setting."""
        if event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


class DropDown(QComboBox):
    """Elides long text, which Qt would clip."""

    def paintEvent(self, event: QPaintEvent) -> None:
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        available_width = self.width() - ARROW_AND_PADDING_WIDTH
        text = self.currentText() or self.placeholderText()
        option.currentText = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, available_width)
        painter = QStylePainter(self)
        painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)
        painter.end()


def populate_combo_box(box: QComboBox, choices: dict[str, object], current: object) -> None:
    """Replace the items with `choices` (text -> value), and select `current`. Does not emit `activated`."""
    box.clear()
    for text, value in choices.items():
        box.addItem(text, value)
    values = list(choices.values())
    box.setCurrentIndex(values.index(current) if current in values else -1)
