"""Which joint spins a wheel, and the refusal of a `wheel` tag, which is a passive skate, on one that a motor turns."""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import cross
from linkwright.core.errors import InputError
from linkwright.core.rotations import axis_angle
from linkwright.elements import Rolling, Wheel
from linkwright.robots.description import Joint, Robot, leader_name
from linkwright.robots.kinematics import frames_at_zero, rigid_body_roots
from linkwright.robots.plant import Plant

_PARALLEL = 0.02  # the sine of the angle between an axle and a joint's axis; π/2 is often typed as 1.57


def spin_joint(robot: Robot, link: str) -> Joint | None:
    """Return the hinge that carries a link, or carries the links that it is welded to. None if that is no hinge."""
    rigid_group = welded_to(robot, link)
    return next((joint for joint in robot.moving if joint.child in rigid_group and joint.kind != "prismatic"), None)


def with_wheel_axes(robot: Robot) -> Robot:
    """Return the robot with an axis in each `rolling` tag, by default that of its link's joint, and none for a ball.

    Raises:
        InputError: A wheel that is no ball has neither an axis nor a hinge.
    """
    if not robot.tagged(Rolling):
        return robot
    frames = frames_at_zero(robot)

    def axis_of(wheel: Rolling) -> tuple[float, ...] | None:
        if wheel.crown == wheel.radius:
            return None
        if wheel.axis:
            return wheel.axis
        joint = spin_joint(robot, wheel.link)
        if joint is None:
            raise InputError(
                f"<rolling> on link '{wheel.link}': axis: no hinge spins this link, so its axle is not known; "
                'give it, such as axis="0 1 0", or make the wheel a ball by setting crown to its radius'
            )
        if joint.child == wheel.link:
            return tuple(joint.axis.tolist())
        return tuple((frames[joint.child].rotation @ joint.axis @ frames[wheel.link].rotation).tolist())

    tags = [tag.model_copy(update={"axis": axis_of(tag)}) if isinstance(tag, Rolling) else tag for tag in robot.tags]
    notes = [
        f"the rolling wheel on link '{wheel.link}' is rigid, with a friction of {wheel.friction:g}; whatever else the "
        "link's <contact> says is left out"
        for wheel in robot.tagged(Rolling)
        if set(robot.links[robot.link_index(wheel.link)].contact) - {("lateral_friction", wheel.friction)}
    ]
    return replace(robot, tags=tuple(tags), notes=(*robot.notes, *notes))


def driven_wheel(plant: Plant) -> str | None:
    """Return the reason to refuse a robot whose drive spins a link about the axle of its own `wheel` tag, or None.

    The tag has no grip along the rolling direction, so the link would spin and the robot would stay where it is.
    """
    robot = plant.robot
    wheels = robot.tagged(Wheel)
    if not (wheels and plant.ground and plant.joints):
        return None
    frames = frames_at_zero(robot)
    for wheel in wheels:
        rigid_group = welded_to(robot, wheel.link)
        frame = frames[wheel.link]
        axle = frame.rotation @ axis_angle((0, 0, 1), wheel.yaw)[:, 1]
        joints = [joint for joint in robot.moving if rigid_group & {joint.parent, joint.child}]
        only_spins_about_axle = all(
            joint.kind != "prismatic"
            and np.linalg.norm(cross(axle, frames[joint.child].rotation @ joint.axis)) < _PARALLEL
            and np.linalg.norm(cross(axle, frames[joint.child].xyz - frame.point(wheel.xyz))) < 0.1 * wheel.radius
            for joint in joints
        )
        driven = [joint for joint in joints if leader_name(joint) in plant.joints]
        if only_spins_about_axle and driven:
            return (
                f"joint '{driven[0].name}' spins link '{wheel.link}' about the axle of its <wheel>, but that tag is a "
                "passive skate, which no motor can drive. Replace it with a <rolling> tag: "
                f'<rolling link="{wheel.link}" radius="{wheel.radius:g}"/>'
            )
    return None


def welded_to(robot: Robot, link: str) -> set[str]:
    """Return the names of the links that fixed joints join to `link`, including itself."""
    roots = rigid_body_roots(robot)
    return {name for name, root in roots.items() if root == roots[link]}
