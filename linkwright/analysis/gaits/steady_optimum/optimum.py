"""The best steady gait, and its confirmation over many cycles in the engine."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from linkwright.analysis.gaits.confirmation import CONFIRMATION_TOLERANCE, confirming_step
from linkwright.analysis.gaits.objectives import GaitSpecification
from linkwright.analysis.gaits.steady_optimum.design import DesignVariables
from linkwright.analysis.gaits.steady_optimum.from_rest import other_ending, straightest_start
from linkwright.analysis.gaits.steady_optimum.objectives import Aim, SteadyObjective, measure_run
from linkwright.analysis.gaits.steady_optimum.search import SteadySearch
from linkwright.analysis.steady.gait import SteadyGait, steady
from linkwright.analysis.steady.report import draw_gait, gait_tables, warning_banners
from linkwright.analysis.steady.strides import cycle_ends, one_cycle
from linkwright.core.arguments import is_finite_number
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError, unknown
from linkwright.core.groups import GROUPS
from linkwright.mechanics.model import unpack_state
from linkwright.reports.page import Banner, ReportTable, Section, save_page, values_table
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim import simulate
from linkwright.sim.run import simulate_on
from linkwright.theory.periodic.cycle_run import started_at
from linkwright.theory.periodic.repetition import endless
from linkwright.theory.scope import switches_contacts
from linkwright.trajectory import Trajectory

_LEAST_CYCLES, _MOST_CYCLES = 20, 100  # in the engine
_HEADING_TOLERANCE = 0.05  # rad in twenty cycles


@dataclass(frozen=True, eq=False, repr=False)
class SteadyOptimum:
    """The result of `optimize` with `steady=True`: the best gait that was found, and its steady cycle."""

    name: SteadyObjective
    """Which objective was optimised."""
    objective: float
    """Its value on the steady cycle. `optimize` gives its definition and unit."""
    gait: SteadyGait
    """That cycle, with its displacement, cost and multipliers."""
    scenario: Scenario
    """The gait as a "fourier" controller, with the free parameters' values. It starts on the steady cycle.

    It lasts 20 cycles or, up to 100, as many as a disturbance takes to die out.
    """
    from_rest: Scenario
    """The same, starting from rest."""
    free: Mapping[str, float]
    """The optimal value of each free parameter, by name."""
    iterations: int
    """The number of iterations that the optimiser took."""
    warnings: tuple[str, ...]
    """Those of `gait`, and any about the search or about reaching the cycle from rest."""
    _aim: Aim = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<SteadyOptimum of {self.scenario.name}: {self.name} {self.objective:.8g}>"

    @cached_property
    def run(self) -> Trajectory:
        """The engine's run of `scenario`. It is simulated on first access, which can raise `SimulationError`."""
        return simulate(self.scenario)

    def _measure(self, run: Trajectory) -> Array:
        """Return the objective and the effort that a run settles to, and how far it veers in twenty cycles."""
        group, period = GROUPS[self.gait.group], self.gait.period
        ends = cycle_ends(run, period, group)
        count = len(ends) - 1
        halfway, last = (measure_run(one_cycle(run, period, number), group) for number in (count // 2, count))
        values = np.array([[self._aim.value(each), each.effort] for each in (halfway, last)])
        if (self.gait.settling_cycles or 0) > count:  # the drift towards the engine's own cycle is a geometric series
            remaining = self.gait.multipliers[0] ** (count - count // 2)
            values[1] += (values[1] - values[0]) * (remaining / (1 - remaining)).real
        expected = group.chain(np.tile(self.gait.displacement, (count, 1)))[-1]
        veer = group.compose(group.inverse(expected), ends[-1])[group.angular] * _LEAST_CYCLES / count
        return np.r_[values[1], veer]

    def _fault(self, measured: Array) -> str | None:
        if abs(gap := measured[0] / self.objective - 1) > CONFIRMATION_TOLERANCE:
            return f"the engine is {abs(gap):.1%} from the theory"
        if (
            self.name != "rotation"
            and not self._aim.is_screw
            and (veer := np.linalg.norm(measured[2:])) > _HEADING_TOLERANCE
        ):
            return f"the engine veers by {veer:.3g} rad in twenty cycles"
        return None

    @cached_property
    def _confirmation(self) -> dict[str, Any]:
        events = [str(event) for event in self.run.events if event.kind != "remark"]
        measured = self._measure(self.run)
        extrapolated = ""
        if not events and (fault := self._fault(measured)):
            measured = 2 * self._measure(simulate_on(Grid.of(self.scenario).halved())) - measured
            extrapolated = f" once its step is extrapolated to zero; at the scenario's own step, {fault}"
        faults = [f"{event}; set an effort, or lower controller.omega" for event in events]
        if self.gait.stability == "unstable":
            faults.append("the gait is unstable, so it needs feedback")
        if fault := self._fault(measured):
            faults.append(fault)
        agreement = f"the engine is {abs(measured[0] / self.objective - 1):.1%} from the theory{extrapolated}"
        return {
            "engine": float(measured[0]),
            "effort": float(measured[1]),
            "heading_drift": float(np.linalg.norm(measured[2:])),
            "cycles": round(self.scenario.duration / self.gait.period),
            "events": events,
            "confirmed": not faults,
            "reason": faults[0] if faults else agreement,
        }

    def as_dict(self) -> dict[str, Any]:
        """Run the gait in the engine, and return the results as JSON-compatible values.

        Returns:
            "name", "objective", "free", "iterations" and "warnings", as in the fields; the "bounds" that were used,
            which are "effort", "min_speed" and "direction"; "steady", which is `gait.as_dict()`; "theory", which is the
            objective again; the objective and the "effort" that the "engine" settles to in its "cycles"; its
            "heading_drift" from the theory in rad for twenty cycles, and its "events" as text; "confirmed", which is
            true if the gait is not unstable, there is no event, the engine is within 2 % of the theory, and that drift
            is at most 0.05 rad unless the gait is meant to turn; and a "reason".

        Raises:
            InputError: The robot is so light for its drag that the engine would need too many steps.
            SimulationError: The engine could not finish.
        """
        return {
            "name": self.name,
            "objective": self.objective,
            "free": dict(self.free),
            "iterations": self.iterations,
            "bounds": {"effort": self._aim.effort, "min_speed": self._aim.min_speed, "direction": self._aim.direction},
            "steady": self.gait.as_dict(),
            "theory": self.objective,
            **self._confirmation,
            "warnings": list(self.warnings),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Run the gait in the engine, and write a report to `path` as one HTML file, replacing any that exists.

        Raises:
            InputError: The file cannot be written.
            SimulationError: The engine could not finish.
        """
        result = self.as_dict()
        verdict = Banner("pass" if result["confirmed"] else "fail", result["reason"])
        shown = {key: result[key] for key in ("theory", "engine", "cycles", "heading_drift")} | result["bounds"]
        tables = [values_table(shown, {"heading_drift": "rad", "min_speed": "m/s", "direction": "rad"})]
        if self.free:
            tables.append(ReportTable(["Free parameter", "Value"], list(self.free.items())))
        cycle = [*gait_tables(result["steady"]), draw_gait(self.gait.run, self.gait.multipliers)]
        sections = [
            Section("", [verdict, *warning_banners(self.warnings), *tables]),
            Section("Its steady cycle", cycle),
        ]
        save_page(Path(path), f"Best steady gait of {self.scenario.name} for {self.name}", sections)


def begin_search(
    scenario: Scenario,
    order: int,
    effort: float | None,
    free: Mapping[str, Sequence[float] | Array] | None,
    max_excursion: float,
) -> SteadySearch:
    """Check the arguments that every search has, and return the search at the scenario's own gait."""
    spec = GaitSpecification("speed", order, effort, free or {}, max_excursion)
    name, drive = require_scenario(scenario).name, scenario.drive
    if not scenario.free_base:
        raise TheoryError(f"{name}: its base is fixed, so it has no gait; use optimize_motion")
    if switches_contacts(scenario):
        raise TheoryError(
            f"{name}: theory.inertia: the quasi-static model of feet has no exact sensitivities; remove this key if "
            "its feet stay on the ground, or else use a sweep"
        )
    for joint, actuator in scenario.robot.actuators.items():
        if actuator.has_losses or (actuator.line and joint not in np.compress(drive.modes.is_torque, drive.joints)):
            raise TheoryError(
                f"{name}: actuators.{joint}: the optimiser knows of no gear's losses, nor of a prescribed joint's "
                "torque-speed line; remove those, and set controller.effort_limit and speed_limit instead"
            )
    if not (drive.servo and drive.on_gait):  # a servo's gait is prescribed instead
        scenario = endless(scenario)
    design = DesignVariables(scenario, order, spec.free)
    endless(design.scenario(design.start))  # which refuses what does not repeat, if a servo kept it from being checked
    return SteadySearch(design, order, max_excursion)


def checked_aim(objective: str, direction: float | None, effort: float | None, min_speed: float | None) -> Aim:
    """Return the aim that some arguments describe, or raise an `InputError`."""
    if objective not in get_args(SteadyObjective):
        remedy = "; for sideways motion, give a direction of ±1.5708" if objective == "sideways" else ""
        raise InputError(f"objective: {unknown('steady objective', objective, get_args(SteadyObjective))}{remedy}")
    if direction is not None and not (is_finite_number(direction) and abs(direction) <= 2 * math.pi):
        raise InputError(f"direction: is {direction!r}; give an angle from the starting heading in radians, within ±2π")
    if min_speed is not None and not (is_finite_number(min_speed) and min_speed > 0):
        raise InputError(f"min_speed: is {min_speed!r}; give a positive speed in m/s")
    if objective == "rotation" and (direction is not None or min_speed is not None):
        raise InputError('objective: "rotation" takes no direction or min_speed; leave those out')
    return Aim(cast(SteadyObjective, objective), direction and float(direction), effort, min_speed and float(min_speed))


def best_gait(search: SteadySearch, aim: Aim, progress: Callable[[int, float], object]) -> SteadyOptimum:
    """Move a search to the best gait for an aim, and solve for its cycle afresh from its own scenario."""
    search.solve(aim, progress)
    design, sampled = search.design, search.sampled
    period = sampled.cycle.period
    states = sampled.states[0, :-1].real

    def from_rest_at(phase: float) -> Scenario:
        return design.scenario(design.shifted(search.point, phase))

    def begun_at(sample: int) -> tuple[Scenario, SteadyGait]:
        """Return the gait from rest and its steady cycle, with phase 0 at one of the search's samples."""
        scenario = _for_the_engine(from_rest_at(2 * np.pi * sample / len(states)), aim)
        state = sampled.cycle.symmetry.brought_back(np.tile(states[sample], (1, 2, 1)), states[0])[0, 0]
        return scenario, steady(started_at(scenario, unpack_state(scenario.robot, state), period), settle=0)

    from_rest, gait = begun_at(0)
    # A direction is measured from the heading at phase 0, so it decides that phase.
    is_free_to_shift = aim.direction is None and aim.objective != "rotation" and gait.group == "SE(2)"
    if is_free_to_shift and (sample := straightest_start(from_rest_at, gait, len(states))):
        from_rest, gait = begun_at(sample)

    warnings = [*gait.warnings, *search.caveats]
    if gait.stability == "stable" and (other := other_ending(from_rest, gait)):
        warnings.append(f"from rest the robot may not reach this cycle: {other}")
    duration = period * int(np.clip(math.ceil(gait.settling_cycles or 0), _LEAST_CYCLES, _MOST_CYCLES))
    return SteadyOptimum(
        name=aim.objective,
        objective=float(aim.value(measure_run(gait.run, GROUPS[gait.group]))),
        gait=gait,
        scenario=load(gait.scenario, {"duration": duration}),
        from_rest=load(from_rest, {"duration": duration}),
        free=search.design.free_values(search.point),
        iterations=search.iterations,
        warnings=tuple(warnings),
        _aim=aim,
    )


def _for_the_engine(scenario: Scenario, aim: Aim) -> Scenario:
    """Return the scenario of one cycle with a step that is stable, and of which whole ones fill the period."""
    period = scenario.duration
    longest = confirming_step(scenario)
    keys = {"engine.time_step": period / math.ceil(period / longest - 1e-6), "engine.record_every": None}
    return load(scenario, keys | {"description": f"A steady gait that is best for {aim.objective}"})
