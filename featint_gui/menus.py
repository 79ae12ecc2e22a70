"""The menu bar and the keyboard shortcuts."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from engine.examples import EXAMPLES
from featint_gui import help_pages
from featint_gui.preferences import clear_recent_studies, get_preferences, get_recent_studies
from featint_gui.projects.document import Document
from featint_gui.projects.source_replacement import choose_replacement
from featint_gui.session import Session
from featint_gui.start_screen import format_study_title
from featint_gui.tabs import TABS
from featint_gui.theme import MODES, theme
from featint_gui.widgets.basic import escape_mnemonics

if TYPE_CHECKING:
    from featint_gui.workspace import Workspace

Keys = QKeySequence.StandardKey


class Menus(QObject):
    open_requested = Signal()
    add_requested = Signal()
    files_chosen = Signal(object)  # a tuple of paths
    example_chosen = Signal(str)
    history_cleared = Signal()

    def __init__(self, window: QMainWindow, session: Session, document: Document) -> None:
        super().__init__(window)
        self._window, self._session, self._document = window, session, document
        self._attached_workspace: Workspace | None = None
        self._conditions: dict[QAction, Callable[[], object]] = {}
        self._add_file_menu(window.menuBar().addMenu("&File"))
        self._add_analysis_menu(window.menuBar().addMenu("&Analysis"))
        self._add_view_menu(window.menuBar().addMenu("&View"))
        menu = window.menuBar().addMenu("&Help")
        self._add_action(menu, "FeatInt &help", self._show_help, "F1")
        self._add_action(menu, "&About FeatInt", lambda: help_pages.show_about(window))
        changes = session.study_changed, session.result_changed, session.busy_changed, session.selection_changed
        for signal in changes:
            signal.connect(self._update_actions)
        self._update_actions()

    def attach_workspace(self, workspace: Workspace) -> None:
        """Enable the actions that need `workspace`, which is built after the window shows."""
        self._attached_workspace = workspace
        self._update_actions()

    @property
    def _workspace(self) -> Workspace:
        assert self._attached_workspace is not None
        return self._attached_workspace

    def _has_study(self) -> bool:
        return self._attached_workspace is not None and self._session.study is not None

    def _has_result(self) -> bool:
        return self._has_study() and self._session.result is not None

    def _has_final_result(self) -> bool:
        return self._has_result() and not self._session.is_running

    def _has_selection(self) -> bool:
        return self._has_study() and self._session.selection is not None

    def _add_file_menu(self, menu: QMenu) -> None:
        window, session = self._window, self._session
        self._add_action(menu, "&Open…", self.open_requested.emit, Keys.Open)
        self._add_action(menu, "&Add files…", self.add_requested.emit, "Ctrl+Shift+O", lambda: session.paths)
        self._replace_menu = menu.addMenu("Replace a &file")
        self._replace_menu.aboutToShow.connect(self._list_files)
        self._conditions[self._replace_menu.menuAction()] = lambda: session.paths
        self._recent_menu = menu.addMenu("Open &recent")
        self._recent_menu.aboutToShow.connect(self._list_recent_studies)
        examples = menu.addMenu("Open an e&xample")
        for key, example in EXAMPLES.items():
            self._add_action(examples, escape_mnemonics(example.title), partial(self.example_chosen.emit, key))
        menu.addSeparator()
        self._add_action(menu, "&Save project", self._document.save, "Ctrl+S", self._has_study)
        self._add_action(menu, "Sa&ve project as…", self._document.save_as, "Ctrl+Shift+S", self._has_study)
        menu.addSeparator()
        has_final_result = self._has_final_result
        self._add_action(
            menu, "Save re&port as PDF…", lambda: self._workspace.export_report(), "Ctrl+P", has_final_result
        )
        self._add_action(
            menu, "&Export all results…", lambda: self._workspace.export_results(), "Ctrl+E", has_final_result
        )
        self._add_action(
            menu, "Export an Excel &workbook…", lambda: self._workspace.export_workbook(), is_enabled=has_final_result
        )
        self._add_action(
            menu, "Export the &list…", lambda: self._workspace.interactions.export(), "Ctrl+Shift+E", has_final_result
        )
        menu.addSeparator()
        self._add_action(menu, "&Close", session.request_close, "Ctrl+W", self._has_study)
        self._add_action(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    def _add_analysis_menu(self, menu: QMenu) -> None:
        session = self._session

        def can_start() -> bool:
            return self._has_study() and not session.is_busy

        self._add_action(menu, "&Run", lambda: self._workspace.sidebar.run_button.click(), "Ctrl+R", can_start)
        self._add_action(menu, "&Cancel", session.cancel, "Esc", lambda: session.is_busy)
        menu.addSeparator()
        self._add_action(menu, "&Narrow the search…", session.request_narrowing, "Ctrl+L", can_start)
        self._add_action(
            menu,
            "Check in a &second cohort…",
            lambda: self._workspace.check_in_second_cohort(),
            is_enabled=lambda: self._has_final_result() and session.result and len(session.result.rows_to_check),
        )

    def _add_view_menu(self, menu: QMenu) -> None:
        marked = ("S&cores", "Gr&oup interactions", "Tre&atment", "Co&horts")  # their initials are taken
        mnemonics = {text.replace("&", ""): text for text in marked}
        for index, title in enumerate(entry.title for entry in TABS):
            text = mnemonics.get(title, f"&{title}")
            self._add_action(
                menu,
                text,
                partial(self._show_tab, index),
                f"Ctrl+{(index + 1) % 10}",
                partial(self._is_tab_available, index),
            )
        menu.addSeparator()
        self._add_action(menu, "&Find a feature", lambda: self._workspace.find_feature(), Keys.Find, self._has_result)
        self._add_action(
            menu, "&Wider panel at the right", lambda: self._workspace.widen_detail(1), "Ctrl+[", self._has_selection
        )
        self._add_action(
            menu,
            "Na&rrower panel at the right",
            lambda: self._workspace.widen_detail(-1),
            "Ctrl+]",
            self._has_selection,
        )
        menu.addSeparator()
        themes = menu.addMenu("&Theme")
        group = QActionGroup(themes)
        for mode in MODES:
            action = group.addAction(self._add_action(themes, f"&{mode.capitalize()}", partial(_set_theme, mode)))
            action.setCheckable(True)
            action.setChecked(mode == theme.mode)

    def _add_action(
        self,
        menu: QMenu,
        text: str,
        on_trigger: Callable[[], object],
        keys: str | Keys = "",
        is_enabled: Callable[[], object] | None = None,
    ) -> QAction:
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: on_trigger())
        if is_enabled:
            self._conditions[action] = is_enabled
        return action

    def _update_actions(self) -> None:
        for action, condition in self._conditions.items():
            action.setEnabled(bool(condition()))

    def _show_help(self) -> None:
        tab_title = TABS[self._workspace.tabs.currentIndex()].title if self._has_result() else None
        help_pages.show_help(self._window, tab_title)

    def _show_tab(self, index: int) -> None:
        self._workspace.tabs.setCurrentIndex(index)
        self._workspace.tabs.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _is_tab_available(self, index: int) -> bool:
        return bool(self._has_study()) and (
            not TABS[index].required_setting or self._workspace.tabs.isTabVisible(index)
        )

    def _list_files(self) -> None:
        self._replace_menu.clear()
        for path in self._session.paths:
            title = escape_mnemonics(format_study_title((path,), self._replace_menu, 420))
            self._add_action(
                self._replace_menu, f"{title}…", partial(choose_replacement, self._window, self._session, path)
            )

    def _list_recent_studies(self) -> None:
        self._recent_menu.clear()
        studies = get_recent_studies()
        for paths in studies:
            title = escape_mnemonics(format_study_title(paths, self._recent_menu, 420))
            self._add_action(self._recent_menu, title, partial(self.files_chosen.emit, paths))
        self._recent_menu.addSeparator()
        self._add_action(self._recent_menu, "Clear this list", self._clear_recent_studies).setEnabled(bool(studies))

    def _clear_recent_studies(self) -> None:
        clear_recent_studies()
        self.history_cleared.emit()


def _set_theme(mode: str) -> None:
    get_preferences().setValue("theme", mode)
    theme.apply(mode)
