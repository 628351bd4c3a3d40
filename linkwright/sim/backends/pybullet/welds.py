"""Chooses the welded links to merge into their parents, and says which of them a contact is on.

Each link adds to the time of every step, even if it cannot move, and PyBullet holds only so many.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Link, Robot, Shape
from linkwright.robots.merging import Placement

FEW_LINKS = 16
"""A body with no more links and probes than this is built as it is."""


def mergeable_links(robot: Robot, apart: Collection[str]) -> set[str]:
    """Return the welded links that can become part of their parents, but for those that are to stay `apart`.

    One with collision shapes can, if they and the parent's are primitives of the same `<contact>`. The root stays as it
    is, since the state is read in its principal frame.
    """
    root = robot.links[0]
    hosts = {root.name: root}
    for joint, link in zip(robot.joints, robot.links[1:], strict=True):
        host = hosts[joint.parent]
        has_meshes = any(shape.kind == "mesh" for shape in (*link.collisions, *host.collisions))
        shapes_fit = not link.collisions or not (has_meshes or link.contact != host.contact or link.name in apart)
        hosts[link.name] = host if joint.kind == "fixed" and host is not root and shapes_fit else link
    return {name for name, host in hosts.items() if host.name != name}


class MergedShapes:
    """The primitives of several links that have been merged into one, in that link's frame."""

    def __init__(self, links: Sequence[Link], placements: Mapping[str, Placement]) -> None:
        owned = [(link.name, shape) for link in links for shape in link.collisions]
        self._owners = [name for name, _ in owned]
        self._centres = np.array(
            [placements[name].xyz + placements[name].rotation @ shape.xyz for name, shape in owned]
        )
        self._rotations = np.array([placements[name].rotation @ shape.rotation for name, shape in owned])
        self._is_round = np.array([shape.kind != "box" for _, shape in owned])
        cores = np.array([_core_and_radius(shape) for _, shape in owned])
        self._half_sizes, self._radii = cores[:, :3], cores[:, 3]

    def owner(self, point: Array) -> str:
        """Return the link whose surface is nearest to a point, which is in metres."""
        local = np.abs((point - self._centres)[:, None] @ self._rotations)[:, 0]
        local[self._is_round, :2] = np.hypot(*local[self._is_round, :2].T)[:, None] * (1, 0)
        beyond = local - self._half_sizes
        distances = np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0) - self._radii
        return self._owners[np.abs(distances).argmin()]


def _core_and_radius(shape: Shape) -> tuple[float, ...]:
    """Return the half-sizes of a box, or of a round shape as (radius, ∞, half its length), and a radius around that."""
    if shape.kind == "box":
        return (*np.divide(shape.size, 2), 0.0)
    radius, half_length = shape.size[0], 0.0 if shape.kind == "sphere" else shape.size[1] / 2
    return (radius, np.inf, half_length, 0.0) if shape.kind == "cylinder" else (0.0, np.inf, half_length, radius)
