"""What the derived equations leave unbalanced in each step of a run, with the work and the impulse of its forces."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.moving_bodies import MovingBody, StepBatch
from linkwright.analysis.auditing.unrecorded_forces import UnrecordedForces, backlash_joints
from linkwright.analysis.auditing.vectors import dot, length
from linkwright.core.arrays import Array, cross
from linkwright.elements import CONSTRAINT_CHANNEL, Loop
from linkwright.mechanics.inverse import GeneralisedForces, InverseEquations
from linkwright.mechanics.layout import ANGULAR, JOINTS, LINEAR, ROOT, ROOT_DOFS
from linkwright.mechanics.model import pack_state
from linkwright.robots.kinematics import RobotState
from linkwright.trajectory import Trajectory
from linkwright.trajectory.rotors import ROTOR_SPEED

_LEAST_FORCE = 1e-6  # of the force that moves a body by its size during the run; the scale if nothing acts on it


class StepBalance(NamedTuple):
    """The account of some steps of one body, with a row for each."""

    residual: Array
    """The generalised force that the step needed and that nothing supplied, with torques divided by the body's size."""
    central: Array
    """The size of that in N, if the terms that depend on the velocity take the step's mean velocity."""
    typical: Array
    """The size of the largest term of the equations, in N."""
    work: Array
    """That of the drives with their friction and stops, of damping and drag, of pushes, and of users' forces, in J."""
    conservative_work: Array
    """That of gravity, springs and constant loads at the velocity with which the step begins, in J."""
    outside: Array
    """The sum of the forces from outside, and of their moments about the root's origin, in the root's axes."""


@dataclass(frozen=True, eq=False)
class BodyBalance:
    """The account of every step of one body."""

    equations: "BodyEquations"
    steps: StepBalance

    @property
    def body(self) -> MovingBody:
        return self.equations.body

    @cached_property
    def weight(self) -> float:
        return self.body.mass * float(np.linalg.norm(self.body.plant.gravity))

    @cached_property
    def force_scale(self) -> float:
        """The body's weight in N or, if the forces on it are more than twice that, their mean size."""
        time = self.body.time
        typical = float(np.average(self.steps.typical, weights=np.diff(time)))
        if typical <= 2 * self.weight and self.weight:
            return self.weight
        return max(typical, _LEAST_FORCE * self.body.mass * self.body.size / time[-1] ** 2)

    @property
    def scale_name(self) -> str:
        if self.force_scale == self.weight:
            return "the robot's weight" if self.body.is_robot else f"the weight of {self.body.label}"
        return f"the typical force on {self.body.label}, {self.force_scale:.3g} N"

    @cached_property
    def errors(self) -> Array:
        """The size of the residual in each step, as a fraction of `force_scale`."""
        return force_size(self.steps.residual) / self.force_scale


class BodyEquations:
    """The equations of one body, held against a run.

    Raises:
        TheoryError: An element has no symbolic law.
    """

    def __init__(self, run: Trajectory, contacts: ContactPoints, body: MovingBody) -> None:
        self._run = run
        self._contacts = contacts
        self.body = body
        robot = body.robot
        with_backlash = backlash_joints(robot.actuators)
        rigid = tuple((name, actuator) for name, actuator in robot.actuators.items() if name not in with_backlash)
        self._terms = InverseEquations(replace(body.plant, robot=replace(robot, _actuators=rigid)))
        self._rotor_inertias = np.array([robot.actuators[name].reflected_inertia for name in with_backlash])
        self._rotor_speeds = np.zeros((len(run.time), 0))
        if with_backlash:
            self._rotor_speeds = run.channels[ROTOR_SPEED][
                :, [list(robot.actuators).index(name) for name in with_backlash]
            ]
        closing = self._rotor_speeds - body.states.speeds[:, [robot.joint_index(name) for name in with_backlash]]
        self._leads = np.cumsum(np.diff(run.time, prepend=0.0)[:, None] * closing, axis=0)
        """How far each rotor with backlash is ahead of the middle of its play."""
        rotor_factors = body.to_newtons[[ROOT_DOFS + robot.independent.index(name) for name in with_backlash]]
        self.to_newtons = np.r_[body.to_newtons, rotor_factors]
        """As that of the body, followed by a factor for each rotor with backlash."""

    def balance(self) -> BodyBalance:
        parts = [self._balance(batch) for batch in self.body.batches()]
        return BodyBalance(self, StepBalance(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True))))

    def unrecorded(self, batch: StepBatch, slack: float = 0.0) -> UnrecordedForces:
        return UnrecordedForces(self._run, self._contacts, batch, self._leads, slack)

    def left_with_slack(self, batch: StepBatch) -> Array:
        """Return the size of the residual in N, if friction may have acted anywhere on the link that it touched."""
        needed = self.needed(batch)
        return force_size(
            (needed - self.unrecorded(batch, slack=1.0).fit(needed, self.to_newtons)[0]) * self.to_newtons
        )

    def widened(self, forces: Array) -> Array:
        """Return generalised forces with zeros added for the rotors that have backlash."""
        return np.concatenate([forces, np.zeros((*forces.shape[:-1], len(self._rotor_inertias)))], axis=-1)

    def needed(self, batch: StepBatch) -> Array:
        """Return the generalised force that the drives and the unrecorded forces must have supplied."""
        return self._needed(batch, self._evaluate(batch, batch.before), self._pushes(batch) + self._reactions(batch))

    def _needed(self, batch: StepBatch, terms: GeneralisedForces, recorded: Array) -> Array:
        changes = self._rotor_speeds[batch.steps + 1] - self._rotor_speeds[batch.steps]
        return np.hstack([_unbalanced(terms) - recorded, self._rotor_inertias * changes / batch.durations[:, None]])

    def _balance(self, batch: StepBatch) -> StepBalance:
        body, durations = self.body, batch.durations
        terms, central = self._evaluate(batch, batch.before), self._evaluate(batch, batch.halfway)
        pushes, reactions = self._pushes(batch), self._reactions(batch)
        needed = self._needed(batch, terms, pushes + reactions)
        supplied, working = self.unrecorded(batch).fit(needed, self.to_newtons)
        residual = (needed - supplied) * self.to_newtons
        shift = self.widened(_unbalanced(central) - _unbalanced(terms)) * self.to_newtons

        velocity = body.generalised_velocity(batch.halfway)
        rotor_speeds = (self._rotor_speeds[batch.steps] + self._rotor_speeds[batch.steps + 1]) / 2
        powers = [dot(forces, velocity) for forces in (central.resistive, pushes, central.users)]
        drive_power = dot(working, np.hstack([velocity, rotor_speeds]))
        applied = terms.conservative + central.resistive + central.users + terms.constraints + pushes + reactions
        sizes = [force_size(forces * body.to_newtons) for forces in (*terms, pushes, reactions)]
        return StepBalance(
            residual=residual,
            central=force_size(residual + shift),
            typical=np.max([*sizes, force_size(supplied * self.to_newtons), _centrifugal(batch)], axis=0),
            work=durations[:, None] * np.column_stack([drive_power, *powers]),
            conservative_work=durations * dot(terms.conservative, body.generalised_velocity(batch.before)),
            outside=applied[:, ROOT] + supplied[:, ROOT],
        )

    def _evaluate(self, batch: StepBatch, states: RobotState) -> GeneralisedForces:
        multipliers = np.zeros((len(batch.steps), 0))
        if self._terms.constraint_count:
            multipliers = self._run.channels[CONSTRAINT_CHANNEL][batch.steps]
        return self._terms(batch.times, pack_state(self.body.robot, states), batch.acceleration(states), multipliers)

    def _pushes(self, batch: StepBatch) -> Array:
        body = self.body
        total = np.zeros((len(batch.steps), len(body.to_newtons)))
        for push in body.plant.pushes:
            link = body.robot.link_index(push.link)
            acting = np.minimum(batch.times + batch.durations, push.stop or np.inf) - np.maximum(
                batch.times, push.start
            )
            force = np.outer(acting.clip(min=0) / batch.durations, push.force)
            total += body.force_at(batch.frames, link, batch.frames[link].point(push.xyz), force)
        return total

    def _reactions(self, batch: StepBatch) -> Array:
        """Return the generalised force of the recorded contacts and loops."""
        body, contacts, frames = self.body, self._contacts, batch.frames
        total = np.zeros((len(batch.steps), len(body.to_newtons)))
        for link, side, rows, steps in contacts.of_links(batch):
            forces = (1 - 2 * side) * contacts.force[rows]
            wrench = np.zeros((len(batch.steps), 6))
            np.add.at(wrench, steps, np.hstack([forces, cross(contacts.point[rows] - frames[link].xyz[steps], forces)]))
            total += body.generalised_force(frames, link, wrench[:, LINEAR], wrench[:, ANGULAR])
        for number, loop in enumerate(body.robot.tagged(Loop)):
            force = self._run.channels[str(loop.force_channel)][batch.steps, number]
            for name, xyz, sign in ((loop.link, loop.xyz, 1.0), (loop.to_link, loop.to_xyz, -1.0)):
                link = body.robot.link_index(name)
                total += body.force_at(frames, link, frames[link].point(xyz), sign * force)
        return total


def force_size(forces: Array) -> Array:
    """Return the largest of the root's force, the root's torque and the joints' efforts, all given in N."""
    joints = np.abs(forces[..., JOINTS]).max(axis=-1, initial=0.0)
    return np.maximum(np.maximum(length(forces[..., LINEAR]), length(forces[..., ANGULAR])), joints)


def _unbalanced(terms: GeneralisedForces) -> Array:
    return terms.inertial - terms.conservative - terms.resistive - terms.users - terms.constraints


def _centrifugal(batch: StepBatch) -> Array:
    """Return the size of the forces that hold the spinning links together, in N. They cancel in the other terms."""
    links = zip(batch.body.robot.links, batch.frames, strict=True)
    moments = [np.trace(link.inertia) * dot(frame.angular_velocity, frame.angular_velocity) for link, frame in links]
    return np.sum(moments, axis=0) / (2 * batch.body.size)
