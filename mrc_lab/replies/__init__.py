"""Scoring a written reply: `wrappers` and `extraction` find its answer, and `comparison` scores that."""
