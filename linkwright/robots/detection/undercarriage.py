"""A robot's wheels and casters, found and made to stand on one ground."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkwright.elements import Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.detection.bodies import ROUNDING, rest_frames
from linkwright.robots.detection.casters import FoundCaster, possible_casters
from linkwright.robots.detection.resting import is_carried_by, resting_gaps
from linkwright.robots.detection.search import FoundWheel, find_wheels
from linkwright.robots.detection.squaring import moved, squared, with_equal_radii
from linkwright.robots.findings import Findings

_NOTED_SHIFT = 1e-12  # radii of the largest wheel
_CASTER_LIKE = 0.25  # radii of the largest wheel; a shape that stays higher is not worth a note


class Undercarriage(NamedTuple):
    """What a robot stands on, apart from the tags that it has already."""

    robot: Robot
    """The robot with rounding errors taken out of its joints, and without the new tags."""
    wheels: list[FoundWheel]
    casters: list[FoundCaster]


def find_undercarriage(robot: Robot, slippery: Collection[str], findings: Findings) -> Undercarriage:
    """Find a robot's wheels and casters, and note those that are passed over. `slippery` links are never wheels."""
    nothing = Undercarriage(robot, [], [])
    wheels = with_equal_radii(find_wheels(robot, slippery, findings))
    rolling = [*robot.tagged(Rolling), *(wheel.tag for wheel in wheels)]
    if not rolling:
        return nothing
    robot = squared(robot, wheels)
    casters = possible_casters(robot, rolling)
    remarks = Findings()
    found = _set_down(Undercarriage(robot, wheels, casters), remarks)
    supports = _supports(found)
    # The round end of an arm can touch the ground too. Two wheels at the very bottom are proof enough of a vehicle.
    has_wheel = any(isinstance(support, Rolling) for support in supports)
    if not (has_wheel and (sum(wheel.is_lowest for wheel in wheels) > 1 or is_carried_by(robot, supports))):
        cause = "the robot cannot stand on it" if has_wheel else "smaller shapes beside it keep it off the ground"
        for wheel in wheels:
            findings.note(f"took {{places}} for no wheel, since {cause}", f"'{wheel.tag.link}'")
        return nothing
    for note in remarks.notes:
        findings.note(note)
    return found


def _supports(found: Undercarriage) -> list[Support]:
    """Return the new wheels, the new casters, and then the supports that the robot had."""
    wheels = [wheel.tag for wheel in found.wheels]
    return [*wheels, *(caster.tag for caster in found.casters), *found.robot.tagged(Support)]


def _set_down(found: Undercarriage, findings: Findings) -> Undercarriage:
    """Keep the wheels and casters that the robot rests on, and close the gaps under them that are due to rounding."""
    robot = found.robot
    supports = _supports(found)
    rest = resting_gaps(robot, supports)
    if rest is None:
        if not robot.tagged(Support):
            findings.note(
                "found no caster beside the wheels, so the robot has to balance on them, or tips onto a collision "
                "shape; if it has a caster that is no shape of its own, add a <caster> tag"
            )
        return found._replace(casters=[])
    gaps, normal = rest
    size = max(support.radius for support in supports if isinstance(support, Rolling))
    lifted = "left {places} as a collision shape, since the robot rests on its other supports"

    frames = rest_frames(robot)
    has_suspension = _has_suspension(found.wheels)
    wheels: list[FoundWheel] = []
    for wheel, gap in zip(found.wheels, gaps, strict=False):
        is_first_of_body = all(other.body is not wheel.body for other in wheels)
        if has_suspension or gap < ROUNDING * size:
            if is_first_of_body and _NOTED_SHIFT * size < abs(gap) < ROUNDING * size:
                robot = moved(robot, wheel, -gap * normal, frames)
            wheels.append(wheel)
        else:
            findings.note(lifted, f"'{wheel.tag.link}' ({gap:.3g} m above the ground)")

    casters = []
    for caster, gap in zip(found.casters, gaps[len(found.wheels) :], strict=False):
        tag = caster.tag
        if gap >= ROUNDING * size:
            if gap < _CASTER_LIKE * size:
                findings.note(lifted, f"'{tag.link}' ({gap:.3g} m above the ground)")
            continue
        if abs(gap) > _NOTED_SHIFT * size:
            xyz = np.array(tag.xyz) - gap * normal @ frames[tag.link].rotation
            tag = tag.model_copy(update={"xyz": tuple(xyz.tolist())})
            findings.note("moved the caster of {places} onto the ground", f"'{tag.link}' (by {abs(gap):.2g} m)")
        casters.append(caster._replace(tag=tag))
    return Undercarriage(robot, wheels, casters)


def _has_suspension(wheels: list[FoundWheel]) -> bool:
    """Return whether joints can raise or lower one wheel against another, so that the pose decides which touch."""
    carriers = [set(wheel.body.chain()[1:]) for wheel in wheels]
    return any(not carrier.swivels for first, second in pairwise(carriers) for carrier in first ^ second)
