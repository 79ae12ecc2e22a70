"""The contents of the detail panel, shared by the window and the exported figure."""

from dataclasses import dataclass

from engine.explain.evidence_status import Q_MEANING
from engine.explain.explanation import Explanation, Layer
from engine.reporting.figures.builders.interaction import build_contingency_figure, build_scatter_figure
from engine.reporting.figures.builders.survival import build_survival_figure
from engine.reporting.figures.spec import FigureSpec
from engine.reporting.formatting import format_estimate
from engine.results.contingency import ContingencyTable
from engine.stats.intervals import Estimate

RERI_TIP = (
    "Relative excess risk due to interaction: how far the joint effect exceeds the sum of the separate ones. "
    "It counts from the cell with the lowest risk, and 0 means none"
)


@dataclass(frozen=True)
class TextPart:
    text: str
    role: str = ""  # of a `Label`
    tip: str = ""


@dataclass(frozen=True)
class Effect:
    name: str
    estimate: Estimate | None
    tip: str
    indent: int = 0

    @property
    def text(self) -> str:
        return format_estimate(self.estimate) if self.estimate else "a cell is empty"


@dataclass(frozen=True)
class Effects:
    """Lines that are laid out with reduced spacing."""

    lines: tuple[TextPart | Effect, ...]


@dataclass(frozen=True)
class InlineFigure:
    spec: FigureSpec
    is_summary: bool = False  # its table is included in the whole panel's table


Part = TextPart | Effect | Effects | InlineFigure


def build_opening_parts(explanation: Explanation) -> list[Part]:
    standing, lineages = explanation.standing, explanation.dataset.lineages
    names = [explanation.dataset.features.names[split.feature] for split in explanation.splits]
    ancestry = "\n\n".join(" › ".join(filter(None, lineages[name])) for name in names if lineages.get(name))
    role = "confirmed" if standing.evidence == "confirmed" else "warning"
    parts: list[Part] = [
        TextPart(" × ".join(names), "heading", ancestry),
        TextPart(f"{standing.title}. {standing.reason}", role, Q_MEANING),
        TextPart(explanation.sentence),
    ]
    if explanation.three_way:
        last = explanation.splits[2]
        tip = f"The pair's interaction where {last.format_condition(1)}, against that where {last.format_condition(0)}."
        parts.append(Effect(explanation.response.get_interaction_name(3).capitalize(), explanation.three_way, tip))
    return parts


def build_layer_parts(explanation: Explanation, layer: Layer) -> list[Part]:
    parts: list[Part] = (
        [TextPart(f"Where {layer.condition}", "heading"), TextPart(layer.sentence)] if layer.condition else []
    )
    if not layer.shown.any():
        return parts
    return [
        *parts,
        *([InlineFigure(build_survival_figure(explanation, layer))] if layer.table.has_curves else []),
        InlineFigure(build_contingency_figure(explanation, layer), is_summary=True),
        InlineFigure(build_scatter_figure(explanation, layer)),
        TextPart("Effects, with 95% intervals computed after selection", "section"),
        _build_effects(explanation, layer.table),
    ]


def build_closing_parts(explanation: Explanation) -> list[Part]:
    return [TextPart(note, "muted") for note in explanation.notes]


def _build_effects(explanation: Explanation, table: ContingencyTable) -> Effects:
    first, second = explanation.splits[:2]
    response = explanation.response
    measure, interaction = response.effect_name.capitalize(), response.interaction_name.capitalize()
    rows: list[TextPart | Effect] = []
    for split, other, effects in ((first, second, table.first_effects), (second, first, table.second_effects)):
        rows.append(TextPart(f"{measure} for {split.name}: {split.sides[1]} against {split.sides[0]}", "muted"))
        for side, effect in enumerate(effects):
            tip = f"The effect of {split.name} among the samples in which {other.format_condition(side)}."
            rows.append(Effect(f"if {other.name} is {other.sides[side]}", effect, tip, indent=10))
    if response.is_ratio:
        tip = f"One feature's {response.effect_name} on the second side of the other, divided by that on the first."
        rows.append(Effect(f"{interaction} (1 = none)", table.interaction, tip))
        reri_tip = f"{RERI_TIP}{response.reri_caveat}."
        rows.append(Effect("RERI (0 = none)", table.reri, reri_tip))
        if table.reri:
            sides = (
                f"{first.name} {first.sides[table.reference // 2]}, {second.name} {second.sides[table.reference % 2]}"
            )
            note = f"RERI counts from the lowest risk: {sides}."
            if table.reference in (1, 2):
                note += " The ratio counts from another corner, so the two can point opposite ways and still agree."
            rows.append(TextPart(note, "muted", tip=reri_tip))
    else:
        tip = "One feature's effect on the second side of the other, minus that on the first. 0 means none."
        rows.append(Effect(interaction, table.interaction, tip))
    return Effects(tuple(rows))
