from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLayout, QSizePolicy, QStackedLayout, QStackedWidget, QWidget

from engine.data.dataset import Dataset
from engine.explain.lasso import CAUTION, describe_lasso
from engine.methods.lasso.result import Lasso
from engine.parallel import open_workers
from engine.preprocessing import prepare
from engine.reporting.figures.builders import lasso as builders
from engine.reporting.figures.spec import FigureSpec
from engine.results import Result
from engine.settings import Settings
from featint_gui.listing import format_placeholder_text
from featint_gui.plotting.bars import BarView
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.session import Session
from featint_gui.session.tasks import JobThread
from featint_gui.tabs.groups.coefficients import CoefficientTable
from featint_gui.tabs.groups.editor import GroupEditor, Groups
from featint_gui.tabs.groups.marker import LambdaBar, MarkedView
from featint_gui.widgets.basic import (
    ElidedLabel,
    Label,
    Placeholder,
    create_button,
    create_column,
    create_row,
    format_tooltip,
)

DEFAULT_RESAMPLES = 100  # unless `Settings.resamples` is set
EMPTY_MODEL_HINT = "To see which groups come nearest, drag the marker below to the right."
EDIT_TIP = "Choose which features belong together in the next run."
RESAMPLE_TIP = "Refit the lasso on random halves of the patients, and count how often each group is kept."
PATH_TIP = "How each group's coefficients grow as lambda falls. Groups that enter early matter most."
CURVE_TIP = (
    "The error on patients left out of the fit; lower is better. Lambda is chosen on this curve, so its low point "
    "flatters the model."
)


class GroupsTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._lasso: Lasso | None = None
        self._selected_group: int | None = None  # persists while the group is inactive at the previewed lambda
        self.placeholder = Placeholder()
        self.placeholder_edit_button = create_button("Edit groups…", EDIT_TIP, self._edit_groups)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(
            _wrap_layout(
                create_column(None, self.placeholder, create_row(None, self.placeholder_edit_button, None), None)
            )
        )
        self._pages.addWidget(self._build_page())

        self.bar.moved.connect(self._show_step)
        self.bar.use_requested.connect(self._use_lambda)
        self.groups.row_activated.connect(lambda index: self._select_group(self.groups, index))
        self.stability.row_activated.connect(lambda index: self._select_group(self.stability, index))
        session.result_changed.connect(self._show_result)
        session.busy_changed.connect(self._show_state)

    def _build_page(self) -> QWidget:
        self.headline = ElidedLabel(role="heading")
        self.edit_button = create_button("Edit groups…", EDIT_TIP, self._edit_groups)
        self.resample_button = create_button("Check by resampling", RESAMPLE_TIP, self._start_resampling)
        self.figure = FigureButton(self.get_figures)
        top = create_row(self.headline, self.edit_button, self.resample_button, self.figure)
        top.setStretch(0, 1)
        self.about = ElidedLabel()
        self.warning = Label(role="warning", wrap=True)

        self.groups, self.features, self.stability, self.table = BarView(), BarView(), BarView(), CoefficientTable()
        self.group_name = ElidedLabel(role="section")
        self.why_empty = Label(wrap=True)
        self.why_empty.setContentsMargins(60, 0, 60, 0)
        group_pane = create_column(
            self.group_name, _create_pane_layout(_add_scroll_bar(self.features), self.table), spacing=4
        )
        ranked = create_column(Label("GROUPS KEPT", "section"), _add_scroll_bar(self.groups), spacing=4)
        model = create_row(ranked, group_pane, spacing=16)
        model.setStretch(0, 1)
        model.setStretch(1, 2)
        self._model_pages = QStackedWidget()
        self._model_pages.addWidget(_wrap_layout(model))
        self._model_pages.addWidget(self.why_empty)

        self.bar = LambdaBar()
        self.path, self.curve = MarkedView(self.bar, PATH_TIP), MarkedView(self.bar, CURVE_TIP)
        self._stability_pane = _add_scroll_bar(self.stability)
        self.footnote = Label(role="muted", wrap=True)
        path_panes = _create_pane_layout(self.path, self.curve, self._stability_pane)
        page = create_column(
            top, self.about, self.warning, self._model_pages, self.bar, path_panes, self.footnote, spacing=6, margin=12
        )
        self._model_pages.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        page.setStretch(3, 1)
        page.setStretch(5, 1)
        return _wrap_layout(page)

    def get_figures(self) -> Sequence[FigureSpec | None]:
        """Return the displayed figures, and one with the coefficients of all groups."""
        if self._lasso is None:
            return []
        figures = [view.figure for view in (self.groups, self.features, self.path, self.curve, self.stability)]
        return [*figures[:2], builders.build_coefficient_figure(self._lasso, self.bar.step), *figures[2:]]

    def showEvent(self, event: QShowEvent) -> None:
        self._show_result()

    def _show_result(self) -> None:
        previous, result = self._lasso, self._session.result
        if not self.isVisible():  # defer the update, to avoid a stall at the end of a run
            self._lasso = previous if result and result.lasso is previous else None
            return
        self._lasso = lasso = result.lasso if result else None
        if lasso and lasso is not previous:
            is_same_fit = previous is not None and previous.path is lasso.path
            self._selected_group = self._selected_group if is_same_fit else None
            if not is_same_fit:
                self.path.show_figure(None)
                self.curve.show_figure(None)
            self.bar.show_lasso(lasso, keep_position=is_same_fit)
            self._show_step()
        self._show_state()

    def _show_state(self) -> None:
        session, lasso = self._session, self._lasso
        self._pages.setCurrentIndex(lasso is not None)
        self.placeholder.setText(
            "This run did not include the lasso."
            if session.result and not session.is_running
            else format_placeholder_text(session, "The lasso's groups of features")
        )
        for button in (self.edit_button, self.placeholder_edit_button, self.resample_button):
            button.setEnabled(session.study is not None and not session.is_busy)
        self.resample_button.setVisible(bool(lasso and lasso.curve and not lasso.stability))

    def _show_step(self) -> None:
        result, lasso, step = self._session.result, self._lasso, self.bar.step
        if result is None or lasso is None or (texts := describe_lasso(result, step, max_groups=0)) is None:
            return
        self.headline.setText(texts["headline"])
        self.about.setText(texts["performance"] or texts["groups"])
        self.warning.setText(warning := " ".join(filter(None, [texts["warning"], *lasso.notes])))
        self.warning.setVisible(bool(warning))
        self.why_empty.setText(f"{texts['why_empty']}\n\n{EMPTY_MODEL_HINT if len(lasso.active) else ''}")
        self._model_pages.setCurrentIndex(not texts["selected_count"])
        self.footnote.setText(f"{texts['unit']} {CAUTION}")
        self.headline.setToolTip(format_tooltip(texts["groups"]))

        self.groups.show_figure(builders.build_group_figure(lasso, step))
        self.curve.show_figure(builders.build_validation_figure(lasso, step), keep_zoom=True)
        self.curve.setVisible(lasso.curve is not None)
        self.stability.show_figure(builders.build_stability_figure(lasso, step))
        self._stability_pane.setVisible(lasso.stability is not None)
        self._show_group(lasso, step)

    def _show_group(self, lasso: Lasso, step: int) -> None:
        kept = lasso.selected_groups(step).tolist()
        group = self._selected_group if self._selected_group is not None else next(iter(kept), None)
        for view in (self.groups, self.stability):
            listed = view.figure.get_table().index.to_list() if view.figure else []
            view.select_row(listed.index(group) if group in listed else None)
        figure = builders.build_coefficient_figure(lasso, step, group)
        self.features.show_figure(figure)
        self.table.show_rows(figure.get_table() if figure else None, lasso)
        if group is not None:
            self.group_name.setText(lasso.group_names[group] + ("" if group in kept else " (not kept at this lambda)"))
        self.path.show_figure(builders.build_path_figure(lasso, step, group), keep_zoom=True)

    def _select_group(self, view: BarView, index: int) -> None:
        if self._lasso and view.figure:
            self._selected_group = int(view.figure.get_table().index[index])
            self._show_group(self._lasso, self.bar.step)

    def _use_lambda(self) -> None:
        if result := self._session.result:
            self._session.amend_result(result.with_lambda(self.bar.step))

    def _start_resampling(self) -> None:
        result, lasso, current = self._session.result, self._lasso, self._session.settings
        assert result is not None and lasso is not None
        settings = result.settings.replace_values(resamples=current.resamples or DEFAULT_RESAMPLES)

        def compute_stability(progress: JobThread) -> Lasso:
            from engine.methods.lasso.method import add_selection_frequencies

            with open_workers(current.threads, progress) as workers:
                return add_selection_frequencies(result.dataset, lasso, settings, workers)

        def amend_result(resampled: Lasso) -> None:
            latest = self._session.result  # another lambda may have been chosen meanwhile
            if latest and latest.lasso and latest.lasso.path is resampled.path:
                amended = replace(latest.lasso, stability=resampled.stability)
                amended_settings = latest.settings.replace_values(resamples=settings.resamples)
                self._session.amend_result(replace(latest.with_output("lasso", amended), settings=amended_settings))

        self._session.run_job("Resampling the lasso", compute_stability, amend_result)

    def _edit_groups(self) -> None:
        study, settings, result = self._session.study, self._session.settings, self._session.result
        assert study is not None

        def load_groups(progress: JobThread) -> tuple[Dataset, Groups]:
            dataset = prepare(study, settings, progress)
            return dataset, _get_active_groups(result, settings) or dataset.groups

        def open_editor(loaded: tuple[Dataset, Groups]) -> None:
            GroupEditor(self._session, loaded[0], loaded[1], self).open()

        self._session.run_job("Listing the features", load_groups, open_editor)


def _get_active_groups(result: Result | None, settings: Settings) -> Groups | None:
    """Return the lasso's derived groups, such as clusters, unless they depend on the outcome.

    Edited groups count as prespecified, so starting from modules or pairs would leak the outcome.
    """
    if result is None or (lasso := result.lasso) is None or lasso.has_seen_outcome or lasso.group_source == "given":
        return None
    is_current = (result.settings.groups, result.settings.group_by) == (settings.groups, settings.group_by)
    return lasso.memberships() if is_current else None


def _wrap_layout(layout: QLayout) -> QWidget:
    container = QWidget()
    container.setLayout(layout)
    return container


def _add_scroll_bar(view: BarView) -> QWidget:
    view.scroll_bar.rangeChanged.connect(lambda _, maximum: view.scroll_bar.setVisible(maximum > 0))
    view.scroll_bar.hide()
    return _wrap_layout(create_row(view, view.scroll_bar, spacing=0))


def _create_pane_layout(*panes: QWidget) -> QLayout:
    """Return a row of `panes` with equal widths."""
    layout = create_row(spacing=16)
    for pane in panes:
        pane.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        layout.addWidget(pane, 1)
    return layout
