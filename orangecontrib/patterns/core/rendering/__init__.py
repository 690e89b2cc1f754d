"""Kernels that rasterize data for the viewers."""
