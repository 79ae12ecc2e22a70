"""Everything that depends on the type of the outcome. docs/architecture.md shows how to add a type."""

from engine.outcomes.binary import BinaryFamily
from engine.outcomes.continuous import ContinuousFamily
from engine.outcomes.family import FAMILIES, Outcome, OutcomeFamily
from engine.outcomes.multiclass import MulticlassFamily
from engine.outcomes.ordinal import OrdinalFamily
from engine.outcomes.response import Response
from engine.outcomes.survival import SurvivalFamily

__all__ = ["FAMILIES", "Outcome", "OutcomeFamily", "Response"]

FAMILIES.update(
    binary=BinaryFamily,
    classes=MulticlassFamily,
    ordinal=OrdinalFamily,
    numeric=ContinuousFamily,
    survival=SurvivalFamily,
)
