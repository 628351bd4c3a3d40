"""A robot's symbolic dynamics, which the theory integrates and model-based controllers invert."""
