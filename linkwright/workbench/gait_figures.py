"""What one cycle of a gait does in the theory: its displacement and efficiency, and the ghost that shows it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from linkwright.analysis.gaits.measures import metric_speed
from linkwright.analysis.gaits.parameters import total_length
from linkwright.analysis.geometry.cycle import axis_units
from linkwright.analysis.steady.strides import poses_along
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import TheoryError, reason_of
from linkwright.core.groups import GROUPS, SE2
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, load
from linkwright.scenario.grid import Grid
from linkwright.theory.prediction import predict_on
from linkwright.theory.reduction import Reduction, holding, starting_shape
from linkwright.theory.scope import feels_only_gravity
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog

_STEP_TOLERANCE = 1e-10  # of the integrator
_NO_MOTION = 1e-8  # in rad or robot sizes. Less may be the integrator's error, and is shown as zero.
_GHOST_INTERVALS = 100
# The intervals between a cycle's samples at first, and the change in the efficiency that half as many may make.
_SAMPLING = 200, 1e-3
_DRY_SAMPLING = 100, 3e-3  # under dry friction, where each sample costs a nonlinear solution
_MOST_INTERVALS = 25_600
_WARM_UP_INTERVALS = 12_000
_NEAR_SINGULAR = 0.1  # of the gait's mean regularity


@dataclass(frozen=True, eq=False)
class GaitFigures:
    """What the first cycle of a gait does from rest, according to `predict`."""

    displacement: Array | None
    """The root's pose at the end, in its frame at the start, in m and rad; or None if the theory cannot get there.

    In the plane it is (x, y, θ). In space it is (x, y, z), with any fall, and a rotation vector of at most half a turn.
    It is integrated with a tolerance of 1e-10 in each step, where `predict` has 1e-12.
    """
    efficiency: float | None
    """The value of `objective`, within an estimated 0.1 %, or 0.3 % under dry friction; or None if there is none."""
    objective: Literal["efficiency", "attitude"]
    """The objective of `optimize` that `efficiency` is: "attitude" for a robot that can only turn."""
    efficiency_name: str
    """What to call it."""
    efficiency_unit: str
    rows: list[tuple[str, str]]
    """The label and the text of each figure. The labels are the same for every gait of a design."""
    warnings: tuple[str, ...]
    """Why there are no figures, or why the engine or a later cycle may not reproduce them."""


class GaitGhost(NamedTuple):
    """One cycle of a gait in the theory. It ends early where the theory does."""

    times: Array
    """In s, from zero."""
    states: RobotState
    """The robot in world axes, with a row for each time."""


def only_turns(scenario: Scenario) -> bool:
    """Return whether a robot has nothing to push against, so that no gait moves its centre of mass."""
    return not scenario.supports and feels_only_gravity(scenario)


def gains_momentum(scenario: Scenario, reduction: Reduction) -> bool:
    """Return whether a gait changes the robot's momentum, so that each cycle starts otherwise than the last."""
    return bool(reduction.momenta) and reduction.kind != "purely mechanical" and not only_turns(scenario)


class CyclePredictor:
    """Predicts one cycle of each of many gaits of one robot, with the equations and the integrator of `predict`."""

    def __init__(self, scenario: Scenario, reduction: Reduction) -> None:
        self._reduction = reduction
        self._on_plane = holding(reduction, starting_shape(reduction)[len(reduction.joints) :])
        self._group = group = GROUPS[reduction.group]
        self._units = axis_units(group)
        size = typical_length(scenario.robot)
        self._noise = _NO_MOTION * np.array([size if unit == "m" else 1.0 for unit in self._units])
        self.objective: Literal["efficiency", "attitude"] = "attitude" if only_turns(scenario) else "efficiency"
        if self.objective == "attitude":
            self._efficiency_name = "Turning efficiency"
            self._efficiency_unit = "rad²/(J·s²)"
            self._shown = range(group.dimension)[group.angular]
            self._wanted = group.angular
        else:
            self._efficiency_name = "Efficiency"
            self._efficiency_unit = "m³/(J·s²)" if reduction.inertia else "m³/(J·s)" if reduction.is_linear else "m³/J²"
            self._shown = range(group.dimension)
            self._wanted = group.linear
        self._standing_warnings = []
        if gains_momentum(scenario, reduction):
            self._standing_warnings.append("the robot gains momentum, so later cycles differ from this first one")

    def warm_up(self, scenario: Scenario) -> None:
        """Predict enough samples for compiling the equations to pay, which would otherwise interrupt a drag."""
        with suppress(TheoryError):
            run = _sampled(scenario, scenario.duration / _WARM_UP_INTERVALS)
            if self._reduction.is_linear:
                metric_speed(self._reduction, run)

    def predict(self, scenario: Scenario, path: Array) -> tuple[GaitFigures, GaitGhost]:
        """Predict a scenario of one cycle. `path` has its shapes at many even times, with both ends."""
        times = np.linspace(0, scenario.duration, len(path))
        regularity = self._on_plane.regularity(path)
        is_beyond = ~(regularity * regularity[0] > 0)
        warnings = []
        run = efficiency = displacement = None
        try:
            if is_beyond.any():
                crossing = times[is_beyond.argmax()]
                warnings.append(
                    f"the gait crosses a singular shape at t = {crossing:.3g} s, where the wheels must slip; "
                    "keep it to one side of the gap in the height function"
                )
                if (until := crossing - scenario.duration / _GHOST_INTERVALS) > 0:
                    run = _sampled(load(scenario, {"duration": until}), scenario.duration / _GHOST_INTERVALS)
            else:
                if np.abs(regularity).min() < _NEAR_SINGULAR * np.abs(regularity).mean():
                    warnings.append("the gait passes near a singular shape, where the wheels need much grip")
                run, cost = self._run_and_cost(scenario, path)
                poses = self._poses(run)
                displacement = frozen(poses[-1])
                if np.linalg.norm(np.diff(poses[:, self._group.angular], axis=0), axis=1).max() > np.pi:
                    warnings.append("the robot passes half a turn, and its turn is given the shorter way round")
                if cost:
                    efficiency = float(np.sum(displacement[self._wanted] ** 2) / cost)
                else:
                    warnings.append("there is no efficiency: the joints hold still, or their cost does not converge")
        except TheoryError as error:
            run = error.partial
            warnings.append(reason_of(error, scenario.name))
        warnings += self._events(scenario, run, times, path) + self._standing_warnings
        figures = GaitFigures(
            displacement,
            efficiency,
            self.objective,
            self._efficiency_name,
            self._efficiency_unit,
            self._rows(displacement, efficiency),
            tuple(warnings),
        )
        return figures, _ghost(scenario, run)

    def _run_and_cost(self, scenario: Scenario, path: Array) -> tuple[Trajectory, float | None]:
        """Run the cycle, and find what its squared motion is divided by, on more samples until that is accurate."""
        intervals, tolerance = _SAMPLING if self._reduction.is_linear else _DRY_SAMPLING
        while True:
            run = _sampled(scenario, scenario.duration / intervals)
            if np.ptp(path, axis=0).max() <= 1e-12 * np.abs(path).max():
                return run, None
            pace = metric_speed(self._reduction, run)
            cost, coarse = (self._cost(scenario, pace[::stride], run.time[::stride]) for stride in (1, 2))
            if abs(coarse - cost) <= tolerance * cost:
                return run, cost
            if intervals >= _MOST_INTERVALS:
                return run, None
            intervals *= 2

    def _cost(self, scenario: Scenario, pace: Array, times: Array) -> float:
        if self.objective == "attitude":
            return scenario.duration * float(np.trapezoid(pace**2, times))
        return float(np.trapezoid(pace, times)) ** 2 / total_length(scenario)

    def _poses(self, run: Trajectory) -> Array:
        """Return the root's poses in its frame at the start. In the plane its heading is that of `start.rpy`."""
        if self._group is SE2:
            return SE2.compose(SE2.inverse(run.planar[0]), run.planar)
        return poses_along(run, self._group)

    def _events(self, scenario: Scenario, run: Trajectory | None, times: Array, path: Array) -> list[str]:
        """Describe the run's events, and any limit that the joints pass between its samples or after its end."""
        log = EventLog()
        log.add_all(run.events if run else ())
        positions = self._reduction.joint_positions(path)
        speeds = np.gradient(positions, times[1], axis=0)
        log.add_joint_limits(scenario.robot, scenario.drive.joints, times, positions, speeds, np.zeros_like(speeds))
        # A robot that floats in space and is meant to turn over has not fallen.
        events = [event for event in log.events if event.kind != "fall" or self._group is SE2]
        return [f"{event}, which the figures leave out" for event in events]

    def _rows(self, displacement: Array | None, efficiency: float | None) -> list[tuple[str, str]]:
        group = self._group
        texts = dict.fromkeys(self._shown, "–")
        total = efficiency_text = "–"
        if displacement is not None:
            pose = np.where(np.abs(displacement) < self._noise, 0.0, displacement)
            texts = {entry: f"{pose[entry]:.4g} {self._units[entry]}" for entry in self._shown}
            motion = np.linalg.norm(pose[self._wanted])
            total = f"{motion:.4g} {self._units[self._wanted][0]}"
            if efficiency is not None:
                efficiency_text = f"{efficiency if motion else 0:.3g} {self._efficiency_unit}"
        return [
            ("Turn in a cycle" if self.objective == "attitude" else "Distance in a cycle", total),
            *((group.axes[entry], text) for entry, text in texts.items()),
            (self._efficiency_name, efficiency_text),
        ]


def _sampled(scenario: Scenario, interval: float) -> Trajectory:
    """Predict a scenario with samples this far apart. They do not affect the integrator's steps."""
    return predict_on(Grid(scenario, interval), tolerance=_STEP_TOLERANCE)


def _ghost(scenario: Scenario, run: Trajectory | None) -> GaitGhost:
    if run is None:
        return GaitGhost(np.zeros(1), scenario.start[None])
    rows = np.unique(np.linspace(0, len(run.time) - 1, _GHOST_INTERVALS + 1).round().astype(int))
    return GaitGhost(run.time[rows], run.posture[rows])
