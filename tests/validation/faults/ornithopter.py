"""Faults for the claims about the ornithopters. `../planting.py` says how to write one."""

FAULTS = {}
