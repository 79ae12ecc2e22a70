"""The sparse group lasso's numerical core. It minimises

    loss(b) + alpha lambda |b|_1 + (1 - alpha) lambda sum over groups of sqrt(group size) |b_g|_2

`problem` checks the input and `layout` orders the groups. `continuation` decreases lambda on a working set;
at each, it minimises a `quadratic` model of the loss by block coordinate `descent`, with `newton` steps if it stalls.
"""

from engine.lasso.solver.path import ConvergenceWarning, Path, group_columns_by_label, lasso_path, solve_path
from engine.lasso.solver.problem import Loss, Problem

__all__ = ["ConvergenceWarning", "Loss", "Path", "Problem", "group_columns_by_label", "lasso_path", "solve_path"]
