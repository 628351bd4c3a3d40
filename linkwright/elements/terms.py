"""The forms in which built-in elements read the symbolic kinematics and enter the equations of motion."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

import casadi as ca


@dataclass(frozen=True)
class BodyFrame:
    """A link's pose in the world, and its velocity in its own axes."""

    xyz: ca.SX
    rotation: ca.SX
    velocity: ca.SX
    angular_velocity: ca.SX

    def point(self, local: ca.SX) -> ca.SX:
        """The world position of a point of the link."""
        return self.xyz + self.rotation @ local

    def velocity_at(self, local: ca.SX) -> ca.SX:
        """The velocity of a point of the link, in the link's axes."""
        return self.velocity + ca.cross(self.angular_velocity, local)

    def seen_from(self, axes: ca.SX) -> "BodyFrame":
        """The same link with its pose in other axes at the world's origin, which are the columns of `axes`."""
        return BodyFrame(axes.T @ self.xyz, axes.T @ self.rotation, self.velocity, self.angular_velocity)


class Kinematics(Protocol):
    """A robot's motion as expressions in its state."""

    bodies: dict[str, BodyFrame]
    """By the name of the link."""
    positions: dict[str, ca.SX]
    """By the name of the moving joint, as are the `speeds`."""
    speeds: dict[str, ca.SX]

    @property
    def size(self) -> ca.SX:
        """A length typical of the robot, in metres."""

    @property
    def ground_axes(self) -> ca.SX:
        """The rotation from the ground's axes to the world's. Its last column is the ground's normal."""

    @property
    def gravity(self) -> ca.SX:
        """The acceleration of gravity, in world axes."""

    @property
    def wind(self) -> ca.SX:
        """The velocity of the fluid, in world axes."""

    @property
    def push_time(self) -> ca.SX | None:
        """The time that decides which pushes act, or None if there are none. The integrator holds it constant."""

    def rate(self, expression: ca.SX) -> ca.SX:
        """The time derivative of an expression in the pose and shape."""

    def full_rate(self, expression: ca.SX) -> ca.SX:
        """The time derivative of an expression in the whole state. It depends on the acceleration."""


@dataclass(frozen=True)
class AppliedForce:
    """Forces, and the velocities that they do work on."""

    velocity: ca.SX
    force: ca.SX
    readings: Mapping[str, ca.SX] = field(default_factory=dict)
    """What a run records of it, by channel."""


RowKind = Literal["normal", "lateral", "rolling", "loop", "user"]
"""A support stays on the ground, a wheel does not slide along its axle, a rolling wheel does not slide across its
axle, a loop stays closed, or a user's constraint holds."""


@dataclass(frozen=True)
class ConstraintRow:
    """One ideal constraint, as a velocity that stays zero."""

    kind: RowKind
    link: str
    """The link that it holds or, for a user's constraint, the name of the element."""
    velocity: ca.SX
    direction: ca.SX
    """The world direction of the constraint's force."""
    gap: ca.SX | float = 0.0
    """What `velocity` is the rate of: the gap in a loop, or the height of a support. Zero for the other kinds."""
    lever: ca.SX | None = None
    """For an axle, its height over its length. The two rows before this one must then hold its left and its right end.

    `velocity` is that of the axle's centre, but the sideways force acts on the ground below. Its moment moves this
    share of it from the load on the left end to that on the right, which decides when an end lifts.
    """
