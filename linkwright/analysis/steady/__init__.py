"""Steady gaits: the periodic motion that a robot settles into, and its branches."""
