"""Krimp, SHrimp and Slim, which share one code table, one cost function and one pruning step."""
