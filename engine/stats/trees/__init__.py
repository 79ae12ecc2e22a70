"""Decision trees on binned features, which the forest score and the prediction share."""
