"""Merging welded links into their parents, for an engine that holds only so many links."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Link, Robot, Shape


class Placement(NamedTuple):
    """Where a link's frame is, in the frame of the link that it has become part of."""

    host: str
    xyz: Array
    rotation: Array


def merge_links(robot: Robot, names: Collection[str]) -> tuple[Robot, dict[str, Placement]]:
    """Make each of the named links, which must be on fixed joints, part of its parent.

    Returns:
        A robot of the same dynamics and shapes, without its tags; and the placement of every original link in it.
    """
    root = robot.links[0]
    placements = {root.name: Placement(root.name, np.zeros(3), np.eye(3))}
    links = {root.name: root}
    joints = []
    for joint, link in zip(robot.joints, robot.links[1:], strict=True):
        parent = placements[joint.parent]
        placement = Placement(parent.host, parent.xyz + parent.rotation @ joint.xyz, parent.rotation @ joint.rotation)
        if link.name in names:
            placements[link.name] = placement
            links[parent.host] = _joined(links[parent.host], link, placement)
        else:
            placements[link.name] = Placement(link.name, np.zeros(3), np.eye(3))
            links[link.name] = link
            joints.append(replace(joint, parent=parent.host, xyz=placement.xyz, rotation=placement.rotation))
    return replace(robot, links=tuple(links.values()), joints=tuple(joints), tags=()), placements


def _joined(host: Link, link: Link, placement: Placement) -> Link:
    """Return `host` with the mass and the shapes of another link added."""
    _, xyz, rotation = placement

    def moved(shapes: tuple[Shape, ...]) -> list[Shape]:
        return [replace(shape, xyz=xyz + rotation @ shape.xyz, rotation=rotation @ shape.rotation) for shape in shapes]

    mass = host.mass + link.mass
    share = link.mass / mass if mass else 0.0
    offset = xyz + rotation @ link.com - host.com
    parallel_axis_term = share * host.mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return replace(
        host,
        mass=mass,
        com=host.com + share * offset,
        inertia=host.inertia + rotation @ link.inertia @ rotation.T + parallel_axis_term,
        visuals=(*host.visuals, *moved(link.visuals)),
        collisions=(*host.collisions, *moved(link.collisions)),
    )
