"""The effect of each significant feature and pair in each cohort, and its random-effects estimate."""
