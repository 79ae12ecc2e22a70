"""The panel's formula in the columns' own units."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from engine.data.dataset import Columns, Dataset
from engine.data.transforms import Transform
from engine.methods.prediction.links import create_link
from engine.methods.prediction.models import Formula
from engine.methods.prediction.terms import Kind
from engine.text import format_number_exactly

FORMULA_COLUMNS = ("class", "term", "coefficient")
INTERCEPT = "(intercept)"
NOTATION = "clip(x, a, b) is x, but at least a and at most b. A condition in square brackets is 1 if true, else 0."


def locate_column(dataset: Dataset, column: int) -> tuple[Columns, int]:
    """Return the features or the covariates, and the index there of a model's `column`."""
    count = len(dataset.features)
    return (dataset.features, column) if column < count else (dataset.covariates, column - count)


def build_formula_table(formula: Formula, dataset: Dataset) -> pd.DataFrame:
    """Return FORMULA_COLUMNS. A class's score is the sum of each term times its coefficient."""
    link = create_link(dataset.outcome)
    totals = defaultdict(lambda: np.zeros(link.output_count), {frozenset[str](): formula.intercepts.copy()})
    for pair, coefficients in zip(formula.terms, formula.coefficients, strict=True):
        summands = [
            [({_format_term(term, dataset)}, 1 / term["scale"]), (set(), -term["center"] / term["scale"])]
            for term in pair[pair["kind"] != Kind.CONSTANT]
        ]
        for factors in product(*summands):
            texts, multipliers = zip(*factors, strict=True)
            totals[frozenset().union(*texts)] += coefficients * np.prod(multipliers)
    values = np.array(list(totals.values()))
    if not link.predicts_risk:
        origin, unit = link.compute_expectation(np.array([0.0, 1.0]))
        with np.errstate(over="ignore"):  # in extreme units a coefficient is infinite; `predict` does not use it
            values = values * (unit - origin) + origin * np.eye(len(values), 1)
    terms = [" × ".join(sorted(texts)) or INTERCEPT for texts in totals]
    rows = [
        (level, term, coefficient)
        for level, column in zip(dataset.outcome.family.output_levels or ("",), values.T, strict=True)
        for term, coefficient in zip(terms, column.tolist(), strict=True)
    ]
    return pd.DataFrame(rows, columns=list(FORMULA_COLUMNS))


def describe_formula(dataset: Dataset) -> str:
    """Return how the table of `build_formula_table` gives a prediction."""
    meaning = create_link(dataset.outcome).describe_score()
    has_abundances = any(Transform.RELATIVE in transform for transform in dataset.features.transforms)
    units = " Relative abundances are fractions of 1." * has_abundances
    return f"The score is the sum of each term times its coefficient; {meaning}. {NOTATION}{units}"


def _format_term(term: np.void, dataset: Dataset) -> str:
    columns, index = locate_column(dataset, int(term["column"]))
    name, unit = columns.names[index], columns.transforms[index].unit
    name += f" ({unit})" if unit else ""
    lower, upper = (format_number_exactly(term[limit]) for limit in ("lower", "upper"))
    if index in columns.levels:
        return f"[{name} = {columns.levels[index][int(term['upper'])]}]"
    if term["kind"] == Kind.INDICATOR:
        return f"[{name} > {lower}]" if term["upper"] == np.inf else f"[{lower} < {name} ≤ {upper}]"
    return f"{'ln ' * (int(term['kind']) == Kind.LOG)}clip({name}, {lower}, {upper})"
