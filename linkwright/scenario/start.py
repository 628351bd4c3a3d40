"""Where a scenario begins: joints on their gait, loops closed, and the robot on the ground."""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.drive import Drive
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, unknown
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy
from linkwright.elements import Loop, Support
from linkwright.robots.description import Robot
from linkwright.robots.ground import TOUCHING, clearance, support_gaps
from linkwright.robots.kinematics import RobotState
from linkwright.robots.loops import LoopClosure
from linkwright.robots.scale import typical_length
from linkwright.scenario.settings import Settings, StartConfig


def guessed_shape(start: StartConfig, robot: Robot, drive: Drive) -> Array:
    """The independent joints as the scenario gives them, before any loop is closed."""
    given = dict(zip(drive.joints, drive.gait.state(0.0)[0], strict=True)) if drive.starts_on_gait else {}
    joints, given = [robot.moving[index] for index in robot.independent_indices], given | start.joints
    return np.array([given.get(joint.name, np.clip(0.0, joint.lower, joint.upper)) for joint in joints])


def _joints(start: StartConfig, robot: Robot, drive: Drive) -> tuple[Array, Array]:
    for key in ("joints", "joint_speeds", "hold"):
        for name in getattr(start, key):
            if name not in robot.independent:
                raise InputError(f"start.{key}: {unknown('independent joint', name, robot.independent)}")
            if drive.prescribed and drive.tracks and name in drive.joints and key != "hold":
                raise InputError(f"start.{key}.{name}: a prescribed joint starts on its gait; remove this key")
    shape, index = guessed_shape(start, robot, drive), robot.independent.index
    tracked = zip(drive.joints, drive.gait.state(0.0)[1], strict=True) if drive.tracks and not drive.prescribed else ()
    moving = {name: speed for name, speed in tracked if name not in start.joints} | start.joint_speeds
    speeds = np.array([moving.get(name, 0.0) for name in robot.independent])
    placed = {*start.joints, *(drive.joints if drive.starts_on_gait else ())}
    if robot.tagged(Loop):
        closure = LoopClosure(robot)
        try:
            shape = closure.close(shape, sorted(map(index, {*start.hold, *placed.intersection(drive.joints)})))
            speeds = closure.speeds(shape, speeds, list(map(index, moving)))
        except InputError as error:
            raise InputError(f"start: {error}") from None
        placed = set(robot.independent)
    positions = robot.gearing[0] @ shape + robot.gearing[1]
    for joint, position in zip(robot.moving, positions, strict=True):
        if joint.name in placed and not joint.lower <= position <= joint.upper:
            raise InputError(
                f"start: joint '{joint.name}' begins at {position:.6g}, outside its limits "
                f"[{joint.lower:.6g}, {joint.upper:.6g}]; move the start or the gait inside them"
            )
    return positions, robot.gearing[0] @ speeds


def starting_posture(settings: Settings, robot: Robot, drive: Drive) -> RobotState:
    start, world = settings.start, settings.world
    if world.base == "fixed" and any((*start.velocity, *start.angular_velocity)):
        raise InputError('start: a fixed base has no velocity; remove it, or set world.base = "free"')
    positions, speeds = _joints(start, robot, drive)

    def posture(height: float) -> RobotState:
        root: list[ArrayLike] = [(*start.xyz[:2], height), from_rpy(start.rpy), start.velocity, start.angular_velocity]
        return RobotState(Frame(*map(frozen, root)), frozen(positions), frozen(speeds))

    supports = robot.tagged(Support) if world.ground else ()
    if len(start.xyz) == 2:
        rests = world.ground and (world.base == "free" or supports)
        return posture(0.0 - (clearance(robot, posture(0.0).frames(robot)) or 0.0) if rests else 0.0)
    frames = posture(start.xyz[2]).frames(robot)
    for support in supports:
        if (gap := support_gaps(robot, frames, support).min()) < -TOUCHING * max(typical_length(robot), 0.5):
            raise InputError(
                f"start.xyz: the support on link '{support.link}' begins {-gap:.3g} m below the ground; "
                "raise z, or give only [x, y] to rest the robot on the ground"
            )
    return posture(start.xyz[2])
