"""Validation of the built-in scenarios against known answers.

This is the only package with formulas and constants that belong to one particular mechanism.
"""
