"""Engine against theory: whether they agree, to how many digits, and if not, why."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from linkwright.analysis import convergence
from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.limit import MOST_COMBINED, finest_of, limit_of
from linkwright.analysis.checking.result import CheckResult, Level, Quantity
from linkwright.analysis.checking.steps import coarsest_grid, refinements, single_grid, trusted_step
from linkwright.analysis.checking.verdict import Judge, Verdict, blame_event
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError, TheoryError
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.run import simulate_on
from linkwright.theory.prediction import predict_on
from linkwright.theory.rollout import TOLERANCE
from linkwright.theory.scope import require_modelled
from linkwright.trajectory import Event, Trajectory

_LEAST_RUNS = 3
_MOST_STEPS = 200_000  # of a run beyond the first four
_TIGHTEST = 1e-14  # the error allowed in a step of the theory


class Check(CheckResult):
    """The result of `check`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one self-contained HTML file."""
        from linkwright.analysis.checking.report import save_check

        save_check(self, Path(path))


def check(scenario: Scenario) -> Check:
    """Compare the engine with the theory, in motion, drive efforts and constraint forces.

    The engine runs at shorter and shorter steps and is extrapolated to a step of zero, until the verdict is certain.
    Every quantity must be within `check.relative` of its own size, and the motion also within `check.tolerance`.

    Args:
        scenario: The robot, world and controller, from `load`.

    Returns:
        The verdict with its reason, and the runs that it rests on.

    Raises:
        InputError: The engine cannot run the scenario.
        SimulationError: The controller failed, or the engine diverged even at `engine.time_step`.
    """
    settings = require_scenario(scenario).settings.check
    needed = min(settings.tolerance / max(1.0, typical_length(scenario.robot, scenario.free_base)), settings.relative)
    try:
        require_modelled(scenario)
        grid = coarsest_grid(scenario)
        theory = predict_on(grid, tolerance=float(np.clip(1e-4 * needed, _TIGHTEST, TOLERANCE)))
    except TheoryError as error:
        return _without_theory(scenario, str(error).removeprefix(f"{scenario.name}: "))
    return _Series(theory, grid).run()


def _without_theory(scenario: Scenario, objection: str) -> Check:
    grid, reason = single_grid(scenario), f"the theory does not apply: {objection}"
    try:
        run = simulate_on(grid)
    except SimulationError as error:
        run, reason = error.partial, f"{reason}. Besides, {error}"
    if grid.scenario.duration < scenario.duration:
        reason += f". The engine needs very short steps here, and ran only to t = {grid.scenario.duration:.3g} s"
    if events := _physical(run.events):
        reason += f". In the engine {events[0]}"
    return Check("inconclusive", reason, None, None, run, run, None, (Level(_longest_step(grid), None, None),))


def _physical(events: tuple[Event, ...]) -> list[Event]:
    return [event for event in events if event.kind != "remark"]


def _longest_step(grid: Grid) -> float:
    return max(span.step for span in grid.spans())


class _Series:
    """Engine runs at shorter and shorter steps, held against one run of the theory."""

    def __init__(self, theory: Trajectory, grid: Grid) -> None:
        self._scenario = grid.scenario
        self._grid = grid
        self._comparison = Comparison(theory, grid)
        self._judge = Judge(self._comparison, grid)
        self._levels: list[Level] = []
        self._runs: list[Trajectory] = []
        """The latest runs in a row without an event, with their `_steps` and `_tables`."""
        self._steps: list[float] = []
        self._tables: list[Array] = []

    def run(self) -> Check:
        scenario, coarsest = self._scenario, _longest_step(self._grid)
        # Where supports are redundant the theory can only guess at slip and lift, and the engine will show them.
        foreseen = [event for event in _physical(self._comparison.theory.events) if event.kind not in ("slip", "lift")]
        failures = 2 if foreseen else 0
        for parts in refinements(scenario.settings.check.extrapolate):
            step = coarsest / parts
            trusted = step <= trusted_step(scenario) * (1 + 1e-9)
            if failures >= 2 and not trusted:
                continue
            try:
                run = simulate_on(self._grid.refined(parts))
            except SimulationError:
                if trusted:
                    raise
                self._forget()
                continue
            table = self._comparison.table(run)
            self._levels.append(Level(step, self._difference(table), None))
            if events := _physical(run.events) or foreseen:
                if trusted:
                    return self._result(blame_event(events[0], not scenario.free_base), run, run, None)
                failures += 1
                self._forget()
            elif result := self._add(run, step, table):
                return result
        raise AssertionError("refinements never end")

    def _forget(self) -> None:
        self._runs, self._steps, self._tables = [], [], []

    def _add(self, run: Trajectory, step: float, table: Array) -> Check | None:
        """Take in a run without events. Returns the result if that settles it."""
        comparison, extrapolate = self._comparison, self._scenario.settings.check.extrapolate
        self._runs = [*self._runs, run][-MOST_COMBINED:]
        self._steps = [*self._steps, step][-MOST_COMBINED:]
        self._tables = [*self._tables, table][-MOST_COMBINED:]
        if len(self._runs) < _LEAST_RUNS:
            return None
        limit = limit_of(comparison, self._tables, self._steps) if extrapolate else finest_of(comparison, self._tables)
        if extrapolate:
            self._levels[-1] = Level(step, self._levels[-1].raw, self._difference(limit.table))
        order = convergence.order(self._runs[-3:], self._steps[-3:])
        is_last = len(self._runs) > _LEAST_RUNS and 1.5 * self._scenario.duration / step > _MOST_STEPS
        if not (verdict := self._judge.consider(limit, order, is_last)):
            return None
        engine = convergence.extrapolate(self._runs, limit.motion_weights, limit.force_weights) if extrapolate else run
        if extrapolate and verdict.outcome != "inconclusive":  # the limit is then known, and gives a sharper figure
            order = convergence.order_toward(engine, self._runs[-2:], self._steps[-2:])
        return self._result(verdict, engine, run, order)

    def _difference(self, table: Array) -> float:
        return float(self._comparison.errors(table)[:, self._comparison.is_motion].max(initial=0.0))

    def _result(self, verdict: Verdict, engine: Trajectory, finest: Trajectory, order: float | None) -> Check:
        comparison, theory = self._comparison, self._comparison.theory
        table = comparison.table(engine)
        times = {signal: float(theory.time[row]) for signal, row in (verdict.parting or {}).items()}
        figures = np.column_stack([comparison.sizes, comparison.errors(table).max(axis=0), comparison.allowed]).tolist()
        quantities = tuple(
            Quantity(signal.name, signal.unit, size, error, allowed, times.get(number))
            for number, (signal, (size, error, allowed)) in enumerate(zip(comparison.signals, figures, strict=True))
        )
        difference, levels = self._difference(table), tuple(self._levels)
        return Check(
            verdict.outcome, verdict.reason, order, difference, engine, finest, theory, levels, quantities, comparison
        )
