"""The small shapes near the ground that may be a wheeled robot's casters, and the spheres that stand for them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.elements import Caster, Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.detection.bodies import UP, BodyShape, RigidBody, bodies_by_link, in_link, rest_frames
from linkwright.robots.detection.treads import OFF_CENTRE
from linkwright.robots.ground import lowest_point

_WIDEST = 2.5  # radii of the largest wheel; a wider shape is a chassis, or a skid
_NEAR_GROUND = 0.5  # radii of the largest wheel
_LEVEL = 0.02  # rad; a face that slopes less than this stands on its middle, and not on an edge


class FoundCaster(NamedTuple):
    """A caster, with the collision shape that it stands for."""

    tag: Caster
    piece: BodyShape


def possible_casters(robot: Robot, wheels: Sequence[Rolling]) -> list[FoundCaster]:
    """Return a caster for each small collision shape that reaches about as low as the wheels, and is on no leg."""
    bodies = bodies_by_link(robot)
    frames = rest_frames(robot)
    size = max(wheel.radius for wheel in wheels)
    contacts = np.array([lowest_point(wheel, frames[wheel.link]) for wheel in wheels])
    spinning = {bodies[wheel.link] for wheel in wheels}
    chassis = {carrier for body in spinning for carrier in body.chain()}
    tagged = {support.link for support in robot.tagged(Support)}
    casters = []
    for body in dict.fromkeys(body for body in bodies.values() if body not in spinning):
        for piece in body.collisions:
            with suppress(InputError):  # a run that needs the mesh refuses it
                centre, radius, width = _sphere_of(piece)
                is_low = np.abs(centre[2] - radius - contacts[:, 2]).min() < _NEAR_GROUND * size
                is_small = radius > 0 and width < _WIDEST * size
                if is_low and is_small and piece.link not in tagged and not _is_on_leg(body, centre, radius, chassis):
                    tag = Caster(link=piece.link, xyz=in_link(centre, frames[piece.link]), radius=radius)
                    casters.append(FoundCaster(tag, piece))
    return casters


def _sphere_of(piece: BodyShape) -> tuple[Array, float, float]:
    """Return the centre and radius of a sphere that stands where a shape does, and the shape's width."""
    shape = piece.shape
    if shape.kind == "sphere":
        return shape.xyz, shape.size[0], 2 * shape.size[0]
    points, ball = piece.outline()
    own_extents = np.ptp(points @ shape.rotation, axis=0) + 2 * ball
    uprightness = np.abs(shape.rotation[2])
    width = float(np.delete(own_extents, uprightness.argmax()).max())
    is_disc = shape.kind == "cylinder" and uprightness[2] < _LEVEL
    if is_disc:
        return shape.xyz, shape.size[0], width
    radius = float(f"{own_extents.min() / 2:.6g}")
    heights = points[:, 2] - ball
    sole = points[heights <= heights.min() + _LEVEL * width] - ball * UP
    if shape.kind == "mesh":
        return np.append(sole[:, :2].mean(axis=0), heights.min() + radius), radius, width
    return sole.mean(axis=0) + radius * UP, radius, width


def _is_on_leg(body: RigidBody, centre: Array, radius: float, chassis: set[RigidBody]) -> bool:
    """Return whether a hinge between a shape and the chassis can lift it. It is then a foot, which needs friction."""
    return any(
        carrier.is_hinged and not carrier.swivels and np.linalg.norm(carrier.from_axis(centre)) > OFF_CENTRE * radius
        for carrier in body.chain()
        if carrier not in chassis
    )
