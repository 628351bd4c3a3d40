"""Contacts as rows of plain numbers, which are quick to keep at every step, and their conversion to `Contacts`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import hypot

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate
from linkwright.elements import Wheel
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.surfaces import Surfaces, Touch
from linkwright.sim.backends.pybullet.vectors import Vector
from linkwright.sim.backends.pybullet.world import World
from linkwright.world.contacts import Contacts

# The columns of a row. The first two are numbers of surfaces, and the force is that on the first.
FIRST, SECOND = 0, 1
POINT, NORMAL, FORCE = slice(2, 5), slice(5, 8), slice(8, 11)
MAY_SLIDE = 11
WIDTH = 12


def rows_of(touches: Sequence[Touch], added: Mapping[int, Vector]) -> list[float]:
    """Return the rows of one step, end to end. `added` holds further forces, by the place of their touch."""
    rows: list[float] = []
    for place, (first, second, point, normal, load, (fx, fy, fz), parts) in enumerate(touches):
        nx, ny, nz = normal
        fx, fy, fz = fx + load * nx, fy + load * ny, fz + load * nz
        sticks = hypot(*parts) < 0.9 * first.friction * second.friction * load
        if place in added:
            x, y, z = added[place]
            fx, fy, fz = fx + x, fy + y, fz + z
        rows += first.number, second.number, *point, nx, ny, nz, fx, fy, fz, not sticks
    return rows


def constrained_frames(robot: Robot, before: RobotState, after: RobotState) -> list[Frame]:
    """Return the link frames with the pose at the start of each step, and the velocity at its end.

    That is what the solver constrains. Any other pairing would show a false slip in proportion to the time step.
    """
    root = constrained_frame(before.root, after.root, robot.links[0].com)
    return RobotState(root, before.positions, after.speeds).frames(robot)


def constrained_frame(old: Frame, new: Frame, com: Array) -> Frame:
    """Return the same for one free body, whose centre of mass is at `com` in its frame."""
    velocity = new.velocity_at(new.point(com)) - cross(new.angular_velocity, rotate(old.rotation, com))
    return Frame(old.xyz, old.rotation, velocity, new.angular_velocity)


class ContactDecoder:
    """Converts rows to SI units and world axes, and finds their slip."""

    def __init__(self, world: World, surfaces: Surfaces) -> None:
        self._world = world
        self.bodies = world.scenario.environment.bodies
        ground = len(self.bodies) - 1
        self._body_of_surface = np.array(
            [
                self.bodies.index(each.name) if each.body == world.body or each.name != self.bodies[ground] else ground
                for each in surfaces.all
            ],
            dtype=int,
        )
        self._skates = [each.number for each in surfaces.all if isinstance(each.support, Wheel)]
        self._factors = np.ones(WIDTH)
        self._factors[POINT], self._factors[FORCE] = world.units.length, world.units.force

    def table(self, rows: Sequence[float]) -> Array:
        table = np.fromiter(rows, float, len(rows)).reshape(-1, WIDTH) * self._factors
        if self._world.is_sloping:
            for part in (POINT, NORMAL, FORCE):
                table[:, part] = table[:, part] @ self._world.axes.T
        return table

    def may_slide(self, table: Array) -> NDArray[np.int_]:
        """Return the indices of the rows whose slip has to be worked out. The others stick."""
        if self._skates:
            return np.flatnonzero(table[:, MAY_SLIDE] + np.isin(table[:, [FIRST, SECOND]], self._skates).any(axis=1))
        return table[:, MAY_SLIDE].nonzero()[0]

    def slips(self, table: Array, steps: NDArray[np.int_], frames: Mapping[int, Frame]) -> Array:
        """Return each row's sliding velocity. `steps` holds its row in the `frames` of the moving bodies."""
        velocities = np.zeros((len(table), 3))
        for column, sign in ((FIRST, 1.0), (SECOND, -1.0)):
            bodies = self._body_of_surface[table[:, column].astype(int)]
            for body in frames.keys() & set(bodies.tolist()):
                rows, frame = bodies == body, frames[body]
                xyz, velocity, spin = (
                    part[steps[rows]] for part in (frame.xyz, frame.velocity, frame.angular_velocity)
                )
                velocities[rows] += sign * (velocity + cross(spin, table[rows, POINT] - xyz))
        normals = table[:, NORMAL]
        return velocities - normals * (velocities * normals).sum(axis=1, keepdims=True)

    def contacts(self, table: Array, times: Array, slip_speeds: Array) -> Contacts:
        """Return the rows that carry a force, each with the body that comes first in `bodies` as its first."""
        pairs = self._body_of_surface[table[:, :2].astype(int)]
        contacts = Contacts(times, pairs, table[:, POINT], table[:, NORMAL], table[:, FORCE], slip_speeds, self.bodies)
        if self._world.is_uneven or self._world.scenario.settings.world.self_collision:
            turned = pairs[:, 0] > pairs[:, 1]
            if turned.any():
                pairs[turned] = pairs[turned, ::-1]
                table[turned, NORMAL.start : FORCE.stop] *= -1
        is_loaded = table[:, FORCE].any(axis=1)
        return contacts if is_loaded.all() else contacts[np.flatnonzero(is_loaded)]


class StepSurroundings:
    """The implementation of `Surroundings`, which converts nothing until it is read."""

    def __init__(self, contacts: Callable[[], Contacts], objects: Callable[[], Mapping[str, Frame]]) -> None:
        self._contacts = contacts
        self._objects = objects

    @cached_property
    def contacts(self) -> Contacts:
        return self._contacts()

    @cached_property
    def objects(self) -> Mapping[str, Frame]:
        return self._objects()
