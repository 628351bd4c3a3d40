"""The cross-check of the engine against the theory: whether they agree, to how many digits, and if not, why."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from linkwright.analysis import convergence
from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.limit import MAX_COMBINED_RUNS, extrapolated_limit, finest_run_as_limit
from linkwright.analysis.checking.result import CheckResult, ComparedQuantity, RefinementLevel
from linkwright.analysis.checking.steps import coarsest_grid, refinements, single_grid, trusted_step
from linkwright.analysis.checking.verdict import StoppingRule, Verdict, doubt_from_creep, verdict_for_event
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError, TheoryError
from linkwright.mechanics.model import model_of
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.run import simulate_on
from linkwright.theory.actuation import joints_with_corners
from linkwright.theory.prediction import predict_on
from linkwright.theory.rollout import TOLERANCE
from linkwright.theory.scope import require_modelled, switches_contacts
from linkwright.theory.walking.scope import require_walker
from linkwright.trajectory import Event, Trajectory

_MIN_RUNS = 3
_MAX_STEPS = 200_000  # in any engine run after the first four
_MIN_THEORY_TOLERANCE = 1e-14  # the smallest error per step that the theory's integrator is asked for
_TRY_AUDIT = ". `linkwright audit` says how far the engine's run can be trusted"


class Check(CheckResult):
    """The result of `check`: the verdict, the errors behind it, and the runs of both solvers."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one self-contained HTML file.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        from linkwright.analysis.checking.report import save_check

        save_check(self, Path(path))

    def _repr_html_(self) -> str:
        from linkwright.analysis.checking.report import check_display

        return check_display(self)


def check(scenario: Scenario) -> Check:
    """Compare the engine with the theory, in motion, drive efforts and constraint forces.

    The engine runs at shorter and shorter steps and is extrapolated to a step of zero, until the verdict is certain.
    Every quantity must be within `check.relative` of its own size, and the motion also within `check.tolerance`.

    Args:
        scenario: The robot, world and controller, from `load`.

    Returns:
        The verdict with its reason, and the runs that it rests on. If the theory does not apply to the scenario, the
        verdict is "inconclusive" and no error is raised.

    Raises:
        InputError: The engine cannot run the scenario.
        SimulationError: The controller failed, or the engine diverged even at `engine.time_step`.
    """
    settings = require_scenario(scenario).settings.check
    length = typical_length(scenario.robot, scenario.free_base)
    required_accuracy = min(settings.tolerance / max(1.0, length), settings.relative)
    theory_tolerance = float(np.clip(1e-4 * required_accuracy, _MIN_THEORY_TOLERANCE, TOLERANCE))
    try:
        (require_walker if switches_contacts(scenario) else require_modelled)(scenario)
        grid = coarsest_grid(scenario)
        theory = predict_on(grid, tolerance=theory_tolerance)
    except TheoryError as error:
        return _check_without_theory(scenario, str(error).removeprefix(f"{scenario.name}: "))
    return _RefinementStudy(theory, grid).run()


def _check_without_theory(scenario: Scenario, theory_error: str) -> Check:
    """Run the engine once, and return an inconclusive check that says why the theory does not apply."""
    grid = single_grid(scenario)
    reason = f"the theory does not apply: {theory_error}"
    try:
        run = simulate_on(grid)
    except SimulationError as error:
        if error.partial is None:
            raise
        run = error.partial
        reason += f". Besides, {error}"
    if grid.scenario.duration < scenario.duration:
        reason += f". The engine needs very short steps here, and ran only to t = {grid.scenario.duration:.3g} s"
    if events := _physical_events(run):
        reason += f". In the engine {events[0]}"
    return Check(
        verdict="inconclusive",
        reason=reason + _TRY_AUDIT,
        order=None,
        difference=None,
        engine=run,
        finest=run,
        theory=None,
        levels=(RefinementLevel(_longest_step(grid), raw=None, extrapolated=None),),
    )


def _physical_events(run: Trajectory) -> list[Event]:
    """Return the events that the theory does not model.

    A fall is just a motion, which it may well follow. A walker's feet are meant to lift, and the check settles a doubt.
    """
    modelled = ("remark", "fall", "lift", "doubt") if switches_contacts(run.scenario) else ("remark", "fall")
    return [event for event in run.events if event.kind not in modelled]


def _longest_step(grid: Grid) -> float:
    return max(span.step for span in grid.spans())


class _RefinementStudy:
    """A series of engine runs at shorter and shorter steps, compared with one run of the theory."""

    def __init__(self, theory: Trajectory, grid: Grid) -> None:
        self._scenario = grid.scenario
        self._grid = grid
        self._comparison = Comparison(theory, grid)
        self._stopping_rule = StoppingRule(self._comparison, grid)
        self._levels: list[RefinementLevel] = []
        # The latest consecutive runs without an event, with the step and the comparison table of each.
        self._runs: list[Trajectory] = []
        self._steps: list[float] = []
        self._tables: list[Array] = []

    def run(self) -> Check:
        """Refine the step until there is a verdict.

        An event or a divergence at a step longer than `trusted_step` may be an artefact of that step, so such a run
        is discarded. After two runs with events, or if the theory predicts one, the remaining long steps are skipped.
        """
        scenario = self._scenario
        coarsest_step = _longest_step(self._grid)
        # Where supports are redundant the theory can only guess at slip and lift, and the engine will show them.
        theory_events = _physical_events(self._comparison.theory)
        predicted_events = [event for event in theory_events if event.kind not in ("slip", "lift")]
        runs_with_events = 0
        for subdivisions in refinements(scenario.settings.check.extrapolate):
            step = coarsest_step / subdivisions
            is_trusted = step <= trusted_step(scenario) * (1 + 1e-9)
            if (predicted_events or runs_with_events >= 2) and not is_trusted:
                continue
            try:
                run = simulate_on(self._grid.refined(subdivisions))
            except SimulationError:
                if is_trusted:
                    raise
                self._discard_runs()
                continue
            run = self._comparison.relieved(run)
            table = self._comparison.table(run)
            self._levels.append(RefinementLevel(step, raw=self._motion_error(table), extrapolated=None))
            events = _physical_events(run) or predicted_events
            if events:
                if is_trusted:
                    verdict = verdict_for_event(events[0], run)
                    return self._result(verdict, engine=run, finest=run, order=None)
                runs_with_events += 1
                self._discard_runs()
            elif result := self._add_run(run, step, table):
                return result
        raise AssertionError("refinements never end")

    def _discard_runs(self) -> None:
        self._runs = []
        self._steps = []
        self._tables = []

    def _add_run(self, run: Trajectory, step: float, table: Array) -> Check | None:
        """Add a run without events. Return the result if the verdict is now certain, and otherwise None."""
        extrapolate = self._scenario.settings.check.extrapolate
        self._runs = [*self._runs, run][-MAX_COMBINED_RUNS:]
        self._steps = [*self._steps, step][-MAX_COMBINED_RUNS:]
        self._tables = [*self._tables, table][-MAX_COMBINED_RUNS:]
        if len(self._runs) < _MIN_RUNS:
            return None
        if extrapolate:
            limit = extrapolated_limit(self._comparison, self._tables, self._steps)
            self._levels[-1] = RefinementLevel(step, self._levels[-1].raw, self._motion_error(limit.table))
        else:
            limit = finest_run_as_limit(self._comparison, self._tables)
        order = convergence.order(self._runs[-3:], self._steps[-3:])
        is_last = len(self._runs) > _MIN_RUNS and 1.5 * self._scenario.duration / step > _MAX_STEPS
        verdict = self._stopping_rule.decide(limit, order, is_last)
        if verdict is None:
            return None
        if verdict.outcome != "agree" and (doubt := doubt_from_creep(self._comparison.theory)):
            return self._result(doubt, engine=run, finest=run, order=order)
        if extrapolate and verdict.outcome == "disagree" and (doubt := self._doubt_from_jumps()):
            return self._result(doubt, engine=run, finest=run, order=order)
        if extrapolate and verdict.outcome == "disagree" and (doubt := self._doubt_from_corners()):
            return self._result(doubt, engine=run, finest=run, order=order) if is_last else None
        engine = run
        if extrapolate:
            engine = convergence.extrapolate(self._runs, limit.motion_weights, limit.force_weights)
            if verdict.outcome != "inconclusive":  # the limit is then known, and gives a more accurate order
                order = convergence.order_toward(engine, self._runs[-2:], self._steps[-2:])
        return self._result(verdict, engine=engine, finest=run, order=order)

    def _doubt_from_jumps(self) -> Verdict | None:
        """The verdict in place of a disagreement that a jump in a user's law could explain.

        Each run meets a jump at another time within its step, so the runs have no smooth limit. A disagreement stands
        only where the finest run is much further from the theory than from the runs before it.
        """
        switching = model_of(self._scenario.plant)[0].assembly.switching
        if not switching or self._finest_run_stands_apart():
            return None
        reason = (
            f"the law of {switching[0]} can jump, and extrapolating across a jump is not reliable; "
            "set check.extrapolate = false and a wider check.tolerance, or round the jump off"
        )
        return Verdict("inconclusive", reason)

    def _doubt_from_corners(self) -> Verdict | None:
        """The same for the corner where a motor meets its torque-speed line, or its gear's losses switch.

        A corner upsets the extrapolation less than a jump, so shorter steps usually settle the matter.
        """
        names = joints_with_corners(self._scenario.plant)
        if not names or self._finest_run_stands_apart():
            return None
        reason = (
            f"the effort of actuators.{names[0]} has corners, and extrapolating across them is not reliable; "
            "try a shorter duration or a wider tolerance"
        )
        return Verdict("inconclusive", reason)

    def _finest_run_stands_apart(self) -> bool:
        """Whether any signal of the finest run is much further from the theory than from the runs before it."""
        comparison = self._comparison
        *earlier, finest = self._tables[-4:]
        scatter = np.max([comparison.errors(finest, table).mean(axis=0) for table in earlier], axis=0)
        return bool(np.any(comparison.errors(finest).mean(axis=0) > 3 * scatter + comparison.allowed))

    def _motion_error(self, table: Array) -> float:
        """The largest difference from the theory in any coordinate, in m or rad."""
        return float(self._comparison.errors(table)[:, self._comparison.is_motion].max(initial=0.0))

    def _result(self, verdict: Verdict, engine: Trajectory, finest: Trajectory, order: float | None) -> Check:
        comparison = self._comparison
        theory = comparison.theory
        table = comparison.table(engine)
        largest_errors = comparison.errors(table).max(axis=0)
        divergence_times = {
            index: float(theory.time[sample]) for index, sample in (verdict.divergence_samples or {}).items()
        }
        quantities = tuple(
            ComparedQuantity(
                name=signal.name,
                unit=signal.unit,
                size=float(comparison.sizes[index]),
                error=float(largest_errors[index]),
                allowed=float(comparison.allowed[index]),
                parts_at=divergence_times.get(index),
            )
            for index, signal in enumerate(comparison.signals)
        )
        return Check(
            verdict=verdict.outcome,
            reason=verdict.reason + (_TRY_AUDIT if verdict.outcome == "inconclusive" else ""),
            order=order,
            difference=self._motion_error(table),
            engine=engine,
            finest=finest,
            theory=theory,
            levels=tuple(self._levels),
            quantities=quantities,
            comparison=comparison,
        )
