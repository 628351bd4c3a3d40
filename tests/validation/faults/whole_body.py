"""Faults for the claims about whole-body control. `../planting.py` says how to write one."""

FAULTS = {}
