"""Algorithms on arrays: no Orange, no Qt, no labels."""
