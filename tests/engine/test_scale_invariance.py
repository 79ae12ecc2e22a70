"""The units of a feature, a covariate or a numeric outcome change no verdict."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import engine
from engine.explain import check_in_second_cohort, explain, overview

pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.prediction]
EXPONENTS = st.integers(-300, 300)


def collect_verdicts(table, outcome_unit=1.0, **options):
    """Return the labels and the dimensionless numbers of every method and of the explanation."""
    result = engine.analyze(table, "y", covariates=["age"], trees=30, **options)
    explanation, summary = explain(result, result.members_of(0)), overview(result)
    interaction, lasso = explanation.layers[0].table.interaction, result.lasso
    labels = [
        result.interactions[["feature_1", "feature_2", "evidence", "sign"]].to_numpy().tolist(),
        result.edges[["feature_1", "feature_2"]].to_numpy().tolist(),
        result.modules[["feature", "selected"]].to_numpy().tolist(),
        sorted(result.coefficients.query("coefficient != 0")["feature"]),
        lasso.terms["scale"].tolist(),
        lasso.chosen,
        [cell.samples for cell in explanation.layers[0].table.cells],
    ]
    effects = [interaction.value, interaction.low, interaction.high, summary["detectable"]["size"], lasso.lam]
    numbers = [*result.interactions["q"], *result.interactions["score"], lasso.performance.value]
    assert result.interactions["evidence"].iloc[0] == "confirmed"
    return labels, [*numbers, *np.divide(effects, outcome_unit)]


@pytest.fixture(scope="module", params=[("binary", "boosting"), ("numeric", "forest"), ("skewed", "forest")])
def reference(request, simulate_cohort):
    kind, model = request.param
    table = simulate_cohort(kind)
    return table, model, collect_verdicts(table, model=model)


@settings(max_examples=3, deadline=None, derandomize=True)
@given(features=EXPONENTS, covariate=EXPONENTS, outcome=EXPONENTS)
@example(features=40, covariate=0, outcome=-170)
@example(features=300, covariate=-300, outcome=300)
@example(features=-300, covariate=300, outcome=-300)
def test_verdicts_do_not_depend_on_units(reference, features, covariate, outcome):
    table, model, (expected_labels, expected_numbers) = reference
    units = {"a": features, "b": -features, "c": -features, "d": features, "skewed": features, "age": covariate}
    if table["y"].dtype == float:
        units["y"] = outcome
    scaled = table.assign(**{name: table[name] * 10.0**exponent for name, exponent in units.items()})
    labels, numbers = collect_verdicts(scaled, 10.0 ** units.get("y", 0), model=model)
    assert labels == expected_labels
    np.testing.assert_allclose(numbers, expected_numbers, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_second_cohort_in_extreme_units_is_not_flagged_as_overlap(unit, simulate_cohort):
    first, second = (simulate_cohort("numeric", seed)[[*"abcy"]] * unit for seed in (0, 1))
    replication = check_in_second_cohort(engine.analyze(first, "y", methods=["evidence"]), second)
    assert replication.table[["verdict", "samples"]].to_numpy().tolist() == [["replicated", 240]]
