"""The effect of each arm of a trial against the reference: overall, in subgroups, and along continuous features."""
