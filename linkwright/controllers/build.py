"""From a scenario's `[controller]` table to a `Drive`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from linkwright.controllers.drive import Drive, silence
from linkwright.controllers.feedback import Feedback, LawTable, Sampling, Setup
from linkwright.controllers.gait import Gait
from linkwright.controllers.gait_tables import GAITS
from linkwright.controllers.staged import Staged
from linkwright.errors import InputError, unknown
from linkwright.files import Attachments
from linkwright.robots.description import Robot
from linkwright.robots.plant import Plant
from linkwright.schema import Table, parse

KINDS: dict[str, Any] = {**GAITS, "staged": Staged}
_DRIVES = ("prescribed", "torque")


class Common(Table):
    """The keys that every kind of controller has."""

    kind: str
    joints: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    drive: str | None = None


def build_drive(table: Mapping[str, Any], plant: Plant, files: Attachments) -> Drive:
    """Errors name keys relative to the table."""
    common = _part(Common, table)
    joints = common.joints or plant.robot.independent
    _check_joints(joints, plant.robot)
    if common.kind not in KINDS:
        raise InputError(f"kind: {unknown('kind', common.kind, KINDS)}")
    kind = KINDS[common.kind]
    sampled = issubclass(kind, LawTable)
    drives = kind.drives if sampled else _DRIVES
    if (drive := common.drive or drives[0]) not in drives:
        raise InputError(f"drive: {unknown('drive', drive, drives)}")
    known = [key for part in (Common, kind, *[Sampling] * sampled) for key in part.model_fields]
    for key in sorted(table.keys() - set(known)):
        raise InputError(unknown("key", key, known))
    source, plant = _part(kind, table), replace(plant, joints=joints, prescribed=drive == "prescribed")
    if sampled:
        sampling = _part(Sampling, table)
        begin = source.prepare(Setup(plant, 1 / sampling.rate, files))
        return Drive(joints, plant.prescribed, silence(len(joints)), Feedback(plant, sampling, begin))
    gait = source.gait(len(joints))
    if plant.prescribed:
        _check_continuous(gait)
    return Drive(joints, plant.prescribed, gait, tracks=plant.prescribed)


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
