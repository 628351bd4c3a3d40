"""Coulomb's law at one point of contact. Its limit is a circle or, for an anisotropic foot, an ellipse."""

from collections.abc import Mapping, Sequence
from math import hypot

from linkwright.sim.backends.pybullet.surfaces import (
    ContactSurface,
    Motion,
    Touch,
    combined_friction,
    relative_velocity,
)
from linkwright.sim.backends.pybullet.uneven_supports import UnevenSupports
from linkwright.sim.backends.pybullet.vectors import Vector, dot, plus, scaled, tangential


class FrictionLaw:
    """The law for any `Touch` that has friction. Forces are those on its first surface."""

    def __init__(self, supports: UnevenSupports) -> None:
        self._supports = supports

    def slip(self, touch: Touch, motions: Mapping[ContactSurface, Motion]) -> Vector:
        """Return the part of the relative velocity that friction resists."""
        velocity = relative_velocity(motions[touch.first], motions[touch.second], touch.point)
        if touch.first.is_axle:
            return self._supports.along_axle(touch.first, velocity)
        return tangential(velocity, touch.normal)

    def load_needed(self, touch: Touch, force: Sequence[float]) -> float:
        """Return the least load under which a point can have this friction."""
        coefficient = combined_friction(touch.first, touch.second)
        if touch.first not in self._supports.headings:
            return hypot(*force) / coefficient
        ahead, along, across = self._supports.ellipse(touch.first, touch.normal, force)
        sideways = hypot(*tangential(tangential(force, touch.normal), ahead))
        return hypot(dot(force, ahead) / along, sideways / across) / coefficient

    def at_limit(self, touch: Touch, direction: Vector, load: float) -> Vector:
        """Return the most friction in a direction that a load allows."""
        return scaled(direction, load / (self.load_needed(touch, direction) or 1.0))

    def sliding_force(self, touch: Touch, slip: Vector, load: float) -> Vector:
        """Return the friction of a point that slides: of all that its load allows, the one that dissipates most."""
        force = scaled(slip, -1.0)
        if touch.first in self._supports.headings:
            ahead, along, across = self._supports.ellipse(touch.first, touch.normal, force)
            force = plus(scaled(ahead, along**2 * dot(force, ahead)), tangential(force, ahead), across**2)
        return self.at_limit(touch, force, load)

    def turned(self, touch: Touch, force: Vector, toward: Vector, share: float, load: float) -> Vector:
        """Return the friction at its limit whose direction is a `share` of the way from one force toward another."""
        return toward if share >= 1 else self.at_limit(touch, plus(scaled(force, 1 - share), toward, share), load)
