"""The forces that a run does not record, each with the direction in which it acts and the bounds that its law sets."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.bounded_fit import combine, fit_bounded
from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.moving_bodies import StepBatch
from linkwright.analysis.auditing.vectors import Indices, length
from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import axis_angle, frame_along
from linkwright.elements import Loop
from linkwright.mechanics.layout import ROOT_DOFS
from linkwright.robots.actuator import IDEAL, Actuator
from linkwright.robots.scale import joint_scales
from linkwright.trajectory import Trajectory
from linkwright.trajectory.rotors import ROTOR_SPEED

_STUCK = 1e-3  # rad/s, or robot sizes a second; a joint that is slower may hold any friction up to its limit
_AT_STOP = 1e-6  # rad, or robot sizes
_AT_TOOTH = 1e-2  # of the play
_NEGLIGIBLE = 1e-6  # body sizes; a contact force with a shorter lever has no moment to speak of
_LEVERS = ("rolling_friction", "spinning_friction")


class UnknownForce(NamedTuple):
    """One force of unknown size, with a row for each step."""

    direction: Array
    """The generalised force of a unit of it."""
    lower: Array
    upper: Array
    works: bool = True
    """False for that of an ideal constraint."""


class UnrecordedForces:
    """All the unknown forces on a body in some steps. The rotors that have backlash are further coordinates.

    Args:
        run: The run.
        contacts: Its contacts.
        batch: The body and the steps.
        leads: How far each rotor with backlash is ahead of the middle of its play, at each sample.
        slack: How far from its recorded point friction may have acted, in body sizes. By the law, that is zero.
    """

    def __init__(self, run: Trajectory, contacts: ContactPoints, batch: StepBatch, leads: Array, slack: float) -> None:
        self._batch = batch
        self._width = len(batch.body.to_newtons) + len(backlash_joints(batch.body.robot.actuators))
        lower, upper = self._joint_bounds(run)
        others = [*self._hinge_moments(), *self._tooth_forces(leads), *self._contact_moments(run, contacts, slack)]
        self._others = [force for force in others if (force.lower < force.upper).any()]
        self.lower = lower
        """The least total of drive, friction and stops on each coordinate, of shape (steps, coordinates)."""
        self.upper = upper

    def fit(self, needed: Array, weights: Array) -> tuple[Array, Array]:
        """Return the generalised force within the bounds that is nearest to `needed`, and the part that does work."""
        if not self._others:
            total = needed.clip(self.lower, self.upper)
            return total, total
        is_open = (self.lower < self.upper).any(axis=0)
        known = np.where(is_open, 0.0, self.lower)
        units = np.broadcast_to(np.eye(self._width)[is_open], (len(needed), is_open.sum(), self._width))
        columns = np.concatenate([units, self._directions()], axis=1)
        lower = np.column_stack([self.lower[:, is_open], *(force.lower for force in self._others)])
        upper = np.column_stack([self.upper[:, is_open], *(force.upper for force in self._others)])
        sizes = fit_bounded(columns * weights, lower, upper, (needed - known) * weights)
        works = np.r_[np.ones(is_open.sum()), [force.works for force in self._others]]
        return known + combine(sizes, columns), known + combine(sizes * works, columns)

    def open_directions(self) -> Array:
        """Return the directions in which a force is not known, of shape (steps, directions, coordinates)."""
        units = np.eye(self._width) * (self.lower < self.upper)[..., None]
        if not self._others:
            return units
        is_open = np.column_stack([force.lower < force.upper for force in self._others])
        return np.concatenate([units, self._directions() * is_open[..., None]], axis=1)

    def _directions(self) -> Array:
        directions = np.zeros((len(self._batch.steps), len(self._others), self._width))
        for number, force in enumerate(self._others):
            directions[:, number, : force.direction.shape[1]] = force.direction
        return directions

    def _joint_bounds(self, run: Trajectory) -> tuple[Array, Array]:
        batch = self._batch
        robot = batch.body.robot
        lower, upper = np.zeros((2, len(batch.steps), self._width))
        with_backlash = backlash_joints(robot.actuators)
        scales = joint_scales(robot, batch.body.size)
        for column, (joint, scale) in enumerate(zip(robot.moving, scales, strict=True)):
            speed, effort = batch.after.speeds[:, column], run.efforts[batch.steps, column]
            actuator = robot.actuators.get(joint.name, IDEAL)
            low, high = _dry_friction(joint.friction, speed / scale)
            if joint.name in with_backlash:
                rotor_speed = run.channels[ROTOR_SPEED][batch.steps + 1, list(robot.actuators).index(joint.name)]
                rotor = self._width - len(with_backlash) + with_backlash.index(joint.name)
                lower[:, rotor], upper[:, rotor] = _delivered(actuator, effort, rotor_speed / scale)
            else:
                least, most = _delivered(actuator, effort, speed / scale)
                low, high = low + least, high + most
            ends = batch.before.positions[:, column], batch.after.positions[:, column]
            high[np.minimum(*ends) <= joint.lower + _AT_STOP * scale] = np.inf
            low[np.maximum(*ends) >= joint.upper - _AT_STOP * scale] = -np.inf
            for leader in np.flatnonzero(ratios := robot.gearing[0][column]):
                lower[:, ROOT_DOFS + leader] += np.minimum(ratios[leader] * low, ratios[leader] * high)
                upper[:, ROOT_DOFS + leader] += np.maximum(ratios[leader] * low, ratios[leader] * high)
        return lower, upper

    def _hinge_moments(self) -> Iterator[UnknownForce]:
        """A loop that is a hinge carries any moment across its axis."""
        batch = self._batch
        robot, unbounded = batch.body.robot, np.full(len(batch.steps), np.inf)
        for loop in robot.tagged(Loop):
            if loop.axis is not None:
                near, far = robot.link_index(loop.link), robot.link_index(loop.to_link)
                for across in frame_along(loop.axis).T[1:]:
                    moment = batch.frames[near].rotation @ across
                    yield UnknownForce(
                        self._couple(near, moment) - self._couple(far, moment), -unbounded, unbounded, False
                    )

    def _tooth_forces(self, leads: Array) -> Iterator[UnknownForce]:
        """A rotor pushes its joint ahead at the front of its play, holds it back at the rear, and is free between."""
        batch = self._batch
        robot = batch.body.robot
        with_backlash = backlash_joints(robot.actuators)
        for number, name in enumerate(with_backlash):
            direction = np.zeros((len(batch.steps), self._width))
            direction[:, ROOT_DOFS + robot.independent.index(name)] = 1.0
            direction[:, self._width - len(with_backlash) + number] = -1.0
            reach = robot.actuators[name].backlash * (0.5 - _AT_TOOTH)
            lead = leads[batch.steps + 1, number]
            yield UnknownForce(direction, np.where(lead <= -reach, -np.inf, 0.0), np.where(lead >= reach, np.inf, 0.0))

    def _contact_moments(self, run: Trajectory, contacts: ContactPoints, slack: float) -> Iterator[UnknownForce]:
        """The moments that a contact's recorded point and force leave out."""
        body, robot = self._batch.body, run.scenario.robot
        # The longest lever of a normal force that rolling and spinning friction allow, for each body of the world.
        levers = np.zeros(len(contacts.names))
        levers[: len(robot.links)] = [sum(dict(link.contact).get(key, 0.0) for key in _LEVERS) for link in robot.links]
        for link, side, rows, steps in contacts.of_links(self._batch):
            if body.is_robot:
                yield from self._axle_moments(run, contacts, link, rows, steps)

            to_surface = self._by_step(steps, cross(contacts.to_surface(rows, side), contacts.force[rows]))
            matters = length(to_surface) > _NEGLIGIBLE * body.size * self._by_step(steps, length(contacts.force[rows]))
            if matters.any():  # friction acts somewhere between the recorded point and the link's own surface
                direction = self._couple(link, (1 - 2 * side) * to_surface)
                yield UnknownForce(direction, np.zeros(len(matters)), matters.astype(float))

            lever = levers[contacts.pair[rows]].sum(axis=1) * contacts.coefficients[rows].max(axis=1).clip(min=1.0)
            limit = lever * np.abs(contacts.load[rows]) + slack * body.size * length(contacts.friction[rows])
            if limit.any():
                most = self._by_step(steps, 2 * limit)
                yield from (UnknownForce(self._couple(link, axis), -most, most) for axis in np.eye(3))

    def _axle_moments(
        self, run: Trajectory, contacts: ContactPoints, link: int, rows: Indices, steps: Indices
    ) -> Iterator[UnknownForce]:
        """The force of a `wheel` tag that is recorded at the middle of its axle acts somewhere between the ends."""
        for place in np.unique(contacts.support[rows[contacts.is_merged[rows]]]):
            wheel = run.scenario.supports[place]
            own = contacts.is_merged[rows] & (contacts.support[rows] == place)
            force = self._by_step(steps[own], contacts.force[rows[own]])
            axle = self._batch.frames[link].rotation @ axis_angle((0, 0, 1), wheel.heading)[:, 1]
            reach = np.where(force.any(axis=1), max(wheel.offsets), 0.0)
            yield UnknownForce(self._couple(link, cross(axle, force)), -reach, reach)

    def _by_step(self, steps: Indices, values: Array) -> Array:
        total = np.zeros((len(self._batch.steps), *values.shape[1:]))
        np.add.at(total, steps, values)
        return total

    def _couple(self, link: int, moment: Array) -> Array:
        return self._batch.body.generalised_force(self._batch.frames, link, np.zeros(3), moment)


def backlash_joints(actuators: Mapping[str, Actuator]) -> list[str]:
    """Return the names of the joints whose rotors have backlash."""
    return [name for name, actuator in actuators.items() if actuator.backlash]


def _dry_friction(limit: float | Array, speed: Array) -> tuple[Array, Array]:
    """Return the bounds of a friction that opposes a speed with its limit, and at rest has anything up to that."""
    return np.where(speed < -_STUCK, limit, -limit), np.where(speed > _STUCK, -limit, limit)


def _delivered(actuator: Actuator, effort: Array, speed: Array) -> tuple[Array, Array]:
    """Return the bounds of what a gear passes on: less than the effort while it drives, and more while it brakes."""
    driving, backdriven = actuator.efficiencies
    low, high = _dry_friction(np.abs(effort) * (1 / backdriven - driving) / 2, speed)
    middle = effort * (1 / backdriven + driving) / 2
    return middle + low, middle + high
