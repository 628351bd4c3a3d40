"""Taking rounding errors out of the joints that carry wheels.

With 1.57 for π/2, two wheels of one axle point in slightly different directions, and exact rolling would lock them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle
from linkwright.robots.description import Joint, Robot
from linkwright.robots.detection.bodies import ROUNDING, UP, rest_frames
from linkwright.robots.detection.search import FoundWheel
from linkwright.robots.ground import lowest_point

_ROUND_OFF = 5e-16  # rad, or a fraction of a length; an error below this is that of floating-point numbers


class _Place(NamedTuple):
    """Where a wheel is, in the root's frame."""

    centre: Array
    axis: Array
    bottom: float


def with_equal_radii(wheels: Sequence[FoundWheel]) -> list[FoundWheel]:
    """Give one radius to the wheels measured from meshes that differ only by rounding. Typed radii are kept."""
    radii: list[float] = []
    equalised = []
    for wheel in wheels:
        tag = wheel.tag
        if wheel.tread.piece.shape.kind == "mesh":
            radii.append(tag.radius)
            radius = next(radius for radius in radii if abs(radius - tag.radius) < ROUNDING * tag.radius)
            tag = tag.model_copy(update={"radius": radius, "crown": radius if tag.axis is None else tag.crown})
        equalised.append(wheel._replace(tag=tag))
    return equalised


def squared(robot: Robot, wheels: Sequence[FoundWheel]) -> Robot:
    """Return the robot with the joints from the root to its wheels turned and moved by at most a rounding error.

    Axes become exactly level, vertical, parallel or square, wheels get onto one axle line, and axles to one ground.
    """
    robot = _with_square_axes(robot, wheels)
    frames = rest_frames(robot)
    hinges = {wheel.body: wheel for wheel in wheels}  # the wheels of a solid axle move together
    placed: list[_Place] = []
    for body, wheel in hinges.items():
        frame = frames[wheel.tag.link]
        axis = frames[body.links[0]].rotation @ _joint_to(robot, body.links[0]).axis
        place = _Place(frame.point(wheel.tag.xyz), axis, lowest_point(wheel.tag, frame)[2])
        shift = _shift_into_line(place, placed)
        placed.append(_Place(place.centre + shift, axis, place.bottom + shift[2]))
        robot = moved(robot, wheel, shift, frames)
    return robot


def moved(robot: Robot, wheel: FoundWheel, shift: Array, frames: dict[str, Frame]) -> Robot:
    """Return the robot with a wheel's joint moved by a vector in the root's frame. `frames` are from `rest_frames`."""
    if np.linalg.norm(shift) < _ROUND_OFF * (np.linalg.norm(wheel.tread.centre) + wheel.tag.radius):
        return robot
    joint = _joint_to(robot, wheel.body.links[0])
    return _with_joint(robot, replace(joint, xyz=joint.xyz + shift @ frames[joint.parent].rotation))


def _with_square_axes(robot: Robot, wheels: Sequence[FoundWheel]) -> Robot:
    """Turn each joint that carries a wheel, with all that is below it, from the root outwards."""
    carried = {body.links[0] for wheel in wheels for body in wheel.body.chain() if body.joint}
    spans = [second.tread.centre - first.tread.centre for first, second in combinations(wheels, 2)]
    headings_between_wheels = [float(np.arctan2(span[1], span[0])) for span in spans]
    headings = [0.0]
    frames = rest_frames(robot)
    for link in [link for link in robot.link_names if link in carried]:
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
        if sine > _ROUND_OFF:
            robot = _with_joint(
                robot, replace(joint, rotation=axis_angle(turn / sine, np.arcsin(sine)) @ joint.rotation)
            )
            frames = rest_frames(robot)
    return robot


def _nearest_square(heading: float, references: Sequence[float]) -> float:
    """Return the heading made parallel or square to the first reference that it is within rounding of, if any."""
    for reference in references:
        square = reference + round((heading - reference) / (np.pi / 2)) * np.pi / 2
        if abs(square - heading) < ROUNDING:
            return square
    return heading


def _shift_into_line(place: _Place, others: Sequence[_Place]) -> Array:
    """Return the shift of a wheel onto another's axle line, or else to its ground, if either is within rounding."""
    spans = [other.centre - place.centre for other in others]
    for other, span in zip(others, spans, strict=True):
        shift = span - (span @ place.axis) * place.axis
        is_parallel = np.linalg.norm(cross(place.axis, other.axis)) < ROUNDING
        if is_parallel and np.linalg.norm(shift) < ROUNDING * np.linalg.norm(span):
            return shift
    for other, span in zip(others, spans, strict=True):
        if abs(other.bottom - place.bottom) < ROUNDING * np.hypot(*span[:2]):
            return (other.bottom - place.bottom) * UP
    return np.zeros(3)


def _joint_to(robot: Robot, link: str) -> Joint:
    return robot.joints[robot.link_index(link) - 1]


def _with_joint(robot: Robot, joint: Joint) -> Robot:
    return replace(robot, joints=tuple(joint if other.name == joint.name else other for other in robot.joints))
