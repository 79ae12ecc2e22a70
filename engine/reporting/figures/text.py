"""Measuring, eliding and wrapping plain text, for any renderer."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+")


class TextStyle(NamedTuple):
    scale: float = 1.0
    bold: bool = False


PLAIN, BOLD = TextStyle(), TextStyle(bold=True)


def to_single_line(text: str) -> str:
    """Replace line breaks, and characters that XML forbids, by a space."""
    return text if text.isprintable() else UNPRINTABLE.sub(" ", text)


class TextMetrics:
    """The font of a renderer. Lengths are layout units: pixels on screen, a fraction of the font size on paper.

    `get_advance(character, style)` returns the width of one character in that unit.
    """

    def __init__(self, get_advance: Callable[[str, TextStyle], float], font_size: float, on_screen: bool) -> None:
        self._get_advance = cache(get_advance)
        self.font_size, self.on_screen = font_size, on_screen
        self.line_height = round(1.3 * font_size)

    def measure(self, text: str, style: TextStyle = PLAIN) -> float:
        """Return the width of the widest line of `text`."""
        return max(sum(self._get_advance(character, style) for character in line) for line in text.split("\n"))

    def elide(self, text: str, width: float, style: TextStyle = PLAIN) -> str:
        """Return one line within `width`. The middle is dropped, as taxa and metabolites differ at either end."""
        text = to_single_line(text)
        if self.measure(text, style) <= width + 0.5:
            return text
        available_width = width - self.measure("…", style)
        head = text[: self._count_fitting(text, available_width / 2, style)]
        tail_length = self._count_fitting(text[::-1], available_width - self.measure(head, style), style)
        return f"{head}…{text[len(text) - tail_length :]}"

    def wrap(self, text: str, width: float, max_lines: int = 2, style: TextStyle = PLAIN) -> list[str]:
        """Return at most `max_lines` lines within `width`, the last one elided."""
        rest, lines = to_single_line(text), list[str]()
        while len(lines) < max_lines - 1 and self.measure(rest, style) > width + 0.5:
            end = max(self._count_fitting(rest, width, style), 1)
            word_start = max(rest.rfind(" ", 0, end + 1), *(rest.rfind(separator, 0, end) for separator in "_-;|/")) + 1
            remaining_width = (max_lines - len(lines) - 1) * width
            if word_start and (word_start > 0.6 * end or self.measure(rest[word_start:], style) <= remaining_width):
                end = word_start
            lines.append(rest[:end].rstrip())
            rest = rest[end:].lstrip()
        return [*lines, self.elide(rest, width, style)] if rest else lines

    def wrap_names(self, names: Sequence[str], width: float, max_lines: int) -> list[str]:
        """As `wrap` for "A × B", but break only between names and elide the longest names first."""
        names = [to_single_line(name) for name in names]
        if len(names) == 1 or self.measure(" × ".join(names)) <= width:
            return self.wrap(" × ".join(names), width, max_lines)
        step, lines = math.ceil(len(names) / max_lines), []
        for start in range(0, len(names), step):
            group, suffix = names[start : start + step], " ×" * (start + step < len(names))
            available_width = width - self.measure(" × " * (len(group) - 1) + suffix)
            for done, index in enumerate(sorted(range(len(group)), key=lambda index: self.measure(group[index]))):
                group[index] = self.elide(group[index], available_width / (len(group) - done))
                available_width -= self.measure(group[index])
            lines.append(" × ".join(group) + suffix)
        return lines

    def _count_fitting(self, text: str, width: float, style: TextStyle) -> int:
        return bisect_right(list(accumulate(self._get_advance(character, style) for character in text)), width)
