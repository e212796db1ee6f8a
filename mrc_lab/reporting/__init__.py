"""The robustness report: its sets, its tables and its exports."""
