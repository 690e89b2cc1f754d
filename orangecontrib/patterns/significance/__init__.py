"""Significance tests of patterns: findings, association rules and randomization."""
