"""Scenarios: named sets of shocks, from files or from Python."""
