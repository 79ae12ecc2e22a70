from PySide6.QtWidgets import QComboBox, QLayout, QWidget

from engine.methods.treatment.wording import TreatmentWording
from engine.reporting.figures.builders.treatment import build_curve_figure, build_subgroup_figures
from engine.reporting.figures.spec import FigureSpec
from featint_gui.detail.page import Page
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.plotting.view import InlineFigureView
from featint_gui.session import Session
from featint_gui.widgets.basic import Label, Placeholder, create_row, format_tooltip

NO_RESULT = "Press Run. The effect of each arm against the reference will be shown here, overall and by subgroup."


class TreatmentTab(Page):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._wording: TreatmentWording | None = None
        self.figures: list[FigureSpec] = []
        session.result_changed.connect(self._refresh)
        self.show_parts(Placeholder(NO_RESULT))

    def _refresh(self) -> None:
        result, shown = self._session.result, self._wording
        effects = result.outputs.get("treatment") if result else None
        if result is None or effects is None:
            self._wording, self.figures = None, []
            self.show_parts(Placeholder(NO_RESULT))
        elif not shown or shown.effects is not effects or shown.result.chosen_after_look != result.chosen_after_look:
            self._wording = wording = TreatmentWording(effects, result)
            arms = [arm for arm in wording.arms if wording.list_modifiers(arm)] or wording.arms[-1:]
            self._show_arm(wording, arms[0], "")

    def _show_arm(self, wording: TreatmentWording, arm: str, feature: str) -> None:
        """Show the forest plot of `arm`, and its curve along `feature` or, if that has none, the first there is."""
        curves = wording.effects.curves
        features = list(curves["feature"][curves["arm"] == arm].unique())
        feature = next((name for name in (feature, *wording.list_modifiers(arm), *features) if name in features), "")
        (forest,), curve = build_subgroup_figures(wording, arm), build_curve_figure(wording, arm, feature)
        self.figures = [forest, curve] if curve else [forest]
        self.arm = _create_choice("Arm", wording.arms, arm, "The arm that is compared with the reference.")
        self.arm.textActivated.connect(lambda text: self._show_arm(wording, text, feature))
        self.arm.setEnabled(len(wording.arms) > 1)
        parts: list[QWidget | QLayout] = [
            Label("OVERALL EFFECT", "section"),
            *(Label(text, wrap=True) for text in wording.describe_overall_effects()),
            create_row(Label("SUBGROUPS", "section"), self.arm, None, FigureButton(lambda: self.figures)),
            Label(wording.describe_modifiers(), wrap=True),
            InlineFigureView(forest),
            Label(wording.describe_columns(), "muted", wrap=True),
        ]
        if curve:
            self.feature = _create_choice("Feature", features, feature, "The continuous feature to draw along.")
            self.feature.textActivated.connect(lambda text: self._show_arm(wording, arm, text))
            caption = "A restricted cubic spline with its pointwise 95% CI, over the central 95% of the values."
            parts += [
                create_row(Label("EFFECT ALONG", "section"), self.feature, None),
                InlineFigureView(curve),
                Label(caption, "muted", wrap=True),
            ]
        self.show_parts(*parts, keep_scroll_position=True)


def _create_choice(name: str, options: list[str], current: str, tip: str) -> QComboBox:
    box = QComboBox()
    box.addItems(options)
    box.setCurrentIndex(options.index(current))
    box.setMaximumWidth(260)
    box.setAccessibleName(name)
    box.setToolTip(format_tooltip(tip))
    return box
