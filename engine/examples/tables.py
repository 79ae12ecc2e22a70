"""The example tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from engine.data.study import Study
from engine.examples.trial import simulate_trial
from engine.io.dataframes import create_study

GENERA = """Bacteroides Prevotella Faecalibacterium Blautia Bifidobacterium Ruminococcus Roseburia Lachnospira
Parabacteroides Alistipes Coprococcus Dorea Collinsella Streptococcus Akkermansia Oscillospira Eubacterium Anaerostipes
Sutterella Phascolarctobacterium Megamonas Dialister Veillonella Clostridium Escherichia Lactobacillus Odoribacter
Butyricimonas Bilophila Eggerthella Fusobacterium Haemophilus Megasphaera Turicibacter Desulfovibrio Catenibacterium
Klebsiella Enterococcus Slackia Methanobrevibacter""".split()  # noqa: SIM905  forty quoted names would hide the list

TYPICAL_DAILY_INTAKE = {
    "Protein (g)": 72,
    "Fat (g)": 58,
    "Carbohydrate (g)": 255,
    "Fibre (g)": 13,
    "n-3 fatty acids (g)": 2.6,
    "Sodium (mg)": 4100,
    "Potassium (mg)": 2600,
    "Calcium (mg)": 560,
    "Magnesium (mg)": 260,
    "Iron (mg)": 8,
    "Zinc (mg)": 8.4,
    "Copper (mg)": 1.15,
    "Retinol (µg)": 430,
    "Vitamin B12 (µg)": 9,
    "Folate (µg)": 340,
    "Vitamin C (mg)": 115,
    "Vitamin D (µg)": 12,
    "Vitamin E (mg)": 7.6,
}
GROUPS = {  # for the lasso; a genus that is the only one of its family here stands alone
    "Lachnospiraceae": ("Blautia", "Roseburia", "Lachnospira", "Coprococcus", "Dorea", "Anaerostipes"),
    "Oscillospiraceae": ("Faecalibacterium", "Ruminococcus", "Oscillospira"),
    "Veillonellaceae": ("Veillonella", "Dialister", "Megasphaera"),
    "Odoribacteraceae": ("Odoribacter", "Butyricimonas"),
    "Enterobacteriaceae": ("Escherichia", "Klebsiella"),
    "Eggerthellaceae": ("Eggerthella", "Slackia"),
    "Desulfovibrionaceae": ("Desulfovibrio", "Bilophila"),
    "Macronutrients": tuple(TYPICAL_DAILY_INTAKE)[:5],
    "Minerals": tuple(TYPICAL_DAILY_INTAKE)[5:12],
    "Vitamins": tuple(TYPICAL_DAILY_INTAKE)[12:],
}
PLANTED_PAIR = ("Ruminococcus", "Copper (mg)")


def simulate_hay_fever(patient_count: int = 480, seed: int = 0) -> pd.DataFrame:
    """Return simulated patients. Five features have main effects, and only PLANTED_PAIR interacts."""
    rng = np.random.default_rng(seed)
    community = rng.standard_normal((patient_count, 4)) @ rng.normal(0, 0.35, (4, len(GENERA)))
    abundance = np.exp(np.linspace(0, -7.5, len(GENERA)) + community + rng.standard_normal(community.shape))
    reads = rng.multinomial(
        rng.integers(4_000, 12_000, patient_count), abundance / abundance.sum(axis=1, keepdims=True)
    )
    table = pd.DataFrame((reads / reads.sum(axis=1, keepdims=True)).round(5), columns=GENERA)

    intake_factor = rng.standard_normal(patient_count)
    for nutrient, typical in TYPICAL_DAILY_INTAKE.items():
        intake = typical * np.exp(0.14 * intake_factor + 0.24 * rng.standard_normal(patient_count))
        table[nutrient] = intake.round(2 - int(np.log10(typical)))
    table["Age"] = rng.integers(20, 75, patient_count)
    table["Sex"] = rng.choice(["female", "male"], patient_count)

    def standardise_ranks(column: str) -> pd.Series:
        return (table[column].rank(pct=True) - 0.5) * 12**0.5

    liability = (
        -0.7 * standardise_ranks("Faecalibacterium")
        + 0.5 * standardise_ranks("Bacteroides")
        - 0.5 * standardise_ranks("Vitamin D (µg)")
        - 0.4 * standardise_ranks("Age")
        + 0.6 * (table["Sex"] == "female")
        + 1.1 * standardise_ranks(PLANTED_PAIR[0]) * standardise_ranks(PLANTED_PAIR[1])
        + rng.logistic(size=patient_count)
    )
    table["Hay fever"] = np.where(liability > 0.9, "yes", "no")
    table["Severity"] = (4.5 + 0.8 * liability + rng.normal(0, 0.5, patient_count)).round().clip(1, 10).astype(int)
    return table.set_axis(pd.Index([f"SIM{number:03}" for number in range(1, patient_count + 1)], name="Patient"))


def load_hay_fever(name: str) -> Study:
    study = create_study(simulate_hay_fever(), name)
    blocks = dict.fromkeys(study.names, "Patient")
    blocks |= dict.fromkeys(GENERA, "Bacteria") | dict.fromkeys(TYPICAL_DAILY_INTAKE, "Nutrients")
    groups = {feature: (group,) for group, features in GROUPS.items() for feature in features}
    ignored = dict.fromkeys(("Hay fever", "Severity"), "a second outcome")
    return replace(study, blocks=blocks, groups=groups, ignored=ignored, taxa={}, column_kinds={})


def load_trial(name: str) -> Study:
    return create_study(simulate_trial(), name)


def load_breast_cancer(name: str) -> Study:
    from sklearn import datasets

    source = datasets.load_breast_cancer(as_frame=True)
    table = source.data.assign(Diagnosis=source.target_names[source.target])
    table.index = pd.Index([f"S{number:03}" for number in range(1, len(table) + 1)], name="Sample")
    return create_study(table, name)
