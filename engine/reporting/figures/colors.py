"""The palettes. Figures name colours by role, and each renderer resolves the roles in its palette."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Colors:
    """Hues that carry meaning follow Okabe and Ito's palette for colour-blind readers."""

    window: str  # behind panels
    base: str  # behind lists, charts and cards
    text: str
    muted: str  # secondary text
    border: str
    grid: str
    accent: str
    on_accent: str
    selection: str  # behind a selected row, under ordinary text
    confirmed: str
    confirmed_fill: str
    suggestive: str
    candidate: str
    negative_fill: str
    warning: str
    warning_fill: str
    high: str  # the event, or a high outcome
    low: str
    series: tuple[str, ...]  # for classes and modules

    def get_verdict_color(self, evidence: str) -> str:
        return self.resolve(get_verdict_role(evidence))

    def resolve(self, role: str) -> str:
        """Return the hex colour of `role`: a field name, "series:N" (cyclic), "on:ROLE" or a hex colour."""
        if role.startswith("on:"):  # black or white, whichever is legible on it
            red, green, blue = bytes.fromhex(self.resolve(role.removeprefix("on:"))[1:])
            return "#000000" if 11 * red + 16 * green + 5 * blue > 135 * 32 else "#ffffff"
        if role.startswith("series:"):
            return self.series[int(role.removeprefix("series:")) % len(self.series)]
        return role if role.startswith("#") else getattr(self, role)


def get_verdict_role(evidence: str) -> str:
    return evidence if evidence in ("confirmed", "suggestive") else "candidate"


LIGHT = Colors(
    window="#f3f5f8",
    base="#ffffff",
    text="#1b2430",
    muted="#5b6777",
    border="#d3d9e2",
    grid="#e8ecf1",
    accent="#0b66b2",
    on_accent="#ffffff",
    selection="#d5e7f8",
    confirmed="#00785a",
    confirmed_fill="#dff4ec",
    suggestive="#a86500",
    candidate="#97a3b4",
    negative_fill="#eceef2",
    warning="#8a5200",
    warning_fill="#fdf2d9",
    high="#d55e00",
    low="#0072b2",
    series=("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b61b8", "#6b7280"),
)
PAPER = replace(LIGHT, text="#000000", muted="#47505c", border="#b4bcc8")  # for saved figures, whatever the theme
DARK = Colors(
    window="#171b21",
    base="#20252d",
    text="#e6eaf0",
    muted="#9ca8b8",
    border="#39414d",
    grid="#2d343e",
    accent="#62b0f0",
    on_accent="#0c1622",
    selection="#284664",
    confirmed="#3fd0a2",
    confirmed_fill="#1b3d35",
    suggestive="#f0b445",
    candidate="#6f7c8e",
    negative_fill="#2c323c",
    warning="#f3c566",
    warning_fill="#3b311b",
    high="#f58a3c",
    low="#56b4e9",
    series=("#56b4e9", "#f58a3c", "#3fd0a2", "#e39ac4", "#f0e442", "#4f8fe0", "#b19cf0", "#a5adba"),
)
