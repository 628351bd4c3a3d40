"""The units in which an engine is given a robot.

Engines have thresholds in absolute numbers: PyBullet freezes a joint that moves less than 2e-16 of inertia, and MuJoCo
takes 1e-15 for zero. A robot far from a metre and a kilogram is therefore given to them in units of its own size and
mass. These are powers of two, so converting adds no rounding. Time is always in seconds.
"""

import math
from dataclasses import dataclass

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Robot
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.scale import joint_scales, moving_mass, typical_length
from linkwright.scenario import Scenario

_ORDINARY_LENGTHS = (1 / 16, 32.0)  # m; these stay in metres, for which PyBullet's collision margins are made
_ORDINARY_MASSES = (1e-2, 1e4)  # kg
_LEAST_INERTIA = 1e-10  # of a joint, in the engine's units
_ROOT_COORDINATES = 6  # they come first in the mass matrix


@dataclass(frozen=True)
class Units:
    """The SI values of the engine's units. Multiply by them to convert from the engine to SI."""

    length: float = 1.0
    """The unit of length, in metres."""
    mass: float = 1.0
    """The unit of mass, in kilograms."""

    @property
    def force(self) -> float:
        """The unit of force, in newtons."""
        return self.mass * self.length

    @property
    def torque(self) -> float:
        """The unit of torque, in newton metres. It is also the unit of a moment of inertia, in kg·m²."""
        return self.mass * self.length**2


SI = Units()


def units_of(scenario: Scenario) -> Units:
    """Return SI units for a robot of ordinary size, and otherwise units in which it is of ordinary size."""
    robot = scenario.engine_robot
    free_base = scenario.free_base
    length = _unit_for(typical_length(robot, free_base), *_ORDINARY_LENGTHS)
    mass = _unit_for(moving_mass(robot, free_base), *_ORDINARY_MASSES)
    inertias = joint_inertias(robot, scenario.engine_start.positions)
    scales = joint_scales(robot, length)[robot.independent_indices] / length
    lightest = (inertias * scales**2).min(initial=math.inf)  # in kg, with lengths in the new unit
    if 0 < lightest / mass < _LEAST_INERTIA:
        mass = 2.0 ** math.floor(math.log2(lightest / _LEAST_INERTIA))
    return Units(length, mass)


def joint_inertias(robot: Robot, positions: Array) -> Array:
    """Return the inertia that each independent joint moves at `positions`, in kg·m², or in kg if it is prismatic."""
    return np.diag(mass_matrix(robot, unit_motions(robot, positions)))[_ROOT_COORDINATES:]


def _unit_for(size: float, least: float, most: float) -> float:
    """Return 1 for a size between `least` and `most`, and otherwise the nearest power of two."""
    return 1.0 if least <= size <= most else 2.0 ** round(math.log2(size))
