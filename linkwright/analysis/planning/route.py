"""Planning a route to a pose around the world's obstacles, and confirming it in the engine."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from linkwright.analysis.controller_limits import controller_limits
from linkwright.analysis.planning.arrival import Arrival, measure_arrival
from linkwright.analysis.planning.family import GaitFamily, gait_family
from linkwright.analysis.planning.outlines import BodyOutline, Obstacles, Points, placed
from linkwright.analysis.planning.request import checked_request
from linkwright.analysis.planning.scope import require_same_robot
from linkwright.analysis.planning.search import find_steps
from linkwright.analysis.planning.steps import StepModel
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError
from linkwright.core.groups import SE2
from linkwright.scenario import Scenario, load
from linkwright.scenario.grid import steps_in
from linkwright.sim import simulate, stable_step
from linkwright.trajectory import Trajectory

_CALLS = 200  # of the controller in a cycle
_SAMPLES_PER_CALL = 2
_ENGINE_STEPS = 800  # in a cycle, unless the scenario has a time step of its own
_MOST_ENGINE_STEPS = 20_000_000
_MAX_ENGINE_RETRIES = 2  # each at half the frequency of the run before it
_CURED_BY_SLOWNESS = ("slip", "lift", "speed", "saturation")


@dataclass(frozen=True, eq=False, repr=False)
class Route:
    """The result of `plan`: a scenario that takes the robot to a goal, and what the engine made of it."""

    scenario: Scenario
    """The given scenario with a "route" controller, and a duration that leaves time for corrections."""
    family: GaitFamily
    """The gaits that the route is made of."""
    goal: Array
    """The root's x and y in m, and its heading in rad."""
    steps: Array
    """For each planned cycle, a row of its steering angle in rad, and its throttle from −1 (backward) to 1."""
    poses: Array
    """The planned x, y and heading before the first cycle and after each, in the straight gait's first shape."""
    run: Trajectory
    """The engine's run of `scenario`."""

    def __repr__(self) -> str:
        verdict = "confirmed" if self.confirmed else "not confirmed"
        return f"<Route of {self.scenario.name}: {len(self.steps)} cycles, {verdict}>"

    @cached_property
    def _arrival(self) -> Arrival:
        return measure_arrival(self.run)

    @property
    def confirmed(self) -> bool:
        """Whether in the engine the robot stopped within the tolerances, touched no object, and had no event."""
        return self._arrival.confirmed

    def as_dict(self) -> dict[str, Any]:
        """Return the plan and what the engine did, as JSON-compatible values.

        Returns:
            The "goal"; the number of planned "cycles"; the "tolerance" in m and "heading_tolerance" in rad; the
            engine's "final" pose, with its "position_error" and "heading_error"; the "arrival_time" in s, or None; the
            least "clearance" in m and the "nearest" object, or None; the names of those that were "touched"; the
            "events" as text; "confirmed" and its "reason"; and the "family", as `GaitFamily.as_dict` gives it.
        """
        planned = {"goal": self.goal.tolist(), "cycles": len(self.steps)}
        return planned | self._arrival._asdict() | {"family": self.family.as_dict()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained HTML report on the route, the engine's run and the gait family.

        Args:
            path: The file to write. Missing folders are created, and an existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        from linkwright.analysis.planning.report import save_report

        save_report(Path(path), self.run, self.family, self.poses, self._arrival)


def plan(
    scenario: Scenario,
    goal: ArrayLike,
    *,
    family: GaitFamily | None = None,
    tolerance: float | None = None,
    clearance: float | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> Route:
    """Plan a route to a pose around the world's fixed objects, and follow it by feedback in the engine.

    The route is a series of cycles from a gait family, forward or backward, between the scenario's starting shape and
    the same shape at the goal. It is short, but need not be the shortest. If wheels slip or drives saturate in the
    engine, the gaits are slowed by up to four times.

    Args:
        scenario: A robot that `gait_family` takes, with its start and its `world.objects`. Pushes and the `engine`
            table's overrides act in the engine, and are unknown to the plan.
        goal: The root's world x and y in m, and its heading in rad, within 100 body lengths of the start. The
            heading is within ±1000 rad, and whole turns do not count.
        family: The result of `gait_family` for this robot. By default it is found with that function's defaults.
        tolerance: How near to the goal the root must stop, in m; by default 5 % of the body's length. The heading must
            be within this over half the body's length, which is 0.1 rad by default.
        clearance: The distance that the plan keeps between the area that the body sweeps and the objects, in m; by
            default 10 % of the body's length. The feedback uses up some of it.
        progress: A function that is called with a few words as each stage begins.

    Returns:
        The route. Its `confirmed` says whether the engine reached the goal without touching anything.

    Raises:
        InputError: An argument is wrong, an object is free, the start or the goal is too near to an object, or
            `start.joints` is no combination of `controller.modes`.
        TheoryError: The robot has no gait family.
        SimulationError: No route was found, or the engine could not finish its run.
    """
    start, target, tolerance, clearance = checked_request(scenario, goal, tolerance, clearance)
    if family is None:
        progress("finding the gaits")
        family = gait_family(scenario)
    elif not isinstance(family, GaitFamily):
        raise InputError(f"family: is {family!r}; give the result of gait_family, or leave it out")
    require_same_robot(scenario, family.scenario(0.0))

    progress("searching for a route")
    body = BodyOutline(scenario.name, scenario.robot, scenario.start, start[2])
    obstacles = Obstacles(scenario, body)
    model = StepModel(family, scenario, body)
    for key, pose in (("start", start), ("goal", target)):
        parts = body.parts_at(pose, scenario.start.positions)
        _require_room(f"{scenario.name}: {key}", obstacles, parts, placed(pose, model.entry_area), clearance)
    first, last = SE2.compose(np.array([start, target]), model.table.entry)
    with threadpool_limits(1):
        steps = find_steps(scenario.name, model, obstacles, first, last, clearance, tolerance / 20)

    progress("following it in the engine")
    controller = {
        "kind": "route",
        "joints": list(scenario.robot.independent),
        "goal": target.tolist(),
        "tolerance": tolerance,
        "heading_tolerance": 2 * tolerance / family.length,
        "start": start.tolist(),
        "steps": steps.tolist(),
        "family": model.config.model_dump(mode="json"),
    }
    for halvings in range(_MAX_ENGINE_RETRIES + 1):
        run = simulate(_with_controller(scenario, controller, family.omega / 2**halvings))
        if not any(event.kind in _CURED_BY_SLOWNESS for event in run.events):
            break
    return Route(
        run.scenario, family, frozen(target), frozen(steps), frozen(model.table.poses_after(first, steps)), run
    )


def _require_room(where: str, obstacles: Obstacles, parts: list[Points], area: Points, clearance: float) -> None:
    """Refuse a start or a goal at which the body, between rest and its gaits, comes too near to an object.

    `parts` are those of the body at rest, and `area` is what its outline passes between rest and its gaits.
    """
    if name := obstacles.enclosing_any(parts):
        raise InputError(f"{where}: is blocked, since the body would lie in object '{name}'; move one of them")
    if name := obstacles.covered_by(parts):
        raise InputError(f"{where}: is blocked, since the body would overlap object '{name}'; move one of them")
    distance, name = obstacles.nearest(area, clearance)
    if name is not None:
        raise InputError(
            f"{where}: is blocked, since there the body comes within {distance:.2g} m of object '{name}'; move one of "
            f"them, or lower clearance from {clearance:.3g} m"
        )


def _with_controller(scenario: Scenario, controller: dict[str, Any], omega: float) -> Scenario:
    """Return the scenario that follows a route at one frequency, with the start and the limits that it had."""
    robot, settings = scenario.robot, scenario.settings
    period = 2 * np.pi / omega
    controller = controller | {"omega": omega, "rate": _CALLS / period} | controller_limits(scenario, robot.independent)
    # A change of gait takes extra time, and a robot that is slower than its model repeats cycles.
    duration = (1.4 * len(controller["steps"]) + 15) * period
    keys = {
        "description": "A route to x = {:g} m, y = {:g} m at a heading of {:g} rad".format(*controller["goal"]),
        "controller": controller,
        "duration": duration,
        "start.joints": dict(zip(robot.independent, controller["family"]["rest"], strict=True)),
        "start.joint_speeds": None,
    }
    routed = load(scenario, keys | {"engine.time_step": period / _CALLS})
    is_step_given = "time_step" in settings.engine.model_fields_set
    longest = min(settings.engine.time_step if is_step_given else period / _ENGINE_STEPS, stable_step(routed) / 2)
    steps_per_sample = max(1, math.ceil(steps_in(period / _CALLS / _SAMPLES_PER_CALL, longest)))
    step = period / _CALLS / _SAMPLES_PER_CALL / steps_per_sample
    if duration / step > _MOST_ENGINE_STEPS:
        raise InputError(
            f"{scenario.name}: the route would take {duration / step:.2g} steps of the engine, past the limit of "
            f"{_MOST_ENGINE_STEPS:,}; raise engine.time_step or, if the robot is light for its drag, its masses"
        )
    return load(routed, {"engine.time_step": step, "engine.record_every": steps_per_sample})
