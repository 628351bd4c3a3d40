"""Trajectory optimisation: the motion of least energy between two poses of a fixed-base robot."""
