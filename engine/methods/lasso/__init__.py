"""The Sparse Group Lasso method. Importing the package does not load the solver."""
