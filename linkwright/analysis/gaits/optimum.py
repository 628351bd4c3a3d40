"""Gait optimisation: finding the best Fourier gait for a scenario, and confirming it in the engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.cycle import require_pose_invariant
from linkwright.analysis.gaits.parameters import total_length
from linkwright.analysis.gaits.search import OMEGA, GaitObjective, GaitSpecification, to_wheel_axes
from linkwright.analysis.gaits.searches import SearchEnd, Searches, scenario_at
from linkwright.analysis.gaits.starting_gaits import driven_wheels, initial_gaits, with_gait
from linkwright.analysis.metrics import time_integral
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, TheoryError, unknown
from linkwright.core.groups import SE2
from linkwright.core.rotations import rotate
from linkwright.elements import Foot, Rolling
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim import simulate, stable_step
from linkwright.sim.run import simulate_on
from linkwright.theory import predict, reduce
from linkwright.theory.reduction import columns_of, symbols_of
from linkwright.trajectory import Trajectory

OBJECTIVES = get_args(GaitObjective)
_CONFIRMATION_TOLERANCE = 0.02  # between the engine and the theory, as a fraction of the objective
_MAX_ORDER = 30
_MAX_STARTS = 100
_LEAST_GAIN = 1e-3  # as a fraction; two searches that end at one optimum differ by their margins to the limits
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
    candidates: int = 0
    """How many of the random gaits for further starts were clear of singular shapes, and so could be ranked."""
    starts: Sequence[Mapping[str, Any]] = ()
    """What came of each start, the scenario's own first: the "objective" that it reached, or None, and its "outcome".

    That is "chosen", "not better", or "not confirmed" or "failed" followed by a colon and the reason.
    """

    def __repr__(self) -> str:
        return f"<Optimum of {self.scenario.name}: {self.name} {self.objective:.8g}>"

    @cached_property
    def run(self) -> Trajectory:
        """The engine's run of `scenario`. It is simulated on first access, which can raise `SimulationError`."""
        return simulate(self.scenario)

    def as_dict(self) -> dict[str, Any]:
        """Run the gait in the engine and in the theory with inertia, and return the results as JSON-compatible values.

        Returns:
            "name", "objective", "free", "iterations", "candidates" and "starts", as in the fields; the objective as
            measured in the "theory" and in the "engine"; the engine's "effort", which is the time average of Σ τ², and
            its "events" as text; "confirmed", which is true if there is no event and the engine is within 2 % of the
            theory; and a "reason".
            For a robot with trailing joints, such as a hitch, "trailing" is where the cycle leaves each in the theory.

        Raises:
            SimulationError: Either solver could not finish the cycle.
        """
        predicted = predict(load(self.scenario, {"theory.inertia": True}))
        theory = self._measure_objective(predicted)
        trailing = {name: float(predicted.joint(name)[-1]) for name in reduce(self.scenario).trailing}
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
            "candidates": self.candidates,
            "starts": [dict(start) for start in self.starts],
            "theory": theory,
            "engine": engine,
            "effort": float(time_integral(self.run, (self.run.efforts**2).sum(axis=1))) / self.scenario.duration,
            "events": [str(event) for event in self.run.events],
            "confirmed": not self.run.events and abs(engine - theory) <= allowed,
            "reason": reason,
            **({"trailing": trailing} if trailing else {}),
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
        if self.name == "sideways":
            moved = SE2.compose(SE2.inverse(run.planar[0]), run.planar[-1])
            return abs(float(to_wheel_axes(self.scenario)[1] @ moved))
        reduction = reduce(self.scenario)
        columns = columns_of(reduction)
        speeds = run.speeds[:, columns[: len(reduction.joints)]]
        metric = reduction.metric(run.positions[:, columns])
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
    starts: int = 1,
    progress: Callable[[int, float], object] = lambda iteration, value: None,
) -> Optimum:
    """Find the Fourier gait that maximises an objective over one cycle from rest.

    Each search is local. The first starts from the scenario's gait if that is periodic, and otherwise from a small wave
    at 1 rad/s; `starts` adds others. Every joint is driven within its position, speed and effort limits, and the gait
    keeps clear of singular shapes. The period stays the same unless "omega" is free, except that a kinematic robot on
    wheels is slowed by up to 16 times until its wheels grip.

    On rolling wheels the gait drives the joints of `Reduction.joints`, and the dependent ones stay passive. A driven
    wheel starts at rest and returns to its starting angle, so the gait is a manoeuvre on the spot, within the room
    that `max_excursion` gives. A trailing joint, such as a hitch, is followed from its starting position and kept
    within its limits, but need not return.

    Args:
        scenario: A robot from `load` that stays in the horizontal plane, with no feet, loads or slope, and no
            passive joints but those whose speed rolling dictates.
        objective: What to maximise. All but "rotation" allow no net rotation.

            - "distance": d, the displacement of the root link in one cycle, in m.
            - "efficiency": L·d² / (∮√(ṙᵀ·M̃·ṙ) dt)², where M̃ is `Reduction.metric`, and L is the total length of the
              drag segments, or 1 m if there are none.
            - "rotation": the net rotation in rad, in the direction in which the starting gait turns.
            - "sideways": the displacement along the unsteered axles of rolling wheels, or else along the root's y axis,
              in m, with none ahead. This is parallel parking. It is to the side to which the starting gait moves.
            - "speed": d over the period, in m/s.
        order: The number of harmonics, from 1 to 30.
        effort: An upper bound on the time average of Σ τ², in (N·m)², or N² for prismatic joints. By default there is
            none, except for "speed", which is bounded by the starting gait's value.
        free: Parameters to optimise together with the gait, each with its (lowest, highest) value. A key is the name
            of a xacro argument, or "omega" for the gait's angular frequency in rad/s.
        max_excursion: How far a joint without position limits may move from its mean in the starting gait, in rad.
        starts: How many searches to run, from 1 to 100. Those after the first start from the most promising distinct
            gaits among 2000 random ones, which are the same in every call. They keep the limits, the effort and the
            direction that the starting gait set. One replaces the first's result only if it is at least 0.1 % better
            and the engine confirms it.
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
    if isinstance(starts, bool) or not (isinstance(starts, int | np.integer) and 1 <= starts <= _MAX_STARTS):
        raise InputError(f"starts: is {starts}; give a whole number from 1 to {_MAX_STARTS}")
    joints = _gait_joints(scenario, order)
    own_gaits, omega = initial_gaits(scenario, joints, spec)
    initial = with_gait(scenario, joints, own_gaits[0], omega)
    require_pose_invariant(symbols_of(reduce(initial)), scenario.name)
    searches = Searches(initial, spec, own_gaits, omega, progress)
    # A trial step can land on a singular shape. On matrices this small, threads make the search four times slower.
    with np.errstate(all="ignore"), threadpool_limits(1):
        ends = [searches.from_own_gaits()]
        further, candidates = searches.promising_gaits(starts - 1) if starts > 1 else ([], 0)
        ends += map(searches.from_gait, further)
    chosen, outcomes = _choose(ends, spec)
    tried = tuple(
        {"objective": end.value if isinstance(end, SearchEnd) else None, "outcome": outcome}
        for end, outcome in zip(ends, outcomes, strict=True)
    )
    result = replace(chosen, iterations=searches.iterations, candidates=candidates, starts=tried)
    if "run" in vars(chosen):  # the engine has confirmed it, and need not run again
        vars(result)["run"] = chosen.run
    return result


def _choose(ends: Sequence[SearchEnd | SimulationError], spec: GaitSpecification) -> tuple[Optimum, list[str]]:
    """Return the best optimum that beats the first and is confirmed, or else the first; and what became of each."""
    outcomes = ["not better" if isinstance(end, SearchEnd) else f"failed: {end}" for end in ends]
    found = {number: end for number, end in enumerate(ends) if isinstance(end, SearchEnd)}
    to_beat = found[0].value * (1 + _LEAST_GAIN) if 0 in found else 0.0

    @cache
    def first() -> Optimum:
        return _as_optimum(found[0], spec)

    @cache
    def first_with_inertia() -> float:
        """What the first gait is confirmed to reach. A search that leaves inertia out can rank two gaits wrongly."""
        with suppress(SimulationError):
            if 0 in found and (confirmation := first().as_dict())["confirmed"]:
                return confirmation["theory"]
        return -math.inf

    for number in sorted(found, key=lambda number: -found[number].value):
        if found[number].value <= to_beat:
            break
        try:
            optimum = _as_optimum(found[number], spec)
            confirmation = optimum.as_dict()
        except (SimulationError, TheoryError) as failure:
            outcomes[number] = f"not confirmed: {failure}"
            continue
        if not confirmation["confirmed"]:
            outcomes[number] = f"not confirmed: {confirmation['reason']}"
        elif confirmation["theory"] > first_with_inertia():
            outcomes[number] = "chosen"
            return optimum, outcomes
    if isinstance(ends[0], SimulationError):
        raise ends[0]
    outcomes[0] = "chosen"
    return first(), outcomes


def _as_optimum(end: SearchEnd, spec: GaitSpecification) -> Optimum:
    """Make a search's gait a scenario that the engine can run: slow enough to grip, and with a fitting step."""
    optimizer = end.optimizer
    coefficients, omega, arguments = optimizer.unpack(optimizer.point)
    joints = optimizer.parameter_map.scenario.drive.joints
    best = scenario_at(optimizer)
    if spec.objective != "speed" and OMEGA not in spec.free and best.supports and not reduce(best).momenta:
        for _ in range(_MAX_FREQUENCY_HALVINGS):  # the frequency changes nothing but the grip that the wheels need
            trial_step = min(best.duration / 2000, stable_step(best) / 2)
            if not simulate(load(best, {"engine.time_step": trial_step})).events:
                break
            omega /= 2
            best = with_gait(best, joints, coefficients, omega)
    step = min(max(best.settings.engine.time_step, best.duration / 10_000), stable_step(best) / 2, best.duration / 1000)
    description = f"A gait of order {spec.order} that is best for {spec.objective}"
    values = dict(zip(optimizer.argument_names, arguments.tolist(), strict=True)) | {OMEGA: omega}
    return Optimum(
        name=spec.objective,
        objective=end.value,
        scenario=load(best, {"engine.time_step": step, "description": description}),
        free={name: values[name] for name in spec.free},
        iterations=optimizer.iterations,
    )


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
    for name, actuator in scenario.robot.actuators.items():
        if actuator.line or actuator.has_losses or actuator.lag:
            raise TheoryError(
                f"{scenario.name}: actuators.{name}: the optimiser knows of a rotor's inertia, but of no torque-speed "
                "line, efficiency or lag; remove those, and set controller.effort_limit and speed_limit instead"
            )
    if scenario.environment.ground.is_sloping:
        raise TheoryError(f"{scenario.name}: world.terrain: on a slope the motion depends on the heading; remove it")
    if scenario.robot.tagged(Foot) or not scenario.robot.independent:
        raise TheoryError(f"{scenario.name}: optimising needs joints, and wheels or drag in place of feet; try a sweep")


def _gait_joints(scenario: Scenario, order: int) -> tuple[str, ...]:
    """The joints that the gait drives: all, except those whose speed rolling dictates."""
    joints = reduce(scenario).joints if scenario.robot.tagged(Rolling) else scenario.robot.independent
    if not joints:
        raise TheoryError(f"{scenario.name}: rolling decides the speed of every joint, so there is no gait to find")
    passive = set(joints) - set(scenario.drive.joints)
    if scenario.drive.joints and passive:
        raise TheoryError(
            f"{scenario.name}: a gait is found for all joints, and {', '.join(sorted(passive))} is passive; drive it"
        )
    if tied := [name for name in scenario.drive.joints if name not in joints]:
        raise TheoryError(
            f"{scenario.name}: rolling ties {', '.join(tied)} to the other driven joints, so no gait can prescribe "
            f"them all; drive only {', '.join(joints)}"
        )
    if order == 1 and len(joints) > 1 and all(name in driven_wheels(scenario, joints) for name in joints):
        raise InputError("order: is 1, at which wheels that start at rest can only move in step; give at least 2")
    return joints
