import numpy as np
import pytest

from engine.lasso.solver import newton
from engine.lasso.solver.layout import Groups


@pytest.mark.parametrize("samples", [6, 50], ids=["by Woodbury's identity", "by the whole Hessian"])
@pytest.mark.parametrize("crossing", [False, True])
def test_step_solves_newton_equations_with_sign_changes_pinned(samples, crossing):
    rng = np.random.default_rng(0)
    design, values = rng.standard_normal((40, samples)).astype(np.float32), rng.uniform(1, 2, 40)
    groups, l2 = Groups(np.array([0, 15, 40]), np.ones(2)), np.array([2.0, 3.0])
    hessian, subgradient = design.astype(float) @ design.T.astype(float), np.full(40, 0.1)
    for part, weight in zip((slice(0, 15), slice(15, 40)), l2, strict=True):
        group_values, norm = values[part], np.linalg.norm(values[part])
        hessian[part, part] += weight * (
            np.eye(len(group_values)) / norm - np.outer(group_values, group_values) / norm**3
        )
        subgradient[part] += weight * group_values / norm
    descent = hessian @ (0.01 * rng.standard_normal(40) - crossing * 1.1 * values * (np.arange(40) == 7))

    step = newton.Support(design, np.arange(40), values, groups, 0.1, l2, lambda: None).compute_step(
        descent + subgradient
    )

    pinned = values + step == 0
    assert np.flatnonzero(pinned).tolist() == ([7] if crossing else [])
    np.testing.assert_allclose((hessian @ step)[~pinned], descent[~pinned], atol=1e-7)
