"""Transcripts of model calls. This package knows no market and no framework."""
