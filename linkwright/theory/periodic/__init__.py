"""Periodic motion: the map from one cycle of a gait to the next, its fixed points, and their branches."""
