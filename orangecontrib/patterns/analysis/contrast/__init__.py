"""Contrast mining: finding the items and patterns that differ between groups of rows."""
