"""Exports whose cells are not arranged as one header above one row for each sample or feature."""
