"""Plots, and the self-contained HTML reports made of them."""
