"""The mined data set, its null model and the pattern table."""
