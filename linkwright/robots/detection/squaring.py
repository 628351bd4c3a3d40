"""Taking rounding errors out of the joints that carry wheels.

With 1.57 for π/2, two wheels of one axle point in slightly different directions, and exact rolling would lock them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import axis_angle
from linkwright.robots.description import Joint, Robot
from linkwright.robots.detection.bodies import ROUNDING, UP, rest_frames
from linkwright.robots.detection.search import FoundWheel
from linkwright.robots.ground import lowest_point

ROUND_OFF = 5e-16
"""An error below this, in rad or as a fraction of a length, is that of floating-point numbers, and is left."""


def with_equal_radii(wheels: Sequence[FoundWheel]) -> list[FoundWheel]:
    """Give one size to the wheels measured from meshes that differ only by rounding. Typed radii are kept."""
    sizes: list[dict[str, float]] = []
    equalised = []
    for wheel in wheels:
        tag = wheel.tag
        if wheel.tread.piece.shape.kind == "mesh":
            sizes.append({"radius": tag.radius, "crown": tag.crown})
            radius = next(size["radius"] for size in sizes if abs(size["radius"] - tag.radius) < ROUNDING * tag.radius)
            tag = tag.model_copy(update={"radius": radius, "crown": radius if tag.axis is None else tag.crown})
        equalised.append(wheel._replace(tag=tag))
    return equalised


def squared(robot: Robot, wheels: Sequence[FoundWheel]) -> Robot:
    """Return the robot with the joints from the root to its wheels turned and moved by at most a rounding error.

    Axes become exactly level, vertical, parallel or square, wheels get onto one axle line, and axles to one ground.
    """
    robot = _with_square_axes(robot, wheels)
    axles: list[list[FoundWheel]] = []
    for wheel in wheels:
        for axle in axles:
            if (shift := _shift_onto_axle(robot, wheel, axle[0])) is not None:
                robot = moved(robot, wheel, shift)
                axle.append(wheel)
                break
        else:
            axles.append([wheel])
    for number, axle in enumerate(axles):
        frames = rest_frames(robot)
        *earlier, own = (lowest_point(each[0].tag, frames[each[0].tag.link]) for each in axles[: number + 1])
        rises = [
            other[2] - own[2] for other in earlier if abs(other[2] - own[2]) < ROUNDING * np.hypot(*(other - own)[:2])
        ]
        if rises:
            for wheel in {wheel.body: wheel for wheel in axle}.values():
                robot = moved(robot, wheel, rises[0] * UP)
    return robot


def moved(robot: Robot, wheel: FoundWheel, shift: Array) -> Robot:
    """Return the robot with a wheel's joint moved by a vector in the root's frame."""
    if np.linalg.norm(shift) < ROUND_OFF * (np.linalg.norm(wheel.tread.centre) + wheel.tag.radius):
        return robot
    joint = _joint_to(robot, wheel.body.links[0])
    return _with_joint(robot, replace(joint, xyz=joint.xyz + shift @ rest_frames(robot)[joint.parent].rotation))


def _with_square_axes(robot: Robot, wheels: Sequence[FoundWheel]) -> Robot:
    """Turn each joint that carries a wheel, with all that is below it, from the root outwards."""
    carried = {body.links[0] for wheel in wheels for body in wheel.body.chain() if body.joint}
    spans = [second.tread.centre - first.tread.centre for first, second in combinations(wheels, 2)]
    headings_between_wheels = [float(np.arctan2(span[1], span[0])) for span in spans]
    headings = [0.0]
    for link in filter(carried.__contains__, robot.link_names):
        frames = rest_frames(robot)
        joint = _joint_to(robot, link)
        axis = frames[link].rotation @ joint.axis
        if np.hypot(*axis[:2]) < ROUNDING:
            wanted = np.sign(axis[2]) * UP
        else:
            heading = _nearest_square(float(np.arctan2(axis[1], axis[0])), [*headings, *headings_between_wheels])
            headings.append(heading)
            rise = axis[2] if abs(axis[2]) > ROUNDING else 0.0
            wanted = np.sqrt(1 - rise**2) * np.array([np.cos(heading), np.sin(heading), 0.0]) + rise * UP
        turn = cross(axis, wanted) @ frames[joint.parent].rotation
        sine = np.linalg.norm(turn)
        if sine > ROUND_OFF:
            robot = _with_joint(
                robot, replace(joint, rotation=axis_angle(turn / sine, np.arcsin(sine)) @ joint.rotation)
            )
    return robot


def _nearest_square(heading: float, references: Sequence[float]) -> float:
    """Return the heading made parallel or square to the first reference that it is within rounding of, if any."""
    for reference in references:
        square = reference + round((heading - reference) / (np.pi / 2)) * np.pi / 2
        if abs(square - heading) < ROUNDING:
            return square
    return heading


def _shift_onto_axle(robot: Robot, wheel: FoundWheel, other: FoundWheel) -> Array | None:
    """Return the shift that puts a wheel on the axle line of another, or None if it is not within rounding of it."""
    frames = rest_frames(robot)
    axis, other_axis = (
        frames[each.body.links[0]].rotation @ _joint_to(robot, each.body.links[0]).axis for each in (wheel, other)
    )
    span = frames[other.tag.link].point(other.tag.xyz) - frames[wheel.tag.link].point(wheel.tag.xyz)
    shift = span - (span @ axis) * axis
    is_near = np.linalg.norm(shift) < ROUNDING * np.linalg.norm(span)
    return shift if is_near and np.linalg.norm(cross(axis, other_axis)) < ROUNDING else None


def _joint_to(robot: Robot, link: str) -> Joint:
    return robot.joints[robot.link_index(link) - 1]


def _with_joint(robot: Robot, joint: Joint) -> Robot:
    return replace(robot, joints=tuple(joint if other.name == joint.name else other for other in robot.joints))
