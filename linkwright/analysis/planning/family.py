"""A family of optimal gaits that varies smoothly from the tightest right turn to the tightest left turn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from linkwright.analysis.gaits.objectives import GaitSpecification
from linkwright.analysis.gaits.search import GaitOptimizer
from linkwright.analysis.gaits.searches import Searches
from linkwright.analysis.gaits.starting_gaits import PHASES, delayed, fourier_keys, initial_gaits, with_gait
from linkwright.analysis.gaits.systems import RobotSystem
from linkwright.analysis.geometry.integration import integrate_gait
from linkwright.analysis.planning.continuation import steering_gaits
from linkwright.analysis.planning.outlines import BodyOutline
from linkwright.analysis.planning.scope import require_steerable, undisturbed
from linkwright.controllers.gait import fourier_basis
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, SimulationError, TheoryError
from linkwright.core.groups import SE2
from linkwright.elements import AddedMass, Drag, Wheel
from linkwright.robots.description import Robot
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.sim import simulate, stable_step
from linkwright.theory import predict, reduce
from linkwright.theory.closure import is_closed_loop
from linkwright.theory.reduction import Reduction

_WHEELBASE = 0.25  # in body lengths
_AGREEMENT = 0.02  # between a cycle with inertia and the stated displacement, as a share of the latter
_MAX_FREQUENCY_HALVINGS = 4
_CHECKED_CYCLES = 3
_NEGLIGIBLE_INERTIA = 1e-3  # the time in which drag stops the robot, times the angular frequency
_LIMIT_MARGIN = 1e-3  # as a share of a gait's amplitude


@dataclass(frozen=True, eq=False, repr=False)
class GaitFamily:
    """The result of `gait_family`: Fourier gaits by steering angle, which a cubic spline interpolates.

    The gait for a steering angle δ takes the root's mean position round a circle of radius `length` / (4·tan δ), as a
    bicycle with a wheelbase of a quarter of the body would go. A positive angle turns anticlockwise.
    """

    steering: Array
    """The steering angles at which gaits were optimised, in rad. They increase, and one of them is zero."""
    coefficients: Array
    """Of each of those gaits, of shape (gaits, 2·order + 1, joints): the offsets, the cosines and then the sines."""
    joints: tuple[str, ...]
    """The names of the joints, or of the modes, that the gaits move."""
    omega: float
    """The angular frequency, in rad/s, at which the robot keeps to the `displacement` of every gait."""
    length: float
    """The body's length in m: the greatest distance between two of its points while all joints are at zero."""
    _scenario: Scenario
    """One cycle of some gait, without objects or disturbances."""

    def __repr__(self) -> str:
        lowest, highest = self.steering[[0, -1]]
        return f"<GaitFamily of {self._scenario.name}: steering from {lowest:.3g} to {highest:.3g} rad>"

    @cached_property
    def _reduction(self) -> Reduction:
        return reduce(self._scenario)

    @cached_property
    def _spline(self) -> CubicSpline:
        return CubicSpline(self.steering, self.coefficients)

    def scenario(self, steering: float) -> Scenario:
        """Return one cycle of a gait as a scenario with a "fourier" controller, and without objects.

        Args:
            steering: Any angle from the first to the last of the field `steering`, in rad.

        Raises:
            InputError: The angle is outside the family.
        """
        lowest, highest = self.steering[[0, -1]]
        if not (isinstance(steering, Real) and lowest <= steering <= highest):
            raise InputError(f"steering: is {steering!r}; give an angle from {lowest:.6g} to {highest:.6g} rad")
        keys = fourier_keys(self._spline(steering), self.omega)
        overrides = {f"controller.{key}": value for key, value in keys.items()}
        return load(self._scenario, overrides | {"duration": 2 * np.pi / self.omega})

    def displacement(self, steering: float) -> Array:
        """Return what every cycle of a gait does: x and y in m and θ in rad.

        They are in the level frame at the cycle's start, whose x is along the root's heading and whose z is up.

        Args:
            steering: Any angle from the first to the last of the field `steering`, in rad.

        Raises:
            InputError: The angle is outside the family.
        """
        drive = self.scenario(steering).drive
        gait = drive.gait if drive.shape_modes is None else drive.shape_modes.gait
        return integrate_gait(SE2, self._reduction.velocity, gait, tolerance=1e-8)

    def as_dict(self) -> dict[str, Any]:
        """Return "joints", "omega", "length", "steering" and the "displacements" there, as JSON-compatible values."""
        return {
            "joints": list(self.joints),
            "omega": self.omega,
            "length": self.length,
            "steering": self.steering.tolist(),
            "displacements": [self.displacement(angle).tolist() for angle in self.steering],
        }


def gait_family(
    scenario: Scenario,
    order: int = 3,
    *,
    max_excursion: float = 2.5,
    progress: Callable[[float], object] = lambda steering: None,
) -> GaitFamily:
    """Find the most efficient gaits from straight ahead to the tightest turn on either side.

    The search starts from the gait that `optimize` finds for "efficiency", and raises the steering angle in steps.
    Each gait has the greatest d² / ∮ṙᵀ·M̃·ṙ dt, where d is the distance along its circle and M̃ is `Reduction.metric`.
    A side ends where a cycle turns furthest, where the optimum jumps to another kind of gait, or at 80°.

    The gaits are then run for three cycles in the theory with inertia. Their frequency is halved, up to four times,
    until no wheel slips, no limit is reached, and the later cycles are within 2 % of the stated displacements.

    Args:
        scenario: A flat robot from `load` whose motion follows from the path of its joints: one that swims against
            linear drag, or that `wheel` tags leave no freedom. All of its joints are driven. The world's objects,
            pushes and the `engine` table's overrides are ignored.
        order: The number of harmonics, from 1 to 30.
        max_excursion: How far a joint without position limits may move from its mean in the scenario's gait, in rad.
        progress: A function that is called with each steering angle whose gait has been found.

    Returns:
        The family.

    Raises:
        InputError: An argument is wrong.
        TheoryError: The robot is not of the kind described under `scenario`, or its inertia matters too much.
        SimulationError: No gait moves the robot straight, or none near that one turns it to one of the sides.
    """
    spec = GaitSpecification("efficiency", order, None, {}, max_excursion)
    scenario = undisturbed(require_scenario(scenario))
    require_steerable(scenario)
    length = BodyOutline(scenario.name, scenario.robot, scenario.start, 0.0).length
    joints = scenario.robot.independent
    own_gaits, omega = initial_gaits(scenario, joints, spec)
    system = RobotSystem(with_gait(scenario, joints, own_gaits[0], omega))
    (straight,) = Searches(system, spec, own_gaits, omega, lambda iteration, value: None).run()
    if isinstance(straight, SimulationError):
        _require_regular_default_gait(scenario, reduce(system.scenario), own_gaits[0])
        raise straight
    optimizer = straight.optimizer
    steering, gaits = steering_gaits(optimizer, optimizer.unpack(optimizer.point)[0], _WHEELBASE * length, progress)
    if not steering[0] < 0 < steering[-1]:
        raise SimulationError(
            f"{scenario.name}: no gait near the straight one turns it {'right' if steering[-1] else 'left'}; "
            "widen the joints' limits, raise the order, or start from another gait"
        )
    gaits = _within_limits(steering, _with_close_first_shapes(gaits), optimizer)
    family = GaitFamily(frozen(steering), frozen(gaits), reduce(system.scenario).joints, omega, length, system.scenario)
    return _slow_enough(family)


def _require_regular_default_gait(scenario: Scenario, reduction: Reduction, gait: Array) -> None:
    """Ask for a gait if the scenario has none, and the small wave that stands in for one crosses a singular shape."""
    regularity = reduction.regularity(fourier_basis(PHASES, len(gait) // 2) @ gait)
    if not (is_closed_loop(scenario.drive, scenario.robot.independent) or regularity.min() * regularity.max() > 0):
        raise SimulationError(
            f"{scenario.name}: controller: there is no periodic gait to start from, and the starting shape is at or "
            "near a singular one; add a [controller] gait with an `offset` that keeps the body bent, away from the "
            "singular shapes that `analyze` draws"
        )


def _with_close_first_shapes(gaits: Array) -> Array:
    """Shift all gaits alike in time, so that a change of gait at the start of a cycle moves the joints least."""
    first_shapes = fourier_basis(PHASES, gaits.shape[1] // 2) @ gaits
    lengths = np.linalg.norm(np.diff(first_shapes, axis=0), axis=2).sum(axis=0)
    return delayed(gaits, PHASES[np.flatnonzero(lengths < 1.01 * lengths.min())[0]])


def _within_limits(steering: Array, gaits: Array, optimizer: GaitOptimizer) -> Array:
    """Shrink the gaits about their means by as much as the spline between them overshoots the joints' limits."""
    system = optimizer.system
    between = CubicSpline(steering, gaits)(np.linspace(steering[0], steering[-1], 400)) @ system.to_joints
    means = between[:, :1]
    swings = fourier_basis(PHASES, gaits.shape[1] // 2) @ between - means
    lower, upper = system.limits.T[:2]
    room = np.where(swings > 0, upper - means, means - lower)
    overshoot = (np.abs(swings) / room.clip(min=1e-300)).max() * (1 + _LIMIT_MARGIN)
    return np.concatenate([gaits[:, :1], gaits[:, 1:] / max(overshoot, 1.0)], axis=1)


def _slow_enough(family: GaitFamily) -> GaitFamily:
    """Return the family at the first frequency, going down by halves, at which it does what it states."""
    angles = np.r_[family.steering, (family.steering[1:] + family.steering[:-1]) / 2]
    for halvings in range(_MAX_FREQUENCY_HALVINGS + 1):
        slower = replace(family, omega=family.omega / 2**halvings)
        fault = next(filter(None, (_fault(slower, angle) for angle in angles)), None)
        if fault is None:
            return slower
    raise TheoryError(
        f"{family._scenario.name}: even at omega = {slower.omega:.3g} rad/s, {fault}; lower controller.omega, "
        "or narrow the joints' limits"
    )


def _is_inertia_negligible(robot: Robot, omega: float) -> bool:
    """Whether drag stops the robot at once, as it does a microswimmer, whose equations are then too stiff to solve."""
    drag = sum(min(tag.along, tag.across) * tag.length for tag in robot.tagged(Drag))
    has_only_drag = not any(isinstance(tag, AddedMass | Wheel) for tag in robot.tags)
    return has_only_drag and robot.mass * omega < _NEGLIGIBLE_INERTIA * drag


def _fault(family: GaitFamily, steering: float) -> str | None:
    """Say how a gait, repeated in the theory with inertia, departs from its stated displacement, if it does."""
    period = 2 * np.pi / family.omega
    samples = 200  # in a cycle
    keys = {"duration": _CHECKED_CYCLES * period, "engine.time_step": period / samples, "engine.record_every": 1}
    scenario = family.scenario(steering)
    run = predict(load(scenario, keys | {"theory.inertia": not _is_inertia_negligible(scenario.robot, family.omega)}))
    events = run.events
    if events and all(event.kind == "lift" for event in events):
        # With more supports than hold the robot, the theory's share of the load for each is one of many.
        events = simulate(load(scenario, {"engine.time_step": min(period / 800, stable_step(scenario) / 2)})).events
    if events:
        return str(events[0])
    ends = run.planar[samples::samples]
    sizes = np.array([1, 1, family.length / 2])
    stated = family.displacement(steering) * sizes
    cycles = SE2.compose(SE2.inverse(ends[:-1]), ends[1:]) * sizes
    error = np.linalg.norm(cycles - stated, axis=1).max() / np.linalg.norm(stated)
    return None if error <= _AGREEMENT else f"inertia changes the displacement of a cycle by {error:.1%}"
