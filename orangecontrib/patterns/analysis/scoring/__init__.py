"""Applying a summary to a table: code lengths, anomaly scores and pattern features."""
