"""The rows of the manual's tables, worked out from the per-question scores in data/results."""
