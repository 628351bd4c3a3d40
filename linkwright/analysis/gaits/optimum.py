"""The best gait for a scenario, as a scenario, and its confirmation in the engine."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.cycle import harmonics, require_symmetric
from linkwright.analysis.gaits.design import total_length
from linkwright.analysis.gaits.search import OMEGA, Goal, Search
from linkwright.analysis.metrics import integral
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

OBJECTIVES = ("distance", "efficiency", "rotation", "speed")
_CONFIRMED = 0.02
_MOST_ORDER = 30
_MOST_HALVINGS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """The result of `optimize`."""

    name: str
    objective: float
    """The value reached, in the reduced equations."""

    scenario: Scenario
    """One cycle of the gait."""

    free: Mapping[str, float]
    iterations: int

    def __repr__(self) -> str:
        return f"<Optimum of {self.scenario.name}: {self.name} {self.objective:.8g}>"

    @cached_property
    def run(self) -> Trajectory:
        """The gait in the engine."""
        return simulate(self.scenario)

    def as_dict(self) -> dict[str, Any]:
        """The figures as plain values. This runs the engine, and the theory with the robot's inertia."""
        theory = self._measure(predict(load(self.scenario, {"theory.inertia": True})))
        engine, allowed = self._measure(self.run), _CONFIRMED * abs(theory) + 1e-6
        if not self.run.events and abs(engine - theory) > allowed:  # take out the error of the engine's step
            engine = 2 * self._measure(simulate_on(Grid.of(self.scenario).halved())) - engine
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
            "effort": float(integral(self.run, (self.run.efforts**2).sum(axis=1))) / self.scenario.duration,
            "events": list(map(str, self.run.events)),
            "confirmed": not self.run.events and abs(engine - theory) <= allowed,
            "reason": reason,
        }

    def _measure(self, run: Trajectory) -> float:
        change = run.planar[-1] - run.planar[0]
        distance, speeds = math.hypot(*change[:2]), run.speeds[:, run.robot.leaders]
        if self.name == "efficiency":
            rates = (speeds * rotate(reduce(self.scenario).metric(run.positions[:, run.robot.leaders]), speeds)).sum(
                axis=1
            )
            return total_length(self.scenario) * distance**2 / float(integral(run, np.sqrt(rates))) ** 2
        return {"distance": distance, "speed": distance / self.scenario.duration, "rotation": abs(float(change[2]))}[
            self.name
        ]


def optimize(
    scenario: Scenario,
    objective: str = "distance",
    order: int = 3,
    *,
    effort: float | None = None,
    free: Mapping[str, tuple[float, float]] | None = None,
    max_excursion: float = 2.5,
    progress: Callable[[int, float], object] = lambda iteration, value: None,
) -> Optimum:
    """The best Fourier gait near the scenario's own. `free` maps xacro arguments, or "omega", to their ranges."""
    goal = Goal(objective, order, effort, free or {}, max_excursion)
    _check(require_scenario(scenario), goal)
    coefficients, omega = _first_gait(scenario, order)
    first = _with_gait(scenario, coefficients, omega)
    require_symmetric(symbols_of(reduce(first)), scenario.name)
    # A trial step can land on a singular shape. On matrices this small, threads make the search four times slower.
    with np.errstate(all="ignore"), threadpool_limits(1):
        search = Search(first, goal, coefficients, omega)
        value = search.solve(progress)
        for _ in range(3 if np.isfinite([joint.effort for joint in first.plant.driven]).any() else 0):
            # The search may have left inertia out, and the engine needs some effort to spare.
            trial = load(_with_gait(search.design.scenario, *search.unpack(search.point)[:2]), {"theory.inertia": True})
            if not search.tighten_effort_limits(np.abs(predict(trial).efforts[:, trial.robot.leaders]).max(axis=0)):
                break
            value = search.solve(progress)
    if not value > 1e-9:
        effect = "turns it" if objective == "rotation" else "moves it without turning it"
        raise SimulationError(
            f"{scenario.name}: no closed gait near this one {effect}; try another objective, or start from another gait"
        )
    coefficients, omega, arguments = search.unpack(search.point)
    best = _with_gait(search.design.scenario, coefficients, omega)
    if objective != "speed" and OMEGA not in goal.free and best.supports and not reduce(best).momenta:
        for _ in range(_MOST_HALVINGS):  # the pace changes nothing but the grip that the wheels need
            if not simulate(load(best, {"engine.time_step": min(best.duration / 2000, stable_step(best) / 2)})).events:
                break
            best = _with_gait(best, coefficients, omega := omega / 2)
    step = min(max(best.settings.engine.time_step, best.duration / 10_000), stable_step(best) / 2, best.duration / 1000)
    best = load(
        best, {"engine.time_step": step, "description": f"A gait of order {order} that is best for {objective}"}
    )
    values = dict(zip(search.names, arguments.tolist(), strict=True)) | {OMEGA: omega}
    return Optimum(objective, value, best, {name: values[name] for name in goal.free}, search.iterations)


def _check(scenario: Scenario, goal: Goal) -> None:
    if goal.objective not in OBJECTIVES:
        raise InputError(f"objective: {unknown('objective', goal.objective, OBJECTIVES)}")
    if not (isinstance(goal.order, int) and 1 <= goal.order <= _MOST_ORDER):
        raise InputError(f"order: is {goal.order}; give a whole number from 1 to {_MOST_ORDER}")
    for name, value in (("effort", goal.effort), ("max_excursion", goal.max_excursion)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name}: is {value}; give a positive number")
    for name, ends in goal.free.items():
        if not (np.shape(ends) == (2,) and (0 if name == OMEGA else -math.inf) < ends[0] < ends[1] < math.inf):
            raise InputError(f"free: '{name}' has the range {ends}; give its lowest and its highest value")
    if scenario.robot.tagged(Foot) or not scenario.robot.independent:
        raise TheoryError(f"{scenario.name}: optimising needs joints, and wheels or drag in place of feet; try a sweep")
    if scenario.drive.joints and (passive := set(scenario.robot.independent) - set(scenario.drive.joints)):
        raise TheoryError(
            f"{scenario.name}: a gait is found for all joints, and {', '.join(sorted(passive))} is passive; drive it"
        )


def _first_gait(scenario: Scenario, order: int) -> tuple[Array, float]:
    """The scenario's own if it has one that repeats, and otherwise a wave around its starting shape."""
    drive, names, phases = scenario.drive, scenario.robot.independent, np.linspace(0, 2 * np.pi, 256, endpoint=False)
    if drive.tracks and np.isfinite(drive.gait.period):
        omega = 2 * np.pi / drive.gait.period
        shapes = drive.gait.at(phases / omega)[:, [drive.joints.index(name) for name in names]]
    else:
        omega, shapes = 1.0, 0.3 * np.sin(phases[:, None] - 1.2 * np.arange(len(names)))
        shapes += scenario.start.positions[scenario.robot.leaders]
    coefficients = np.linalg.lstsq(harmonics(phases, order), shapes)[0]
    # A symmetric gait can sit on a saddle.
    return coefficients * 0.999 + 1e-4 * np.random.default_rng(0).normal(size=coefficients.shape), omega


def _with_gait(scenario: Scenario, coefficients: Array, omega: float) -> Scenario:
    names, order = scenario.robot.independent, len(coefficients) // 2
    joints = [scenario.robot.moving[index] for index in scenario.robot.leaders]
    table = {"kind": "fourier", "joints": names, "omega": omega, "offset": coefficients[0]}
    table |= {"cos": coefficients[1 : 1 + order], "sin": coefficients[1 + order :]}
    for key in {"effort_limit", "speed_limit"}.intersection(scenario.settings.controller or {}):
        table[key] = [min(getattr(joint, key.removesuffix("_limit")), 1e30) for joint in joints]
    at_rest = dict.fromkeys(f"start.{key}" for key in ("joints", "joint_speeds", "velocity", "angular_velocity"))
    return load(scenario, {"controller": table, "duration": 2 * np.pi / omega, **at_rest})
