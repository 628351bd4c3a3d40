"""Showing a robot, in a window or as images. What is drawn is a copy, so looking never changes a run."""
