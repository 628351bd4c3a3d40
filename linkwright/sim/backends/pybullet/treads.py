"""The contact of `rolling` tags: a sphere that is kept where the tread touches the ground, with Coulomb friction.

PyBullet finds the contact of a cylinder only roughly, and has no torus. That of a sphere is exact. So each wheel
carries a sphere of its own radius on three slides, which are set before each step so that the sphere's lowest point is
the tread's. The slides have no mass, and PyBullet does not accelerate such a joint, so within a step they are rigid.

PyBullet limits friction to a square along world x and y. Each wheel has a private ground plane whose anisotropic
factors are 1 and −1, which is a reflection, so turning the plane turns the square. The square lies inside the friction
circle, with a corner on the direction of the last force, turned toward the one that the present sliding calls for.
"""

from collections.abc import Mapping, Sequence
from math import atan2, cos, hypot, pi, sin, sqrt

from linkwright.elements import Rolling
from linkwright.elements.support import MAX_FRICTION
from linkwright.sim.backends.pybullet.body import slide_indices
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.feet import TURNING_GAIN, lowest_point_velocity
from linkwright.sim.backends.pybullet.fields import LINK_QUATERNION
from linkwright.sim.backends.pybullet.solver import LOCKING_FACTOR
from linkwright.sim.backends.pybullet.world import World

_LEAST_SHIFT = 1e-12  # of a wheel's radius; an upright wheel's sphere is not moved for less
_REFLECTION = (1.0, -1.0, 1.0)


class Treads:
    """Places the spheres of rolling wheels, and sets their friction. `wheels` pairs each probe's index with its tag."""

    def __init__(self, world: World, wheels: Sequence[tuple[int, Rolling]]) -> None:
        self._world = world
        self._client = world.client
        self._body = world.body
        self.tags = dict(wheels)
        self._gravity = (hypot(*world.scenario.settings.world.gravity) or 9.81) / world.units.length
        self._planes = {index: world.add_private_plane(index) for index in self.tags}
        self._radii = {index: wheel.radius / world.units.length for index, wheel in wheels}
        self._rims = {
            index: (wheel.axis, (wheel.radius - wheel.crown) / world.units.length)
            for index, wheel in wheels
            if wheel.axis
        }
        """For each wheel that is no ball, its axle and the radius of the circle along the middle of its crown."""
        self._shifts = dict.fromkeys(self._rims, (0.0, 0.0, 0.0))
        """The present positions of each such wheel's slides."""
        if slides := [slide for index in self._rims for slide in slide_indices(index)]:
            self._client.setJointMotorControlArray(
                self._body, slides, pybullet.VELOCITY_CONTROL, forces=[0.0] * len(slides)
            )

    def place(self) -> None:
        """Move each sphere from its wheel's centre to straight above the lowest point of the tread."""
        if not self._rims:
            return
        slides: list[int] = []
        positions: list[float] = []
        states = pybullet.getLinkStates(self._body, list(self._rims), False, True, self._client.id)
        for (index, ((ax, ay, az), rim)), state in zip(self._rims.items(), states, strict=True):
            x, y, z, w = state[LINK_QUATERNION]
            ux, uy, uz = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)  # up, in the wheel's axes
            lean = ux * ax + uy * ay + uz * az
            sx, sy, sz = ux - lean * ax, uy - lean * ay, uz - lean * az  # along the spoke that points most nearly up
            length = max(hypot(sx, sy, sz), 1e-9)
            shift = rim * (ux - sx / length), rim * (uy - sy / length), rim * (uz - sz / length)
            old = self._shifts[index]
            if not hypot(shift[0] - old[0], shift[1] - old[1], shift[2] - old[2]) < _LEAST_SHIFT * rim:
                self._shifts[index] = shift
                slides += slide_indices(index)
                positions += shift
        if slides:
            self._client.resetJointStatesMultiDof(self._body, slides, [*zip(positions)])

    def lock(self, locked: bool) -> None:
        """Give each wheel more friction than it can use, for the direct solver. After unlocking, call `update`."""
        for index, wheel in self.tags.items():
            self._client.changeDynamics(self._body, index, lateralFriction=1.0)
            factors = (LOCKING_FACTOR,) * 3 if locked else _REFLECTION
            coefficient = MAX_FRICTION if wheel.friction else 0.0
            plane = self._planes[index]
            self._client.changeDynamics(plane, -1, lateralFriction=coefficient, anisotropicFriction=factors)

    def update(self, ground_forces: Mapping[int, tuple[float, float, float]]) -> None:
        """Set each wheel's own friction for the next step, given the ground's force on each probe in the last step."""
        client = self._client
        turning_gain = TURNING_GAIN / (self._gravity * self._world.time_step)
        states = client.getLinkStates(self._body, list(self.tags), True, True)
        for (index, wheel), state in zip(self.tags.items(), states, strict=True):
            vx, vy, _ = lowest_point_velocity(state, self._radii[index])
            fx, fy, load = ground_forces.get(index, (0.0, 0.0, 0.0))
            gain = (load + 1e-12) * turning_gain
            corner = atan2(gain * vy - fy, gain * vx - fx)
            half_yaw = (corner + pi / 4) / 4  # the mirror lies midway between a corner of the square and this one
            plane = self._planes[index]
            client.resetBasePositionAndOrientation(plane, (0.0, 0.0, 0.0), (0.0, 0.0, sin(half_yaw), cos(half_yaw)))
            client.changeDynamics(plane, -1, lateralFriction=wheel.friction / sqrt(2))

    def slides(self, index: int, speed: float) -> bool:
        """Return whether a wheel slides faster than `speed`, in PyBullet's units, and rises no faster."""
        vx, vy, vz = lowest_point_velocity(self._client.getLinkState(self._body, index, True, True), self._radii[index])
        return vz <= speed < hypot(vx, vy)
