"""The units in which PyBullet is given a robot.

PyBullet has thresholds in absolute numbers: it freezes a joint that moves less than 2e-16 of inertia, and caps the
impulse of a contact. A robot far from a metre and a kilogram is therefore given to it in units of its own size and
mass. They are powers of two, so converting adds no rounding. Time is always in seconds.
"""

import math
from dataclasses import dataclass

import numpy as np

from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.scale import joint_scales, moving_mass, typical_length
from linkwright.scenario import Scenario

_ORDINARY_LENGTHS = (1 / 16, 32.0)  # m; these stay in metres, for which PyBullet's collision margins are made
_ORDINARY_MASSES = (1e-2, 1e4)  # kg
_LEAST_INERTIA = 1e-10  # of a joint, in PyBullet's units


@dataclass(frozen=True)
class Units:
    """What PyBullet's 1 stands for."""

    length: float = 1.0
    """In metres."""
    mass: float = 1.0
    """In kilograms."""

    @property
    def force(self) -> float:
        """In newtons."""
        return self.mass * self.length

    @property
    def torque(self) -> float:
        """In newton metres. It is also the unit of a moment of inertia, in kg·m²."""
        return self.mass * self.length**2


SI = Units()


def units_of(scenario: Scenario) -> Units:
    """SI units for a robot of ordinary size, and otherwise units in which it is of ordinary size."""
    robot, free_base = scenario.engine_robot, scenario.free_base
    length = _unit_for(typical_length(robot, free_base), *_ORDINARY_LENGTHS)
    mass = _unit_for(moving_mass(robot, free_base), *_ORDINARY_MASSES)
    inertias = np.diag(mass_matrix(robot, unit_motions(robot, scenario.engine_start.positions)))[6:]
    lightest = (inertias * (joint_scales(robot, length)[robot.independent_indices] / length) ** 2).min(initial=math.inf)
    if lightest / mass < _LEAST_INERTIA:
        mass = 2.0 ** math.floor(math.log2(lightest / _LEAST_INERTIA))
    return Units(length, mass)


def _unit_for(size: float, least: float, most: float) -> float:
    return 1.0 if least <= size <= most else 2.0 ** round(math.log2(size))
