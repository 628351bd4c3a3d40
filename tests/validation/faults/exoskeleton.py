"""Faults for the claims about the exoskeleton's leg. `../planting.py` says how to write one."""

FAULTS = {}
