"""The pages of docs/, split into topics at their second-level headings."""

import re
from dataclasses import dataclass

from resources import HELP

PAGES = ("tour.md", "window.md", "methods.md", "file-formats.md", "command-line.md", "benchmarks.md")
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Topic:
    page: str
    markdown: str  # starts with its heading

    @property
    def headings(self) -> list[str]:
        return HEADING.findall(self.markdown)

    @property
    def title(self) -> str:
        return self.headings[0].replace("`", "")

    @property
    def is_page_start(self) -> bool:
        return self.markdown.startswith("# ")


def read_topics() -> list[Topic]:
    """Read all topics. A page's title and introduction form its first topic."""
    return [
        Topic(page, part)
        for page in PAGES
        for part in re.split(r"^(?=## )", (HELP / page).read_text(encoding="utf-8"), flags=re.MULTILINE)
    ]


def to_anchor(heading: str) -> str:
    """Return the link anchor of `heading`, by GitHub's rule."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def find_topic(topics: list[Topic], link: str, current_page: str = "") -> Topic | None:
    """Return the topic that `link` targets, such as `methods.md#limits`, or `#limits` on `current_page`."""
    page, _, name = link.partition("#")
    page_topics = (topic for topic in topics if topic.page == (page or current_page))
    return next((topic for topic in page_topics if not name or name in map(to_anchor, topic.headings)), None)
