"""The Krimp classifier and the calibration of its probabilities."""
