"""A robot as rigid bodies in the pose in which it is searched: the root upright, and the joints at zero."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.robots.description import Joint, Robot, Shape, independent_joints
from linkwright.robots.inertia import unit_motions
from linkwright.robots.meshes import mesh_hulls

ROUNDING = 2e-3
"""An angle below this, in rad, is taken for a rounding error. Typing 3.14 for π is off by 1.6e-3."""

UP = np.array([0.0, 0.0, 1.0])

_RIM_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)


class BodyShape(NamedTuple):
    """A shape of a link, placed in the root's frame."""

    link: str
    number: int | None
    """Its index among the link's collision shapes, or None for a visual shape."""
    shape: Shape

    def outline(self) -> tuple[Array, float]:
        """Return points, and the radius of the balls about them whose convex hull is the shape's.

        Raises:
            InputError: It is a mesh that cannot be read.
        """
        shape = self.shape
        radius = 0.0
        if shape.kind == "mesh":
            points = np.concatenate(mesh_hulls(shape))
        elif shape.kind == "box":
            points = np.array(list(product((-0.5, 0.5), repeat=3))) * shape.size
        elif shape.kind == "cylinder":
            rim = shape.size[0] * np.column_stack([np.cos(_RIM_ANGLES), np.sin(_RIM_ANGLES), 0 * _RIM_ANGLES])
            points = np.concatenate([rim - UP * shape.size[1] / 2, rim + UP * shape.size[1] / 2])
        else:
            radius = shape.size[0]
            points = np.outer((-0.5, 0.5), UP) * (shape.size[1] if shape.kind == "capsule" else 0.0)
        return shape.xyz + points @ shape.rotation.T, radius


@dataclass(eq=False)
class RigidBody:
    """Links that are welded together."""

    joint: Joint | None
    """The joint that carries it, or None for the root's body."""
    parent: "RigidBody | None"
    frame: Frame
    """The frame of its first link, which is the joint's child."""
    links: list[str] = field(default_factory=list)
    collisions: list[BodyShape] = field(default_factory=list)
    visuals: list[BodyShape] = field(default_factory=list)
    children: list["RigidBody"] = field(default_factory=list)

    @property
    def axis(self) -> Array:
        """The direction of its joint's axis, in the root's frame."""
        assert self.joint is not None
        return self.frame.rotation @ self.joint.axis

    @property
    def is_hinged(self) -> bool:
        """Whether it is carried by a revolute or continuous joint."""
        return self.joint is not None and self.joint.kind != "prismatic"

    @property
    def swivels(self) -> bool:
        """Whether it is carried by a vertical hinge."""
        return self.is_hinged and bool(np.hypot(*self.axis[:2]) < ROUNDING)

    def from_axis(self, points: Array) -> Array:
        """Return the shortest vectors from its joint's axis to points."""
        offsets = points - self.frame.xyz
        return offsets - (offsets @ self.axis)[..., None] * self.axis

    def chain(self) -> list["RigidBody"]:
        """Return this body and those that carry it, ending with the root's."""
        chain = [self]
        while chain[-1].parent:
            chain.append(chain[-1].parent)
        return chain


def rest_frames(robot: Robot) -> dict[str, Frame]:
    """Return each link's frame in the root's, with every independent joint at zero or at its limit nearest to zero."""
    joints = independent_joints(robot)
    ratios, offsets = robot.gearing
    positions = ratios @ np.array([np.clip(0.0, joint.lower, joint.upper) for joint in joints]) + offsets
    return dict(zip(robot.link_names, unit_motions(robot, positions), strict=True))


def bodies_by_link(robot: Robot) -> dict[str, RigidBody]:
    """Return the rigid body that each link belongs to."""
    frames = rest_frames(robot)
    bodies: dict[str, RigidBody] = {}
    for link, joint in zip(robot.links, (None, *robot.joints), strict=True):
        frame = frames[link.name]
        if joint is None:
            body = RigidBody(None, None, frame)
        elif joint.kind == "fixed":
            body = bodies[joint.parent]
        else:
            body = RigidBody(joint, bodies[joint.parent], frame)
            bodies[joint.parent].children.append(body)
        bodies[link.name] = body
        body.links.append(link.name)
        body.collisions += [BodyShape(link.name, *entry) for entry in enumerate(_placed(link.collisions, frame))]
        body.visuals += [BodyShape(link.name, None, shape) for shape in _placed(link.visuals, frame)]
    return bodies


def in_link(point: Array, frame: Frame) -> tuple[float, ...]:
    """Return a point of the root's frame in a link's, with coordinates that are only round-off made zero."""
    local = (point - frame.xyz) @ frame.rotation
    return tuple(np.where(np.abs(local) < 4e-16 * np.abs(point).max(), 0.0, local).tolist())


def _placed(shapes: Iterable[Shape], frame: Frame) -> list[Shape]:
    return [replace(shape, xyz=frame.point(shape.xyz), rotation=frame.rotation @ shape.rotation) for shape in shapes]
