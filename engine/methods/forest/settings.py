from typing import Literal

from pydantic import field_validator

from engine.settings_section import Section, define_setting


class ForestSettings(Section):
    heading = "Forest score"

    trees: int = define_setting(
        2000, "Trees", "More trees give a steadier ranking, and larger scores throughout.", ge=1, le=100_000
    )
    shuffles: int = define_setting(
        0,
        "Shuffles",
        "0 works out exactly what chance would give. Two or more estimate it from that many shuffles of each tree.",
        ge=0,
        le=10_000,
    )
    threshold: float = define_setting(
        10.0,
        "Score threshold",
        "Candidates scoring below this are hidden. Needs no new run.",
        effect="none",
        ge=-1e6,
        le=1e6,
    )
    model: Literal["interaction", "forest", "boosting"] = define_setting(
        "interaction",
        "Model",
        "An interaction forest splits on features together, after allowing for their own effects. A random forest "
        "and gradient boosting split on one at a time, so features that are strong alone also score high.",
        advanced=True,
    )
    scaled: bool = define_setting(
        True,
        "Scale the score",
        "Divide the excess over chance by its spread. Unscaled, the score is a plain difference of counts.",
        advanced=True,
    )
    leaf_size: int | None = define_setting(
        None,
        "Leaf size",
        "The fewest samples in a leaf of a tree. If not given, it depends on the model and the number of samples.",
        advanced=True,
        ge=1,
        le=100_000,
    )

    @field_validator("shuffles")
    @classmethod
    def _validate_shuffles(cls, shuffles: int) -> int:
        if shuffles == 1:
            raise ValueError("one shuffle has no spread; choose 0 for the exact answer, or at least 2")
        return shuffles
