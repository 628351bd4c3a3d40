"""How large a robot is, so that tolerances mean the same for a microswimmer and for a crane."""

import math

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Robot


def moving_links(robot: Robot, free_base: bool) -> set[str]:
    """The names of all links but those that are welded to a fixed base."""
    moving = {robot.links[0].name} if free_base else set()
    for joint in robot.joints:
        if joint.kind != "fixed" or joint.parent in moving:
            moving.add(joint.child)
    return moving


def typical_length(robot: Robot, free_base: bool = True) -> float:
    """The longest distance, in metres, from a moving link's origin to its mass, its joints or its tags."""
    moving = moving_links(robot, free_base)
    lengths = [math.hypot(*joint.xyz) for joint in robot.joints if joint.parent in moving]
    for link in robot.links:
        if link.name in moving and link.mass:
            lengths += math.hypot(*link.com), math.sqrt(abs(np.trace(link.inertia)) / link.mass)
    for tag in robot.tags:
        lengths += [math.hypot(*xyz) for link, xyz in tag.points() if link in moving]
    return max(lengths, default=0.0) or 1.0


def moving_mass(robot: Robot, free_base: bool = True) -> float:
    """The mass of the links that can move, in kilograms; 1 if there are none."""
    moving = moving_links(robot, free_base)
    return sum(link.mass for link in robot.links if link.name in moving) or 1.0


def joint_scales(robot: Robot, length: float) -> Array:
    """For each moving joint, a change of position that is large: 1 rad, or `length` for a prismatic joint."""
    return np.array([length if joint.kind == "prismatic" else 1.0 for joint in robot.moving])


def coordinate_sizes(robot: Robot, free_base: bool) -> Array:
    """A large change in each generalised coordinate: the root's six, then the independent joints."""
    length = typical_length(robot, free_base)
    return np.r_[length, length, length, 1, 1, 1, joint_scales(robot, length)[robot.independent_indices]]
