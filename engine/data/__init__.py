"""The data model: studies, datasets and column roles."""
