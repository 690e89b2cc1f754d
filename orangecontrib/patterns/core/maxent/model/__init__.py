"""Representation of the maximum entropy model, inference and sampling."""
