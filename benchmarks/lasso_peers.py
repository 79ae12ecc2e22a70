"""Other solvers of the same problem. Each gives a row of coefficients for each lambda.

`groups` numbers the columns' groups from 0, in order. There is no intercept, which skglm's penalty cannot take.
adelie needs NumPy 1, so this file imports nothing of FeatInt and also runs as a script in another environment:

    python lasso_peers.py adelie|groupyr PROBLEM.npz ANSWER.npz
"""

import sys
import time
from functools import cache

import numpy as np


@cache
def _create_skglm_loss(logistic: bool) -> type:
    """skglm's loss, but with its step sizes given once. As shipped it takes an SVD of each group at every lambda."""
    from numba import float64
    from skglm.datafits import LogisticGroup, QuadraticGroup

    base = LogisticGroup if logistic else QuadraticGroup

    class Loss(base):
        def get_spec(self):
            return (*base.get_spec(self), ("given", float64[:]))

        def initialize(self, X, y):
            pass

        def get_lipschitz(self, X, y):
            return self.given

    return Loss


def solve_with_skglm(X, y, groups, alpha, lambdas, logistic=False, as_shipped=False, tol=1e-4):
    from skglm.datafits import QuadraticGroup
    from skglm.penalties import WeightedL1GroupL2
    from skglm.solvers import GroupBCD
    from skglm.utils.jit_compilation import compiled_clone

    sizes, width = np.bincount(groups), X.shape[1]
    layout = np.append(0, sizes.cumsum()).astype(np.int32), np.arange(width, dtype=np.int32)
    loss = compiled_clone((QuadraticGroup if as_shipped else _create_skglm_loss(logistic))(*layout))
    if not as_shipped:
        largest = [np.linalg.eigvalsh(block.T @ block)[-1] for block in np.split(X, layout[0][1:-1], axis=1)]
        loss.given = np.array(largest) / len(X) / (4 if logistic else 1)
    penalty = compiled_clone(WeightedL1GroupL2(1.0, (1 - alpha) * np.sqrt(sizes), np.full(width, alpha), *layout))
    solver = GroupBCD(tol=tol, ws_strategy="fixpoint", fit_intercept=False)
    target, path, fit = 2 * y - 1 if logistic else y, np.zeros((len(lambdas), width)), np.zeros(width)
    for row, lam in zip(path, lambdas, strict=True):
        penalty.alpha = lam
        # `solve` is this after checking the input and compiling the loss anew.
        fit = solver._solve(X, target, loss, penalty, fit, X @ fit)[0]
        row[:] = fit
    return path


def solve_with_adelie(X, y, groups, alpha, lambdas, logistic=False, tol=1e-7):
    from adelie import glm, grpnet

    assert alpha == 0, "adelie has no L1 term"
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    options = {"tol": tol, "irls_tol": tol, "early_exit": False, "progress_bar": False, "intercept": False}
    fit = grpnet(X, (glm.binomial if logistic else glm.gaussian)(y), groups=starts, lmda_path=lambdas, **options)
    return fit.betas.toarray()


def solve_with_groupyr(X, y, groups, alpha, lambdas):
    from groupyr import SGL

    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    model = SGL(l1_ratio=alpha, groups=members, fit_intercept=False, warm_start=True)
    return np.array([model.set_params(alpha=lam).fit(X, y).coef_.copy() for lam in lambdas])


if __name__ == "__main__":
    name, input_path, output_path = sys.argv[1:]
    given = {key: value if value.ndim else value.item() for key, value in np.load(input_path).items()}
    peer = {"adelie": solve_with_adelie, "groupyr": solve_with_groupyr}[name]
    peer(**given | {"lambdas": given["lambdas"][:2]})  # imports and compiles
    start = time.process_time()
    path_values = peer(**given)
    np.savez(output_path, path=path_values, seconds=time.process_time() - start)
