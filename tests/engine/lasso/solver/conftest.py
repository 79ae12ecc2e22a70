import numpy as np
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def simulate_data():
    def generate_data(samples=60, features=40, loss="squared", seed=0, common=0.5):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((samples, features)) + common * rng.standard_normal((samples, 1))
        y = X[:, :6] @ rng.standard_normal(min(6, features)) + rng.standard_normal(samples) + 1
        if loss != "squared":
            y = np.digitize(y, np.quantile(y, [0.6] if loss == "logistic" else [0.3, 0.7]))
        return X, y, [list(range(start, min(start + 5, features))) for start in range(0, features, 5)]

    return generate_data


@pytest.fixture(scope="session")
def assert_optimal():
    """The subgradient conditions, group by group, from the definition and the returned numbers alone."""

    def check_optimality(path, X, y, groups, alpha, loss="squared", unpenalised=(), intercept=True):
        assert path.converged.all()
        X, members = X.astype(float), np.concatenate(groups)
        for index, response in np.ndindex(path.intercepts.shape):
            lam, coefficients = path.lambdas[index], path.coefficients[index, response]
            linear = X @ coefficients + path.intercepts[index, response]
            target = y == response if loss == "one-against-rest" else y
            residual = target - (linear if loss == "squared" else expit(linear))
            negative_gradient = X.T @ residual / len(X)
            unit = 1e-8 * np.sqrt(np.mean(target**2.0)) if loss == "squared" else 1e-8
            rounding = unit * np.sqrt(np.mean(X**2, axis=0))
            assert abs(residual.mean()) < 1e3 * unit if intercept else path.intercepts[index, response] == 0
            assert all(abs(negative_gradient[column]) <= 1e3 * rounding[column] for column in unpenalised)
            parts = path.parts[index, response]
            summed = np.bincount(members, parts, X.shape[1])
            np.testing.assert_array_equal(np.delete(coefficients - summed, list(unpenalised)), 0)
            for group, part in zip(groups, np.split(parts, np.cumsum([len(group) for group in groups])), strict=False):
                l1, l2, norm = alpha * lam, (1 - alpha) * lam * np.sqrt(len(group)), np.linalg.norm(part)
                smooth = negative_gradient[group] - (l2 * part / norm if norm else 0)
                violations = np.where(part == 0, np.abs(smooth) - l1, np.abs(smooth - l1 * np.sign(part)))
                violation = np.linalg.norm(np.maximum(violations - rounding[group], 0))
                assert violation <= (0 if norm else l2) + 2e-6 * (l1 + l2)

    return check_optimality
