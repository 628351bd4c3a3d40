"""The `[actuators.JOINT]` tables."""

from collections.abc import Mapping
from dataclasses import replace

from linkwright.controllers.drive import Drive
from linkwright.core.errors import InputError, errors_about, unknown
from linkwright.robots.actuator import IDEAL, Actuator
from linkwright.robots.description import Robot, moving_joint
from linkwright.robots.findings import some_of


def with_actuators(robot: Robot, actuators: Mapping[str, Actuator]) -> Robot:
    """Return the robot with these actuators, whose keys replace those of its tags. An error names the wrong key."""
    if not actuators:
        return robot
    merged = dict(robot.actuators)
    for name, actuator in actuators.items():
        if name not in robot.joint_names:
            raise InputError(f"actuators: {unknown('moving joint', name, robot.independent)}")
        if mimic := moving_joint(robot, name).mimic:
            raise InputError(f"actuators.{name}: this joint mimics '{mimic.leader}'; give that one the actuator")
        with errors_about(f"actuators.{name}"):
            merged[name] = merged.get(name, IDEAL).updated(actuator)
    return replace(robot, _actuators=tuple((name, merged[name]) for name in robot.joint_names if name in merged))


def actuator_notes(robot: Robot, drive: Drive) -> list[str]:
    """Say what the robot's actuators leave out under this drive."""
    idle = [
        f"'{name}'"
        for name, actuator in robot.actuators.items()
        if drive.joints and name not in drive.joints and (actuator.line or actuator.lag or actuator.has_losses)
    ]
    if not idle:
        return []
    return [f"the controller does not drive {some_of(idle)}, so the motor there is disconnected and only adds inertia"]


def check_actuators(robot: Robot, drive: Drive) -> None:
    """Refuse an actuator that does not fit its joint's drive."""
    for name, actuator in robot.actuators.items():
        for key in ("lag", "backlash"):
            if name in drive.prescribed and getattr(actuator, key):
                raise InputError(
                    f"actuators.{name}.{key}: a prescribed or velocity drive dictates the joint's motion, which "
                    'leaves no room for this; remove it, or give the joint a servo such as controller.drive = "pid"'
                )
