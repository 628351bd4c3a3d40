"""Geometric mechanics: a local connection, derived or supplied, with its curvature and displacement estimates."""
