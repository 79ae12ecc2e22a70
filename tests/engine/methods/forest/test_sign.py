import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression, Ridge

from engine.methods.forest.sign import compute_ridge_coefficients
from engine.outcomes import Outcome


@pytest.mark.parametrize("shape", [(300, 12), (50, 200)])
@pytest.mark.parametrize("kind", ["binary", "classes", "numeric"])
def test_coefficients_match_scikit_learn(kind, shape):
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=shape) * 10.0 ** rng.integers(-9, 9, shape[1])
    signal = zscore(values) @ rng.standard_normal(shape[1]) + 2 * rng.standard_normal(shape[0])
    if kind == "numeric":
        outcome = Outcome("y", kind, signal, (), None)
        reference = Ridge().fit(zscore(values), zscore(signal))
    else:
        codes = np.digitize(signal, [0] if kind == "binary" else [-1, 1])
        outcome = Outcome("y", kind, codes.astype(float), ("a", "b", "c")[: codes.max() + 1], "b")
        reference = LogisticRegression(tol=1e-10, max_iter=5000).fit(zscore(values), codes == 1)
    expected = reference.coef_.ravel()
    assert compute_ridge_coefficients(values, outcome) == pytest.approx(expected, abs=0.02 * np.abs(expected).max())
