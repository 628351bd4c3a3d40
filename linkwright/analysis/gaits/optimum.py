"""Gait optimisation: finding the best Fourier gait for a scenario, and confirming it in the engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.cycle import fourier_basis, require_pose_invariant
from linkwright.analysis.gaits.parameters import total_length
from linkwright.analysis.gaits.search import OMEGA, GaitObjective, GaitOptimizer, GaitSpecification
from linkwright.analysis.metrics import time_integral
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, TheoryError, unknown
from linkwright.core.rotations import rotate
from linkwright.elements import Foot
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim import simulate, stable_step
from linkwright.sim.run import simulate_on
from linkwright.theory import predict, reduce
from linkwright.theory.reduction import symbols_of
from linkwright.trajectory import Trajectory

OBJECTIVES = get_args(GaitObjective)
_CONFIRMATION_TOLERANCE = 0.02  # between the engine and the theory, as a fraction of the objective
_MAX_ORDER = 30
_MAX_EFFORT_TIGHTENINGS = 3
_MAX_FREQUENCY_HALVINGS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """The result of `optimize`: the best gait that was found, as a scenario, and the value that it reaches."""

    name: GaitObjective
    """Which objective was maximised."""
    objective: float
    """The value that the gait reaches in the reduced equations. `optimize` gives its definition and unit."""
    scenario: Scenario
    """One cycle of the gait from rest, with a "fourier" controller and the optimal values of the free parameters."""
    free: Mapping[str, float]
    """The optimal value of each free parameter, by name."""
    iterations: int
    """The total number of iterations that the optimiser took."""

    def __repr__(self) -> str:
        return f"<Optimum of {self.scenario.name}: {self.name} {self.objective:.8g}>"

    @cached_property
    def run(self) -> Trajectory:
        """The engine's run of `scenario`. It is simulated on first access, which can raise `SimulationError`."""
        return simulate(self.scenario)

    def as_dict(self) -> dict[str, Any]:
        """Run the gait in the engine and in the theory with inertia, and return the results as JSON-compatible values.

        Returns:
            "name", "objective", "free" and "iterations", as in the fields; the objective as measured in the "theory"
            and in the "engine"; the engine's "effort", which is the time average of Σ τ², and its "events" as text;
            "confirmed", which is true if there is no event and the engine is within 2 % of the theory; and a "reason".

        Raises:
            SimulationError: Either solver could not finish the cycle.
        """
        theory = self._measure_objective(predict(load(self.scenario, {"theory.inertia": True})))
        engine = self._measure_objective(self.run)
        allowed = _CONFIRMATION_TOLERANCE * abs(theory) + 1e-6
        if not self.run.events and abs(engine - theory) > allowed:  # extrapolate away the error of the engine's step
            engine = 2 * self._measure_objective(simulate_on(Grid.of(self.scenario).halved())) - engine
        reason = f"the engine is {abs(engine / theory - 1):.1%} from the theory"
        if self.run.events:
            reason = f"{self.run.events[0]}; set an effort, or lower controller.omega"
        return {
            "name": self.name,
            "objective": self.objective,
            "free": dict(self.free),
            "iterations": self.iterations,
            "theory": theory,
            "engine": engine,
            "effort": float(time_integral(self.run, (self.run.efforts**2).sum(axis=1))) / self.scenario.duration,
            "events": [str(event) for event in self.run.events],
            "confirmed": not self.run.events and abs(engine - theory) <= allowed,
            "reason": reason,
        }

    def _measure_objective(self, run: Trajectory) -> float:
        """The value of the objective in a run of one cycle."""
        x, y, rotation = run.planar[-1] - run.planar[0]
        distance = math.hypot(x, y)
        if self.name == "distance":
            return distance
        if self.name == "speed":
            return distance / self.scenario.duration
        if self.name == "rotation":
            return abs(float(rotation))
        speeds = run.speeds[:, run.robot.independent_indices]
        metric = reduce(self.scenario).metric(run.positions[:, run.robot.independent_indices])
        path_length = float(time_integral(run, np.sqrt((speeds * rotate(metric, speeds)).sum(axis=1))))
        return total_length(self.scenario) * distance**2 / path_length**2


def optimize(
    scenario: Scenario,
    objective: GaitObjective = "distance",
    order: int = 3,
    *,
    effort: float | None = None,
    free: Mapping[str, Sequence[float] | Array] | None = None,
    max_excursion: float = 2.5,
    progress: Callable[[int, float], object] = lambda iteration, value: None,
) -> Optimum:
    """Find the Fourier gait that maximises an objective over one cycle from rest.

    The search is local. It starts from the scenario's gait if that is periodic, and otherwise from a small wave at
    1 rad/s. Every joint is driven within its position, speed and effort limits, and the gait keeps clear of singular
    shapes. The period stays the same unless "omega" is free, except that a kinematic robot on wheels is slowed by up
    to 16 times until its wheels grip.

    Args:
        scenario: A robot from `load` that stays in the horizontal plane, with no feet, passive joints, loads or slope.
        objective: What to maximise. All but "rotation" allow no net rotation.

            - "distance": d, the displacement of the root link in one cycle, in m.
            - "efficiency": L·d² / (∮√(ṙᵀ·M̃·ṙ) dt)², where M̃ is `Reduction.metric`, and L is the total length of the
              drag segments, or 1 m if there are none.
            - "rotation": the net rotation in rad, in the direction in which the starting gait turns.
            - "speed": d over the period, in m/s.
        order: The number of harmonics, from 1 to 30.
        effort: An upper bound on the time average of Σ τ², in (N·m)², or N² for prismatic joints. By default there is
            none, except for "speed", which is bounded by the starting gait's value.
        free: Parameters to optimise together with the gait, each with its (lowest, highest) value. A key is the name
            of a xacro argument, or "omega" for the gait's angular frequency in rad/s.
        max_excursion: How far a joint without position limits may move from its mean in the starting gait, in rad.
        progress: A function that is called after each iteration, with its number and the value of the objective.

    Returns:
        The best gait, as a scenario of one cycle, and the value of the objective.

    Raises:
        InputError: An argument is wrong, or a free parameter changes the form of the equations.
        TheoryError: The robot is not of the kind described under `scenario`.
        SimulationError: The starting gait crosses a singular shape, or no gait near it moves the robot within the
            limits.
    """
    spec = GaitSpecification(objective, order, effort, free or {}, max_excursion)
    _validate(require_scenario(scenario), spec)
    coefficients, omega = _initial_gait(scenario, order)
    initial = _with_gait(scenario, coefficients, omega)
    require_pose_invariant(symbols_of(reduce(initial)), scenario.name)
    # A trial step can land on a singular shape. On matrices this small, threads make the search four times slower.
    with np.errstate(all="ignore"), threadpool_limits(1):
        optimizer = GaitOptimizer(initial, spec, coefficients, omega)
        value = optimizer.solve(progress)
        if np.isfinite([joint.effort for joint in initial.plant.driven]).any():
            # The search may have left inertia out, and the engine needs some effort to spare.
            for _ in range(_MAX_EFFORT_TIGHTENINGS):
                if not optimizer.tighten_effort_limits(_peak_efforts_with_inertia(optimizer)):
                    break
                value = optimizer.solve(progress)
    if not value > 1e-9:
        effect = "turns it" if objective == "rotation" else "moves it without turning it"
        raise SimulationError(
            f"{scenario.name}: no closed gait near this one {effect}; try another objective, or start from another gait"
        )
    coefficients, omega, arguments = optimizer.unpack(optimizer.point)
    best = _with_gait(optimizer.parameter_map.scenario, coefficients, omega)
    if objective != "speed" and OMEGA not in spec.free and best.supports and not reduce(best).momenta:
        for _ in range(_MAX_FREQUENCY_HALVINGS):  # the frequency changes nothing but the grip that the wheels need
            trial_step = min(best.duration / 2000, stable_step(best) / 2)
            if not simulate(load(best, {"engine.time_step": trial_step})).events:
                break
            omega /= 2
            best = _with_gait(best, coefficients, omega)
    step = min(max(best.settings.engine.time_step, best.duration / 10_000), stable_step(best) / 2, best.duration / 1000)
    description = f"A gait of order {order} that is best for {objective}"
    values = dict(zip(optimizer.argument_names, arguments.tolist(), strict=True)) | {OMEGA: omega}
    return Optimum(
        name=objective,
        objective=value,
        scenario=load(best, {"engine.time_step": step, "description": description}),
        free={name: values[name] for name in spec.free},
        iterations=optimizer.iterations,
    )


def _peak_efforts_with_inertia(optimizer: GaitOptimizer) -> Array:
    """The largest effort of each joint when the theory, with inertia, runs the optimiser's present gait."""
    coefficients, omega, _ = optimizer.unpack(optimizer.point)
    trial = load(_with_gait(optimizer.parameter_map.scenario, coefficients, omega), {"theory.inertia": True})
    return np.abs(predict(trial).efforts[:, trial.robot.independent_indices]).max(axis=0)


def _validate(scenario: Scenario, spec: GaitSpecification) -> None:
    """Refuse wrong arguments, and robots whose gaits cannot be optimised."""
    if spec.objective not in OBJECTIVES:
        raise InputError(f"objective: {unknown('objective', spec.objective, OBJECTIVES)}")
    if not (isinstance(spec.order, int) and 1 <= spec.order <= _MAX_ORDER):
        raise InputError(f"order: is {spec.order}; give a whole number from 1 to {_MAX_ORDER}")
    for name, value in (("effort", spec.effort), ("max_excursion", spec.max_excursion)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name}: is {value}; give a positive number")
    for name, ends in spec.free.items():
        floor = 0 if name == OMEGA else -math.inf
        if not (np.shape(ends) == (2,) and floor < ends[0] < ends[1] < math.inf):
            raise InputError(f"free: '{name}' has the range {ends}; give its lowest and its highest value")
    if scenario.robot.tagged(Foot) or not scenario.robot.independent:
        raise TheoryError(f"{scenario.name}: optimising needs joints, and wheels or drag in place of feet; try a sweep")
    passive = set(scenario.robot.independent) - set(scenario.drive.joints)
    if scenario.drive.joints and passive:
        raise TheoryError(
            f"{scenario.name}: a gait is found for all joints, and {', '.join(sorted(passive))} is passive; drive it"
        )


def _initial_gait(scenario: Scenario, order: int) -> tuple[Array, float]:
    """The coefficients and omega of the scenario's gait if it is periodic, or else of a wave around the start."""
    drive = scenario.drive
    names = scenario.robot.independent
    phases = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    if drive.gait_is_position and np.isfinite(drive.gait.period):
        omega = 2 * np.pi / drive.gait.period
        shapes = drive.gait.at(phases / omega)[:, [drive.joints.index(name) for name in names]]
    else:
        omega = 1.0
        shapes = 0.3 * np.sin(phases[:, None] - 1.2 * np.arange(len(names)))
        shapes += scenario.start.positions[scenario.robot.independent_indices]
    coefficients = np.linalg.lstsq(fourier_basis(phases, order), shapes)[0]
    # A symmetric gait can sit on a saddle point, so it is perturbed.
    return coefficients * 0.999 + 1e-4 * np.random.default_rng(0).normal(size=coefficients.shape), omega


def _with_gait(scenario: Scenario, coefficients: Array, omega: float) -> Scenario:
    """The scenario that runs one cycle of a Fourier gait from rest, with the limits of the original controller."""
    order = len(coefficients) // 2
    joints = [scenario.robot.moving[index] for index in scenario.robot.independent_indices]
    controller = {
        "kind": "fourier",
        "joints": scenario.robot.independent,
        "omega": omega,
        "offset": coefficients[0],
        "cos": coefficients[1 : 1 + order],
        "sin": coefficients[1 + order :],
    }
    original = scenario.settings.controller or {}
    if "effort_limit" in original:
        controller["effort_limit"] = [min(joint.effort, 1e30) for joint in joints]
    if "speed_limit" in original:
        controller["speed_limit"] = [min(joint.speed, 1e30) for joint in joints]
    at_rest = {"start.joints": None, "start.joint_speeds": None, "start.velocity": None, "start.angular_velocity": None}
    return load(scenario, {"controller": controller, "duration": 2 * np.pi / omega, **at_rest})
