"""Contacts as rows of plain numbers, which are quick to keep at every step, and their conversion to `Contacts`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import nan
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle, rotate
from linkwright.elements import Wheel
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.surfaces import Surfaces, Touch
from linkwright.sim.backends.pybullet.vectors import ZERO, Vector, plus
from linkwright.sim.backends.pybullet.world import World
from linkwright.world.contacts import Contacts

# The columns of a row. The first two are numbers of surfaces, and the force is that on the first.
FIRST, SECOND = 0, 1
POINT, NORMAL, FORCE = slice(2, 5), slice(5, 8), slice(8, 11)
SLIP = slice(11, 14)
WIDTH = 14

_UNKNOWN = (nan, nan, nan)


def rows_of(touches: Sequence[Touch], added: Mapping[int, Vector], slips: Mapping[int, Vector]) -> list[float]:
    """Return the rows of one step, end to end.

    `added` holds further forces and `slips` the sliding velocities, by the place of their touch. Any other point with
    friction sticks. The slip of one without is left to be worked out if it is ever needed, as is that of an axle.
    """
    rows: list[float] = []
    for place, (first, second, point, (nx, ny, nz), load, (fx, fy, fz), _, _) in enumerate(touches):
        if place in added:
            fx, fy, fz = plus((fx, fy, fz), added[place])
        slip = slips.get(place, ZERO) if first.friction and second.friction and not first.is_axle else _UNKNOWN
        rows += first.number, second.number, *point, nx, ny, nz, fx + load * nx, fy + load * ny, fz + load * nz, *slip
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
        self._axles = {
            each.number: axis_angle((0, 0, 1), each.support.yaw)[:, 1]
            for each in surfaces.all
            if isinstance(each.support, Wheel)
        }
        """The direction of each `wheel` tag's axle in its link's frame, by the number of its surface."""
        self._factors = np.ones(WIDTH)
        self._factors[POINT] = self._factors[SLIP] = world.units.length
        self._factors[FORCE] = world.units.force
        self._may_be_turned = world.is_uneven or world.scenario.settings.world.self_collision

    def table(self, rows: Sequence[float]) -> Array:
        table = np.array(rows).reshape(-1, WIDTH) * self._factors
        if self._world.is_sloping:
            for part in (POINT, NORMAL, FORCE, SLIP):
                table[:, part] = table[:, part] @ self._world.axes.T
        return table

    def slips(self, table: Array, steps: NDArray[np.int_], frames: Mapping[int, Frame]) -> Array:
        """Return each row's sliding velocity. `steps` holds its row in the `frames` of the moving bodies."""
        velocities = np.zeros((len(table), 3))
        for column, sign in ((FIRST, 1.0), (SECOND, -1.0)):
            bodies = self._body_of_surface[table[:, column].astype(int)]
            for body in frames.keys() & set(bodies.tolist()):
                rows, frame = bodies == body, frames[body]
                xyz, velocity, spin = (
                    each[steps[rows]] for each in (frame.xyz, frame.velocity, frame.angular_velocity)
                )
                velocities[rows] += sign * (velocity + cross(spin, table[rows, POINT] - xyz))
        for number, axle in self._axles.items():  # it rolls freely across its axle
            rows = table[:, FIRST] == number
            axles = frames[self._body_of_surface[number]].rotation[steps[rows]] @ axle
            velocities[rows] = axles * (velocities[rows] * axles).sum(axis=1, keepdims=True)
        normals = table[:, NORMAL]
        return velocities - normals * (velocities * normals).sum(axis=1, keepdims=True)

    def contacts(self, table: Array, times: Array) -> Contacts:
        """Return the rows that carry a force, each with the body that comes first in `bodies` as its first."""
        pairs = self._body_of_surface[table[:, :2].astype(int)]
        if self._may_be_turned:
            if (turned := pairs[:, 0] > pairs[:, 1]).any():
                pairs[turned] = pairs[turned, ::-1]
                table[turned, NORMAL.start : FORCE.stop] *= -1
            if not (is_loaded := table[:, FORCE].any(axis=1)).all():
                table, pairs, times = table[is_loaded], pairs[is_loaded], times[is_loaded]
        slip = np.hypot.reduce(table[:, SLIP], axis=1)
        return Contacts(times, pairs, table[:, POINT], table[:, NORMAL], table[:, FORCE], slip, self.bodies)


class StepSurroundings:
    """The implementation of `Surroundings`, which converts nothing until it is read."""

    __slots__ = ("_contacts", "_make_contacts", "_make_objects", "_objects")

    def __init__(self, contacts: Callable[[], Contacts], objects: Callable[[], Mapping[str, Frame]]) -> None:
        self._make_contacts = contacts
        self._make_objects = objects
        self._contacts: Contacts | None = None
        self._objects: Mapping[str, Frame] | None = None

    @property
    def contacts(self) -> Contacts:
        if self._contacts is None:
            self._contacts = self._make_contacts()
        return self._contacts

    @property
    def objects(self) -> Mapping[str, Frame]:
        if self._objects is None:
            self._objects = self._make_objects()
        return self._objects

    def __reduce__(self) -> tuple[object, ...]:
        """Copy and pickle what it holds, and not the world that it would read that from."""
        return partial(SimpleNamespace, contacts=self.contacts, objects=self.objects), ()
