"""Line layout of plain text. Lengths are in points."""

import re
from dataclasses import dataclass

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QGuiApplication, QPainter, QTextLayout, QTextOption

from engine.reporting.figures.page import FONT_FAMILIES
from engine.reporting.figures.text import to_single_line

TEXT_SCALE = 10  # pixel sizes are integers, so text is laid out at this scale and painted scaled down
LEADING = 1.42
NO_BREAK_PATTERN = re.compile(
    r"(\b[pq] |(?<![^ (]))[≤<>=] (?=[−\d])| (?=\[\d+\])"
)  # q < 0.05, and a citation with its word
TEXT_COLOR, MUTED, ACCENT = "#1a1d21", "#555c66", "#174a7c"
ALIGNMENTS = {"l": Qt.AlignmentFlag.AlignLeft, "c": Qt.AlignmentFlag.AlignHCenter, "r": Qt.AlignmentFlag.AlignRight}


@dataclass(frozen=True)
class Style:
    size: float
    color: str = TEXT_COLOR
    bold: bool = False

    @property
    def line_height(self) -> float:
        return self.size * LEADING

    @property
    def font(self) -> QFont:
        font = QFont([*FONT_FAMILIES, QGuiApplication.font().family()])
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # so that its widths hold at any scale
        font.setPixelSize(round(self.size * TEXT_SCALE))
        font.setBold(self.bold)
        font.setFeature(QFont.Tag("liga"), 0)  # a search for "confirmed" must find it
        return font

    def measure_width(self, text: str) -> float:
        """Return the unwrapped width of the longest line of `text`."""
        metrics = QFontMetricsF(self.font)
        return max(map(metrics.horizontalAdvance, text.split("\n"))) / TEXT_SCALE + 1


class Lines:
    """`text` wrapped to `width`, with `lead` as a bold prefix."""

    def __init__(self, text: str, style: Style, width: float, alignment: str = "l", lead: str = "") -> None:
        self._style = style
        text = f"{lead} {text}" if lead else text
        text = NO_BREAK_PATTERN.sub(lambda match: match[0].replace(" ", "\N{NO-BREAK SPACE}"), text)
        self._layout = QTextLayout("\N{LINE SEPARATOR}".join(map(to_single_line, text.split("\n"))), style.font)
        option = QTextOption(ALIGNMENTS[alignment])
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        option.setUseDesignMetrics(True)
        self._layout.setTextOption(option)
        self._layout.setCacheEnabled(True)
        if lead:
            bold = QTextLayout.FormatRange()
            bold.start, bold.length = 0, len(lead.encode("utf-16-le")) // 2
            bold.format.setFontWeight(QFont.Weight.Bold)
            self._layout.setFormats([bold])
        self._layout.beginLayout()
        while (line := self._layout.createLine()).isValid():
            line.setLineWidth(width * TEXT_SCALE)
        self._layout.endLayout()

    def __len__(self) -> int:
        return self._layout.lineCount()

    @property
    def height(self) -> float:
        return len(self) * self._style.line_height

    def paint(self, painter: QPainter, left: float, top: float, line_index: int | None = None) -> None:
        """Paint all lines, or only the one at `line_index`."""
        style = self._style
        painter.save()
        painter.setPen(QColor(style.color))
        painter.scale(1 / TEXT_SCALE, 1 / TEXT_SCALE)
        for index, number in enumerate(range(len(self)) if line_index is None else [line_index]):
            line = self._layout.lineAt(number)
            # Align baselines, as a line with Japanese characters is taller than the others.
            baseline = top + index * style.line_height + 1.07 * style.size
            line.draw(painter, QPointF(left * TEXT_SCALE, baseline * TEXT_SCALE - line.ascent()))
        painter.restore()
