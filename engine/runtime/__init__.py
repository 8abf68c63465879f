"""Numba's set-up, warming up, and sub-processes."""
