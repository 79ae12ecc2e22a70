"""Bundled example data sets. The start screen lists them before pandas is imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.data.study import Study


@dataclass(frozen=True)
class Example:
    title: str
    description: str
    outcome: str
    loader_name: str  # a function of `engine.examples.tables`
    settings: Mapping[str, str] = field(default_factory=dict)  # besides the outcome

    def load(self) -> Study:
        from engine.examples import tables

        return getattr(tables, self.loader_name)(self.title)


EXAMPLES = {
    "hay-fever": Example(
        "Hay fever (simulated)",
        "480 simulated patients: gut genera, nutrients, age and sex. One interaction, Ruminococcus × copper, was "
        "planted. It says nothing about real hay fever.",
        "Hay fever",
        "load_hay_fever",
    ),
    "trial": Example(
        "Drug trial (simulated)",
        "900 simulated patients, randomised to a drug or placebo and followed until death. The benefit was made to "
        "grow with a biomarker. It says nothing about any real drug.",
        "Death",
        "load_trial",
        {"time": "Months", "treatment": "Arm"},
    ),
    "breast-cancer": Example(
        "Breast cancer (real)",
        "569 breast masses, with 30 measurements of cell nuclei. Wisconsin Diagnostic Breast Cancer data by Street, "
        "Wolberg and Mangasarian, as shipped with scikit-learn.",
        "Diagnosis",
        "load_breast_cancer",
    ),
}
