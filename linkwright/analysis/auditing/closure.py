"""Whether a run kept the constraints on its positions: loops, mimic joints and joint limits.

An engine that ignored one of these would record no force for it, and so leave no residual.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.moving_bodies import MovingBody
from linkwright.core.arrays import Array
from linkwright.elements import Loop
from linkwright.robots.description import position_unit
from linkwright.robots.loops import gaps
from linkwright.robots.scale import joint_scales


class Violation(NamedTuple):
    """The most by which one constraint was missed."""

    share: float
    """In radians, or as a fraction of the robot's size."""
    text: str


def violations(body: MovingBody) -> Iterator[Violation]:
    """Yield the worst violation of each constraint. A joint that starts beyond a limit may stay where it started."""
    robot, positions = body.robot, body.states.positions
    gearing, offsets = robot.gearing
    following = positions[:, robot.independent_indices] @ gearing.T + offsets
    for joint, scale, position, wanted in zip(
        robot.moving, joint_scales(robot, body.size), positions.T, following.T, strict=True
    ):
        units = position_unit(joint)
        lower, upper = min(joint.lower, position[0]), max(joint.upper, position[0])
        yield _worst(
            body, position - position.clip(lower, upper), scale, f"joint '{joint.name}' passed its limit", units
        )
        yield _worst(body, position - wanted, scale, f"joint '{joint.name}' left the joint that it mimics", units)
    if loops := robot.tagged(Loop):
        opened = np.concatenate([gaps(robot, batch.frames) for batch in body.batches()])
        for loop, gap in zip(loops, opened.T, strict=True):
            yield _worst(body, gap, body.size, f"the loop on link '{loop.link}' came open", "m")


def _worst(body: MovingBody, errors: Array, scale: float, what: str, units: str) -> Violation:
    sample = int(np.abs(errors).argmax())
    error = abs(float(errors[sample]))
    return Violation(error / scale, f"{what} by {error:.2g} {units} at t = {body.time[sample]:.4g} s")
