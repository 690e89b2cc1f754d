"""Numba infrastructure: decorators, the compiler pipeline, the disk cache and intrinsics."""
