import re
from collections import Counter

import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QHeaderView,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QRadioButton,
    QSlider,
    QTabBar,
    QTableView,
    QWidget,
)

from featint_gui import help_pages
from featint_gui.detail.page import Page
from featint_gui.plotting.view import FigureView
from featint_gui.tabs.prediction import PredictionTab
from featint_gui.widgets.focus import FocusRing, install_keyboard_navigation

CONTROLS = (
    *(QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QLineEdit, QPlainTextEdit, QSlider, QTabBar),
    *(FigureView, Page),
)
Key, SHIFT = Qt.Key, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture(autouse=True)
def keyboard_navigation(qapp):
    install_keyboard_navigation()


@pytest.fixture
def press_key(qtbot):
    def press_key(key, modifier=Qt.KeyboardModifier.NoModifier):
        qtbot.keyClick(QApplication.focusWidget(), key, modifier)
        QApplication.processEvents()
        return QApplication.focusWidget()

    return press_key


@pytest.fixture
def workspace(window, session, wait_until_idle, cohort, tmp_path, qtbot):
    cohort[["Ruminococcus", "Blautia", "Dorea", "Prevotella"]].to_csv(tmp_path / "gut.csv")
    cohort[["copper", "zinc", "iron", "fibre", "age", "outcome"]].to_csv(tmp_path / "diet.csv")
    session.open_files([tmp_path / "gut.csv", tmp_path / "diet.csv"])
    wait_until_idle()
    activate_window(qtbot, window)
    return window.workspace


def activate_window(qtbot, window):
    window.activateWindow()
    qtbot.waitUntil(lambda: window.isActiveWindow() and QApplication.focusWidget() is not None)
    qtbot.wait(20)


def find_controls(window):
    """Find controls by type, regardless of focus policy, excluding the children of composite controls."""
    found = [
        widget
        for widget in window.findChildren(QWidget)
        if isinstance(widget, CONTROLS) and widget.isVisible() and widget.isEnabled() and widget.window() is window
    ]
    composite_types = (QAbstractItemView, QAbstractSpinBox, QLineEdit, QTabBar)
    return [
        candidate
        for candidate in found
        if not isinstance(candidate, QHeaderView) and not isinstance(candidate.parent(), composite_types)
    ]


def has_tooltip(control):
    if isinstance(control, QTabBar):
        return all(map(control.tabToolTip, range(control.count())))
    if isinstance(control, QTableView) and not control.toolTip():
        model, role = control.model(), Qt.ItemDataRole.ToolTipRole
        if control.horizontalHeader().isHidden():
            return bool(model.index(0, 0).data(role))
        return all(model.headerData(index, Qt.Orientation.Horizontal, role) for index in range(model.columnCount()))
    if isinstance(control, FigureView):
        return bool(control.accessibleDescription())  # shown when nothing is hovered
    return bool(isinstance(control, Page) or control.toolTip() or control.parentWidget().toolTip())


def describe_control(control):
    text = control.text() if isinstance(control, QAbstractButton) else control.accessibleName()
    return f"{type(control).__name__} “{text}” in {type(control.parent()).__name__}"


def get_window_rect(widget):
    return QRect(widget.mapTo(widget.window(), QPoint()), widget.size())


def find_navigation_faults(window, press_key):
    """Cycle forwards with Tab and backwards with Shift+Tab, and return a description of each fault."""
    faults, stops = [], [press_key(Key.Key_Tab)]
    while (control := press_key(Key.Key_Tab)) not in stops:
        stops.append(control)
        QApplication.processEvents()
        rings = [ring for ring in window.findChildren(FocusRing) if ring.control is control and ring.isVisible()]
        if not (rings and rings[-1].geometry().intersects(get_window_rect(control))):
            faults.append(f"no focus ring on {describe_control(control)}")
    if control is not stops[0]:
        faults.append(f"trapped at {describe_control(control)}")
    elif [press_key(Key.Key_Backtab, SHIFT) for _ in stops] != stops[::-1]:
        faults.append("Shift+Tab does not reverse the tab order")
    for control in find_controls(window):
        is_reachable_by_arrows = isinstance(control, QRadioButton) and any(
            isinstance(stop, QRadioButton) and stop.parent() is control.parent() for stop in stops
        )
        if (control.focusProxy() or control) not in stops and not is_reachable_by_arrows:
            faults.append(f"Tab misses {describe_control(control)}")
        if not has_tooltip(control):
            faults.append(f"no tooltip on {describe_control(control)}")
    return faults


@pytest.mark.prediction
def test_every_control_has_tab_stop_focus_ring_and_tooltip(
    workspace, window, session, wait_until_idle, qtbot, press_key
):
    faults = {}

    def check_window(label, target_window=window):
        activate_window(qtbot, target_window)
        faults[label] = find_navigation_faults(target_window, press_key)

    def check_dialog(label, open_dialog):
        open_dialog()
        wait_until_idle()
        (dialog,) = (
            candidate
            for candidate in QApplication.topLevelWidgets()
            if isinstance(candidate, QDialog) and candidate.isVisible()
        )
        for bar in dialog.findChildren(QTabBar):
            for index in range(1, bar.count()):
                check_window(f"{label} {index}", dialog)
                bar.setCurrentIndex(index)
        check_window(label, dialog)
        dialog.reject()

    session.run()
    wait_until_idle()
    session.select(session.result.members_of(0))
    qtbot.waitUntil(lambda: bool(workspace.detail.explanation and workspace.summary.overview))
    for index in range(1, workspace.tabs.count()):
        workspace.tabs.setCurrentIndex(index)
        if isinstance(tab := workspace.tabs.currentWidget(), PredictionTab):
            qtbot.waitUntil(lambda: bool(tab.figures), timeout=60_000)
        check_window(workspace.tabs.tabText(index))
    check_dialog("groups", next(b for b in workspace.groups.findChildren(QAbstractButton) if "Edit" in b.text()).click)
    check_dialog("figure", workspace.save_detail.save)
    check_dialog("narrowing", session.request_narrowing)
    check_dialog("second cohort", workspace.check_in_second_cohort)
    workspace.tabs.setCurrentIndex(0)
    workspace.data.columns.refresh()
    workspace.data.columns.view.selectRow(0)
    for index in range(workspace.data.pages.count()):
        workspace.data.pages.setCurrentIndex(index)
        check_window(workspace.data.pages.tabText(index))
    session.change_settings(trees=300)
    workspace.sidebar.parameters.advanced_button.click()
    check_window("advanced, out of date")
    session.open_study(None)
    check_window("start screen")
    assert len(faults) > 15
    assert {label: found for label, found in faults.items() if found} == {}


def test_tab_cycles_through_help_window(window, qtbot, press_key):
    help_pages.show_help(window, None)
    target_window = window.findChild(help_pages.HelpWindow)
    activate_window(qtbot, target_window)
    visited = [press_key(Key.Key_Tab) for _ in range(60)]
    assert (
        min(visited.count(control) for control in (target_window.search, target_window.contents, target_window.text))
        > 1
    )
    target_window.close()


def test_tab_order_follows_layout_after_rebuild(workspace, press_key):
    sidebar = workspace.sidebar
    sidebar.files.add_button.setFocus()
    stops = [sidebar.files.add_button]
    while stops[-1] is not sidebar.run_button:
        stops.append(press_key(Key.Key_Tab))
    assert all(map(sidebar.isAncestorOf, stops))
    heights = [get_window_rect(stop).top() for stop in stops[:-1]]
    assert heights == sorted(heights)
    assert press_key(Key.Key_Tab) is workspace.tabs.tabBar()


def test_focus_is_restored_after_page_rebuild(workspace, qtbot, press_key, wait_until_idle):
    workspace.data.pages.setCurrentWidget(workspace.data.files)
    qtbot.wait(20)
    while (before := press_key(Key.Key_Tab)).objectName() != "missing":
        pass
    qtbot.keyClicks(before, "999")
    press_key(Key.Key_Return)
    wait_until_idle()
    qtbot.wait(200)
    after = QApplication.focusWidget()
    assert after is not before
    assert (after.objectName(), after.text()) == ("missing", "999")


def test_mnemonics_and_shortcuts_are_unique(window):
    for menu in (window.menuBar(), *window.menuBar().findChildren(QMenu)):
        letters = Counter(letter.lower() for action in menu.actions() for letter in re.findall(r"&(\w)", action.text()))
        assert max(letters.values(), default=1) == 1, letters
    actions = [action for menu in window.menuBar().findChildren(QMenu) for action in menu.actions()]
    shortcuts = [action.shortcut().toString() for action in actions if action.shortcut() != QKeySequence()]
    assert len(set(shortcuts)) == len(shortcuts) > 15


def test_enter_clicks_button_and_focus_ring_follows_current_tab(workspace, press_key, qtbot, wait_until_idle):
    workspace.sidebar.parameters.advanced_button.setFocus()
    assert press_key(Key.Key_Tab) is workspace.sidebar.run_button
    press_key(Key.Key_Return)
    wait_until_idle()
    qtbot.wait(200)
    bar = workspace.tabs.tabBar()
    assert workspace.tabs.currentWidget() is workspace.summary
    workspace.tabs.setFocus()
    workspace.tabs.setCurrentIndex(3)
    qtbot.wait(20)
    ring = workspace.window().findChildren(FocusRing)[-1]
    assert ring.geometry().contains(bar.mapTo(workspace.window(), bar.tabRect(3).center()))


def test_typing_in_name_picker_starts_search(workspace, session, press_key, qtbot):
    picker = workspace.sidebar.question.covariates
    picker.setFocus()
    qtbot.keyClick(picker, "z")
    qtbot.keyClick(picker.list.search, Key.Key_Return)
    assert session.settings.covariates == ("zinc",)
    picker.list.window().hide()


def test_keys_sort_table_move_node_and_widen_detail_pane(workspace, session, wait_until_idle, qtbot):
    session.run()
    wait_until_idle()
    workspace.tabs.setCurrentWidget(workspace.interactions)
    workspace.interactions.view.setFocus(Qt.FocusReason.TabFocusReason)
    qtbot.keyClick(workspace.interactions.view, Key.Key_Down)
    assert session.selection == session.result.members_of(0)
    qtbot.keyClick(workspace.interactions.view, Key.Key_F10, SHIFT)
    menu = QApplication.activePopupWidget()
    next(action for action in menu.findChild(QMenu).actions() if action.text() == "Features").trigger()
    menu.close()
    listing = workspace.interactions.model.listing
    first_names = [listing.get_names(index)[0].casefold() for index in range(len(listing.rows))]
    assert first_names == sorted(first_names)

    workspace.tabs.setCurrentWidget(workspace.network)
    view = workspace.network.pane.view
    qtbot.waitUntil(lambda: view.chart is not None)
    before = view.drawing.points.copy()
    qtbot.keyClick(view, Key.Key_F)
    qtbot.keyClick(view, Key.Key_Right, SHIFT)
    assert (view.drawing.points > before + 1e-9).sum() == 1

    session.select(session.result.members_of(0))
    qtbot.wait(20)
    width = workspace.detail.width()
    workspace.widen_detail(1)
    assert workspace.detail.width() > width
