import re
from pathlib import Path

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction

from featint_gui.help_pages import HelpWindow
from featint_gui.manual import find_topic, read_topics

LINK = re.compile(r"\]\(([^)]+)\)")


@pytest.fixture
def help_window(qtbot):
    help_window = HelpWindow()
    qtbot.addWidget(help_window)
    help_window.show()
    return help_window


def test_every_link_resolves_to_topic():
    topics = read_topics()
    links = [(topic.page, link) for topic in topics for link in LINK.findall(topic.markdown)]
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    links += [("", link.removeprefix("docs/")) for link in LINK.findall(readme) if ".md" in link]
    links = [
        (page, link) for page, link in links if page or not link.startswith(("architecture", "packaging", "CHANGELOG"))
    ]
    assert links
    assert [(page, link) for page, link in links if find_topic(topics, link, page) is None] == []


def test_topics_render_all_words(help_window):
    for index, topic in enumerate(help_window.topics):
        help_window.contents.setCurrentRow(index)
        expected_words = re.findall("[A-Za-z]{4,}", LINK.sub("", topic.markdown).replace("```python", ""))
        assert len(expected_words) > 12, topic.title
        assert re.findall("[A-Za-z]{4,}", help_window.text.toPlainText()) == expected_words


def test_link_scrolls_to_heading_and_back_returns(help_window):
    help_window.text.anchorClicked.emit(QUrl("methods.md#data-frames"))
    assert help_window.topic.title == "Preparation"
    assert help_window.text.verticalScrollBar().value() > 0
    help_window.back.click()
    assert help_window.topic.page == "tour.md"
    assert not help_window.back.isEnabled()


def test_search_filters_topics(help_window):
    help_window.search.setText("SADDLEPOINT tail")
    visible_titles = [
        topic.title for index, topic in enumerate(help_window.topics) if not help_window.contents.isRowHidden(index)
    ]
    assert visible_titles == [help_window.topic.title] == ["The evidence test"]


def trigger_help(window):
    next(action for action in window.findChildren(QAction) if action.text() == "FeatInt &help").trigger()


def test_help_opens_tour_or_current_tab_topic(window, analyse_table, cohort):
    trigger_help(window)
    help_window = window.findChild(HelpWindow)
    assert help_window.topic.page == "tour.md"
    analyse_table(cohort, "outcome", methods=["evidence"])
    tabs = window.workspace.tabs
    for index in range(tabs.count()):
        tabs.setCurrentIndex(index)
        trigger_help(window)
        assert help_window.topic.title == f"The {tabs.tabText(index)} tab"
