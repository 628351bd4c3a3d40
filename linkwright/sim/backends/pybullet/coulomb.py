"""Checks the friction that the direct solver gave to feet and collision shapes against Coulomb's law.

That solver limits friction by the loads that the contacts would carry without any friction, which can be far from
their true loads.
"""

import math
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from linkwright.robots.kinematics import carrying_joints
from linkwright.robots.scale import joint_scales
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.residuals import SLIDING
from linkwright.sim.backends.pybullet.world import ROOT_ANGULAR_VELOCITY, SPEEDS, RawState, World

SLIP_SPEED = 2e-3
"""The speed, in robot sizes a second, above which a contact always counts as sliding. It is more than the contact
solver leaves unresolved, which shrinks with the time step."""

STICKING_SPEED = 1e-7
"""The speed, in robot sizes a second, below which a contact always counts as sticking."""

_STICKING_FRACTION = 0.01  # of the speed of the joints that carry a contact


def all_joints_prescribed(scenario: Scenario) -> bool:
    """Return whether the robot has joints, and the motion of every one is given."""
    return len(scenario.prescribed) == len(scenario.engine_robot.independent) > 0


class StickingThreshold:
    """Says how fast a contact may move and still count as sticking.

    The finite time step alone makes a contact seem to move, in proportion to the speed of the joints that carry it.
    """

    def __init__(self, world: World) -> None:
        self._world = world
        robot = world.robot
        scales = joint_scales(robot, world.size_in_units).tolist()
        self._carrying_scales = {
            name: {column: scales[column] for column, carries in enumerate(row) if carries}
            for name, row in zip(robot.link_names, carrying_joints(robot), strict=True)
        }
        """For each link, the scale of each joint between it and the root, by column."""

    def speed(self, link: str, state: RawState) -> float:
        """Return the threshold for a contact on `link`, in robot sizes a second."""
        speeds = state[SPEEDS]
        rate = math.hypot(*state[ROOT_ANGULAR_VELOCITY])
        world = self._world
        scales = self._carrying_scales[link]
        if world.is_standing:  # rigid legs that carry the robot pass their errors on to each other
            scales = dict(ChainMap(scales, *(self._carrying_scales[name] for name in world.loaded_links)))
        rate += sum(abs(speeds[column]) / scale for column, scale in scales.items())
        most = SLIP_SPEED + (world.time_step * rate**2 if world.is_standing else 0.0)
        return min(STICKING_SPEED + _STICKING_FRACTION * rate, most)


class ContactLoad(NamedTuple):
    """The normal force on one contact in one attempt at a step, and the normal force that its friction needs."""

    load: float
    load_needed: float
    """The least load under which the contact could have the friction that it had."""
    slides: Callable[[], bool]
    """Returns whether the contact slides. That is slow to find out, so it is asked only where it matters."""


def obeys_coulomb(contacts: Sequence[ContactLoad], total_load: float, all_prescribed: bool) -> bool:
    """Return whether no contact has more friction than its load allows, and none that slides has less.

    If a robot's joints are `all_prescribed`, its feet push against each other with forces that decide no motion. So a
    little too much friction on one that sticks is allowed, if the others could easily take it over.
    """
    spare_load = sum(max(0.0, contact.load - contact.load_needed) for contact in contacts)
    transferable = min(SLIDING.acceptable * total_load, 0.1 * spare_load) if all_prescribed else 0.0
    for load, load_needed, slides in contacts:
        tolerance = SLIDING.target * load + 1e-12 * total_load
        if load_needed - load > max(tolerance, transferable):
            return False
        must_stick = abs(load_needed - load) > tolerance or not load
        if must_stick and slides():
            return False
    return True
