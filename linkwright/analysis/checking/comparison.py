"""What a cross-check compares, and how closely: the motion, the drives' efforts and the constraint forces."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from linkwright.analysis.checking.steps import shortest_period
from linkwright.analysis.convergence import ROUND_OFF
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.elements import CONSTRAINT_CHANNEL, Loop, Rolling, Support, Wheel
from linkwright.robots.actuator import IDEAL
from linkwright.robots.scale import joint_scales, moving_mass, typical_length
from linkwright.scenario.grid import Grid
from linkwright.theory.actuation import shaping_actuators
from linkwright.theory.redundancy import SelfStresses, self_stresses
from linkwright.theory.scope import switches_contacts
from linkwright.trajectory import Trajectory

_MIN_RELATIVE_SIZE = 1e-5
"""The least size of a signal, as a fraction of its kind's scale, since errors in large signals reach small ones."""
_SETTLING_FRACTION = 0.01
"""For what fraction of a period the engine's inertia may show after a kink in the gait, if the theory has none."""

# A table begins with the root's columns. Then come the joint positions, the efforts, and the forces.
_ROOT_POSITION = [0, 1, 2]
_ROOT_ORIENTATION = [3, 4, 5]
_ROOT_COLUMNS = 6


class ComparedSignal(NamedTuple):
    """Some columns of a run's table that are compared as one quantity."""

    name: str
    unit: str
    role: Literal["motion", "effort", "force"]
    columns: list[int]
    imposed: bool = False
    """Whether the controller dictates it to both solvers."""


class Comparison:
    """Measures the errors of runs against the theory's run, and says how large they may be.

    A run becomes a table with one row for each sample. The table is linear in the run, so tables can be extrapolated.
    What cannot be compared is zero in it: forces where they jump or are singular, and the part of them that is
    statically indeterminate.

    Args:
        theory: The theory's run.
        grid: The time steps of the engine, at whose breakpoints forces can jump.
    """

    def __init__(self, theory: Trajectory, grid: Grid) -> None:
        scenario = theory.scenario
        settings = scenario.settings.check
        self.theory = theory
        self._scenario = scenario
        self._ground_axes = scenario.environment.ground.axes
        self._length = typical_length(theory.robot, scenario.free_base)
        self._joint_scales = joint_scales(theory.robot, self._length)
        self._tags = [tag for tag in scenario.plant.active_elements if isinstance(tag, Support | Loop)]
        self._channels = list(dict.fromkeys(str(tag.force_channel) for tag in self._tags))
        self._user_rows = theory.channels[CONSTRAINT_CHANNEL].shape[1] if CONSTRAINT_CHANNEL in theory.channels else 0
        """How many velocities the user's own constraints hold."""

        self.signals = list(self._signals())
        """The quantities that are compared. An array below has one entry for each, unless it says otherwise."""
        self.is_motion = np.array([signal.role == "motion" for signal in self.signals], dtype=bool)
        """Whether the signal is a coordinate, as opposed to an effort or a force."""
        stresses = self_stresses(theory)
        self.smooth = _smooth_samples(theory, grid) & ~stresses.singular
        """For each sample, whether forces are compared at it."""
        self._indeterminate = self._indeterminate_directions(stresses)
        self._theory_table = self.table(theory)
        self.is_motion_column = np.arange(self._theory_table.shape[1]) < _ROOT_COLUMNS + len(theory.joints)
        """For each column of a table, whether it is a coordinate."""

        self.own_sizes = self._own_sizes()
        """How far each coordinate gets from its start, and each force from zero: on average, if its error is a mean."""
        self.kinds = self._kind_scales()
        """The scale of the signal's kind of quantity: a typical length, angle, force or torque of this run."""
        self.is_zero = self.own_sizes <= ROUND_OFF * self.kinds
        """Whether the signal's own size is no more than round-off."""
        min_sizes = max(_MIN_RELATIVE_SIZE, 0.1 * settings.relative) * self.kinds
        self.sizes = np.where(self.is_zero, self.kinds, np.maximum(self.own_sizes, min_sizes))
        """The size that the signal's error is measured against."""
        self.allowed = np.minimum(settings.relative * self.sizes, np.where(self.is_motion, settings.tolerance, np.inf))
        """The largest error that counts as agreement, in the signal's unit."""

    def _signals(self) -> Iterator[ComparedSignal]:
        """Yield the signals in the order of their columns."""
        scenario = self._scenario
        joints = self.theory.robot.moving
        first_effort = _ROOT_COLUMNS + len(joints)
        if scenario.free_base:
            yield ComparedSignal("the root's position", "m", "motion", _ROOT_POSITION)
            yield ComparedSignal("the root's orientation", "rad", "motion", _ROOT_ORIENTATION)
        for index, joint in enumerate(joints):
            name = f"the position of joint '{joint.name}'"
            unit = "m" if joint.kind == "prismatic" else "rad"
            leader = joint.mimic.leader if joint.mimic else joint.name
            yield ComparedSignal(name, unit, "motion", [_ROOT_COLUMNS + index], imposed=leader in scenario.prescribed)
        for index in scenario.plant.driven_indices:
            name = f"the effort of joint '{joints[index].name}'"
            unit = "N" if joints[index].kind == "prismatic" else "N·m"
            is_given = joints[index].name not in (*scenario.prescribed, *shaping_actuators(scenario.plant))
            yield ComparedSignal(name, unit, "effort", [first_effort + index], imposed=is_given)

        column = first_effort + len(joints)
        for channel in self._channels:
            tags = [tag for tag in self._tags if tag.force_channel == channel]
            for number, tag in enumerate(tags, start=1):
                kind = "rolling wheel" if isinstance(tag, Rolling) else tag.tag
                name = f"{kind} {number} (link '{tag.link}')"
                x, y, z = range(column, column + 3)
                if isinstance(tag, Loop):
                    yield ComparedSignal(f"the force in {name}", "N", "force", [x, y, z])
                else:
                    yield ComparedSignal(f"the load on {name}", "N", "force", [z])
                if isinstance(tag, Wheel | Rolling):
                    what = "side force" if isinstance(tag, Wheel) else "friction"
                    yield ComparedSignal(f"the {what} on {name}", "N", "force", [x, y])
                column += 3
        for row in range(self._user_rows):
            name = f"the force of the elements' constraint {row + 1}"
            yield ComparedSignal(name, "N or N·m", "force", [column + row])

    def _stack_forces(self, efforts: Array, channels: Mapping[str, Array]) -> Array:
        """Put efforts and constraint forces side by side along the last axis. Torques are scaled to newtons.

        Forces are put in the ground's axes, so that z is a support's load.
        """
        forces = []
        for name in self._channels:
            force = channels[name] @ self._ground_axes
            force = force.reshape(*force.shape[:-2], -1)  # x, y and z of each tag in turn
            if name == "foot_force":  # its horizontal part is friction, and no constraint
                force[..., 0::3] = 0.0
                force[..., 1::3] = 0.0
            forces.append(force)
        if self._user_rows:
            user_forces = channels[CONSTRAINT_CHANNEL]
            count = user_forces.shape[-1]
            if count != self._user_rows:
                raise InputError(
                    f"{self._scenario.name}: elements: the numeric laws of its constraints return {count} velocities, "
                    f"and the symbolic laws {self._user_rows}; return the same ones from both"
                )
            forces.append(user_forces)
        return np.concatenate([efforts * self._joint_scales / self._length, *forces], axis=-1)

    def _indeterminate_directions(self, stresses: SelfStresses) -> Array:
        """Return orthonormal directions along which the stacked forces are not unique, padded with rows of zeros.

        The shape is (samples, directions, stacked forces).
        """
        modes = self._stack_forces(stresses.efforts, stresses.forces)
        if not modes.any():
            return modes[:, :0]
        _, singular_values, directions = np.linalg.svd(modes, full_matrices=False)
        return directions * (singular_values > 1e-7)[..., None]

    def relieved(self, run: Trajectory) -> Trajectory:
        """Return a run on rolling wheels without the forces that its redundant constraints put on each other.

        Those can be large. `table` removes them along the theory's directions, which leaves a part in proportion to
        the engine's error in heading, and that part would not extrapolate away.
        """
        if not (self._indeterminate.size and run.robot.tagged(Rolling)):
            return run
        directions = self._indeterminate_directions(self_stresses(run))
        stress = _along(directions, self._stack_forces(run.efforts, run.channels))
        column = len(run.joints)
        efforts = run.efforts - stress[:, :column] * self._length / self._joint_scales
        channels = dict(run.channels)
        for name in [*self._channels, *[CONSTRAINT_CHANNEL] * bool(self._user_rows)]:
            width = channels[name][0].size
            part = stress[:, column : column + width].reshape(channels[name].shape)
            channels[name] = channels[name] - (part if name == CONSTRAINT_CHANNEL else part @ self._ground_axes.T)
            column += width
        return replace(run, efforts=efforts, channels=channels)

    def table(self, run: Trajectory) -> Array:
        """Convert a run to a table with one row for each sample.

        The columns are the root's position, the rotation vector from the theory's orientation to the root's, the
        joint positions, the efforts, the force on each tag, and the forces of the user's constraints.
        """
        forces = self._stack_forces(run.efforts, run.channels)
        forces -= _along(self._indeterminate, forces)
        forces[~self.smooth] = 0.0
        forces[:, : len(run.joints)] *= self._length / self._joint_scales  # efforts go back to their own units
        rotation = _rotation_vectors(run.quaternion, self.theory.quaternion)
        return np.hstack([run.xyz, rotation, run.positions, forces])

    def magnitudes(self, table: Array) -> Array:
        """Return the norm of each signal, of shape (samples, signals). The root's position takes the maximum norm."""
        magnitudes = np.zeros((len(table), len(self.signals)))
        for index, signal in enumerate(self.signals):
            components = np.abs(table[:, signal.columns])
            if signal.columns == _ROOT_POSITION:
                magnitudes[:, index] = components.max(axis=1)
            else:
                magnitudes[:, index] = np.linalg.norm(components, axis=1)
        return magnitudes

    def errors(self, table: Array, other: Array | None = None) -> Array:
        """Return how far each signal is from that of the `other` table, or else the theory's, at each sample.

        A switch comes at slightly different times in the two solvers. So where nothing is extrapolated, the error
        of a force is instead its running sum divided by the number of samples, which ends as its mean.
        """
        errors = self.magnitudes(table - (self._theory_table if other is None else other))
        if not self._scenario.settings.check.extrapolate:
            errors[:, ~self.is_motion] = errors[:, ~self.is_motion].cumsum(axis=0) / max(1, self.smooth.sum())
        return errors

    def _own_sizes(self) -> Array:
        """Measure in the theory's run how far each coordinate gets from its start, and each force from zero."""
        theory = self.theory
        table = self._theory_table
        excursions = table - np.where(self.is_motion_column, table[0], 0.0)
        excursions[:, _ROOT_ORIENTATION] = _rotation_vectors(theory.quaternion, theory.quaternion[:1])
        magnitudes = self.magnitudes(excursions)
        sizes = magnitudes.max(axis=0, initial=0.0)
        if not self._scenario.settings.check.extrapolate:
            sizes[~self.is_motion] = magnitudes[:, ~self.is_motion].sum(axis=0) / max(1, self.smooth.sum())
        return sizes

    def _kind_scales(self) -> Array:
        """Return for each signal the robot's size, one radian, the run's largest force, or that force times the size.

        In a run without forces, a nominal force from the robot's weight and inertia stands in for the largest.
        """
        scenario = self._scenario
        length = self._length
        length_factors = np.array([length if signal.unit in ("m", "N·m") else 1.0 for signal in self.signals])
        largest_force = (self.own_sizes / length_factors)[~self.is_motion].max(initial=0.0)
        acceleration = math.hypot(*scenario.settings.world.gravity) + length / shortest_period(scenario) ** 2
        nominal_force = moving_mass(scenario.robot, scenario.free_base) * acceleration
        force_scale = largest_force if largest_force > 1e-12 * nominal_force else nominal_force
        return length_factors * np.where(self.is_motion, 1.0, force_scale)


def _along(directions: Array, forces: Array) -> Array:
    """Return the part of each sample's forces that lies along that sample's orthonormal `directions`."""
    return np.einsum("swi,sw->si", directions, np.einsum("swi,si->sw", directions, forces))


def _rotation_vectors(quaternions: Array, reference: Array) -> Array:
    """Return the rotations from the `reference` orientations to the given ones, as vectors in world axes."""
    return (Rotation.from_quat(quaternions) * Rotation.from_quat(reference).inv()).as_rotvec()


def _smooth_samples(theory: Trajectory, grid: Grid) -> NDArray[np.bool_]:
    """Return false for the samples where the engine's force, a mean over one step, mixes both sides of a jump."""
    scenario = theory.scenario
    kinks = []  # the times at which a prescribed gait begins a new piece, a push switches, or the step changes
    previous_step = 0.0
    for span in grid.spans():
        if scenario.drive.prescribed or abs(span.step - previous_step) > 1e-6 * previous_step:
            kinks.append(span.start)
        previous_step = span.step
    for time in grid.switching_times:  # a sample can miss such a time by rounding
        nearest = theory.time[np.abs(theory.time - time).argmin()]
        kinks.append(nearest if abs(nearest - time) < grid.shortest_span * grid.step else time)
    kinks.sort()
    latest_kinks = np.array(kinks)[np.searchsorted(kinks, theory.time, "right") - 1]
    settling_time = 0.0
    if scenario.settings.theory.inertia is False:
        settling_time = _SETTLING_FRACTION * shortest_period(scenario)
    smooth = theory.time - latest_kinks > settling_time
    smooth[-1] &= smooth.sum() < 2  # the last sample only repeats the forces of the step before it
    if switches_contacts(scenario):  # a foot lands with an impulse
        for channel in {"foot_force", "caster_force"} & set(theory.channels):
            for loads in (theory.channels[channel] @ scenario.plant.ground_axes[:, 2]).T:
                smooth &= _keeps_sign(loads)

    for joint, speeds, efforts in zip(theory.robot.moving, theory.speeds.T, theory.efforts.T, strict=True):
        if theory.robot.actuators.get(joint.name, IDEAL).has_losses:  # they switch with the sign of the power
            smooth &= _keeps_sign(speeds) & _keeps_sign(efforts)
        elif joint.friction:  # dry friction reverses with the speed
            smooth &= _keeps_sign(speeds)
    return smooth


def _keeps_sign(values: Array) -> NDArray[np.bool_]:
    """Return for each sample whether it has the sign of both its neighbours. A trace counts as zero."""
    signs = np.pad(np.sign(values) * (np.abs(values) > 1e-6 * np.abs(values).max()), 1, mode="edge")
    before, now, after = signs[:-2], signs[1:-1], signs[2:]
    return (now == after) & (now == before)
