"""The stiffness with which weight and buoyancy together turn a robot's links upright."""

import math
from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements import AddedMass, Buoyancy
from linkwright.scenario import Scenario


def righting_stiffness(scenario: Scenario, motions: Sequence[Frame]) -> Array:
    """The stiffness matrix in the coordinates of `motions`, as if each link had settled upright.

    A link is turned by its own weight and buoyancy, and by those of all that hangs on it, which act at its hinges. So
    this is exact for a pendulum, and for a chain that a float holds taut.
    """
    robot = scenario.engine_robot
    masses, moments = np.zeros(len(motions)), np.zeros((len(motions), 3))
    for name, xyz, mass in _net_masses(scenario):
        index = robot.link_index(name)
        masses[index] += mass
        moments[index] += mass * motions[index].point(xyz)
    stiffness = np.zeros((len(motions[0].velocity),) * 2)
    for child, joint in reversed([*enumerate(robot.joints, 1)]):
        parent, frame = robot.link_index(joint.parent), motions[child]
        if joint.kind in ("revolute", "continuous"):
            at_hinge = masses[child] * frame.xyz
            stiffness += _against_tilting(frame, moments[child] - at_hinge)
            moments[child] = at_hinge
        masses[parent] += masses[child]
        moments[parent] += moments[child]
    return math.hypot(*scenario.settings.world.gravity) * (stiffness + _against_tilting(motions[0], moments[0]))


def _net_masses(scenario: Scenario) -> list[tuple[str, Array | tuple[float, ...], float]]:
    """The point masses on which gravity pulls, each with its link and its place there. Those of buoyancy are negative.

    For a free robot they add up to zero, since the share that accelerates the whole of it turns nothing.
    """
    robot = scenario.engine_robot
    added = [(tag.link, tag.xyz, sum(tag.mass) / 3) for tag in robot.tagged(AddedMass)]
    floats = robot.tagged(Buoyancy)
    sinking = 0.0  # the robot's acceleration, as a share of gravity's
    if scenario.free_base:
        inertia = robot.mass + sum(mass for _, _, mass in added)
        sinking = (robot.mass - sum(tag.displaced_mass for tag in floats)) / inertia
    return [
        *((link.name, link.com, (1 - sinking) * link.mass) for link in robot.links),
        *((name, xyz, -sinking * mass) for name, xyz, mass in added),
        *((tag.link, tag.xyz, -tag.displaced_mass) for tag in floats),
    ]


def _against_tilting(frame: Frame, moment: Array) -> Array:
    """The stiffness of a link under unit gravity, for a first `moment` of mass. A turn about that moment meets none."""
    tilting = np.cross(frame.angular_velocity, moment)
    return np.asarray(tilting @ tilting.T / (np.linalg.norm(moment) or 1.0))
