"""What to draw for a robot: its own visuals, simple ones if it has none, and its supports."""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import axis_angle, frame_along
from linkwright.elements import Support, Wheel
from linkwright.robots.description import Robot, Shape
from linkwright.robots.ground import sphere_centres

_BODY, _SUPPORT = (0.2, 0.45, 0.7, 1.0), (0.15, 0.15, 0.17, 1.0)


def visuals(robot: Robot) -> list[tuple[Shape, ...]]:
    """The shapes of each link, in the order of `robot.links`."""
    shapes = [link.visuals for link in robot.links]
    if not any(shapes):
        shapes = [link.collisions or sticks for link, sticks in zip(robot.links, _skeleton(robot), strict=True)]
    for support in robot.tagged(Support):
        shapes[robot.link_index(support.link)] += tuple(_support(support, at) for at in sphere_centres(support))
        if isinstance(support, Wheel):
            disc, centre = _support(support, np.zeros(3)), np.array(support.xyz)
            shapes[robot.link_index(support.link)] += (
                replace(disc, size=(support.radius / 6, support.track), xyz=centre),
            )
    return shapes


def _support(support: Support, centre: Array) -> Shape:
    if isinstance(support, Wheel):
        upright = axis_angle((0, 0, 1), support.yaw) @ axis_angle((1, 0, 0), np.pi / 2)
        return Shape("cylinder", (support.radius, support.radius / 2), centre, upright, rgba=_SUPPORT)
    return Shape("sphere", (support.radius,), centre, np.eye(3), rgba=_SUPPORT)


def _skeleton(robot: Robot) -> list[tuple[Shape, ...]]:
    """A ball at each centre of mass, and sticks from it to the link's origin, joints and supports."""
    ends = {link.name: [np.zeros(3)] for link in robot.links}
    for joint in robot.joints:
        ends[joint.parent].append(joint.xyz)
    for support in robot.tagged(Support):
        ends[support.link].extend(sphere_centres(support))
    reach = max(float(np.linalg.norm(end - link.com)) for link in robot.links for end in ends[link.name])
    radius = reach / 20 or 0.02
    shapes = []
    for link in robot.links:
        parts = [Shape("sphere", (2 * radius,), link.com, np.eye(3), rgba=_BODY)] if link.mass else []
        for end in ends[link.name]:
            if length := float(np.linalg.norm(end - link.com)):
                along_z = frame_along(end - link.com)[:, [1, 2, 0]]
                parts.append(Shape("cylinder", (radius, length), (end + link.com) / 2, along_z, rgba=_BODY))
        shapes.append(tuple(parts))
    return shapes
