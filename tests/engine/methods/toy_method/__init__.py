"""A minimal method: the variance of each feature."""
