"""Coulomb friction whose coefficient depends on the direction of sliding, as real contacts.

PyBullet limits friction to a box along world x and y, mapped through the anisotropic factors of the foot and then
those of the ground. Each of these is a symmetric matrix, and their product can be any matrix if the ground can turn,
so each foot has a private ground plane. At every step the box is made a parallelogram inside the friction ellipse,
with a corner on the direction of the last force, turned toward the one that the present sliding calls for. The solver
then sticks or slides as it must.
"""

from collections.abc import Mapping, Sequence
from math import atan2, cos, hypot, sin

from linkwright.core.config import Vec3
from linkwright.elements import Foot
from linkwright.sim.backends.pybullet.world import World

_TURNING_GAIN = (
    0.3  # over gravity; how quickly the corner turns toward the sliding. Any quicker and it swings from step to step.
)
_LEAST = 1e-6  # PyBullet's solver drops a direction whose coefficient is 0, and then stops early


class Feet:
    """`feet` pairs each tag with PyBullet's number for its probe."""

    def __init__(self, world: World, feet: Sequence[tuple[int, Foot]]) -> None:
        self.world = world
        self.client = world.client
        self.body = world.body
        self.tags = dict(feet)
        self._gravity = (hypot(*world.scenario.settings.world.gravity) or 9.81) / world.units.length
        self._feet = {}
        self._headings: dict[int, tuple[float, float]] = {}
        for index, foot in feet:
            plane = world.add_plane()
            self.client.setCollisionFilterGroupMask(plane, -1, 0, 0)
            self.client.filter_pair(plane, self.body, index, collide=True)
            self.client.filter_pair(world.ground, self.body, index, collide=False)
            self.client.changeDynamics(self.body, index, lateralFriction=1.0)
            coefficients = [max(value, _LEAST) for value in (foot.forward, foot.backward, foot.sideways)]
            self._feet[index] = (plane, foot.radius / world.units.length, *coefficients)

    def release(self) -> None:
        """Friction gives no impulse in an instant."""
        for plane, *_ in self._feet.values():
            self.client.changeDynamics(plane, -1, lateralFriction=0.0)

    def load_needed(self, index: int, fx: float, fy: float) -> float:
        """The least load under which a foot can have this friction, which is in world axes."""
        _, _, forward, backward, sideways = self._feet[index]
        c, s = self._headings[index]
        ahead, left = c * fx + s * fy, c * fy - s * fx
        return hypot(ahead / (backward if ahead > 0 else forward), left / sideways)

    def slides(self, index: int, speed: float) -> bool:
        """Whether a foot's lowest point moves along the ground faster than `speed`, in PyBullet's units."""
        *_, (vx, vy, _), (wx, wy, _) = self.client.getLinkState(self.body, index, True, True)
        radius = self._feet[index][1]
        return hypot(vx - radius * wy, vy + radius * wx) > speed

    def grip(self, forces: Mapping[int, tuple[float, float, float]]) -> None:
        """Set the friction for the next step, given the ground's forces in the last step."""
        client, turning_gain = self.client, _TURNING_GAIN / (self._gravity * self.world.step)
        states = client.getLinkStates(self.body, list(self._feet), True, True)
        for (index, (plane, radius, forward, backward, sideways)), state in zip(
            self._feet.items(), states, strict=True
        ):
            (x, y, z, w), (vx, vy, _), (wx, wy, _) = state[1], state[6], state[7]
            heading = atan2(x * y + w * z, 0.5 - y * y - z * z)
            c, s, vx, vy = cos(heading), sin(heading), vx - radius * wy, vy + radius * wx
            self._headings[index] = c, s
            fx, fy, load = forces.get(index, (0.0, 0.0, 0.0))
            fx, fy, load = -fx, -fy, load + 1e-12
            gain = load * turning_gain / max(forward, backward, sideways) ** 2
            push, slide = (c * fx + s * fy, c * fy - s * fx), (gain * (c * vx + s * vy), gain * (c * vy - s * vx))
            along = forward if push[0] + slide[0] * forward * backward > 0 else backward
            # The direction, on the circle that the coefficients stretch into the ellipse.
            u, v = push[0] / along + slide[0] * along - 1e-30, push[1] / sideways + slide[1] * sideways
            u, v = u / hypot(u, v), v / hypot(u, v)
            corners = along * u, sideways * v, -min(forward, backward) * v, sideways * u
            own, turn, factors = _factorise(*corners, c, s)
            half = (heading + turn) / 2
            client.changeDynamics(self.body, index, anisotropicFriction=own)
            client.resetBasePositionAndOrientation(plane, (0.0, 0.0, 0.0), (0.0, 0.0, sin(half), cos(half)))
            client.changeDynamics(plane, -1, lateralFriction=1.0, anisotropicFriction=factors)


def _factorise(fx: float, fy: float, gx: float, gy: float, c: float, s: float) -> tuple[Vec3, float, Vec3]:
    """The foot's factors, and the turn and factors of its ground, that take the box's corners to ±f and ±g.

    Everything is in the foot's axes, in which those corners are ±(p, q) and ±(−q, p).
    """
    p, q = (c + s) / 2, (c - s) / 2
    xx, xy, yx, yy = fx * p - gx * q, fx * q + gx * p, fy * p - gy * q, fy * q + gy * p
    if abs(xx * yy) > abs(xy * yx):  # a quarter turn of the box is the same box, and keeps the divisors large
        xx, xy, yx, yy = xy, -xx, yy, -yx
    scale = abs(xy * yx) ** 0.5
    first, second = scale * xx / yx, scale * yy / xy
    mean, radius = (first + second) / 2, hypot((first - second) / 2, scale)
    return (yx / scale, xy / scale, 0.0), atan2(2 * scale, first - second) / 2, (mean + radius, mean - radius, 0.0)
