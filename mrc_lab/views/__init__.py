"""Plots and pages: drawing only, no science."""
