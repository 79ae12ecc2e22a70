"""The size of an exported figure, and its limits."""

from dataclasses import dataclass

from engine.errors import InputError

FORMATS = {"PDF": (".pdf",), "SVG": (".svg",), "PNG": (".png",), "TIFF": (".tif", ".tiff")}
IMAGE_FORMATS = ("PNG", "TIFF")
MM_PER_INCH, POINTS_PER_INCH = 25.4, 72
ONE_COLUMN, TWO_COLUMNS = 85.0, 175.0  # mm; most journals are within a few mm of these
TEXT_POINTS, DPI = 7.0, 600
FONT_SIZE = 13  # in layout units: at 7 pt, a line of width 1 is 0.54 pt
FONT_FAMILIES = ("Arial", "Helvetica", "Liberation Sans")  # what journals ask for, and a metric-compatible one
MARGIN = 1.0  # mm
SIDE_RANGE, DPI_RANGE, TEXT_RANGE = (30.0, 500.0), (72, 2400), (5.0, 24.0)  # mm, dpi, pt
MIN_WIDTH = 18  # in font sizes
MAX_PIXELS = 100_000_000  # 400 MB while it is drawn; a full page at 1,200 dpi has 91 million


@dataclass(frozen=True)
class PageSize:
    width: float  # mm
    height: float
    dpi: int = DPI  # of an image
    text_points: float = TEXT_POINTS

    @property
    def pixels(self) -> tuple[int, int]:
        return round(self.width / MM_PER_INCH * self.dpi), round(self.height / MM_PER_INCH * self.dpi)

    @property
    def mm_per_unit(self) -> float:
        return self.text_points / FONT_SIZE * MM_PER_INCH / POINTS_PER_INCH

    @property
    def content_width(self) -> float:
        """In layout units."""
        return (self.width - 2 * MARGIN) / self.mm_per_unit

    def check_ranges(self, is_image: bool) -> None:
        limits = [("width", self.width, SIDE_RANGE, "mm"), ("height", self.height, SIDE_RANGE, "mm")]
        limits.append(("text size", self.text_points, TEXT_RANGE, "pt"))
        if is_image:
            limits.append(("resolution", self.dpi, DPI_RANGE, "dpi"))
        for name, value, (low, high), unit in limits:
            if not low <= value <= high:
                raise InputError(
                    f"A {name} of {value:,g} {unit} is too {'small' if value < low else 'large'}.",
                    f"Choose from {low:,g} to {high:,g} {unit}.",
                )
        if self.content_width < MIN_WIDTH * FONT_SIZE:
            raise InputError(
                f"Text of {self.text_points:g} pt is too large for a width of {self.width:g} mm.",
                "Choose a wider figure or smaller text.",
            )
