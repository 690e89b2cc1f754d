"""Benchmarks of speed, memory and result quality. Run one with `python -m benchmarks.NAME`."""
