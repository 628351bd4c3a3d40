"""Equations of motion derived from the robot file, and their geometric reduction. Never touches the engine."""

from linkwright.analysis.theory.prediction import predict
from linkwright.analysis.theory.reduction import Reduction, reduce

__all__ = ["Reduction", "predict", "reduce"]
