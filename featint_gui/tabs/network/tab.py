"""The Network tab."""

from dataclasses import replace

from PySide6.QtWidgets import QStackedLayout, QStackedWidget, QWidget

from engine.methods.network.diagnostics import Components, compute_principal_components
from engine.methods.network.result import AUC_CAVEAT, Network
from engine.methods.network.validation import validate_panel
from engine.parallel import open_workers
from engine.reporting.figures.builders.module import ModuleFigures, build_module_figures
from engine.reporting.figures.builders.network_links import list_measures
from engine.reporting.figures.spec import FigureSpec
from engine.results import Result
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.plotting.view import FigureView
from featint_gui.session import Session
from featint_gui.session.tasks import JobThread, Task
from featint_gui.tabs.network.module_list import ModuleList
from featint_gui.tabs.network.pane import GraphPane
from featint_gui.tabs.network.validation_card import ValidationCard
from featint_gui.widgets.basic import (
    Label,
    Placeholder,
    create_button,
    create_close_button,
    create_column,
    create_row,
    format_tooltip,
)

DEFAULT_REPEATS = 3  # unless `Settings.validation_repeats` is set
SIDE_WIDTHS = 250, 300
STRIP_HEIGHT = 200


class NetworkTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: Result | None = None
        self._all_features: Components | None = None
        self.module_figures: ModuleFigures | None = None
        self.task = Task(self)
        self.task.succeeded.connect(self._show_figures)
        self.task.failed.connect(session.failed)

        self.pane = pane = GraphPane(session, self)
        self.modules, self.validation = ModuleList(), ValidationCard()
        self.panel = Label(role="heading", wrap=True)
        self.no_modules = Label(role="muted", wrap=True)
        self.caveat = Label("* Used for selection, so optimistic.", "muted", wrap=True, tip=AUC_CAVEAT)
        self.validate = create_button(
            "",
            "Repeats the whole search without a tenth of the patients at a time and tries its selection on those, "
            "which tells how well it would do on new patients.",
            self._start_validation,
        )
        self._side = QWidget()
        side = create_column(self.panel, self.no_modules, self.modules, None, self.caveat, self.validate, spacing=6)
        side.setStretchFactor(self.modules, 1000)
        self._side.setLayout(side)
        self._side.setMinimumWidth(SIDE_WIDTHS[0])
        self._side.setMaximumWidth(SIDE_WIDTHS[1])
        middle = create_row(spacing=12)
        middle.addLayout(create_column(pane.view, pane.count_controls, spacing=4), 2)
        middle.addWidget(self._side, 1)

        self.details = QStackedWidget()
        self.plots, self._drawing_note = FigureView(), Placeholder("Drawing…")
        self.plots.setMinimumHeight(120)
        for part in (self.validation, self.plots, self._drawing_note):
            self.details.addWidget(part)
        self.figure = FigureButton(self._get_figures)
        pane.controls.insertWidget(pane.controls.count() - 1, self.figure)
        self.strip = QWidget()
        self.strip.setLayout(
            create_row(self.details, create_column(create_close_button("Close this part.", self._close_strip), None))
        )
        self.strip.setMaximumHeight(STRIP_HEIGHT)
        page = create_column(pane.overview, pane.controls, margin=12)
        page.addLayout(middle, 1)
        page.addWidget(self.strip, 1)

        self.placeholder, self._page = Placeholder(), QWidget()
        self._page.setLayout(page)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.placeholder)
        self._pages.addWidget(self._page)

        self.modules.chosen.connect(self._show_module)
        pane.module_clicked.connect(self._select_module)
        session.result_changed.connect(self._show_result)
        session.busy_changed.connect(self._show_state)
        self._show_result()

    def _get_figures(self) -> list[FigureSpec | None]:
        return [
            self.pane.view.build_arranged_figure(),
            *(self.module_figures or () if self.modules.selected_number else ()),
        ]

    def _show_result(self) -> None:
        previous, result = self._shown, self._session.result
        self._shown, network = result, result.network if result else None
        has_same_modules = previous and previous.network and network and previous.network.modules is network.modules
        if not has_same_modules:
            self.task.cancel()
            self._all_features = None
            self.modules.show_modules(network)
            self.pane.show_result()
            self.strip.hide()
        if result and network and network.validation:
            self.validation.show_validation(network.validation, result.chosen_after_look)
            self._show_validation()
        self._show_state()

    def _show_state(self) -> None:
        result, running = self._session.result, self._session.is_running
        drawable = bool(result and list_measures(result))
        self._pages.setCurrentWidget(self._page if drawable else self.placeholder)
        if running:
            self.placeholder.setText("The network is on its way.")
        elif result:
            self.placeholder.setText("This run made no network. Include modules among the methods, and run again.")
        else:
            self.placeholder.setText("Press Run to see which features work together, as a network.")

        network = result.network if result else None
        found = bool(network and network.found)
        self.modules.setVisible(found)
        self.caveat.setVisible(found)
        self.no_modules.setVisible(not found)
        self.validate.setVisible(bool(network and (found or network.validation)))
        self.validate.setEnabled(bool(network and network.validation) or not self._session.is_busy)
        self.validate.setText("Show the validation" if network and network.validation else "Validate the selection")
        if network is None:
            self.panel.setText("Modules")
            self.no_modules.setText("They are on their way." if running else "This run did not look for modules.")
        elif found:
            self.panel.setText(network.describe_found())
            self.panel.setToolTip(format_tooltip("These features were selected:\n" + "\n".join(network.panel)))
        else:
            self.panel.setText("No module")
            self.no_modules.setText(network.why_empty)

    def _select_module(self, number: int) -> None:
        if number:
            self.modules.selectRow(number - 1)
        else:
            self.modules.clearSelection()

    def _show_module(self) -> None:
        result, number, cached = self._session.result, self.modules.selected_number, self._all_features
        self.pane.highlight_module(number)
        self.strip.setVisible(bool(number))
        self.details.setCurrentWidget(self._drawing_note)
        self.module_figures = None
        self.plots.show_figure(None)
        if result and number:
            self.task.start(lambda progress: _build_figures(result, number, cached, progress))
        else:
            self.task.cancel()

    def _show_figures(self, built: tuple[ModuleFigures, Components]) -> None:
        self.module_figures, self._all_features = built
        self.plots.show_figure(built[0].combined)
        self.details.setCurrentWidget(self.plots)
        self.modules.scrollTo(self.modules.currentIndex())

    def _close_strip(self) -> None:
        self.modules.clearSelection()
        self.strip.hide()

    def _show_validation(self) -> None:
        self.modules.clearSelection()
        self.details.setCurrentWidget(self.validation)
        self.strip.show()

    def _start_validation(self) -> None:
        result = self._session.result
        assert result is not None and result.network is not None
        if (network := result.network).validation:
            self._show_validation()
            return
        current = self._session.settings
        settings = result.settings.replace_values(validation_repeats=current.validation_repeats or DEFAULT_REPEATS)

        def compute_validation(progress: JobThread) -> Network:
            with open_workers(current.threads, progress) as workers:
                return replace(network, validation=validate_panel(result.dataset, result.search, settings, workers))

        def amend_result(validated: Network) -> None:
            latest = self._session.result  # another lambda may have been chosen meanwhile
            if latest and latest.network is network:
                amended_settings = latest.settings.replace_values(validation_repeats=settings.validation_repeats)
                self._session.amend_result(replace(latest.with_output("modules", validated), settings=amended_settings))

        self._session.run_job("Validating the modules", compute_validation, amend_result)


def _build_figures(
    result: Result, number: int, overall: Components | None, progress: JobThread
) -> tuple[ModuleFigures, Components]:
    with open_workers(1, progress) as workers:
        overall = overall or compute_principal_components(result.dataset, range(len(result.dataset.features)), workers)
        return build_module_figures(result, number, overall, workers), overall
