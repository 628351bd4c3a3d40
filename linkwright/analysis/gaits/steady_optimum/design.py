"""The variables of a steady gait's design: its Fourier coefficients, its frequency, and any free keys."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from linkwright.analysis.gaits.objectives import OMEGA
from linkwright.analysis.gaits.parameters import argument_value, require_smooth_parameter, total_length
from linkwright.analysis.gaits.starting_gaits import PHASES, delayed, fourier_keys
from linkwright.controllers.gait import Gait, Piece, fourier_basis
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import value_of
from linkwright.theory.periodic.cycle_map import CycleMap
from linkwright.theory.periodic.repetition import advance_in, period_of

_DIFFERENCE = 1e-5  # the step in a scaled variable for the derivatives of the equations' parameters
_KEPT_KEYS = ("modes", "effort_limit", "speed_limit")


class Candidate(NamedTuple):
    """The gait and the robot at one point of the design, with their derivatives by its scaled variables."""

    cycle: CycleMap
    directions: Array
    """A row of `TangentStepper.direction` for each variable."""
    mass_and_length: Array
    """The robot's mass and its `total_length`, followed by a row of their derivatives for each variable."""


class DesignVariables:
    """Turns a vector of scaled variables into a gait and a robot.

    The vector holds the coefficients, and then the free values. A coefficient is multiplied by the number of its
    harmonic and divided by its signal's scale. A free value whose range is positive is given by its logarithm.

    A joint with a velocity drive has the coefficients of its position, and keeps the whole advance that it makes in a
    cycle of the starting gait. A joint with a servo is prescribed.
    """

    def __init__(self, scenario: Scenario, order: int, free: Mapping[str, Sequence[float] | Array]) -> None:
        drive, robot = scenario.drive, scenario.robot
        if drive.shape_modes and drive.modes.is_velocity.any():
            raise InputError(
                f"{scenario.name}: controller.modes: cannot be optimised under a velocity drive; prescribe them"
            )
        self._original = scenario
        self._order = order
        period = period_of(scenario)
        self._omega = 2 * np.pi / period
        self.advance = advance_in(drive.gait, period)
        """How much further each driven joint is after a cycle."""
        self._patterns = drive.shape_modes.patterns if drive.shape_modes else np.eye(len(drive.joints))
        signals = drive.gait.at(PHASES / self._omega) - np.outer(PHASES, self.advance) / (2 * np.pi)
        coefficients = np.linalg.lstsq(fourier_basis(PHASES, order), signals @ np.linalg.pinv(self._patterns))[0]

        scales = joint_scales(robot, typical_length(robot))[scenario.plant.driven_indices]
        if drive.modes.is_torque.any():
            peak = np.abs(signals[:, drive.modes.is_torque]).max()
            if not peak:
                raise InputError(
                    f"{scenario.name}: controller: its torques are zero; start from some of the right size"
                )
            scales = np.where(drive.modes.is_torque, peak, scales)
        harmonic_numbers = np.r_[1, np.tile(np.arange(1, order + 1), 2)]
        self._scales = np.outer(1 / harmonic_numbers, 1 / np.abs(self._patterns / scales).max(axis=1))

        self.names = list(free)
        self._keys = {name: _key_of(name) for name in free if name != OMEGA}
        self._ranges = np.array(list(free.values()), dtype=float).reshape(-1, 2)
        self._is_positive = self._ranges[:, 0] > 0
        initial = np.clip([self._omega if name == OMEGA else _value(scenario, name) for name in free], *self._ranges.T)
        initial = np.where(initial == 0, self._ranges @ (0.4, 0.6), initial)  # a zero would drop out of the equations
        self.start = np.r_[(coefficients / self._scales).ravel(), self._scaled(initial)]
        """The scenario's own gait, as far as the order holds it, and its own free values."""
        unbounded = np.tile([-np.inf, np.inf], (coefficients.size, 1))
        self.bounds = np.vstack([unbounded, np.column_stack([self._scaled(ends) for ends in self._ranges.T])])
        """A row of the lowest and the highest value for each variable."""
        self.coefficient_count = coefficients.size

        self._base = self.scenario(self.start)
        self._robots: dict[tuple[float, ...], Scenario] = {}

    def _scaled(self, values: Array) -> Array:
        logarithms = np.log(np.where(self._is_positive, values, 1.0))
        return np.where(self._is_positive, logarithms, values / np.ptp(self._ranges, axis=1))

    def free_values(self, point: Array) -> dict[str, float]:
        """Return the value of each free parameter at a point, by name."""
        scaled = point[self.coefficient_count :]
        values = np.where(self._is_positive, np.exp(scaled), scaled * np.ptp(self._ranges, axis=1))
        inside = values.clip(*self._ranges.T)
        values = np.where(np.isclose(values, inside, rtol=1e-12, atol=0), inside, values)  # rounding, at a bound
        return dict(zip(self.names, values.tolist(), strict=True))

    def own_cycle(self) -> CycleMap:
        """Return the map of the scenario's own gait, whole, on the robot from which the search starts."""
        return CycleMap(self._base, 2 * np.pi / self._omega, self._original.drive.gait, holds_heading=True)

    def reversed(self, point: Array) -> Array:
        """Return the point whose gait is this one's, run backwards."""
        signs = np.ones(len(point))
        signs[self._scales[: 1 + self._order].size : self.coefficient_count] = -1
        return signs * point

    def shifted(self, point: Array, phase: float) -> Array:
        """Return the point whose gait is this one's, begun at a later phase in rad."""
        coefficients = delayed(self._coefficients_and_omega(point)[0], phase)
        coefficients[0] += self.advance @ np.linalg.pinv(self._patterns) * phase / (2 * np.pi)
        return np.r_[(coefficients / self._scales).ravel(), point[self.coefficient_count :]]

    def _coefficients_and_omega(self, point: Array) -> tuple[Array, float]:
        coefficients = point[: self._scales.size].reshape(self._scales.shape) * self._scales
        return coefficients, self.free_values(point).get(OMEGA, self._omega)

    def _gait(self, point: Array) -> Gait:
        """Return the joints' signal with a sinusoid of its own for each coefficient, so that it is linear in them."""
        coefficients, omega = self._coefficients_and_omega(point)
        offset, *waves = coefficients @ self._patterns
        frequencies = omega * np.tile(np.arange(1.0, self._order + 1), 2)
        phases = np.repeat([np.pi / 2, 0.0], self._order)[:, None] * np.ones_like(offset)
        powers = np.array([offset, self.advance * omega / (2 * np.pi)])
        return Gait((Piece(np.inf, powers, frequencies, np.array(waves), phases),))

    def _cycle(self, point: Array) -> CycleMap:
        values = self.free_values(point)
        robot_values = tuple(values[name] for name in self._keys)
        if robot_values not in self._robots:
            if len(self._robots) > 4 * len(self._keys):
                self._robots.clear()
            self._robots[robot_values] = load(self._base, dict(zip(self._keys.values(), robot_values, strict=True)))
        gait = self._gait(point)
        return CycleMap(self._robots[robot_values], gait.period, gait, holds_heading=True)

    def candidate(self, point: Array) -> Candidate:
        """Return the gait and the robot at a point.

        Only the map from a free key to the parameters of the equations is differentiated by differences. The gait's
        coefficients are linear in theirs and in the frequency, so a difference is exact for those.
        """
        cycle = self._cycle(point)
        gait = self._gait(point)
        packed = gait.form.pack(gait.pieces[0])
        directions = cycle.no_direction.repeat(len(point), axis=0)
        mass_and_length = np.zeros((1 + len(point), 2))
        mass_and_length[0] = _mass_and_length(cycle)
        for row, (step, name) in enumerate(
            zip(np.eye(len(point)), [""] * self.coefficient_count + self.names, strict=True)
        ):
            if name in self._keys:
                directions[row, len(packed) : -1], mass_and_length[1 + row] = self._robot_slopes(
                    point, step, name, cycle
                )
                continue
            stretch = np.log(2) if name else 1.0  # omega's variable is its logarithm, and this step doubles it
            directions[row, : len(packed)] = gait.form.pack(self._gait(point + stretch * step).pieces[0]) - packed
            directions[row, -1] = -1.0 if name else 0.0
        return Candidate(cycle, directions, mass_and_length)

    def _robot_slopes(self, point: Array, step: Array, name: str, cycle: CycleMap) -> tuple[Array, Array]:
        """Return the derivatives of `CycleMap.values`, and of the mass and length, by one free key's variable."""
        ends = [np.clip(point + sign * _DIFFERENCE * step, *self.bounds.T) for sign in (1, -1)]
        above, below = map(self._cycle, ends)
        has_same_equations = above.equations is below.equations is cycle.equations
        value = self.free_values(point)[name]
        require_smooth_parameter(name, value, has_same_equations, self._original, above.scenario)
        width = (ends[0] - ends[1]) @ step
        change = above.values.clip(max=1e30) - below.values.clip(max=1e30)  # an effort limit may be infinite
        return change / width, (_mass_and_length(above) - _mass_and_length(below)) / width

    def scenario(self, point: Array) -> Scenario:
        """Return the scenario that runs the gait at a point from rest."""
        original, drive = self._original, self._original.drive
        coefficients, omega = self._coefficients_and_omega(point)
        positions = {name: value for name, value in original.settings.start.joints.items() if name not in drive.on_gait}
        if drive.modes.is_velocity.any():
            first = self._gait(point).state(0.0)[0]
            positions |= {name: first[i] for i, name in enumerate(drive.joints) if drive.modes.is_velocity[i]}
            mean, cosines, sines = np.split(coefficients, [1, 1 + self._order])
            rates = omega * np.arange(1, self._order + 1)[:, None]
            speeds = np.vstack([0 * mean + self.advance * omega / (2 * np.pi), rates * sines, -rates * cosines])
            coefficients = np.where(drive.modes.is_velocity, speeds, coefficients)
        given = original.settings.controller or {}
        drives = np.select([drive.modes.is_torque, drive.modes.is_velocity], ["torque", "velocity"], "prescribed")
        controller: dict[str, Any] = fourier_keys(coefficients, omega) | {"joints": drive.joints}
        controller["drive"] = drives.tolist() if len(set(drives)) > 1 else str(drives[0])
        controller |= {key: given[key] for key in _KEPT_KEYS if key in given}
        keys = {"controller": controller, "duration": 2 * np.pi / omega, "start.joints": positions or None}
        at_rest = dict.fromkeys(f"start.{key}" for key in ("joint_speeds", "velocity", "angular_velocity", "impulse"))
        values = self.free_values(point)
        return load(original, keys | at_rest | {key: values[name] for name, key in self._keys.items()})


def _mass_and_length(cycle: CycleMap) -> Array:
    return np.array([cycle.scenario.robot.mass, total_length(cycle.scenario)])


def _key_of(name: str) -> str:
    """Return the scenario key of a free parameter, which is a xacro argument unless its name has a dot."""
    if name.partition(".")[0] in ("controller", "start", "engine", "check", "duration") and "." in name:
        raise InputError(f"free: '{name}' is no part of the robot or its world; for the frequency, free 'omega'")
    return name if "." in name else f"parameters.{name}"


def _value(scenario: Scenario, name: str) -> float:
    """Return the value from which a free parameter starts."""
    if "." not in name:
        return argument_value(scenario, name)
    value = value_of(scenario.settings, name)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"free: the scenario has no number under '{name}'; set that key to the value to start from")
    return float(value)
