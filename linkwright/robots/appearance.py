"""What to draw for a robot: its own visuals, simple ones if it has none, and its supports."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import axis_angle, frame_with_z
from linkwright.elements import Rolling, Support, Wheel
from linkwright.robots.description import Robot, Shape
from linkwright.robots.ground import sphere_centres
from linkwright.robots.mesh_files import read_mesh

_LINK_COLOUR = (0.2, 0.45, 0.7, 1.0)
_SUPPORT_COLOUR = (0.15, 0.15, 0.17, 1.0)


def visuals(robot: Robot) -> list[tuple[Shape, ...]]:
    """Return the shapes to draw for each link, in the order of `robot.links`. Every mesh among them can be read.

    A link that lacks one of its visual meshes is drawn with its collision shapes too, or else with sticks.
    """
    has_visuals = any(link.visuals for link in robot.links)
    shapes = []
    skeleton = _skeleton(robot)
    for link, sticks in zip(robot.links, skeleton, strict=True):
        drawn = tuple(filter(_can_draw, link.visuals))
        if len(drawn) < len(link.visuals) or not has_visuals:
            drawn += tuple(filter(_can_draw, link.collisions))
            drawn = drawn or sticks
        shapes.append(drawn)
    for support in robot.tagged(Support):
        index = robot.link_index(support.link)
        if isinstance(support, Rolling) and shapes[index] not in ((), skeleton[index]):
            continue  # the link is the wheel, and has shapes of its own
        shapes[index] += tuple(_support_shape(support, centre) for centre in sphere_centres(support))
        if isinstance(support, Wheel):
            disc = _support_shape(support, np.array(support.xyz))
            axle = replace(disc, size=(support.radius / 6, support.track))
            shapes[index] += (axle,)
    return shapes


def drawing_note(robot: Robot) -> str:
    """Return a short note on the meshes that `visuals` has to leave out, or an empty string if there are none."""
    wanted = [shape for link in robot.links for shape in link.visuals]
    wanted = wanted or [shape for link in robot.links for shape in link.collisions]
    files = list(dict.fromkeys(shape.file for shape in wanted if not _can_draw(shape)))
    if not files:
        return ""
    others = f" and {len(files) - 1} more" if len(files) > 1 else ""
    return f"not drawn: cannot read {Path(files[0]).name}{others}"


def _can_draw(shape: Shape) -> bool:
    """Return whether a shape is a primitive, or a mesh that can be read."""
    try:
        return shape.kind != "mesh" or bool(read_mesh(shape.file))
    except InputError:
        return False


def _support_shape(support: Support, centre: Array) -> Shape:
    """Return a disc for a wheel, and a ball for any other support."""
    if isinstance(support, Wheel):
        upright = axis_angle((0, 0, 1), support.yaw) @ axis_angle((1, 0, 0), np.pi / 2)
        return Shape("cylinder", (support.radius, support.radius / 2), centre, upright, rgba=_SUPPORT_COLOUR)
    if isinstance(support, Rolling) and support.axis:
        upright = frame_with_z(support.axis)
        width = max(2 * support.crown, support.radius / 8)
        return Shape("cylinder", (support.radius, width), centre, upright, rgba=_SUPPORT_COLOUR)
    return Shape("sphere", (support.radius,), centre, np.eye(3), rgba=_SUPPORT_COLOUR)


def _skeleton(robot: Robot) -> list[tuple[Shape, ...]]:
    """Return for each link a ball at its centre of mass, and sticks from there to its origin, joints and supports."""
    ends = {link.name: [np.zeros(3)] for link in robot.links}
    for joint in robot.joints:
        ends[joint.parent].append(joint.xyz)
    for support in robot.tagged(Support):
        ends[support.link].extend(sphere_centres(support))
    longest = max(float(np.linalg.norm(end - link.com)) for link in robot.links for end in ends[link.name])
    radius = longest / 20 or 0.02
    shapes = []
    for link in robot.links:
        parts = []
        if link.mass:
            parts.append(Shape("sphere", (2 * radius,), link.com, np.eye(3), rgba=_LINK_COLOUR))
        for end in ends[link.name]:
            length = float(np.linalg.norm(end - link.com))
            if length:
                along_z = frame_with_z(end - link.com)
                parts.append(Shape("cylinder", (radius, length), (end + link.com) / 2, along_z, rgba=_LINK_COLOUR))
        shapes.append(tuple(parts))
    return shapes
