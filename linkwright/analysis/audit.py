"""The audit of a run: how far it can be trusted, even where the theory cannot follow it."""

from __future__ import annotations

import math
import os
import time
from dataclasses import replace
from numbers import Real
from pathlib import Path

from linkwright.analysis.auditing.audit_line import AuditLine
from linkwright.analysis.auditing.error_bars import ErrorBars, metrics_without_bars
from linkwright.analysis.auditing.events_line import events_line
from linkwright.analysis.auditing.given_runs import has_every_step, why_not_repeated
from linkwright.analysis.auditing.horizon import horizon_line
from linkwright.analysis.auditing.laws import LAW_NAMES, law_lines
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.result import AuditResult
from linkwright.analysis.auditing.timed_runs import (
    audit_grid,
    first_steps,
    has_reached,
    simulate_until,
)
from linkwright.analysis.auditing.variation_lines import LINE_VARIATIONS, variation_line
from linkwright.analysis.auditing.variations import (
    DISTURBED,
    HALVED,
    OTHER_ENGINE,
    OTHER_ENGINE_HALVED,
    QUARTERED,
    ROTATED,
    SCATTER_RUNS,
    Variation,
    VariedRun,
    run_variation,
)
from linkwright.analysis.summary import run_metrics
from linkwright.core.errors import InputError, SimulationError
from linkwright.core.limits import AUDIT_SECONDS
from linkwright.scenario import Scenario, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import backend_of
from linkwright.trajectory import Trajectory, load_run

_RUN_SHARE = 1 / 12  # of the time limit, for the audited run; the variations that always run take 12 times its steps


class Audit(AuditResult):
    """The result of `audit`: a verdict for each test, the metrics with their error bars, and the horizon."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one self-contained HTML file.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        from linkwright.analysis.auditing.report import save_audit

        save_audit(self, Path(path))


def audit(scenario: Scenario | Trajectory | str | os.PathLike[str], time_limit: float = AUDIT_SECONDS) -> Audit:
    """Say how far a run of the engine can be trusted. Unlike `check`, this works with impacts and sliding contacts.

    The run is held to the laws of mechanics and of contact. It is then repeated at shorter steps, with the scene
    rotated about the vertical, with the start disturbed by rounding, and in the other engine. How far those runs move
    each metric gives its error bar. All that costs 12 to 17 times as many steps as `simulate`.

    Args:
        scenario: A scenario from `load`, a run of the engine, or the path of a saved `.npz` run. A run's scenario is
            simulated again, which executes its controller. If that does not give the same motion, as for a run that
            was pushed by hand, the run is only held to the laws, and gets no error bars.
        time_limit: The wall time after which no run goes on, in seconds; 300 by default, and `math.inf` for none. To
            keep within it, only the beginning of a slow run is audited, or variations are left out. The line "time
            limit" then says which.

    Returns:
        The verdicts, the metrics with their error bars, and the time up to which the trajectory means something.

    Raises:
        InputError: The engine cannot run the scenario, or the run is the theory's.
        SimulationError: The scenario's own run diverged, or its controller failed. If a variation does, a line fails.
    """
    if isinstance(time_limit, bool) or not (isinstance(time_limit, Real) and time_limit > 0):
        raise InputError(f"time_limit: got {time_limit!r}; give a number of seconds above zero, such as 60")
    auditor = _Auditor(float(time_limit))
    if isinstance(scenario, str | os.PathLike) and Path(scenario).suffix.lower() == ".npz":
        scenario = load_run(scenario)
    if isinstance(scenario, Trajectory):
        return auditor.audit_run(scenario)
    return auditor.audit_scenario(require_scenario(scenario))


class _Auditor:
    """Makes the runs of one audit, within its time limit."""

    def __init__(self, time_limit: float) -> None:
        self._time_limit = time_limit
        self._deadline = time.monotonic() + time_limit

    def audit_scenario(self, scenario: Scenario) -> Audit:
        grid, run, every_step = self._simulate(scenario, scenario.duration)
        return self._vary(grid, run, scenario.duration, [events_line(run.events), *_laws(every_step, run)])

    def audit_run(self, given: Trajectory) -> Audit:
        scenario, end = require_scenario(given.scenario), float(given.time[-1])
        if given.solver != "engine":
            raise InputError(f"{scenario.name}: this run is the theory's; audit its `scenario`, or use `check`")
        if not end:
            raise InputError(f"{scenario.name}: this run has no steps; take some before you audit it")
        is_complete = has_every_step(given)
        try:
            grid, repeat, every_step = self._simulate(scenario, end)
            reason = why_not_repeated(given, repeat)
        except (InputError, SimulationError) as error:
            reason = f"its scenario cannot be run again: {error}"
        lines = [events_line(given.events)]
        if reason:
            lines += _laws(given, given) if is_complete else _NO_LAWS
            lines.append(AuditLine("repeat", "warn", f"{reason}. So nothing was varied, and there are no error bars"))
            metrics = metrics_without_bars(run_metrics(given), "the scenario alone does not give this run")
            return Audit(tuple(lines), metrics, None, given)
        run = given if is_complete and grid.record_every == 1 and has_reached(repeat, end) else repeat
        lines += _laws(given, given) if is_complete else _laws(every_step, run)
        lines.append(AuditLine("repeat", "pass", "the scenario alone gives this run again"))
        return self._vary(grid, run, end, lines)

    def _simulate(self, scenario: Scenario, end: float) -> tuple[Grid, Trajectory, Trajectory]:
        """Return the grid, the run up to `end` or as far as time allows, and as much of it as has every step."""
        grid = audit_grid(scenario, end)
        backend = backend_of(scenario)

        def simulate(grid: Grid, end: float) -> Trajectory:
            deadline = min(self._deadline, time.monotonic() + _RUN_SHARE * self._time_limit)
            return simulate_until(grid, backend, end, deadline)

        if grid.record_every == 1:
            run = simulate(grid, end)
            return grid, run, run
        short_grid = first_steps(grid)
        short_end = min(end, short_grid.scenario.duration)
        every_step = simulate(short_grid, short_end)
        if not has_reached(every_step, short_end):
            return short_grid, every_step, every_step
        return grid, simulate(grid, end), every_step

    def _vary(self, grid: Grid, run: Trajectory, end: float, lines: list[AuditLine]) -> Audit:
        """Run the variations, those that matter most first, and add their lines."""
        reference = ReferenceRun(run)
        runs: dict[Variation, VariedRun] = {}
        for variation in (HALVED, ROTATED, DISTURBED, OTHER_ENGINE, QUARTERED, OTHER_ENGINE_HALVED, *SCATTER_RUNS):
            if variation == OTHER_ENGINE_HALVED and not runs[OTHER_ENGINE].comparison:
                continue
            if variation == SCATTER_RUNS[0] and not ErrorBars(reference, runs).needs_scatter_runs():
                break
            # The bars need the halved step. Any other run that is very slow must leave time for those after it.
            deadline = self._deadline if variation == HALVED else (time.monotonic() + self._deadline) / 2
            runs[variation] = run_variation(variation, grid, reference, deadline)
        horizon, line = horizon_line(reference, runs)
        lines = [*lines, *(variation_line(variation, reference, runs) for variation in LINE_VARIATIONS), line]
        metrics = ErrorBars(reference, runs).metrics()

        cuts = []
        if not has_reached(run, end):
            cuts.append(f"only the first {run.time[-1]:.3g} s of {end:g} s were audited")
            for name, metric in metrics.items():
                caveats = [f"in the first {run.time[-1]:.3g} s only", metric.caveat]
                metrics[name] = replace(metric, caveat="; ".join(filter(None, caveats)))
        if left_out := [variation.name for variation, varied in runs.items() if varied.status == "out of time"]:
            cuts.append(f"these runs were left out: {', '.join(left_out)}")
        if cuts:
            reason = f"to end within {self._time_limit:g} s, {', and '.join(cuts)}; raise the time limit"
            lines.append(AuditLine("time limit", "warn", reason))
        return Audit(tuple(lines), metrics, horizon, run, reference, runs)


_NO_LAWS = [
    AuditLine(name, "skipped", "it needs every step; record the run with engine.record_every = 1 and no substeps")
    for name in LAW_NAMES
]


def _laws(every_step: Trajectory, run: Trajectory) -> list[AuditLine]:
    """Return the lines on the laws, which say so if they cover only the beginning of the `run`."""
    lines = law_lines(every_step)
    if math.isclose(every_step.time[-1], run.time[-1]) or every_step.time[-1] > run.time[-1]:
        return lines
    return [replace(line, reason=f"in the first {every_step.time[-1]:.3g} s, {line.reason}") for line in lines]
