"""From a scenario's `[controller]` table to a `Drive`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.drive import Drive, zero_gait
from linkwright.controllers.external import External
from linkwright.controllers.feedback import Feedback, FeedbackConfig, Sampling
from linkwright.controllers.gait import Gait
from linkwright.controllers.gait_kinds import Fourier, Piecewise, Sine, StepGait, Wave
from linkwright.controllers.paths import Spline, Waypoints
from linkwright.controllers.serpenoid import Serpenoid
from linkwright.controllers.servos import SERVOS, PerJoint, ServoLaw, one_per_joint
from linkwright.controllers.staged import Staged
from linkwright.controllers.user import Python, python_source
from linkwright.controllers.wholebody.controller import WholeBody
from linkwright.core.config import Config, parse
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import Attachments
from linkwright.robots.description import Robot
from linkwright.robots.plant import Plant

KINDS: dict[str, Any] = {
    "step": StepGait,
    "sine": Sine,
    "wave": Wave,
    "fourier": Fourier,
    "piecewise": Piecewise,
    "waypoints": Waypoints,
    "spline": Spline,
    "staged": Staged,
    "serpenoid": Serpenoid,
    "python": Python,
    "external": External,
    "whole-body": WholeBody,
}


class Common(Config):
    """The keys that every kind of controller has."""

    kind: str
    joints: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    drive: str | None = None
    effort_limit: PerJoint = (np.inf,)
    speed_limit: PerJoint = (np.inf,)


def limited(robot: Robot, table: Mapping[str, Any]) -> Robot:
    """The robot, with the controller's limits where they are tighter than its own."""
    common = _part(Common, table)
    names = common.joints or robot.independent
    _check_joints(names, robot)
    efforts, speeds = (
        dict(zip(names, one_per_joint(key, getattr(common, key), len(names)), strict=True))
        for key in ("effort_limit", "speed_limit")
    )
    joints = (
        replace(j, effort=min(j.effort, efforts[j.name]), speed=min(j.speed, speeds[j.name])) if j.name in names else j
        for j in robot.joints
    )
    return replace(robot, joints=tuple(joints))


def tables_of(table: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """The drive, and the classes that share the table's keys: the kind's first."""
    common = _part(Common, table)
    if common.kind not in KINDS:
        raise InputError(f"kind: {unknown('kind', common.kind, KINDS)}")
    kind = KINDS[common.kind]
    drives = [name for entry in kind.drives for name in (SERVOS if entry == "servo" else [entry])]
    if (drive := common.drive or drives[0]) not in drives:
        raise InputError(f"drive: {unknown('drive', drive, drives)}")
    servo = [SERVOS[drive]] if drive in SERVOS else []
    return drive, [kind, *servo, Common, *([Sampling] if servo or issubclass(kind, FeedbackConfig) else [])]


def build_drive(table: Mapping[str, Any], plant: Plant, files: Attachments) -> Drive:
    """Errors name keys relative to the table."""
    drive, parts = tables_of(table)
    known = [key for part in parts for key in part.model_fields]
    for key in sorted(table.keys() - set(known)):
        raise InputError(unknown("key", key, known))
    joints, sampling = _part(Common, table).joints or plant.robot.independent, _part(Sampling, table)
    plant = replace(plant, joints=joints, prescribed=drive == "prescribed")
    source, context = _part(parts[0], table), ControllerContext(plant, 1 / sampling.rate, files)
    gait = zero_gait(len(joints)) if isinstance(source, FeedbackConfig) else source.gait(context)
    begin = source.prepare(context) if isinstance(source, FeedbackConfig) else None
    tracks = begin is None and drive != "torque"
    if servo := _part(SERVOS[drive], table) if drive in SERVOS else None:
        servo.gains(context)
        begin = partial(ServoLaw, servo, context, gait.state, begin)
    elif tracks:
        _check_continuous(gait)
    feedback = begin and Feedback(
        plant, sampling, begin, isinstance(source, FeedbackConfig) and source.changes_contacts
    )
    return Drive(joints, plant.prescribed, gait, feedback, tracks, source, servo, context)


def _part(part: Any, table: Mapping[str, Any]) -> Any:
    return parse(part, {key: value for key, value in table.items() if key in part.model_fields})


def _check_joints(joints: tuple[str, ...], robot: Robot) -> None:
    if not joints:
        raise InputError("the robot has no moving joint; remove the controller")
    for name in joints:
        if name not in robot.joint_names:
            raise InputError(f"joints: {unknown('moving joint', name, robot.independent)}")
        if mimic := robot.moving[robot.joint_index(name)].mimic:
            raise InputError(f"joints: '{name}' mimics '{mimic.leader}'; drive that joint instead")
        if joints.count(name) > 1:
            raise InputError(f"joints: '{name}' is listed twice; remove one")


def _check_continuous(gait: Gait) -> None:
    for piece, following, time in zip(gait.pieces, gait.pieces[1:] + gait.pieces[:1], gait.starts[1:], strict=True):
        if np.isfinite(time) and (jump := np.abs(piece.at(piece.duration) - following.at(0.0)).max()) > 1e-8:
            raise InputError(
                f"pieces: the position jumps by {jump:.3g} at t = {time:.6g} s, which no joint can follow; "
                "make the pieces meet, or set blend"
            )


def read_files(table: Mapping[str, Any], files: Attachments) -> None:
    """Read every file that a controller's table needs into `files`, without building the controller."""
    if table.get("file"):
        files.read(str(table["file"]))
    if isinstance(table.get("function"), str):
        python_source(table["function"], files)
