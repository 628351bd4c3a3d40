"""Estimation of robot parameters, or of a model-free local connection, from measured motion."""
