"""The Sparse Group Lasso: the groups it keeps, their coefficients, and the path of lambdas."""

from featint_gui.tabs.groups.tab import GroupsTab

__all__ = ["GroupsTab"]
