"""A scenario with its robot loaded, its controller built and its start worked out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.build import build_drive
from linkwright.controllers.drive import PASSIVE, Drive
from linkwright.errors import InputError, unknown
from linkwright.files import Attachments
from linkwright.robots.description import Robot
from linkwright.robots.ground import TOUCHING, clearance, support_gaps
from linkwright.robots.inertia import check_inertia
from linkwright.robots.kinematics import Frame, Posture
from linkwright.robots.plant import Plant
from linkwright.robots.rotations import from_rpy, frozen
from linkwright.robots.tags import Support
from linkwright.scenario.settings import Settings


@dataclass(frozen=True, eq=False)
class Scenario:
    """Immutable. Get one from `load`."""

    name: str
    settings: Settings
    robot: Robot
    engine_robot: Robot
    """The same as `robot` unless `engine.parameters` is set."""
    drive: Drive
    start: Posture
    """Its velocities are those before the impulse that starts the gait."""
    files: Mapping[str, str]
    """The text of the files that the controller reads."""

    @property
    def duration(self) -> float:
        return self.settings.duration

    @property
    def free_base(self) -> bool:
        return self.settings.world.base == "free"

    @property
    def plant(self) -> Plant:
        return replace(_plant(self.settings, self.robot), joints=self.drive.joints, prescribed=self.drive.prescribed)

    @property
    def supports(self) -> tuple[Support, ...]:
        """The wheels and other supports, which act only if there is a ground."""
        return self.robot.tagged(Support) if self.settings.world.ground else ()

    @property
    def prescribed(self) -> tuple[str, ...]:
        return self.drive.joints if self.drive.prescribed else ()


def require_scenario(given: object) -> Scenario:
    if not isinstance(given, Scenario):
        raise InputError(f"{given!r} is not a scenario; get one from linkwright.load")
    return given


def resolve(name: str, settings: Settings, robot: Robot, engine_robot: Robot, files: Attachments) -> Scenario:
    """Check the settings against the robot. Errors name the key."""
    try:
        table = settings.controller
        drive = PASSIVE if table is None else build_drive(table, _plant(settings, robot), files)
    except InputError as error:
        raise InputError(f"controller: {error}") from None
    for index, load in enumerate(settings.loads):
        if load.link not in robot.link_names:
            raise InputError(f"loads.{index}.link: {unknown('link', load.link, robot.link_names)}")
    if _layout(engine_robot) != _layout(robot):
        raise InputError("engine.parameters: these change the links, joints or tags; move them to `parameters`")
    start = _start(settings, robot, drive)
    for model in {robot, engine_robot}:
        check_inertia(model, start.positions, settings.world.base == "free")
    return Scenario(name, settings, robot, engine_robot, drive, start, files.texts)


def _plant(settings: Settings, robot: Robot) -> Plant:
    world = settings.world
    return Plant(robot, world.base == "free", world.ground, world.gravity, settings.loads, settings.start.rpy[:2])


def _layout(robot: Robot) -> object:
    return robot.link_names, robot.joint_names, [type(tag) for tag in robot.tags]


def _start(settings: Settings, robot: Robot, drive: Drive) -> Posture:
    start, world = settings.start, settings.world
    for key in ("joints", "joint_speeds"):
        for name in getattr(start, key):
            if name not in robot.independent:
                raise InputError(f"start.{key}: {unknown('independent joint', name, robot.independent)}")
            if drive.prescribed and drive.tracks and name in drive.joints:
                raise InputError(f"start.{key}.{name}: a prescribed joint starts on its gait; remove this key")
    if world.base == "fixed" and any((*start.velocity, *start.angular_velocity)):
        raise InputError('start: a fixed base has no velocity; remove it, or set world.base = "free"')
    given = dict(start.joints)
    if drive.tracks:
        given |= zip(drive.joints, drive.gait.state(0.0)[0], strict=True)
    gearing, offset = robot.gearing
    joints = [robot.moving[robot.joint_index(name)] for name in robot.independent]
    positions = gearing @ [given.get(j.name, np.clip(0.0, j.lower, j.upper)) for j in joints] + offset
    speeds = gearing @ [start.joint_speeds.get(name, 0.0) for name in robot.independent]
    for joint, position in zip(robot.moving, positions, strict=True):
        if joint.name in given and not joint.lower <= position <= joint.upper:
            raise InputError(
                f"start: joint '{joint.name}' begins at {position:.6g}, outside its limits "
                f"[{joint.lower:.6g}, {joint.upper:.6g}]; move the start or the gait inside them"
            )

    def posture(height: float) -> Posture:
        root: list[ArrayLike] = [(*start.xyz[:2], height), from_rpy(start.rpy), start.velocity, start.angular_velocity]
        return Posture(Frame(*map(frozen, root)), frozen(positions), frozen(speeds))

    supports = robot.tagged(Support) if world.ground else ()
    if len(start.xyz) == 2:
        rests = world.ground and (world.base == "free" or supports)
        return posture(0.0 - (clearance(robot, posture(0.0).frames(robot)) or 0.0) if rests else 0.0)
    frames = posture(start.xyz[2]).frames(robot)
    for support in supports:
        if (gap := support_gaps(robot, frames, support).min()) < -TOUCHING:
            raise InputError(
                f"start.xyz: the support on link '{support.link}' begins {-gap:.3g} m below the ground; "
                "raise z, or give only [x, y] to rest the robot on the ground"
            )
    return posture(start.xyz[2])
