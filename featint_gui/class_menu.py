"""A checkable menu of the outcome classes to analyse."""

from PySide6.QtWidgets import QMenu, QWidget

from engine.preprocessing import count_outcome_levels
from featint_gui.session import Session
from featint_gui.widgets.basic import escape_mnemonics

CLASSES_TIP = "Choose the classes to analyse: untick all but two to compare just those."


class ClassMenu(QMenu):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.aboutToShow.connect(self.list_classes)

    def get_level_counts(self) -> dict[str, int]:
        return count_outcome_levels(self._session.study, self._session.settings) if self._session.study else {}

    def list_classes(self) -> None:
        self.clear()
        for level, count in self.get_level_counts().items():
            action = self.addAction(escape_mnemonics(f"{level} ({count:,})"))
            action.setCheckable(True)
            action.setChecked(level not in self._session.settings.leave_out_classes)
            action.triggered.connect(lambda is_included, level=level: self._set_class_included(level, is_included))

    def _set_class_included(self, level: str, is_included: bool) -> None:
        settings = self._session.settings
        others = tuple(other for other in settings.leave_out_classes if other != level)
        self._session.change_settings(
            leave_out_classes=others if is_included else (*others, level),
            event=None if settings.event == level else settings.event,
            outcome_order=() if is_included else settings.outcome_order,
        )
