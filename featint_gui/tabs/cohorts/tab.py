from PySide6.QtWidgets import QComboBox

from engine.data.dataset import Dataset
from engine.methods.cohort.result import CohortEffects
from engine.reporting.figures.builders.cohorts import build_cohort_figure, format_i_squared, name_part
from engine.reporting.figures.spec import FigureSpec
from featint_gui.detail.page import Page
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.plotting.view import InlineFigureView
from featint_gui.session import Session
from featint_gui.widgets.basic import Label, Placeholder, create_row, format_tooltip

NO_RESULT = "Press Run, with the evidence test. Each significant feature and pair will be shown here, by cohort."
LEGEND = (
    "A square's area is its cohort's weight. The diamond is the random-effects estimate. I² is the share of the "
    "variation between cohorts that is more than chance. Selected effects tend to be too large."
)


class CohortsTab(Page):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._effects: CohortEffects | None = None
        self.figures: list[FigureSpec] = []
        session.result_changed.connect(self._refresh)
        self.show_parts(Placeholder(NO_RESULT))

    def _refresh(self) -> None:
        result = self._session.result
        effects = result.outputs.get("cohort") if result else None
        if effects is self._effects:
            return
        self._effects, self.figures = effects, []
        if result is None or effects is None:
            self.show_parts(Placeholder(NO_RESULT))
        elif effects.table.empty:
            self.show_parts(Placeholder(effects.describe_consistency()))
        else:
            self._parts = effects.list_parts()
            self._names = [
                f"{name_part(part)} (I² {format_i_squared(part['i_squared'].iloc[-1])})" for part in self._parts
            ]
            self._show_part(effects, result.dataset, 0)

    def _show_part(self, effects: CohortEffects, dataset: Dataset, index: int, has_focus: bool = False) -> None:
        self.figures = [build_cohort_figure(self._parts[index], dataset)]
        self.choice = QComboBox()
        self.choice.addItems(self._names)
        self.choice.setCurrentIndex(index)
        self.choice.setMaximumWidth(420)
        self.choice.setAccessibleName("Feature or pair")
        self.choice.setToolTip(format_tooltip("The significant pairs, then the features, the clearest first."))
        self.choice.activated.connect(lambda chosen: self._show_part(effects, dataset, chosen, True))
        self.show_parts(
            Label(effects.describe_consistency(), wrap=True),
            create_row(Label("BY COHORT", "section"), self.choice, None, FigureButton(lambda: self.figures)),
            InlineFigureView(self.figures[0]),
            Label(LEGEND, "muted", wrap=True),
            keep_scroll_position=True,
        )
        if has_focus:
            self.choice.setFocus()
