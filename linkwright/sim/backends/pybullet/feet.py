"""The friction of `foot` tags: Coulomb friction whose coefficient depends on the direction of sliding.

PyBullet limits friction to a box along world x and y, mapped through the anisotropic factors of the foot and then
those of the ground. Each of these is a symmetric matrix, and their product can be any matrix if the ground can rotate,
so each foot has a private ground plane. At every step the box is made a parallelogram inside the friction ellipse,
with a corner on the direction of the last force, turned toward the one that the present sliding calls for. The solver
then decides whether the foot sticks or slides. In a world that has PyBullet's cone instead, that becomes the
ellipse itself, with an axis where the corner would be.

A foot's own factors turn with its link. They allow for any tilt at which its forward direction is not vertical. A foot
whose three coefficients are equal needs none: its plane alone mirrors the box, so its link can point anywhere, as the
end of a leg does.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import atan2, cos, hypot, pi, sin
from typing import Any, NamedTuple

from linkwright.core.config import Vec3
from linkwright.elements import Foot
from linkwright.sim.backends.pybullet.fields import LINK_ANGULAR_VELOCITY, LINK_QUATERNION, LINK_VELOCITY
from linkwright.sim.backends.pybullet.world import World

# How quickly the corner turns toward the sliding, divided by gravity. With more, it swings from step to step.
TURNING_GAIN = 0.3
REFLECTION = (1.0, -1.0, 1.0)
"""The anisotropic factors of a plane that mirrors the directions of friction."""
LEAST_COEFFICIENT = 1e-6  # PyBullet's solver drops a direction whose coefficient is 0, and then stops early
_LEAST_LEVEL = 1e-12  # the squared cosine of a pitch at which a foot no longer has a forward direction


def lowest_point_velocity(state: Sequence[Any], radius: float) -> tuple[float, float, float]:
    """Return the velocity of the lowest point of a sphere, from PyBullet's state of the link at its centre."""
    vx, vy, vz = state[LINK_VELOCITY]
    wx, wy, _ = state[LINK_ANGULAR_VELOCITY]
    return vx - radius * wy, vy + radius * wx, vz


class _FootContact(NamedTuple):
    """A foot's private ground plane, its radius in PyBullet's units, and its three friction coefficients."""

    plane: int
    radius: float
    forward: float
    backward: float
    sideways: float


class FootFriction:
    """Sets the friction of the feet's probes. `feet` pairs the index of each probe with its tag."""

    def __init__(self, world: World, feet: Sequence[tuple[int, Foot]]) -> None:
        self._world = world
        self._client = world.client
        self._body = world.body
        self.tags = dict(feet)
        self._gravity = world.typical_gravity / world.units.length
        self._contacts: dict[int, _FootContact] = {}
        self._headings: dict[int, tuple[float, float]] = {}
        """The cosine and sine of each foot's heading at the last `update`."""
        for index, foot in feet:
            plane = world.add_private_plane(index)
            self._client.changeDynamics(self._body, index, lateralFriction=1.0)
            coefficients = [max(value, LEAST_COEFFICIENT) for value in (foot.forward, foot.backward, foot.sideways)]
            self._contacts[index] = _FootContact(plane, foot.radius / world.units.length, *coefficients)

    def switch_off(self, indices: Iterable[int]) -> None:
        """Remove the friction of some feet until the next `update`."""
        for index in indices:
            self._client.changeDynamics(self._contacts[index].plane, -1, lateralFriction=0.0)

    def load_needed(self, index: int, fx: float, fy: float) -> float:
        """Return the least load under which a foot can have the friction force (fx, fy), which is in world axes."""
        _, _, forward, backward, sideways = self._contacts[index]
        cosine, sine = self._headings[index]
        ahead, left = cosine * fx + sine * fy, cosine * fy - sine * fx
        return hypot(ahead / (backward if ahead > 0 else forward), left / sideways)

    def slides(self, index: int, speed: float) -> bool:
        """Return whether a foot's lowest point moves along the ground faster than `speed`, in PyBullet's units."""
        state = self._client.getLinkState(self._body, index, True, True)
        vx, vy, _ = lowest_point_velocity(state, self._contacts[index].radius)
        return hypot(vx, vy) > speed

    def update(self, ground_forces: Mapping[int, tuple[float, float, float]]) -> None:
        """Set the friction for the next step, given the ground's force on each probe in the last step."""
        client = self._client
        turning_gain = TURNING_GAIN / (self._gravity * self._world.time_step)
        states = client.getLinkStates(self._body, list(self._contacts), True, True)
        for (index, contact), state in zip(self._contacts.items(), states, strict=True):
            plane, radius, forward, backward, sideways = contact
            x, y, z, w = state[LINK_QUATERNION]
            ahead_x, ahead_y = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z)
            heading = atan2(ahead_y, ahead_x)
            cosine, sine = cos(heading), sin(heading)
            self._headings[index] = cosine, sine

            # The velocity of the foot's lowest point, and the force of the foot on the ground, in world axes.
            vx, vy, _ = lowest_point_velocity(state, radius)
            fx, fy, load = ground_forces.get(index, (0.0, 0.0, 0.0))
            fx, fy = -fx, -fy

            # The same in the foot's axes, with the velocity scaled to a force.
            gain = (load + 1e-12) * turning_gain / max(forward, backward, sideways) ** 2
            push_ahead, push_left = cosine * fx + sine * fy, cosine * fy - sine * fx
            slide_ahead, slide_left = gain * (cosine * vx + sine * vy), gain * (cosine * vy - sine * vx)

            # The corner's direction (u, v), on the unit circle that the coefficients stretch into the ellipse.
            lengthwise = forward if push_ahead + slide_ahead * forward * backward > 0 else backward
            u = push_ahead / lengthwise + slide_ahead * lengthwise - 1e-30
            v = push_left / sideways + slide_left * sideways
            norm = hypot(u, v)
            u, v = u / norm, v / norm

            if forward == backward == sideways:
                own_corner = 0.0 if self._world.has_cone else pi / 4
                half_yaw = (heading + atan2(v, u) + own_corner) / 4  # the mirror lies midway between the two
                self._place_plane(plane, half_yaw, forward * cos(own_corner), REFLECTION)
                continue

            corner = (cosine, -sine) if self._world.has_cone else ((cosine + sine) / 2, (cosine - sine) / 2)
            across = lengthwise if self._world.has_cone else min(forward, backward)  # a box has to fit both halves
            (factor_x, factor_y), plane_angle, plane_factors = _factorise(
                lengthwise * u, sideways * v, -across * v, sideways * u, *corner
            )
            # With the factor of y for z too, roll changes nothing. Pitch shortens the link's x on the ground.
            level = max(ahead_x * ahead_x + ahead_y * ahead_y, _LEAST_LEVEL)
            factor_x = factor_y + (factor_x - factor_y) / level
            client.changeDynamics(self._body, index, anisotropicFriction=(factor_x, factor_y, factor_y))
            self._place_plane(plane, (heading + plane_angle) / 2, 1.0, plane_factors)

    def _place_plane(self, plane: int, half_yaw: float, coefficient: float, factors: Vec3) -> None:
        self._client.resetBasePositionAndOrientation(plane, (0.0, 0.0, 0.0), (0.0, 0.0, sin(half_yaw), cos(half_yaw)))
        self._client.changeDynamics(plane, -1, lateralFriction=coefficient, anisotropicFriction=factors)


def _factorise(
    fx: float, fy: float, gx: float, gy: float, p: float, q: float
) -> tuple[tuple[float, float], float, Vec3]:
    """Find the anisotropic factors that take the corners of PyBullet's friction box to ±f and ±g.

    Everything is in the axes of the foot. There the box's corners, each divided by its squared length, are ±(p, q) and
    ±(−q, p). For PyBullet's cone, those are its two axes.

    Returns:
        The foot's factors along x and y, the angle of its ground plane relative to the foot, and the plane's factors.
    """
    # The matrix that the two sets of factors must multiply to.
    xx, xy = fx * p - gx * q, fx * q + gx * p
    yx, yy = fy * p - gy * q, fy * q + gy * p
    if abs(xx * yy) > abs(xy * yx):  # a quarter turn of the box is the same box, and keeps the divisors large
        xx, xy, yx, yy = xy, -xx, yy, -yx
    # The plane's symmetric matrix. Its factors are the eigenvalues, mean ± spread.
    plane_xy = abs(xy * yx) ** 0.5
    plane_xx = plane_xy * xx / yx
    plane_yy = plane_xy * yy / xy
    mean = (plane_xx + plane_yy) / 2
    spread = hypot((plane_xx - plane_yy) / 2, plane_xy)
    plane_angle = atan2(2 * plane_xy, plane_xx - plane_yy) / 2
    return (yx / plane_xy, xy / plane_xy), plane_angle, (mean + spread, mean - spread, 0.0)
