"""Holding the direct solver's friction on feet and shapes to Coulomb's law.

That solver limits friction by the loads that contacts would carry if there were none, which can be far from the truth.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from linkwright.robots.kinematics import carrying_joints
from linkwright.robots.scale import joint_scales
from linkwright.sim.backends.pybullet.residuals import SLIDING
from linkwright.sim.backends.pybullet.world import ROOT_SPIN, SPEEDS, Reading, World

SLIPPING = 2e-3  # robot sizes a second; above what the contact solver leaves unresolved, which shrinks with the step
_LEAST_CREEP = 1e-7  # robot sizes a second
_CREEP_SHARE = 0.01  # of the speed of the joints that carry a contact


class Creep:
    """How fast a contact may move and still count as sticking.

    The step alone makes it seem to move, in proportion to the speed of the joints that carry it.
    """

    def __init__(self, world: World) -> None:
        robot = world.robot
        scales = joint_scales(robot, world.size_in_units).tolist()
        self._carriers = {
            name: {column: scales[column] for column, carries in enumerate(row) if carries}
            for name, row in zip(robot.link_names, carrying_joints(robot), strict=True)
        }
        """For each link, the scale of each joint between it and the root, by column."""

    def speed(self, link: str, reading: Reading) -> float:
        """In robot sizes a second."""
        speeds = reading[SPEEDS]
        rate = math.hypot(*reading[ROOT_SPIN])
        rate += sum(abs(speeds[column]) / scale for column, scale in self._carriers[link].items())
        return min(_LEAST_CREEP + _CREEP_SHARE * rate, SLIPPING)


class Grip(NamedTuple):
    """One contact in one attempt at a step."""

    load: float
    least_load: float
    """The least load under which it could have the friction that it had."""
    slides: Callable[[], bool]


def obeys_coulomb(grips: Sequence[Grip], total_load: float, all_prescribed: bool) -> bool:
    """Whether no contact has more friction than its load allows, and none that slides has less.

    If a robot's joints are `all_prescribed`, its feet push against each other with forces that decide no motion. So a
    little too much friction on one that stays put is allowed, if the others could easily take it over.
    """
    spare = sum(max(0.0, grip.load - grip.least_load) for grip in grips)
    shareable = min(SLIDING.needed * total_load, 0.1 * spare) if all_prescribed else 0.0
    for load, least_load, slides in grips:
        slack = SLIDING.wanted * load + 1e-12 * total_load
        if least_load - load > max(slack, shareable) or ((abs(least_load - load) > slack or not load) and slides()):
            return False
    return True
