import os
import subprocess
import sys

import numpy as np
import pytest

from engine.lasso.solver import Problem, lasso_path, solve_path

# skglm compiles for many seconds at every start, and these tables are small enough for it to run as plain Python.
SCRIPT = """
import sys, numpy as np
from benchmarks.lasso_peers import solve_with_skglm
given = dict(np.load(sys.argv[1]))
X, y, groups, lambdas = (given[name] for name in ("X", "y", "groups", "lambdas"))
squared = [solve_with_skglm(X, y, groups, alpha, lambdas, as_shipped=True, tol=1e-8) for alpha in (0.0, 0.5, 0.9)]
logistic = solve_with_skglm(X, (y > 1) * 1.0, groups, 0.5, lambdas / 4, True, tol=1e-8)
np.savez(sys.argv[1], squared=squared, logistic=logistic)
"""


def test_agrees_with_skglm(simulate_data, tmp_path, pytestconfig):
    pytest.importorskip("skglm")
    X, y, members = simulate_data(40, 13, common=0)
    groups, lambdas, file = np.arange(13) // 5, np.array([0.6, 0.2, 0.08]), tmp_path / "case.npz"
    np.savez(file, X=X, y=y, groups=groups, lambdas=lambdas)
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", SCRIPT, file], check=True, cwd=pytestconfig.rootpath, env=environment)
    with np.load(file) as reference:
        for alpha, expected in zip((0, 0.5, 0.9), reference["squared"], strict=True):
            np.testing.assert_allclose(lasso_path(X, y, groups, alpha, lambdas), expected, atol=2e-6)
        path = solve_path(Problem(X, y > 1, members, 0.5, "logistic", intercept=False), lambdas / 4)
        np.testing.assert_allclose(path.coefficients[:, 0], reference["logistic"], atol=1e-5)
