"""Functions that describe results as a `FigureSpec`."""
