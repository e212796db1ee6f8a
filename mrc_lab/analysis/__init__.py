"""Measurements: DataFrames out, and no drawing."""
