"""Showing a robot, in a window or as images. A copy of the robot is drawn, so watching never changes a run."""
