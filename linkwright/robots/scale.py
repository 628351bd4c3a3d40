"""How large a robot is, so that tolerances mean the same for a microswimmer and for a crane."""

import math

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Robot

_NEGLIGIBLE = 1e-3  # of the heaviest link; a lighter one is often a mere frame, whose inertia is made up


def moving_links(robot: Robot, free_base: bool) -> set[str]:
    """Return the names of all links but those that are welded to a fixed base."""
    moving = {robot.links[0].name} if free_base else set()
    for joint in robot.joints:
        if joint.kind != "fixed" or joint.parent in moving:
            moving.add(joint.child)
    return moving


def typical_length(robot: Robot, free_base: bool = True) -> float:
    """Return the robot's size in m, or 1 if it has none.

    That is the longest distance from a moving link's origin to its centre of mass, one of its joints or one of its
    tags, or else the largest radius of gyration, if that is longer.
    """
    moving = moving_links(robot, free_base)
    heaviest = max((link.mass for link in robot.links if link.name in moving), default=0.0)
    lengths = [math.hypot(*joint.xyz) for joint in robot.joints if joint.parent in moving]
    for link in robot.links:
        if link.name in moving and link.mass:
            radius_of_gyration = math.sqrt(abs(np.trace(link.inertia)) / link.mass)
            lengths += [math.hypot(*link.com), radius_of_gyration if link.mass > _NEGLIGIBLE * heaviest else 0.0]
    for tag in robot.tags:
        lengths += [math.hypot(*xyz) for link, xyz in tag.points() if link in moving]
    return max(lengths, default=0.0) or 1.0


def moving_mass(robot: Robot, free_base: bool = True) -> float:
    """Return the mass of the links that can move in kg, or 1 if they have none."""
    moving = moving_links(robot, free_base)
    return sum(link.mass for link in robot.links if link.name in moving) or 1.0


def joint_scales(robot: Robot, length: float) -> Array:
    """Return a typical change in position for each moving joint: 1 rad, or `length` for a prismatic joint."""
    return np.array([length if joint.kind == "prismatic" else 1.0 for joint in robot.moving])


def coordinate_sizes(robot: Robot, free_base: bool) -> Array:
    """Return a typical change in each coordinate: the root's position and orientation, then the independent joints."""
    length = typical_length(robot, free_base)
    return np.r_[length, length, length, 1, 1, 1, joint_scales(robot, length)[robot.independent_indices]]
