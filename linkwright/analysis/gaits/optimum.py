"""Gait optimisation: finding the best Fourier gait for a scenario, and confirming it in the engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.gaits.attitude import target_attitude, turn_to
from linkwright.analysis.gaits.confirmation import CONFIRMATION_TOLERANCE, confirming_step
from linkwright.analysis.gaits.measures import attitude_error, measure_objective
from linkwright.analysis.gaits.objectives import OMEGA, GaitObjective, GaitSpecification
from linkwright.analysis.gaits.searches import SearchEnd, Searches, scenario_at
from linkwright.analysis.gaits.starting_gaits import driven_wheels, initial_gaits, start_shape, with_gait
from linkwright.analysis.gaits.steady_optimum.objectives import SteadyObjective
from linkwright.analysis.gaits.steady_optimum.optimum import SteadyOptimum, begin_search, best_gait, checked_aim
from linkwright.analysis.gaits.supplied import ConnectionOptimum, optimize_supplied
from linkwright.analysis.gaits.systems import RobotSystem
from linkwright.analysis.geometry.connection import Connection
from linkwright.analysis.metrics import mean_square_effort
from linkwright.analysis.steady.later_cycles import later_cycles
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, TheoryError, reason_of
from linkwright.elements import Foot, Rolling
from linkwright.robots.findings import passive_joints
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim import simulate, stable_step
from linkwright.sim.run import simulate_on
from linkwright.theory import predict, reduce
from linkwright.trajectory import Trajectory

_NOTABLE_GAP = 0.1  # between the theory with inertia and the objective, as a fraction
_LEAST_GAIN = 1e-3  # as a fraction; two searches that end at one optimum differ by their margins to the limits
_MAX_FREQUENCY_HALVINGS = 4
_USE_STEADY = "optimise the steady gait with steady=True (--steady)"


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
    attitude: Array | None = None
    """For the objective "attitude", the roll, pitch and yaw that the gait reaches, in rad."""

    def __repr__(self) -> str:
        return f"<Optimum of {self.scenario.name}: {self.name} {self.objective:.8g}>"

    @cached_property
    def run(self) -> Trajectory:
        """The engine's run of `scenario`. It is simulated on first access, which can raise `SimulationError`."""
        return simulate(self.scenario)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Says if later cycles differ from the first, for which alone the gait is best. They are predicted to tell."""
        if self.attitude is not None:  # the manoeuvre is made once
            return ()
        remedy = "to optimise the motion that the robot settles into, give steady=True (--steady)"
        try:
            later = later_cycles(load(self.scenario, {"theory.inertia": True}), self.scenario.duration)
        except TheoryError as error:
            return (f"a later cycle fails: {reason_of(error, self.scenario.name)}",)
        return (f"{later.comparison}; {remedy}",) if later.misleads else ()

    def as_dict(self) -> dict[str, Any]:
        """Run the gait in the engine and in the theory with inertia, and return the results as JSON-compatible values.

        Returns:
            "name", "objective", "free", "iterations", "candidates", "starts" and "warnings", as in the members; the
            objective as measured in the "theory" and in the "engine"; the engine's "effort", which is the time average
            of Σ τ², and its "events" as text; "confirmed", which is true if there is no event and the engine is within
            2 % of the theory; and a "reason", which also says if the theory is more than 10 % from the objective.
            For a robot with trailing joints, such as a hitch, "trailing" is where the cycle leaves each in the theory.
            For "attitude", "attitude_error" is the angle in rad by which the engine misses it, and "confirmed" needs
            that to be within 2 % of the turn, as must the theory's error after the joints have held still for a period.

        Raises:
            InputError: The robot is so light for its drag that the engine would need too many steps.
            SimulationError: Either solver could not finish the cycle.
        """
        predicted = predict(load(self.scenario, {"theory.inertia": True}))
        reduction = reduce(self.scenario)
        trailing = {name: float(predicted.joint(name)[-1]) for name in reduction.trailing}

        def measure(run: Trajectory) -> Array:
            """The objective, followed by the error in the attitude if there is one to reach."""
            error = () if self.attitude is None else attitude_error(run, self.attitude)
            return np.r_[measure_objective(self.name, reduction, run), error]

        theory = float(measure(predicted)[0])
        turn = 0.0 if self.attitude is None else np.linalg.norm(attitude_error(predicted, self.attitude, row=0))
        drift = 0.0
        if self.attitude is not None:  # wheels or drag can leave the body with momentum
            held = predict(load(self.scenario, {"theory.inertia": True, "duration": 2 * self.scenario.duration}))
            drift = float(np.linalg.norm(attitude_error(held, self.attitude)))

        def fault(measured: Array) -> str | None:
            if abs(measured[0] - theory) > CONFIRMATION_TOLERANCE * abs(theory):
                return f"the engine is {abs(measured[0] / theory - 1):.1%} from the theory"
            if (error := np.linalg.norm(measured[1:])) > CONFIRMATION_TOLERANCE * turn:
                return f"the engine ends {error:.3g} rad from the attitude"
            if drift > CONFIRMATION_TOLERANCE * turn:
                return f"the body coasts on, and a period later it is {drift:.3g} rad from the attitude"
            return None

        # A robot that floats in space and is meant to turn over has not fallen.
        events = [event for event in self.run.events if event.kind != "fall" or reduction.group == "SE(2)"]
        measured = measure(self.run)
        if not events and fault(measured):  # extrapolate away the error of the engine's step
            measured = 2 * measure(simulate_on(Grid.of(self.scenario).halved())) - measured
        engine = float(measured[0])
        reason = fault(measured) or f"the engine is {abs(engine / theory - 1):.1%} from the theory"
        if abs(gap := theory / self.objective - 1) > _NOTABLE_GAP:
            reason += f"; the theory is {abs(gap):.0%} from the objective, which leaves out inertia and creep"
        if events:
            reason = f"{events[0]}; set an effort, or lower controller.omega"
        missed = {} if self.attitude is None else {"attitude_error": float(np.linalg.norm(measured[1:]))}
        return {
            "name": self.name,
            "objective": self.objective,
            "free": dict(self.free),
            "iterations": self.iterations,
            "candidates": self.candidates,
            "starts": [dict(start) for start in self.starts],
            "theory": theory,
            "engine": engine,
            "effort": mean_square_effort(self.run),
            "events": [str(event) for event in events],
            "confirmed": not events and not fault(measured),
            "reason": reason,
            "warnings": list(self.warnings),
            **({"trailing": trailing} if trailing else {}),
            **missed,
        }


@overload
def optimize(
    scenario: Scenario,
    objective: GaitObjective = ...,
    order: int = ...,
    *,
    effort: float | None = ...,
    free: Mapping[str, Sequence[float] | Array] | None = ...,
    max_excursion: float = ...,
    starts: int = ...,
    attitude: ArrayLike | None = ...,
    steady: Literal[False] = ...,
    progress: Callable[[int, float], object] = ...,
) -> Optimum: ...


@overload
def optimize(
    scenario: Scenario,
    objective: SteadyObjective = ...,
    order: int = ...,
    *,
    effort: float | None = ...,
    free: Mapping[str, Sequence[float] | Array] | None = ...,
    max_excursion: float = ...,
    steady: Literal[True],
    direction: float | None = ...,
    min_speed: float | None = ...,
    progress: Callable[[int, float], object] = ...,
) -> SteadyOptimum: ...


@overload
def optimize(
    scenario: Connection,
    objective: GaitObjective = ...,
    order: int = ...,
    *,
    max_excursion: float = ...,
    starts: int = ...,
    attitude: ArrayLike | None = ...,
    progress: Callable[[int, float], object] = ...,
) -> ConnectionOptimum: ...


def optimize(
    scenario: Scenario | Connection,
    objective: GaitObjective | SteadyObjective = "distance",
    order: int = 3,
    *,
    effort: float | None = None,
    free: Mapping[str, Sequence[float] | Array] | None = None,
    max_excursion: float = 2.5,
    starts: int = 1,
    attitude: ArrayLike | None = None,
    steady: bool = False,
    direction: float | None = None,
    min_speed: float | None = None,
    progress: Callable[[int, float], object] = lambda iteration, value: None,
) -> Optimum | SteadyOptimum | ConnectionOptimum:
    """Find the Fourier gait that is best for an objective, over one cycle from rest or over the steady cycle.

    Each search is local. The first starts from the scenario's gait if that is periodic, and otherwise from a small wave
    at 1 rad/s; `starts` adds others. Every joint is driven within its position, speed and effort limits, and the gait
    keeps clear of singular shapes. The period stays the same unless "omega" is free, except that a kinematic robot on
    wheels is slowed by up to 16 times until its wheels grip.

    With `controller.modes`, the gait is found in those modes. Under dry friction it is found for the true motion,
    `Reduction.velocity`, and the dissipated power stands for √(ṙᵀ·M̃·ṙ). Gravity is left out for a robot in free fall.

    On rolling wheels the gait drives the joints of `Reduction.joints`, and the dependent ones stay passive. A driven
    wheel starts at rest and returns to its starting angle, so the gait is a manoeuvre on the spot, within the room
    that `max_excursion` gives. A trailing joint, such as a hitch, is followed from its starting position and kept
    within its limits, but need not return.

    Args:
        scenario: A robot from `load` that stays in the horizontal plane, or that floats or swims in space, with no
            loads or slope, no passive joints but those whose speed rolling dictates, and no feet unless
            `theory.inertia` is false. Or a `Connection` of your own, which takes no "speed", `effort` or `free`.
        objective: What to maximise. All but "rotation" and "attitude" allow no net rotation.

            - "distance": d, the displacement of the root link in one cycle, in m.
            - "efficiency": L·d² / (∮√(ṙᵀ·M̃·ṙ) dt)², where M̃ is `Reduction.metric`, and L is the total length of the
              drag segments, or 1 m if there are none.
            - "rotation": the net rotation in rad, in the direction in which the starting gait turns. In space it is
              the angle about any axis, up to half a turn.
            - "attitude": θ² / (T·∮ṙᵀ·M̃·ṙ dt) for a gait of period T that turns the root through θ to `attitude`. That
              is the manoeuvre of least energy. It begins and ends at rest in the starting shape, and then stops.
            - "sideways": the displacement along the unsteered axles of rolling wheels, or else along the root's y axis,
              in m, with none ahead. This is parallel parking. It is to the side to which the starting gait moves.
            - "speed": d over the period, in m/s.
            - "cost_of_transport", with `steady` only, which is minimised: ∫Σ|τ·q̇| dt over weight times horizontal
              distance, at no less than `min_speed`.
        order: The number of harmonics, from 1 to 30.
        effort: An upper bound on the time average of Σ τ², in (N·m)², or N² for prismatic joints. By default there is
            none, except for "speed", which is bounded by the starting gait's value.
        free: Parameters to optimise together with the gait, each with its (lowest, highest) value. A key is the name
            of a xacro argument, or "omega" for the gait's angular frequency in rad/s.
        max_excursion: How far a joint without position limits may move from its mean in the starting gait, in rad.
        starts: How many searches to run, from 1 to 100. Those after the first start from the most promising distinct
            gaits among 2000 random ones, or 200 in space, under dry friction, for "attitude" and for a `Connection`.
            Those are the same in every call. They keep the limits, the effort and the direction that the starting gait
            set. One replaces the first's result only if it is at least 0.1 % better and the engine confirms it.
        attitude: For the objective "attitude", the root's roll, pitch and yaw at the end, in rad and world axes. By
            default it is upright, with the starting yaw. A `Connection`'s body starts at zero.
        steady: Whether to optimise the cycle that the robot settles into, as `steady` finds it. The scenario is then
            any with a free base whose own gait has such a cycle, and may have passive joints, torque drives, feet, a
            slope and loads. The same joints are driven, in the same way. "efficiency" is L·d² over the period times
            the drives' net work, and `free` can also hold dotted keys, such as "joints.tail.stiffness". There is no
            "attitude", "sideways" or further `starts`.
        direction: With `steady`, the angle in rad from the starting heading along which the robot must move. By default
            it is any or, where the heading matters as on a slope, that of the starting gait.
        min_speed: With `steady`, a lower bound on the speed in m/s. For "cost_of_transport", it is by default the
            starting gait's speed.
        progress: A function that is called after each iteration, with its number and the value of the objective.

    Returns:
        The best gait, as a scenario of one cycle, and the value of the objective. With `steady` the result is a
        `SteadyOptimum`, and for a `Connection` it is a `ConnectionOptimum`.

    Raises:
        InputError: An argument is wrong, or a free parameter changes the form of the equations.
        TheoryError: The robot is not of the kind described under `scenario`.
        SimulationError: The starting gait crosses a singular shape, or no gait near it moves the robot within the
            limits.
    """
    if steady:
        if isinstance(scenario, Connection) or starts != 1 or attitude is not None:
            raise InputError("steady: takes a scenario, one start and no attitude; leave out the one or the others")
        aim = checked_aim(objective, direction, effort, min_speed)
        search = begin_search(scenario, order, effort, free, max_excursion)
        return best_gait(search, search.completed(aim), progress)
    if objective == "cost_of_transport" or direction is not None or min_speed is not None:
        raise InputError(
            "steady: cost_of_transport, direction and min_speed are for a steady gait; add steady=True (--steady)"
        )
    spec = GaitSpecification(objective, order, effort, free or {}, max_excursion, starts)
    if attitude is not None and objective != "attitude":
        raise InputError(f'attitude: is for the objective "attitude", and not "{objective}"; change one of them')
    if isinstance(scenario, Connection):
        return optimize_supplied(scenario, spec, attitude, progress)
    _require_optimisable(require_scenario(scenario))
    joints = _gait_joints(scenario, order)
    if objective == "attitude":
        spec = replace(spec, start_shape=start_shape(scenario, joints))
    own_gaits, omega = initial_gaits(scenario, joints, spec)
    system = RobotSystem(with_gait(scenario, joints, own_gaits[0], omega))
    if system.falls_freely and objective not in ("rotation", "attitude"):
        raise TheoryError(
            f"{scenario.name}: no gait moves the centre of mass of a robot that floats freely; "
            'choose the objective "rotation" or "attitude"'
        )
    if objective == "attitude":
        rotation = scenario.start.root.rotation
        spec = replace(
            spec, turn=turn_to(attitude, rotation, system.group), attitude=target_attitude(attitude, rotation)
        )
    searches = Searches(system, spec, own_gaits, omega, progress)
    ends = searches.run()
    chosen, outcomes = _choose(ends, spec)
    tried = tuple(
        {"objective": end.value if isinstance(end, SearchEnd) else None, "outcome": outcome}
        for end, outcome in zip(ends, outcomes, strict=True)
    )
    result = replace(chosen, iterations=searches.iterations, candidates=searches.candidates, starts=tried)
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
        with suppress(SimulationError, InputError):
            if 0 in found and (confirmation := first().as_dict())["confirmed"]:
                return confirmation["theory"]
        return -math.inf

    for number in sorted(found, key=lambda number: -found[number].value):
        if found[number].value <= to_beat:
            break
        try:
            optimum = _as_optimum(found[number], spec)
            confirmation = optimum.as_dict()
        except (SimulationError, InputError) as failure:  # the latter if the engine would need too many steps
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
    best = scenario_at(optimizer)
    joints = best.drive.joints
    if spec.objective != "speed" and OMEGA not in spec.free and best.supports and _is_kinematic_on_wheels(best):
        for _ in range(_MAX_FREQUENCY_HALVINGS):  # the frequency changes nothing but the grip that the wheels need
            trial_step = min(best.duration / 2000, stable_step(best) / 2)
            if not simulate(load(best, {"engine.time_step": trial_step})).events:
                break
            omega /= 2
            best = with_gait(best, joints, coefficients, omega)
    description = f"A gait of order {spec.order} that is best for {spec.objective}"
    keys = {"engine.time_step": confirming_step(best), "description": description}
    if spec.attitude is not None:
        keys["controller.cycles"] = 1
    values = dict(zip(optimizer.argument_names, arguments.tolist(), strict=True)) | {OMEGA: omega}
    return Optimum(
        name=spec.objective,
        objective=end.value,
        scenario=load(best, keys),
        free={name: values[name] for name in spec.free},
        iterations=optimizer.iterations,
        attitude=spec.attitude,
    )


def _is_kinematic_on_wheels(scenario: Scenario) -> bool:
    reduction = reduce(scenario)
    return reduction.is_linear and not reduction.momenta


def _require_optimisable(scenario: Scenario) -> None:
    """Refuse robots whose gaits cannot be optimised."""
    for name, actuator in scenario.robot.actuators.items():
        if actuator.line or actuator.has_losses or actuator.lag:
            raise TheoryError(
                f"{scenario.name}: actuators.{name}: the optimiser knows of a rotor's inertia, but of no torque-speed "
                "line, efficiency or lag; remove those, and set controller.effort_limit and speed_limit instead"
            )
    if scenario.environment.ground.is_sloping:
        raise TheoryError(
            f"{scenario.name}: world.terrain: on a slope the motion depends on the heading; remove it, or {_USE_STEADY}"
        )
    if not scenario.robot.independent:
        raise TheoryError(f"{scenario.name}: optimising needs joints, and it has none that move")
    if scenario.robot.tagged(Foot) and scenario.settings.theory.inertia is not False:
        raise TheoryError(
            f"{scenario.name}: on feet, only gaits that are too slow for inertia to matter can be optimised; "
            f"set theory.inertia = false, or {_USE_STEADY}"
        )


def _gait_joints(scenario: Scenario, order: int) -> tuple[str, ...]:
    """The joints that the gait drives: all, except those whose speed rolling dictates."""
    joints = reduce(scenario).joints if scenario.robot.tagged(Rolling) else scenario.robot.independent
    if not joints:
        raise TheoryError(f"{scenario.name}: rolling decides the speed of every joint, so there is no gait to find")
    passive = set(joints) - set(scenario.drive.joints)
    if scenario.drive.joints and passive:
        raise TheoryError(
            f"{scenario.name}: a gait is found for all joints, and {passive_joints(sorted(passive))}; drive it, "
            f"or {_USE_STEADY}"
        )
    if tied := [name for name in scenario.drive.joints if name not in joints]:
        raise TheoryError(
            f"{scenario.name}: rolling ties {', '.join(tied)} to the other driven joints, so no gait can prescribe "
            f"them all; drive only {', '.join(joints)}"
        )
    if order == 1 and len(joints) > 1 and all(name in driven_wheels(scenario, joints) for name in joints):
        raise InputError("order: is 1, at which wheels that start at rest can only move in step; give at least 2")
    return joints
