"""Faults for the claims about the crawlers. `../planting.py` says how to write one."""

FAULTS = {}
