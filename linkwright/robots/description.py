"""The immutable description of a robot that both solvers read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, unknown
from linkwright.elements.base import BuiltinElement
from linkwright.robots.actuator import Actuator

Tag = TypeVar("Tag")


@dataclass(frozen=True, eq=False)
class Shape:
    """A visual or collision geometry, placed in its link's frame."""

    kind: str
    """One of "box", "cylinder", "capsule", "sphere" and "mesh"."""
    size: tuple[float, ...]
    """A box's three edges, a cylinder's or capsule's radius and length along z, or a sphere's radius, in m.

    A capsule's length leaves out its two caps. For a mesh, these are its three scales.
    """
    xyz: Array
    """The shape's origin in the link's frame, in m, of shape (3,)."""
    rotation: Array
    """The rotation matrix from the shape's axes to the link's, of shape (3, 3)."""
    file: str = ""
    """A mesh's path; empty for the other kinds."""
    rgba: tuple[float, ...] | None = None
    """The red, green, blue and opacity from 0 to 1, or None if the file gives no colour."""


@dataclass(frozen=True, eq=False)
class Link:
    """A rigid body of a robot."""

    name: str
    """The link's name in the robot file."""
    mass: float
    """The mass in kg; zero if the file gives no `<inertial>`."""
    com: Array
    """The centre of mass in the link's frame, in m, of shape (3,)."""
    inertia: Array
    """The inertia tensor about the centre of mass, in the link's axes, in kg·m², of shape (3, 3)."""
    visuals: tuple[Shape, ...] = ()
    """The shapes that are drawn."""
    collisions: tuple[Shape, ...] = ()
    """The collision shapes."""
    contact: tuple[tuple[str, float], ...] = ()
    """The (name, value) pairs of PyBullet's `<contact>` element, which apply to the collision shapes."""


@dataclass(frozen=True)
class Mimic:
    """A joint's coupling to another: its position is `multiplier` times the position of `leader`, plus `offset`."""

    leader: str
    """The name of the independent joint that is followed."""
    multiplier: float
    """The gear ratio."""
    offset: float
    """The follower's position when the leader is at zero, in rad or m."""


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint of a robot. Where two units are given, the second is for a prismatic joint."""

    name: str
    """The joint's name in the robot file."""
    kind: Literal["revolute", "continuous", "prismatic", "fixed"]
    """The URDF joint type. A planar or floating joint is read as a chain of these."""
    parent: str
    """The name of the link nearer the root."""
    child: str
    """The name of the link that the joint carries."""
    xyz: Array
    """The child's origin at position zero, in the parent's frame, in m, of shape (3,)."""
    rotation: Array
    """The rotation matrix from the child's axes at position zero to the parent's, of shape (3, 3)."""
    axis: Array
    """The unit axis of rotation or translation in the child's frame, of shape (3,)."""
    lower: float = -np.inf
    """The lowest position, in rad or m; −∞ if there is no limit."""
    upper: float = np.inf
    """The highest position, in rad or m; ∞ if there is no limit."""
    effort: float = np.inf
    """The largest effort of its drive, in N·m or N; ∞ if there is no limit."""
    speed: float = np.inf
    """The highest speed, in rad/s or m/s; ∞ if there is no limit."""
    damping: float = 0.0
    """The viscous damping, in N·m·s/rad or N·s/m."""
    friction: float = 0.0
    """The Coulomb friction, in N·m or N."""
    mimic: Mimic | None = None
    """The coupling to the joint that this one follows, or None if it follows no other."""

    @property
    def quantity(self) -> Literal["length", "angle"]:
        """What the joint's position measures: a length if it is prismatic, and otherwise an angle."""
        return "length" if self.kind == "prismatic" else "angle"


@dataclass(frozen=True, eq=False)
class Robot:
    """The validated, immutable description of a robot: a tree of links and joints, with its Linkwright tags.

    `load` reads one from a URDF or xacro file, and returns it as `scenario.robot`.
    """

    name: str
    """The robot's name in its file."""
    links: tuple[Link, ...]
    """The links, depth first, so that `links[0]` is the root and parents come before their children."""
    joints: tuple[Joint, ...]
    """All the joints, including fixed ones. `joints[i]` carries `links[i + 1]`."""
    tags: tuple[BuiltinElement, ...]
    """The forces and constraints in the file's `<linkwright>` element, such as wheels and drag, in the file's order."""
    urdf: str
    """The text of the robot file as plain URDF, with xacro expanded and any estimated inertias added."""
    arguments: tuple[tuple[str, str], ...] = ()
    """The (name, value) pairs of the xacro arguments that the file was expanded with, defaults included."""
    notes: tuple[str, ...] = ()
    """Messages about what was skipped, repaired or estimated in reading the file."""
    _actuators: tuple[tuple[str, Actuator], ...] = ()

    @property
    def actuators(self) -> Mapping[str, Actuator]:
        """The `actuator` tags and the scenario's `actuators` by joint name, in the order of `moving`."""
        return dict(self._actuators)

    @cached_property
    def moving(self) -> tuple[Joint, ...]:
        """The joints that are not fixed. Arrays of joint values follow this order."""
        return tuple(joint for joint in self.joints if joint.kind != "fixed")

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        """The names of the moving joints, depth first from the root."""
        return tuple(joint.name for joint in self.moving)

    @cached_property
    def link_names(self) -> tuple[str, ...]:
        """The names of the links, in the order of `links`."""
        return tuple(link.name for link in self.links)

    @cached_property
    def independent(self) -> tuple[str, ...]:
        """The names of the moving joints that mimic no other. Their positions are the shape coordinates r."""
        return tuple(joint.name for joint in self.moving if joint.mimic is None)

    @cached_property
    def independent_indices(self) -> list[int]:
        """The index in `moving` of each independent joint."""
        return [self.joint_index(name) for name in self.independent]

    @cached_property
    def gearing(self) -> tuple[Array, Array]:
        """The matrix S and the offset s that give the positions of all moving joints as S·r + s.

        Here r holds the positions of the independent joints. S has shape (moving, independent), and s (moving,).
        """
        matrix = np.zeros((len(self.moving), len(self.independent)))
        offset = np.zeros(len(self.moving))
        for row, joint in enumerate(self.moving):
            mimic = joint.mimic or Mimic(joint.name, 1.0, 0.0)
            matrix[row, self.independent.index(mimic.leader)] = mimic.multiplier
            offset[row] = mimic.offset
        return frozen(matrix), frozen(offset)

    @property
    def mass(self) -> float:
        """The total mass of the links, in kg."""
        return sum(link.mass for link in self.links)

    def tagged(self, kind: type[Tag]) -> tuple[Tag, ...]:
        """Return the tags that are instances of the class `kind`, in the file's order."""
        return tuple(tag for tag in self.tags if isinstance(tag, kind))

    def link_index(self, name: str) -> int:
        """Return the index in `links` of the link called `name`.

        Raises:
            InputError: There is no such link.
        """
        if name not in self.link_names:
            raise InputError(unknown("link", name, self.link_names))
        return self.link_names.index(name)

    def joint_index(self, name: str) -> int:
        """Return the index in `moving` of the joint called `name`, which is its column in arrays of joint values.

        Raises:
            InputError: There is no such moving joint.
        """
        if name not in self.joint_names:
            raise InputError(unknown("moving joint", name, self.joint_names))
        return self.joint_names.index(name)


def moving_joint(robot: Robot, name: str) -> Joint:
    """Return the moving joint called `name`, or raise an `InputError` that lists the choices."""
    return robot.moving[robot.joint_index(name)]


def independent_joints(robot: Robot) -> list[Joint]:
    """Return the moving joints that mimic no other, in the order of `robot.independent`."""
    return [robot.moving[index] for index in robot.independent_indices]


def commanded_joints(robot: Robot, driven: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names of the joints that take a command: the driven ones or, without any, all independent ones."""
    return driven or robot.independent


def leader_name(joint: Joint) -> str:
    """Return the name of the independent joint that moves a joint: the one that it mimics, or else its own."""
    return joint.mimic.leader if joint.mimic else joint.name


def position_unit(joint: Joint) -> str:
    """Return the unit of a joint's position."""
    return "m" if joint.kind == "prismatic" else "rad"
