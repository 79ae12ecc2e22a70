from functools import partial

import numpy as np
import statsmodels.api as sm

from engine.stats.additive.model import Model, Subjects, Target
from engine.stats.null_models import fit_logistic


def compute_deviate(model, shape, lower_terms, measured=None):
    measured = np.ones(len(shape), bool) if measured is None else measured
    return model.test_shapes(
        shape[None, None].astype(np.float32), lower_terms[None].astype(np.float32), measured[None]
    )[0, 0, 0]


def simulate_cohort(count):
    rng = np.random.default_rng(100)
    a, b, c = rng.standard_normal((3, count))
    codes = (0.8 * c + 0.2 * a * b + rng.logistic(size=count) > 0).astype(np.intp)
    return np.vstack([np.ones(count), c]), np.vstack([a, b]), a * b, codes


def test_the_score_test_agrees_with_a_likelihood_ratio_test():
    design, lower_terms, shape, codes = simulate_cohort(2000)
    without, full = (
        sm.Logit(codes, np.vstack(columns).T).fit(disp=0).llf
        for columns in ([design, lower_terms], [design, lower_terms, shape])
    )
    actual = compute_deviate(Model(Target((partial(fit_logistic, codes),), None, 2000), design), shape, lower_terms)
    np.testing.assert_allclose(actual, np.sqrt(2 * (full - without)), rtol=0.03)


def test_copies_of_a_subject_add_no_evidence():
    design, lower_terms, shape, codes = simulate_cohort(1000)
    expected = compute_deviate(Model(Target((partial(fit_logistic, codes),), None, 1000), design), shape, lower_terms)
    subjects = np.tile(np.arange(1000), 4)
    target = Target((partial(fit_logistic, codes[subjects]),), Subjects.from_indices(subjects), 1000)
    np.testing.assert_allclose(
        compute_deviate(Model(target, design[:, subjects]), shape[subjects], lower_terms[:, subjects]),
        expected,
        rtol=0.06,
    )


def test_incomplete_cases_are_excluded():
    design, lower_terms, shape, codes = simulate_cohort(1000)
    model, measured = Model(Target((partial(fit_logistic, codes),), None, 1000), design), np.arange(1000) >= 200
    leaking = np.where(measured, shape, 5 * codes)
    assert compute_deviate(model, leaking, lower_terms, measured) == compute_deviate(
        model, shape, lower_terms, measured
    )
