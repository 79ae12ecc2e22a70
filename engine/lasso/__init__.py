"""The public home of the Sparse Group Lasso solver, `engine.lasso.solver`."""
