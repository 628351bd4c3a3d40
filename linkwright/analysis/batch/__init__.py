"""Predicting many variations of a scenario at once, in vector lanes and threads."""
