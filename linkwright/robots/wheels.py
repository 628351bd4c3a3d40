"""Distinguishing a `wheel` tag, which is a passive skate, from a wheel that a motor turns."""

import numpy as np

from linkwright.core.arrays import cross
from linkwright.core.rotations import axis_angle
from linkwright.elements import Wheel
from linkwright.robots.description import Robot
from linkwright.robots.inertia import unit_motions
from linkwright.robots.plant import Plant

_PARALLEL = 0.02  # the sine of the angle between an axle and a joint's axis; π/2 is often typed as 1.57


def driven_wheel(plant: Plant) -> str | None:
    """Return the reason to refuse a robot whose drive spins a link about the axle of its own `wheel` tag, or None.

    The tag has no grip along the rolling direction, so the link would spin and the robot would stay where it is.
    """
    robot = plant.robot
    wheels = robot.tagged(Wheel)
    if not (wheels and plant.ground and plant.joints):
        return None
    frames = dict(zip(robot.link_names, unit_motions(robot, np.zeros(len(robot.moving))), strict=True))
    for wheel in wheels:
        rigid_group = _welded_to(robot, wheel.link)
        frame = frames[wheel.link]
        axle = frame.rotation @ axis_angle((0, 0, 1), wheel.yaw)[:, 1]
        joints = [joint for joint in robot.moving if rigid_group & {joint.parent, joint.child}]
        only_spins_about_axle = all(
            joint.kind != "prismatic"
            and np.linalg.norm(cross(axle, frames[joint.child].rotation @ joint.axis)) < _PARALLEL
            and np.linalg.norm(cross(axle, frames[joint.child].xyz - frame.point(wheel.xyz))) < 0.1 * wheel.radius
            for joint in joints
        )
        driven = [joint for joint in joints if (joint.mimic.leader if joint.mimic else joint.name) in plant.joints]
        if only_spins_about_axle and driven:
            return (
                f"joint '{driven[0].name}' spins link '{wheel.link}' about the axle of its <wheel>, but that tag is a "
                "passive skate, which no motor can drive. A driven wheel needs a <rolling> constraint, which "
                "Linkwright does not have yet; for now give the link a sphere as its <collision> and use the engine"
            )
    return None


def _welded_to(robot: Robot, link: str) -> set[str]:
    """Return the names of the links that fixed joints join to `link`, including itself."""
    group_root = {robot.links[0].name: robot.links[0].name}
    for joint in robot.joints:
        group_root[joint.child] = group_root[joint.parent] if joint.kind == "fixed" else joint.child
    return {name for name, root in group_root.items() if root == group_root[link]}
