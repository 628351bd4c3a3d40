"""The immutable description of a robot that both solvers read."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, unknown

Tag = TypeVar("Tag")


@dataclass(frozen=True, eq=False)
class Shape:
    """A visual or collision geometry, placed in its link's frame."""

    kind: str
    """box, cylinder, sphere or mesh."""
    size: tuple[float, ...]
    """Box: edges. Cylinder: radius, length. Sphere: radius. Mesh: scale."""
    xyz: Array
    rotation: Array
    file: str = ""
    rgba: tuple[float, ...] | None = None


@dataclass(frozen=True, eq=False)
class Link:
    name: str
    mass: float
    com: Array
    inertia: Array
    """About the centre of mass, in the link's axes."""
    visuals: tuple[Shape, ...] = ()
    collisions: tuple[Shape, ...] = ()
    contact: tuple[tuple[str, float], ...] = ()
    """The values in PyBullet's <contact> element, for the collision shapes."""


@dataclass(frozen=True)
class Mimic:
    """Position = multiplier · position of `leader` + offset."""

    leader: str
    multiplier: float
    offset: float


@dataclass(frozen=True, eq=False)
class Joint:
    name: str
    kind: str
    """revolute, continuous, prismatic or fixed."""
    parent: str
    child: str
    xyz: Array
    rotation: Array
    axis: Array
    lower: float = -np.inf
    upper: float = np.inf
    effort: float = np.inf
    speed: float = np.inf
    damping: float = 0.0
    friction: float = 0.0
    mimic: Mimic | None = None

    @property
    def quantity(self) -> str:
        return "length" if self.kind == "prismatic" else "angle"


@dataclass(frozen=True, eq=False)
class Robot:
    """A checked tree. `links[0]` is the root, parents come first, and `joints[i]` carries `links[i + 1]`."""

    name: str
    links: tuple[Link, ...]
    joints: tuple[Joint, ...]
    tags: tuple[Any, ...]
    urdf: str
    """The expanded file."""
    arguments: tuple[tuple[str, str], ...] = ()
    """The xacro arguments it was expanded with, defaults included."""
    notes: tuple[str, ...] = ()
    """What was skipped or changed in reading it."""

    @cached_property
    def moving(self) -> tuple[Joint, ...]:
        """The joints that have a position. Arrays of joint values follow this order."""
        return tuple(joint for joint in self.joints if joint.kind != "fixed")

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.moving)

    @cached_property
    def link_names(self) -> tuple[str, ...]:
        return tuple(link.name for link in self.links)

    @cached_property
    def independent(self) -> tuple[str, ...]:
        """The moving joints that mimic no other: the shape coordinates r."""
        return tuple(joint.name for joint in self.moving if joint.mimic is None)

    @cached_property
    def leaders(self) -> list[int]:
        """Where the independent joints are among the moving ones."""
        return [self.joint_index(name) for name in self.independent]

    @cached_property
    def gearing(self) -> tuple[Array, Array]:
        """(S, s), such that the positions of all moving joints are S·r + s."""
        matrix, offset = np.zeros((len(self.moving), len(self.independent))), np.zeros(len(self.moving))
        for row, joint in enumerate(self.moving):
            mimic = joint.mimic or Mimic(joint.name, 1.0, 0.0)
            matrix[row, self.independent.index(mimic.leader)], offset[row] = mimic.multiplier, mimic.offset
        return frozen(matrix), frozen(offset)

    @property
    def mass(self) -> float:
        return sum(link.mass for link in self.links)

    def tagged(self, kind: type[Tag]) -> tuple[Tag, ...]:
        return tuple(tag for tag in self.tags if isinstance(tag, kind))

    def link_index(self, name: str) -> int:
        if name not in self.link_names:
            raise InputError(unknown("link", name, self.link_names))
        return self.link_names.index(name)

    def joint_index(self, name: str) -> int:
        if name not in self.joint_names:
            raise InputError(unknown("moving joint", name, self.joint_names))
        return self.joint_names.index(name)
