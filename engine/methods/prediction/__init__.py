"""Prediction for new patients: a full model, a small panel, and their nested cross-validation."""
