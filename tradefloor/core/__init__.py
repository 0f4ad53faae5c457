"""Errors, canonical JSON, time and file plumbing. Nothing here imports numba."""
