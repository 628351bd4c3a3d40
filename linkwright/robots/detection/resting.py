"""The plane on which a rigid robot comes to rest, given its possible supports."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame, in_axes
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
    is_wheel = np.array([isinstance(support, Rolling) for support in supports])
    trios = np.array(list(combinations(range(len(supports)), 3)), dtype=int).reshape(-1, 3)
    corners = points[trios]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    longest_sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    is_wide = np.abs(areas[:, 2]) > _NARROWEST * size * longest_sides
    trios = trios[is_wide]
    gradients = areas[is_wide] / areas[is_wide, 2:]  # of the height above each trio's plane
    levels = np.sum(gradients * points[trios[:, 0]], axis=1)
    slopes = np.hypot(gradients[:, 0], gradients[:, 1])
    wheel_counts = is_wheel[trios].sum(axis=1)
    can_rest = slopes < np.where(wheel_counts == 3, MAX_TILT, _MAX_TILT_ONTO_CASTER)
    for point in points:
        can_rest &= gradients @ point - levels > -ROUNDING * size
    if not can_rest.any():
        return None
    # The centre of mass gets as low as it can. Where only rounding would decide, the wheels and a level ground win.
    heights = np.where(can_rest, gradients @ centre - levels, np.inf)
    lowest = np.flatnonzero(heights < heights.min() + ROUNDING * size)
    resting = trios[min(lowest, key=lambda index: (-wheel_counts[index], slopes[index]))]
    for _ in range(_ITERATIONS):  # a tilt moves the point on which each support stands
        normal = _normal(points[resting])
        points = _contacts(supports, frames, normal)
    return (points - points[resting[0]]) @ normal, normal


def is_carried_by(robot: Robot, supports: Sequence[Support]) -> bool:
    """Return whether the centre of mass is over the supports, or would be if the robot leant by up to `MAX_TILT`."""
    from scipy.optimize import nnls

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
    return np.array([axes @ lowest_point(support, in_axes(frames[support.link], axes)) for support in supports])


def _centre_of_mass(robot: Robot, frames: dict[str, Frame]) -> Array:
    """Return the centre of mass in the root's frame or, for a robot without mass, the mean of its links' origins."""
    masses = [link.mass for link in robot.links] if robot.mass else None
    return np.average([frames[link.name].point(link.com) for link in robot.links], axis=0, weights=masses)
