"""The forest score."""
