"""Equations of motion derived from the robot file, and their geometric reduction. Nothing here uses the engine."""

from linkwright.theory.prediction import predict
from linkwright.theory.reduction import Reduction, reduce

__all__ = ["Reduction", "predict", "reduce"]
