"""Plots and widgets: drawing only. `plots` needs no Jupyter, and `widgets` does."""
