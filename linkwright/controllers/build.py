"""From a scenario's `[controller]` table to a `Drive`."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from linkwright.controllers.drive import Drive
from linkwright.controllers.gait import Gait
from linkwright.controllers.gait_tables import GAITS
from linkwright.errors import InputError, unknown
from linkwright.robots.description import Robot
from linkwright.schema import Table, parse

_DRIVES = ("prescribed", "torque")


class Common(Table):
    """The keys that every kind of controller has."""

    kind: str
    joints: Annotated[tuple[str, ...], Field(min_length=1)]
    drive: str = "prescribed"


def build_drive(table: Mapping[str, Any], robot: Robot) -> Drive:
    """Errors name keys relative to the table."""
    common = parse(Common, {key: value for key, value in table.items() if key in Common.model_fields})
    _check_joints(common.joints, robot)
    if common.kind not in GAITS:
        raise InputError(f"kind: {unknown('kind', common.kind, GAITS)}")
    if common.drive not in _DRIVES:
        raise InputError(f"drive: {unknown('drive', common.drive, _DRIVES)}")
    own = {key: value for key, value in table.items() if key not in Common.model_fields}
    known = [*Common.model_fields, *GAITS[common.kind].model_fields]
    for key in sorted(own.keys() - set(known)):
        raise InputError(unknown("key", key, known))
    gait = parse(GAITS[common.kind], own).gait(len(common.joints))
    if common.drive == "prescribed":
        _check_continuous(gait)
    return Drive(common.joints, common.drive == "prescribed", gait)


def _check_joints(joints: tuple[str, ...], robot: Robot) -> None:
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
