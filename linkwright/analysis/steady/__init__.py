"""Steady gaits: the periodic motion that a robot settles into, its branches, and the best of them."""
