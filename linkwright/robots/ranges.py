"""How far a joint can move when other joints mimic it."""

from typing import NamedTuple

from linkwright.core.arrays import Array
from linkwright.robots.description import Robot


class Range(NamedTuple):
    """How far a joint can move, and the names of the joints whose limits stop it."""

    lower: float
    upper: float
    lower_joint: str
    upper_joint: str


def joint_range(robot: Robot, name: str, start: Array) -> Range:
    """Return the range of an independent joint, within its own limits and those of the joints that mimic it.

    If the positions `start` put a follower beyond its limit, the range is widened to hold them.
    """
    column = robot.joint_index(name)
    lowers = [(robot.moving[column].lower, name)]
    uppers = [(robot.moving[column].upper, name)]
    for joint in robot.moving:
        if joint.mimic and joint.mimic.leader == name and joint.mimic.multiplier:
            mimic = joint.mimic
            low, high = sorted((limit - mimic.offset) / mimic.multiplier for limit in (joint.lower, joint.upper))
            lowers.append((low, joint.name))
            uppers.append((high, joint.name))
    lower, lower_joint = max(lowers, key=lambda end: end[0])
    upper, upper_joint = min(uppers, key=lambda end: end[0])
    return Range(min(lower, float(start[column])), max(upper, float(start[column])), lower_joint, upper_joint)
