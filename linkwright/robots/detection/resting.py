"""The plane on which a rigid robot comes to rest, given its possible supports."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.optimize import nnls

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along
from linkwright.elements import Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.detection.bodies import ROUNDING, UP, rest_frames
from linkwright.robots.ground import lowest_point
from linkwright.robots.standing import MAX_TILT

_MAX_TILT_ONTO_CASTER = 0.1  # rad; a robot that has to lean further to reach a shape is a balancer
_NARROWEST = 0.5  # radii of the largest wheel; supports closer to one line than this do not hold a robot up
_ITERATIONS = 20


def resting_gaps(robot: Robot, supports: Sequence[Support]) -> tuple[Array, Array] | None:
    """Return each support's height above the ground once the robot is set down, and that ground's normal.

    The robot rests on three supports with none below them, and on those under its centre of mass if it has a choice.
    None means that there are no such three, as for a balancer or a bicycle.
    """
    frames = rest_frames(robot)
    size = max(support.radius for support in supports if isinstance(support, Rolling))
    points = _contacts(supports, frames, UP)
    centre = _centre_of_mass(robot, frames)
    choices = []
    for trio in combinations(range(len(supports)), 3):
        corners = points[list(trio)]
        normal = cross(corners[1] - corners[0], corners[2] - corners[0])
        longest_side = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).max()
        if abs(normal[2]) <= _NARROWEST * size * longest_side:
            continue
        normal = _normal(corners)
        tilt = np.hypot(*normal[:2])
        on_wheels = all(isinstance(supports[index], Rolling) for index in trio)
        none_below = ((points - corners[0]) @ normal).min() > -ROUNDING * size
        if none_below and tilt < (MAX_TILT if on_wheels else _MAX_TILT_ONTO_CASTER):
            depth = (centre - corners[0]) @ normal / normal[2]  # of the plane, below the centre of mass
            choices.append((round(depth / size, 9), not on_wheels, tilt, trio))
    if not choices:
        return None
    # The level ground is preferred to one that only rounding tilts.
    level = [choice for choice in choices if choice[2] < 1e-12 and choice[0] < min(choices)[0] + ROUNDING]
    resting = list(min(level or choices)[-1])
    for _ in range(_ITERATIONS):  # a tilt moves the point on which each support stands
        normal = _normal(points[resting])
        points = _contacts(supports, frames, normal)
    return (points - points[resting[0]]) @ normal, normal


def is_carried_by(robot: Robot, supports: Sequence[Support]) -> bool:
    """Return whether the centre of mass is over the supports, or would be if the robot leant by up to `MAX_TILT`."""
    frames = rest_frames(robot)
    offsets = _contacts(supports, frames, UP) - _centre_of_mass(robot, frames)
    height = max(-offsets[:, 2].min(), *(support.radius for support in supports))
    # The nearest point of the contacts' convex hull, with a heavy row that makes the weights add up to one
    rows = np.vstack([offsets[:, :2].T / height, np.full(len(offsets), 1e4)])
    return bool(nnls(rows, np.array([0.0, 0.0, 1e4]))[1] < np.tan(MAX_TILT))


def _normal(corners: Array) -> Array:
    normal = cross(corners[1] - corners[0], corners[2] - corners[0])
    return normal / np.copysign(np.linalg.norm(normal), normal[2])


def _contacts(supports: Sequence[Support], frames: dict[str, Frame], normal: Array) -> Array:
    """Return the point at which each support would touch a ground with this normal, in the root's frame."""
    axes = np.roll(frame_along(normal), -1, axis=1)  # its z axis is the normal
    points = []
    for support in supports:
        frame = frames[support.link]
        points.append(
            axes @ lowest_point(support, replace(frame, xyz=frame.xyz @ axes, rotation=axes.T @ frame.rotation))
        )
    return np.array(points)


def _centre_of_mass(robot: Robot, frames: dict[str, Frame]) -> Array:
    """Return the centre of mass in the root's frame or, for a robot without mass, the mean of its links' origins."""
    masses = [link.mass for link in robot.links] if robot.mass else None
    return np.average([frames[link.name].point(link.com) for link in robot.links], axis=0, weights=masses)
