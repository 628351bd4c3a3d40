"""The sections of an analysis. Each is a function of a run, and returns None if it does not apply to the robot."""
