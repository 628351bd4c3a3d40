"""Telling a `wheel` tag, which is a passive skate, from a wheel that a motor turns."""

import numpy as np

from linkwright.core.arrays import cross
from linkwright.core.rotations import axis_angle
from linkwright.elements import Wheel
from linkwright.robots.description import Robot
from linkwright.robots.inertia import unit_motions
from linkwright.robots.plant import Plant

_PARALLEL = 0.02  # the sine of the angle between an axle and a joint's axis; π/2 is often typed as 1.57


def driven_wheel(plant: Plant) -> str | None:
    """The reason to refuse a robot in which a drive spins a link about the axle of its own `wheel` tag, if it has one.

    The tag has no grip along the rolling direction, so the link would spin and the robot would stay where it is.
    """
    robot = plant.robot
    wheels = robot.tagged(Wheel) if plant.ground and plant.joints else ()
    if not wheels:
        return None
    frames = dict(zip(robot.link_names, unit_motions(robot, np.zeros(len(robot.moving))), strict=True))
    for wheel in wheels:
        part, frame = _welded_to(robot, wheel.link), frames[wheel.link]
        axle = frame.rotation @ axis_angle((0, 0, 1), wheel.yaw)[:, 1]
        joints = [joint for joint in robot.moving if part & {joint.parent, joint.child}]
        spins = all(
            joint.kind != "prismatic"
            and np.linalg.norm(cross(axle, frames[joint.child].rotation @ joint.axis)) < _PARALLEL
            and np.linalg.norm(cross(axle, frames[joint.child].xyz - frame.point(wheel.xyz))) < 0.1 * wheel.radius
            for joint in joints
        )
        driven = [joint for joint in joints if (joint.mimic.leader if joint.mimic else joint.name) in plant.joints]
        if spins and driven:
            return (
                f"joint '{driven[0].name}' spins link '{wheel.link}' about the axle of its <wheel>, but that tag is a "
                "passive skate, which no motor can drive. A driven wheel needs a <rolling> constraint, which "
                "Linkwright does not have yet; for now give the link a sphere as its <collision> and use the engine"
            )
    return None


def _welded_to(robot: Robot, link: str) -> set[str]:
    """The names of the links that move as one with `link`."""
    part = {robot.links[0].name: robot.links[0].name}
    for joint in robot.joints:
        part[joint.child] = part[joint.parent] if joint.kind == "fixed" else joint.child
    return {name for name, first in part.items() if first == part[link]}
