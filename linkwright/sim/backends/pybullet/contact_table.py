"""Contacts as rows of plain numbers, which are quick to keep at every step, and their conversion to `Contacts`."""

from collections.abc import Mapping, Sequence
from math import hypot, nan

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle, rotate
from linkwright.elements import Wheel
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.surfaces import Surfaces, Touch
from linkwright.sim.backends.pybullet.vectors import Vector, plus
from linkwright.sim.backends.pybullet.world import World
from linkwright.sim.backends.units import SI
from linkwright.world.contacts import COLUMNS, FORCE, NORMAL, PAIR, POINT, SLIP, Contacts

SURFACE = COLUMNS
"""A row is one of `Contacts`, and then in this column the number of its first surface."""
WIDTH = COLUMNS + 1


def rows_of(
    touches: Sequence[Touch], time: float, added: Mapping[int, Vector], slips: Mapping[int, Vector]
) -> list[float]:
    """Return the rows of the step that began at `time`, end to end.

    `added` holds further forces and `slips` the sliding velocities, by the place of their touch. Any other point with
    friction sticks. The slip of one without is NaN until it is needed, as is that of an axle.
    """
    rows: list[float] = []
    for place, (first, second, point, normal, load, friction, _, _) in enumerate(touches):
        force = plus(plus(friction, added[place]) if place in added else friction, normal, load)
        slip = nan
        if first.friction and second.friction and not first.is_axle:
            slip = hypot(*slips[place]) if place in slips else 0.0
        rows += first.owner, second.owner, time, *point, *normal, *force, slip, first.number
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
        self._axles = {
            each: axis_angle((0, 0, 1), each.support.yaw)[:, 1]
            for each in surfaces.all
            if isinstance(each.support, Wheel)
        }
        """The direction of each `wheel` tag's axle in its link's frame, by its surface."""
        self._factors = np.ones(WIDTH)
        self._factors[POINT] = self._factors[SLIP] = world.units.length
        self._factors[FORCE] = world.units.force
        self._has_unloaded_rows = world.is_uneven and any(each.support for each in surfaces.all)

    def table(self, rows: Sequence[float]) -> Array:
        table = np.array(rows).reshape(-1, WIDTH)
        if self._world.units != SI:
            table *= self._factors
        if self._world.is_sloping:
            for part in (POINT, NORMAL, FORCE):
                table[:, part] = table[:, part] @ self._world.axes.T
        return table

    def slips(self, table: Array, steps: NDArray[np.int_], frames: Mapping[int, Frame]) -> Array:
        """Return each row's speed of sliding. `steps` holds its row in the `frames` of the moving bodies."""
        velocities = np.zeros((len(table), 3))
        for bodies, sign in zip(table[:, PAIR].T, (1.0, -1.0), strict=True):
            for body in frames.keys() & set(bodies.astype(int).tolist()):
                rows, frame = bodies == body, frames[body]
                xyz, velocity, spin = (
                    each[steps[rows]] for each in (frame.xyz, frame.velocity, frame.angular_velocity)
                )
                velocities[rows] += sign * (velocity + cross(spin, table[rows, POINT] - xyz))
        normals = table[:, NORMAL]
        slips = np.linalg.norm(velocities - normals * (velocities * normals).sum(axis=1, keepdims=True), axis=1)
        for surface, axle in self._axles.items():  # it rolls freely across its axle
            rows = table[:, SURFACE] == surface.number
            slips[rows] = (velocities[rows] * (frames[surface.owner].rotation[steps[rows]] @ axle)).sum(axis=1)
        return slips

    def contacts(self, table: Array) -> Contacts:
        """Return the rows that carry a force."""
        if self._has_unloaded_rows:
            table = table[table[:, FORCE].any(axis=1)]
        return Contacts(table[:, :COLUMNS], self.bodies)
