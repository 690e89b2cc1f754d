"""Analyses that build on mined patterns: scoring, classification and group comparison."""
