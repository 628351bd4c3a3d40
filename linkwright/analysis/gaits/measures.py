"""The value of a gait's objective in a run of one cycle, by which the engine confirms an optimum."""

import numpy as np

from linkwright.analysis.gaits.objectives import GaitObjective
from linkwright.analysis.gaits.parameters import total_length
from linkwright.analysis.gaits.systems import to_wheel_axes
from linkwright.analysis.metrics import time_integral
from linkwright.analysis.steady.strides import distance_and_turn, poses_along
from linkwright.core.arrays import Array
from linkwright.core.groups import GROUPS, SE2
from linkwright.core.rotations import from_rpy, rotate, to_rotation_vector
from linkwright.theory.reduction import Reduction, dry_friction_of
from linkwright.trajectory import Trajectory


def measure_objective(name: GaitObjective, reduction: Reduction, run: Trajectory) -> float:
    """Return the objective, as `optimize` defines it."""
    group = GROUPS[reduction.group]
    if group is SE2:
        pose = to_wheel_axes(run.scenario) @ SE2.compose(SE2.inverse(run.planar[0]), run.planar[-1])
    else:
        pose = poses_along(run, group)[-1]
    distance, angle = distance_and_turn(pose, group)
    duration = run.scenario.duration
    if name == "efficiency":
        return total_length(run.scenario) * distance**2 / float(time_integral(run, metric_speed(reduction, run))) ** 2
    if name == "attitude":
        return angle**2 / (duration * float(time_integral(run, metric_speed(reduction, run) ** 2)))
    values = {"distance": distance, "speed": distance / duration, "rotation": angle, "sideways": abs(float(pose[1]))}
    return values[name]


def attitude_error(run: Trajectory, attitude: Array, row: int = -1) -> Array:
    """Return the rotation vector that takes a roll, pitch and yaw to the root's attitude at one sample of a run."""
    return to_rotation_vector(run.posture.root.rotation[row] @ from_rpy(attitude).T)


def metric_speed(reduction: Reduction, run: Trajectory) -> Array:
    """Return the shape's speed in the metric, √(ṙᵀ·M̃·ṙ), at each sample of a run.

    Under dry friction this is the power to which the metric is fitted.
    """
    shapes, speeds = reduction.shape_of(run)
    if friction := dry_friction_of(reduction):
        return friction.solve(shapes, speeds).power
    return np.sqrt((speeds * rotate(reduction.metric(shapes), speeds)).sum(axis=1).clip(min=0))
