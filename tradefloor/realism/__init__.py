"""Grading the simulated market against real ones."""
