"""Experiments that can be run on, changed, forked, saved and reproduced."""
