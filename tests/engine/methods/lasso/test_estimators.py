import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.utils.estimator_checks import parametrize_with_checks

from engine.errors import InputError
from engine.lasso.solver import continuation, lasso_path
from engine.methods.lasso.estimators import SparseGroupLasso, SparseGroupLassoClassifier

RNG = np.random.default_rng(0)
X = RNG.standard_normal((90, 8)) + 2
Y = X[:, 0] - X[:, 1] + 0.3 * RNG.standard_normal(90)


@parametrize_with_checks([SparseGroupLasso(), SparseGroupLassoClassifier()])
def test_passes_sklearn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("rows", [12, 90])
def test_matches_sklearn_lasso_at_alpha_one(offset, rows):
    table, y = X[:rows] + offset, Y[:rows]
    ours, peer = SparseGroupLasso(alpha=1, lam=0.05).fit(table, y), Lasso(0.05, tol=1e-12).fit(table, y)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.predict(table), peer.predict(table), atol=1e-5)


def test_named_groups_are_matched_by_name():
    table = pd.DataFrame(X, columns=list("stuvwxyz"))
    expected = lasso_path(X, Y, list("aabbbcde"), 0.3, [0.02])[0]
    named = {"w": "b", "s": "a", "u": "b", "t": "a", "v": "b"}
    for groups in (named, pd.Series(named)):
        np.testing.assert_allclose(
            SparseGroupLasso(groups, 0.3, 0.02, fit_intercept=False).fit(table, Y).coef_, expected
        )
        np.testing.assert_allclose(lasso_path(table, Y, groups, 0.3, [0.02])[0], expected)
    with pytest.raises(InputError, match="no column named “q”"):
        SparseGroupLasso({"q": "a"}).fit(table, Y)


@pytest.mark.parametrize("groups", [list("aabbbcde"), [[0, 1], range(2, 5)], [(0, 1), (2, 3, 4)]])
def test_groups_are_labels_or_positions(groups):
    model = SparseGroupLasso(groups, 0.3, 0.02, fit_intercept=False).fit(X, Y)
    np.testing.assert_allclose(model.coef_, lasso_path(X, Y, list("aabbbcde"), 0.3, [0.02])[0], atol=1e-9)


def test_unpenalised_columns_stay_active():
    model = SparseGroupLasso(list("aabbccdd"), lam=100, unpenalised=[1]).fit(X, Y)
    np.testing.assert_allclose([model.coef_[1], model.intercept_], np.polyfit(X[:, 1], Y, 1))
    assert np.count_nonzero(model.coef_) == 1


def test_each_class_is_fitted_against_the_rest():
    labels = np.array(["low", "middle", "high"])[np.digitize(Y, [-0.5, 0.5])]
    model = SparseGroupLassoClassifier().fit(X, labels)
    for name, row in zip(model.classes_, model.coef_, strict=True):
        np.testing.assert_allclose(row, SparseGroupLassoClassifier().fit(X, labels == name).coef_[0], atol=1e-5)


def test_nonconvergence_warns(monkeypatch):
    monkeypatch.setattr(continuation, "MAX_ROUNDS", 0)
    with pytest.warns(ConvergenceWarning):
        assert not SparseGroupLasso().fit(X, Y).converged_


@pytest.mark.parametrize("options", [{"alpha": 2}, {"lam": -1}, {"lam": [1, 2]}, {"groups": [1]}, {"tol": 0}])
def test_invalid_parameters_are_rejected(options):
    with pytest.raises(InputError):
        SparseGroupLasso(**options).fit(X, Y)
