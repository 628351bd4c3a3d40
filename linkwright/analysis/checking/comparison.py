"""What a cross-check compares, and how closely: the motion, the drives' efforts and the constraint forces."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from linkwright.analysis.checking.steps import shortest_period
from linkwright.analysis.convergence import ROUND_OFF
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.elements import CONSTRAINT_CHANNEL, Loop, Support, Wheel
from linkwright.robots.scale import joint_scales, moving_mass, typical_length
from linkwright.scenario.grid import Grid
from linkwright.theory.redundancy import SelfStresses, self_stresses
from linkwright.trajectory import Trajectory

_LEAST_SIZE = 1e-5  # of its kind; the error in larger quantities spills into a small one
_SETTLING = 0.01  # of a period; how long the engine's inertia may show after a kink, where the theory has none


class Signal(NamedTuple):
    """Some columns of a run's table that are compared as one quantity."""

    name: str
    unit: str
    role: Literal["motion", "effort", "force"]
    columns: list[int]
    imposed: bool = False
    """Whether the controller dictates it to both solvers."""


class Comparison:
    """Measures runs against the theory's.

    A run becomes a table with one row a sample. The table is linear in the run, so tables can be extrapolated. What
    cannot be compared is zero in it: forces where they jump or are singular, and the part of them that is not unique.
    """

    def __init__(self, theory: Trajectory, grid: Grid) -> None:
        self.theory = theory
        self._scenario = scenario = theory.scenario
        self._length = length = typical_length(theory.robot, scenario.free_base)
        self._joint_scales = joint_scales(theory.robot, length)
        self._tags = [tag for tag in scenario.plant.acting if isinstance(tag, Support | Loop)]
        self._channels = list(dict.fromkeys(str(tag.force_channel) for tag in self._tags))
        self._user_rows = theory.channels[CONSTRAINT_CHANNEL].shape[1] if CONSTRAINT_CHANNEL in theory.channels else 0
        """How many velocities the user's own constraints hold."""
        self.signals = list(self._signals())
        self.is_motion = np.array([signal.role == "motion" for signal in self.signals], dtype=bool)
        stresses = self_stresses(theory)
        self.smooth = _smooth_samples(theory, grid) & ~stresses.singular
        """The samples at which forces are compared."""
        self._open = self._open_directions(stresses)
        self._reference = self.table(theory)
        start = np.where(np.arange(self._reference.shape[1]) < 6 + len(theory.joints), self._reference[0], 0.0)
        excursions = self._reference - start
        excursions[:, 3:6] = _turn(theory.quaternion, theory.quaternion[:1])
        magnitudes = self.magnitudes(excursions)
        self.own_sizes = magnitudes.max(axis=0, initial=0.0)
        """How far each coordinate gets from its start, and each force from zero: on average, if its error is a mean."""
        if not scenario.settings.check.extrapolate:
            self.own_sizes[~self.is_motion] = magnitudes[:, ~self.is_motion].sum(axis=0) / max(1, self.smooth.sum())
        self.kinds = self._kinds()
        """For each signal, what is large for its kind."""
        self.is_zero = self.own_sizes <= ROUND_OFF * self.kinds
        settings = scenario.settings.check
        least = max(_LEAST_SIZE, 0.1 * settings.relative) * self.kinds
        self.sizes = np.where(self.is_zero, self.kinds, np.maximum(self.own_sizes, least))
        self.allowed = np.minimum(settings.relative * self.sizes, np.where(self.is_motion, settings.tolerance, np.inf))

    def _signals(self) -> Iterator[Signal]:
        scenario, joints = self._scenario, self.theory.robot.moving
        if scenario.free_base:
            yield Signal("the root's position", "m", "motion", [0, 1, 2])
            yield Signal("the root's orientation", "rad", "motion", [3, 4, 5])
        for column, joint in enumerate(joints):
            imposed = (joint.mimic.leader if joint.mimic else joint.name) in scenario.prescribed
            unit = "m" if joint.kind == "prismatic" else "rad"
            yield Signal(f"the position of joint '{joint.name}'", unit, "motion", [6 + column], imposed)
        for column in scenario.plant.columns:
            name, unit = (
                f"the effort of joint '{joints[column].name}'",
                "N" if joints[column].kind == "prismatic" else "N·m",
            )
            yield Signal(name, unit, "effort", [6 + len(joints) + column], not scenario.drive.prescribed)
        first = 6 + 2 * len(joints)
        for channel in self._channels:
            tags = [tag for tag in self._tags if tag.force_channel == channel]
            for number, tag in enumerate(tags, start=1):
                name = f"{tag.tag} {number} (link '{tag.link}')"
                if isinstance(tag, Loop):
                    yield Signal(f"the force in {name}", "N", "force", [first, first + 1, first + 2])
                else:
                    yield Signal(f"the load on {name}", "N", "force", [first + 2])
                if isinstance(tag, Wheel):
                    yield Signal(f"the side force on {name}", "N", "force", [first, first + 1])
                first += 3
        for row in range(self._user_rows):
            yield Signal(f"the force of the elements' constraint {row + 1}", "N or N·m", "force", [first + row])

    def _stacked(self, efforts: Array, channels: Mapping[str, Array]) -> Array:
        """Efforts and forces side by side along the last axis, all in newtons."""
        forces = [channels[name].reshape(*channels[name].shape[:-2], -1).copy() for name in self._channels]
        for name, force in zip(self._channels, forces, strict=True):
            if name == "foot_force":  # its horizontal part is friction, and no constraint
                force[..., 0::3] = force[..., 1::3] = 0.0
        if self._user_rows:
            forces.append(channels[CONSTRAINT_CHANNEL])
            if (count := forces[-1].shape[-1]) != self._user_rows:
                raise InputError(
                    f"{self._scenario.name}: elements: the numeric laws of its constraints return {count} velocities, "
                    f"and the symbolic laws {self._user_rows}; return the same ones from both"
                )
        return np.concatenate([efforts * self._joint_scales / self._length, *forces], axis=-1)

    def _open_directions(self, stresses: SelfStresses) -> Array:
        """For each sample, orthonormal rows along which the stacked forces are not unique, padded with zeros."""
        ways = self._stacked(stresses.efforts, stresses.forces)
        if not ways.any():
            return ways[:, :0]
        _, strengths, directions = np.linalg.svd(ways, full_matrices=False)
        return directions * (strengths > 1e-7)[..., None]

    def table(self, run: Trajectory) -> Array:
        """Position, the turn from the theory's orientation, joint positions, efforts, and then each tag's force."""
        forces = self._stacked(run.efforts, run.channels)
        forces -= np.einsum("swi,sw->si", self._open, np.einsum("swi,si->sw", self._open, forces))
        forces[~self.smooth] = 0.0
        forces[:, : len(run.joints)] *= self._length / self._joint_scales
        return np.hstack([run.xyz, _turn(run.quaternion, self.theory.quaternion), run.positions, forces])

    def magnitudes(self, table: Array) -> Array:
        """One column a signal. That of the position is its largest coordinate."""
        magnitudes = np.zeros((len(table), len(self.signals)))
        for number, signal in enumerate(self.signals):
            part = np.abs(table[:, signal.columns])
            magnitudes[:, number] = part.max(axis=1) if signal.columns[0] == 0 else np.linalg.norm(part, axis=1)
        return magnitudes

    def errors(self, table: Array, other: Array | None = None) -> Array:
        """How far each signal is from that of the `other` table, or else the theory's, at each sample.

        A switch comes at slightly different times in the two solvers. So where nothing is extrapolated, the error
        of a force is instead its running sum over the number of samples, which ends as its mean.
        """
        errors = self.magnitudes(table - (self._reference if other is None else other))
        if not self._scenario.settings.check.extrapolate:
            errors[:, ~self.is_motion] = errors[:, ~self.is_motion].cumsum(axis=0) / max(1, self.smooth.sum())
        return errors

    def _kinds(self) -> Array:
        """The robot's size, a radian, the largest force in the run, or that force at the robot's size."""
        scenario, length = self._scenario, self._length
        arms = np.array([length if signal.unit in ("m", "N·m") else 1.0 for signal in self.signals])
        largest = (self.own_sizes / arms)[~self.is_motion].max(initial=0.0)
        acceleration = math.hypot(*scenario.settings.world.gravity) + length / shortest_period(scenario) ** 2
        nominal = moving_mass(scenario.robot, scenario.free_base) * acceleration
        return arms * np.where(self.is_motion, 1.0, largest if largest > 1e-12 * nominal else nominal)


def _turn(quaternions: Array, start: Array) -> Array:
    return (Rotation.from_quat(quaternions) * Rotation.from_quat(start).inv()).as_rotvec()


def _smooth_samples(theory: Trajectory, grid: Grid) -> NDArray[np.bool_]:
    """False where the engine's force, which is the mean over a step, mixes the two sides of a jump."""
    scenario, kinks, step = theory.scenario, [], 0.0
    for span in grid.spans():
        if scenario.drive.prescribed or abs(span.step - step) > 1e-6 * step:
            kinks.append(span.start)
        step = span.step
    since = theory.time - np.array(kinks)[np.searchsorted(kinks, theory.time, "right") - 1]
    smooth = since > (_SETTLING * shortest_period(scenario) if scenario.settings.theory.inertia is False else 0.0)
    smooth[-1] &= smooth.sum() < 2  # the last sample only repeats the forces of the step before it
    for joint, speeds in zip(theory.robot.moving, theory.speeds.T, strict=True):
        if joint.friction and speeds.any():  # dry friction reverses with the speed
            signs = np.pad(np.sign(speeds) * (np.abs(speeds) > 1e-6 * np.abs(speeds).max()), 1, mode="edge")
            smooth &= (signs[1:-1] == signs[2:]) & (signs[1:-1] == signs[:-2])
    return smooth
