"""The contact of `rolling` tags: a sphere that is kept where the tread touches the ground, with Coulomb friction.

PyBullet finds the contact of a cylinder only roughly, and has no torus. That of a sphere is exact. So each wheel
carries a sphere of its own radius on three slides, which are set before each step so that the sphere's lowest point is
the tread's. The slides have no mass, and PyBullet does not accelerate such a joint, so within a step they are rigid.

PyBullet limits friction to a square along world x and y. Each wheel has a private ground plane whose anisotropic
factors are 1 and −1, which is a reflection, so turning the plane turns the square. The square lies inside the friction
circle, with a corner on the direction of the last force, turned toward the one that the present sliding calls for.
In a world that has PyBullet's cone instead, one of its axes is turned there, along which alone its direction is right.
"""

from collections.abc import Mapping, Sequence
from math import atan2, cos, dist, hypot, pi, sin

import numpy as np

from linkwright.core.rotations import from_quaternion
from linkwright.elements import Rolling
from linkwright.elements.support import MAX_FRICTION
from linkwright.robots.ground import TOUCHING
from linkwright.sim.backends.pybullet.body import Probe, slide_indices
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.feet import REFLECTION, TURNING_GAIN, lowest_point_velocity
from linkwright.sim.backends.pybullet.fields import LINK_ANGULAR_VELOCITY, LINK_POSITION, LINK_QUATERNION
from linkwright.sim.backends.pybullet.solver import LOCKING_FACTOR
from linkwright.sim.backends.pybullet.world import CONTACT_ERP, RawState, World, with_speeds_of

_MOST_DRIFT = 3.0  # times gravity and the step squared; the most that one step takes a rolling wheel into the ground
_MOST_CREEP = 1e-5  # robot sizes a second, and as many again for each rad/s of the fastest wheel


class Treads:
    """Places the spheres of rolling wheels, and sets their friction.

    Args:
        world: The world, which has been given the probes.
        wheels: The index of each wheel's movable probe, with its tag.
        centres: For each wheel, a fixed probe at its centre.
    """

    def __init__(self, world: World, wheels: Sequence[tuple[int, Rolling]], centres: Sequence[Probe]) -> None:
        self._world = world
        self._client = world.client
        self._body = world.body
        self.tags = dict(wheels)
        self._gravity = world.typical_gravity / world.units.length
        self._planes = {index: world.add_private_plane(index, erp=1.0) for index in self.tags}
        self._radii = {index: wheel.radius / world.units.length for index, wheel in wheels}
        self._rims = [
            (wheel.axis or (0.0, 0.0, 0.0), (wheel.radius - wheel.crown) / world.units.length) for _, wheel in wheels
        ]
        """Each wheel's axle, and the radius of the circle along the middle of its crown. Both are zero for a ball."""
        self._slides = [slide for index in self.tags for slide in slide_indices(index)]
        self._positions = [0.0] * len(self._slides)
        self._least_shift = 1e-14 * world.size_in_units  # the spheres of upright wheels stay where they are
        self._next_creep: list[float] | None = None
        """The speeds of the slides in the next attempt, if it is to have any."""
        self._is_creeping = False
        self._corners: dict[int, float] = {}
        """The world angle of a corner of each wheel's square of friction."""
        self._own_corner = 0.0 if world.has_cone else pi / 4
        """The angle at which PyBullet's friction is right both in size and in direction, before it is mirrored."""
        self.grips_in_impulse = True
        self._centres = [world.probes[probe] for probe in centres]
        if self._slides:  # PyBullet gives every joint a brake
            self._client.setJointMotorControlArray(
                self._body, self._slides, pybullet.VELOCITY_CONTROL, forces=[0.0] * len(self._slides)
            )

    def place(self, in_impulse: bool = False) -> None:
        """Move each sphere from its wheel's centre to straight above the lowest point of the tread.

        A step leaves a leaning wheel slightly in the ground. The next step undoes all of that, since a memory of many
        steps would spoil extrapolation. A wheel that is deeper has landed, and would bounce, so its sphere is raised
        until only the usual share is undone. In the starting impulse, a wheel that touches does so exactly.
        """
        most_drift = _MOST_DRIFT * self._gravity * self._world.time_step**2
        touching = TOUCHING * self._world.size_in_units
        positions: list[float] = []
        states = pybullet.getLinkStates(self._body, self._centres, False, True, self._client.id)
        for ((ax, ay, az), rim), radius, state in zip(self._rims, self._radii.values(), states, strict=True):
            x, y, z, w = state[LINK_QUATERNION]
            ux, uy, uz = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)  # up, in the wheel's axes
            lean = ux * ax + uy * ay + uz * az
            sx, sy, sz = ux - lean * ax, uy - lean * ay, uz - lean * az  # along the spoke that points most nearly up
            upright = max(hypot(sx, sy, sz), 1e-9)
            depth = radius - rim * (1 - upright) - state[LINK_POSITION][2]
            rise = rim
            if in_impulse and depth > -touching:
                rise += depth
            elif depth > most_drift:
                rise += (1 - CONTACT_ERP) * (depth - most_drift)
            spoke = rim / upright
            positions += rise * ux - spoke * sx, rise * uy - spoke * sy, rise * uz - spoke * sz
        creep, self._next_creep = self._next_creep, None
        if creep or self._is_creeping or not dist(positions, self._positions) < self._least_shift:
            self._positions = positions
            speeds = creep or [0.0] * len(positions)
            self._client.resetJointStatesMultiDof(self._body, self._slides, [*zip(positions)], [*zip(speeds)])
        self._is_creeping = bool(creep)

    def allow_creep(self, before: RawState, after: RawState) -> bool:
        """Let the next attempt slip as the last one had to, if that was only a trace, and return whether it will.

        Axles that miss a common point by a hair, as with steering angles typed to seven digits, make rigid wheels fight
        with all their friction. A real tyre yields by far more. The slides are given the speed of that slip.
        """
        if self._is_creeping or not self.tags:
            return False
        self._world.restore(with_speeds_of(after, before))
        creep: list[float] = []
        fastest_slip = fastest_spin = 0.0
        states = self._client.getLinkStates(self._body, list(self.tags), True, True)
        for state, radius in zip(states, self._radii.values(), strict=True):
            vx, vy, _ = lowest_point_velocity(state, radius)
            fastest_slip = max(fastest_slip, hypot(vx, vy))
            fastest_spin = max(fastest_spin, hypot(*state[LINK_ANGULAR_VELOCITY]))
            creep += ((-vx, -vy, 0.0) @ from_quaternion(np.array(state[LINK_QUATERNION]))).tolist()
        if fastest_slip < _MOST_CREEP * self._world.size_in_units * (1 + fastest_spin):
            self._next_creep = creep
        return bool(self._next_creep)

    def lock(self, locked: bool) -> None:
        """Give each wheel more friction than it can use, for the direct solver. After unlocking, call `update`."""
        for index, wheel in self.tags.items():
            self._client.changeDynamics(self._body, index, lateralFriction=1.0)
            factors = (LOCKING_FACTOR,) * 3 if locked else REFLECTION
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
            self._corners[index] = corner
            half_yaw = (corner + self._own_corner) / 4  # the mirror lies midway between the two
            plane = self._planes[index]
            client.resetBasePositionAndOrientation(plane, (0.0, 0.0, 0.0), (0.0, 0.0, sin(half_yaw), cos(half_yaw)))
            client.changeDynamics(plane, -1, lateralFriction=wheel.friction * cos(self._own_corner))

    def is_misaimed(self, ground_forces: Mapping[int, tuple[float, float, float]]) -> bool:
        """Return whether any wheel's friction was stopped by a side of its square, well short of its own limit."""
        for index, wheel in self.tags.items():
            fx, fy, load = ground_forces.get(index, (0.0, 0.0, 0.0))
            cosine, sine = cos(self._corners[index]), sin(self._corners[index])
            limit = wheel.friction * load
            is_on_square = abs(cosine * fx + sine * fy) + abs(cosine * fy - sine * fx) > 0.999 * limit
            if is_on_square and hypot(fx, fy) < 0.98 * limit:
                return True
        return False

    def switch_off(self) -> None:
        """Remove the wheels' friction until the next `lock`."""
        for plane in self._planes.values():
            self._client.changeDynamics(plane, -1, lateralFriction=0.0)

    def any_slides(self, speed: float) -> bool:
        """Return whether any wheel with friction touches the ground, and `slides`."""
        for (index, wheel), radius in zip(self.tags.items(), self._radii.values(), strict=True):
            height = self._client.getLinkState(self._body, index, False, True)[LINK_POSITION][2] - radius
            if wheel.friction and height < TOUCHING * self._world.size_in_units and self.slides(index, speed):
                return True
        return False

    def slides(self, index: int, speed: float) -> bool:
        """Return whether a wheel slides faster than `speed`, in PyBullet's units, and rises no faster."""
        vx, vy, vz = lowest_point_velocity(self._client.getLinkState(self._body, index, True, True), self._radii[index])
        return vz <= speed < hypot(vx, vy)
