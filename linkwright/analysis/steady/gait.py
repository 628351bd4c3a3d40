"""`steady`: the periodic motion that a gait settles into, with its displacement, cost and stability."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.analysis.energy import LEAST_GRAVITY_TIMES_DISTANCE, work
from linkwright.analysis.metrics import mean_square_effort
from linkwright.analysis.steady.strides import group_of, over_cycles, poses_along, stride_difference, strides
from linkwright.analysis.steady.walkers import HEADING_RESOLUTION, steady_walk
from linkwright.core.arguments import require_count
from linkwright.core.arrays import Array
from linkwright.core.groups import GROUPS, GroupName
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, require_scenario
from linkwright.theory import predict
from linkwright.theory.periodic.cycle_map import CycleMap, LocalCycleMap
from linkwright.theory.periodic.cycle_run import cycle_run, started_at
from linkwright.theory.periodic.repetition import endless, period_of
from linkwright.theory.periodic.settling import fixed_point
from linkwright.theory.periodic.shooting import NoSteadyGait, Stability, neutral_margin, stability_of
from linkwright.theory.scope import switches_contacts
from linkwright.trajectory import Trajectory

STANDARD_GRAVITY = 9.81
"""In m/s². It gives a robot its weight in the cost of transport where the world has no gravity."""

SETTLE = 300
"""The default for the most cycles that are integrated in search of a start for Newton's method."""

MOST_SETTLE = 100_000

_SAME_STRIDE = 1e-4
_STANDSTILL = 1e-9  # robot sizes in a cycle
_CHECKED_CYCLES = 4


@dataclass(frozen=True, eq=False, repr=False)
class SteadyGait:
    """The result of `steady`: one cycle of a motion that repeats, but for where the robot is and which way it faces."""

    run: Trajectory
    """The cycle in the theory, from the gait's phase 0."""
    multipliers: Array
    """The Floquet multipliers, as complex numbers, largest first.

    Each is the factor by which a cycle multiplies one small disturbance. Those of the robot's symmetries and
    constraints are left out, so a robot whose shape decides its motion has none.
    """
    stability: Stability
    """ "stable" if every multiplier is inside the unit circle, "unstable" if one is outside, and else "neutral"."""
    iterations: int = 0
    """How many iterations Newton's method took."""
    is_reached: bool = True
    """False if the motion from the scenario's start was not seen to lead to this cycle, within `settle` cycles."""

    def __repr__(self) -> str:
        return f"<SteadyGait of {self.scenario.name}: {self.stability}, {self.speed:.6g} m/s>"

    @property
    def scenario(self) -> Scenario:
        """The scenario that starts on the cycle and lasts one period. An actuator's lag starts from zero in it."""
        return self.run.scenario

    @property
    def period(self) -> float:
        """The length of the cycle, in s."""
        return float(self.run.time[-1])

    @cached_property
    def group(self) -> GroupName:
        """ "SE(2)" for a robot that is on the ground, fixed or stays in the plane, and otherwise "SE(3)"."""
        return group_of(self.run).name

    @cached_property
    def displacement(self) -> Array:
        """The root's pose after the cycle, in its frame at the start, in m and rad.

        In SE(2) it is (x, y, θ) along the ground. In SE(3) it is (x, y, z) followed by a rotation vector.
        If the root's x axis is within 10° of upright, x is the heading that a start with no roll would have.
        """
        return poses_along(self.run, GROUPS[self.group])[-1]

    @property
    def speed(self) -> float:
        """The straight distance that the centre of mass covers in the cycle, over the period, in m/s."""
        distance = float(np.linalg.norm(self.run.displacement))
        return distance / self.period if distance > _STANDSTILL * typical_length(self.run.robot) else 0.0

    @cached_property
    def effort(self) -> float:
        """The time average of Σ τ² over the drives, in (N·m)², or N² for prismatic joints."""
        return mean_square_effort(self.run)

    @cached_property
    def energy(self) -> float:
        """∫Σ|τ·q̇| dt of the drives over the cycle, in J. Braking is paid for."""
        return float(np.sum(work(self.run)))

    @property
    def cost_of_transport(self) -> float | None:
        """The energy over weight times horizontal distance, or None if the robot does not move across gravity.

        In a world without gravity the weight is that at 9.81 m/s², and the distance is in any direction.
        """
        weighted = float(np.linalg.norm(across_gravity(self.scenario) @ self.run.displacement))
        return self.energy / (self.run.robot.mass * weighted) if weighted > LEAST_GRAVITY_TIMES_DISTANCE else None

    @property
    def amplitudes(self) -> dict[str, float]:
        """Half the range that each moving joint covers in the cycle, by name, in rad or m."""
        return dict(zip(self.run.joints, (np.ptp(self.run.positions, axis=0) / 2).tolist(), strict=True))

    @property
    def largest_multiplier(self) -> float:
        """The largest magnitude among the multipliers, or 0 if there are none."""
        return float(np.abs(self.multipliers).max(initial=0))

    @property
    def settling_cycles(self) -> float | None:
        """The number of cycles in which a small disturbance falls to 1 %, or None unless the gait is stable."""
        if self.stability != "stable":
            return None
        return math.log(0.01) / math.log(self.largest_multiplier) if self.largest_multiplier else 0.0

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each reason why a real robot may not move like this, in words."""
        reasons = []
        if self.stability == "unstable":
            reasons.append(
                f"the gait is unstable: a small disturbance grows {self.largest_multiplier:.4g} times in each cycle, "
                "so the robot does not stay on it without feedback"
                + ("; it may settle into a motion of twice the period" if self.multipliers[0].real < -1 else "")
            )
        if self.stability == "neutral":
            reasons.append(
                "a multiplier is on the unit circle, so some disturbance never dies out, and the robot follows this "
                "cycle only if it starts on it"
            )
        if self.stability == "stable" and not self.is_reached:
            reasons.append(
                "the motion from the start had not come near this cycle when its integration ended, so the robot may "
                "settle into another, or into one of a longer period; raise `settle` or `cycles`"
            )
        for joint, positions in zip(self.run.robot.moving, self.run.positions.T, strict=True):
            room = joint.upper - joint.lower
            if (
                np.isfinite(room)
                and abs(advance := positions[-1] - positions[0]) > _SAME_STRIDE * np.ptp(positions) + 1e-9
            ):
                reasons.append(
                    f"joint '{joint.name}' advances by {advance:.4g} in each cycle, so it will reach a limit"
                )
        return (*reasons, *(f"in the cycle, {event}" for event in self.run.events))

    def as_dict(self) -> dict[str, Any]:
        """Return the numbers, the `warnings` and the run's "events" by name. A multiplier is [real, imaginary]."""
        return {
            "period": self.period,
            "group": self.group,
            "displacement": self.displacement.tolist(),
            "speed": self.speed,
            "effort": self.effort,
            "energy": self.energy,
            "cost_of_transport": self.cost_of_transport,
            "amplitudes": self.amplitudes,
            "multipliers": [[value.real, value.imag] for value in self.multipliers.tolist()],
            "largest_multiplier": self.largest_multiplier,
            "stability": self.stability,
            "settling_cycles": self.settling_cycles,
            "is_reached": self.is_reached,
            "iterations": self.iterations,
            "events": [str(event) for event in self.run.events],
            "warnings": list(self.warnings),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a report to `path`, as one self-contained HTML file. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        from linkwright.analysis.steady.report import save_gait

        save_gait(self.as_dict(), self.run, Path(path))


def across_gravity(scenario: Scenario) -> Array:
    """Return the matrix that takes a displacement to a vector whose length is gravity times the horizontal distance."""
    gravity = np.array(scenario.settings.world.gravity)
    return np.cross(gravity, np.eye(3)) if gravity.any() else STANDARD_GRAVITY * np.eye(3)


def steady(scenario: Scenario, *, period: float | None = None, cycles: int = 1, settle: int = SETTLE) -> SteadyGait:
    """Find the periodic motion of a robot under its gait, by Newton's method on the map from one cycle to the next.

    The motion repeats up to the robot's symmetry: it may move and turn, and its wheels may spin. On a slope, in a wind
    or under a load its heading must repeat too. A robot can have several steady gaits, and this is the one to which the
    scenario's start leads, unless `warnings` says otherwise.

    Args:
        scenario: Any robot that the theory models, from `load`. Its controller is a gait that repeats, with a
            prescribed, velocity or torque drive. Its `duration` plays no part.
        period: The period in s, if the gait has none, as when only an element of your own drives the robot. For joints
            that spin at constant speeds, the default is the time of the slowest one's turn.
        cycles: How many periods the motion takes to repeat, up to 100. It is 2 beyond a period doubling.
        settle: The most cycles that are integrated from the scenario's start to see where it leads, up to 100,000.
            With 0, Newton's method begins at the start itself, which finds an unstable gait near there.

    Returns:
        The cycle, with its displacement, cost, Floquet multipliers and `warnings`. It may be unstable.

    Raises:
        InputError: An argument is wrong, or the gait does not repeat.
        TheoryError: There is no steady gait, or none was found, or the theory does not model the scenario. The message
            says which.
    """
    scenario = endless(require_scenario(scenario))
    require_count("settle", settle, 0, MOST_SETTLE)
    return solve(scenario, period_of(scenario, period, cycles), settle)


def solve(scenario: Scenario, period: float, settle: int) -> SteadyGait:
    """Return the steady gait of a scenario that is `endless`, whose whole cycle takes `period`."""
    if switches_contacts(scenario):
        run, multipliers = steady_walk(scenario, period)
        return SteadyGait(run, multipliers, stability_of(multipliers, 10 * HEADING_RESOLUTION))
    cycle = CycleMap(scenario, period)
    return gait_at(cycle, *fixed_point(cycle, settle))


def gait_at(cycle: CycleMap, near: LocalCycleMap, iterations: int = 0, is_reached: bool = True) -> SteadyGait:
    """Return the steady gait at a fixed point of the map."""
    stability = stability_of(near.multipliers, neutral_margin(cycle))
    run = cycle_run(cycle, near.point)
    run = replace(run, scenario=started_at(cycle.scenario, run.posture[0], cycle.period))
    gait = SteadyGait(run, near.multipliers, stability, iterations, is_reached)
    if cycle.model.has_user_elements and gait.stability != "unstable":
        _require_elements_to_repeat(gait)
    return gait


def _require_elements_to_repeat(gait: SteadyGait) -> None:
    """Refuse a cycle that the next ones do not repeat, since a user's law can differ at any other place and time."""
    group = GROUPS[gait.group]
    run = predict(over_cycles(gait.scenario, gait.period, _CHECKED_CYCLES))
    speeds = np.column_stack([gait.run.speeds, gait.run.velocity, gait.run.angular_velocity])
    speeds_differ = np.abs(run.speeds[-1] - gait.run.speeds[-1]).max(initial=0) > _SAME_STRIDE * np.abs(speeds).max()
    last = strides(run, gait.period, group)[-1]
    if speeds_differ or stride_difference(last, gait.displacement, group, gait.scenario) > _SAME_STRIDE:
        raise NoSteadyGait(
            f"{gait.scenario.name}: elements: the cycles after the first do not repeat it, so a law of your own does "
            f"not have the period {gait.period:.6g} s, or changes from place to place; give its period"
        )
