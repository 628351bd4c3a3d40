"""Which way is ahead for a robot on rolling wheels, whose root link's x axis need not point that way."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Rolling
from linkwright.robots.inertia import unit_motions
from linkwright.robots.plant import Plant

_PARALLEL = 1e-3  # rad


def fixed_axles(plant: Plant, positions: Array) -> Array:
    """Return the axles that no joint turns, as rows in the root link's axes. `positions` is of all moving joints."""
    robot = plant.robot
    axles = [(robot.link_index(wheel.link), wheel.axis) for wheel in robot.tagged(Rolling) if wheel.axis is not None]
    if not (axles and plant.ground and plant.free_base):
        return np.zeros((0, 3))
    moved = positions + np.random.default_rng(0).uniform(0.2, 0.5, len(positions))
    before, after = (
        np.array([frames[link].rotation @ axle for link, axle in axles])
        for frames in (unit_motions(robot, positions), unit_motions(robot, moved))
    )
    return before[np.linalg.norm(after - before, axis=1) < _PARALLEL]


def rolling_direction(axles: Array, tilt: Array) -> Array:
    """Return the unit vector along which wheels roll, by its parts along the root's heading and to the left of it.

    Of its two senses it takes that of the heading or, if that is more than 60° off, the one to the left. Without
    wheels, or if they roll different ways, it is the heading itself.

    Args:
        axles: The result of `fixed_axles`.
        tilt: The root link's rotation without its yaw.
    """
    directions = np.cross(axles @ tilt.T, (0.0, 0.0, 1.0))[:, :2]
    lengths = np.linalg.norm(directions, axis=1)
    if not len(axles) or lengths.min() < _PARALLEL:
        return np.array([1.0, 0.0])
    directions /= lengths[:, None]
    directions *= np.where(directions @ directions[0] < 0, -1.0, 1.0)[:, None]
    if np.ptp(directions, axis=0).max() > _PARALLEL:
        return np.array([1.0, 0.0])
    direction = directions.sum(axis=0) / np.linalg.norm(directions.sum(axis=0))
    return direction * np.sign(direction[0] if abs(direction[0]) > 0.5 else direction[1])
