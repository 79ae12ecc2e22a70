"""The additive model and the screen of its residuals, which the evidence test and the interaction forest share."""
