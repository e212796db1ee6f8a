"""Writes what is generated: the manual's tables and reference, and the notebooks' figures and first cells."""
