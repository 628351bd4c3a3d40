"""Equations of motion derived from the robot file, and their geometric reduction. Never touches the engine."""

from linkwright.theory.prediction import predict
from linkwright.theory.reduction import Reduction, reduce

__all__ = ["Reduction", "predict", "reduce"]
