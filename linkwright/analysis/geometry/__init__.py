"""Geometric mechanics of a planar robot: its local connection, curvature and displacement estimates."""
