"""The audit of a run: how far it can be trusted, even where the theory cannot follow it."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path

from linkwright.analysis.auditing.audit_line import AuditLine
from linkwright.analysis.auditing.determinism import time_to_repeat, why_not_deterministic
from linkwright.analysis.auditing.error_bars import ErrorBars, metrics_without_bars, with_undefined_rotation
from linkwright.analysis.auditing.events_line import events_line
from linkwright.analysis.auditing.given_runs import has_every_step, repeat_line, why_not_repeated
from linkwright.analysis.auditing.heading import defined_metrics
from linkwright.analysis.auditing.horizon import horizon_line
from linkwright.analysis.auditing.law_coverage import beginning_to_test, law_lines_up_to, untested_laws_lines
from linkwright.analysis.auditing.laws import LAW_NAMES, untested_lines
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.result import AuditResult
from linkwright.analysis.auditing.timed_runs import (
    audit_grid,
    every_step_grid,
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
from linkwright.core.errors import InputError, SimulationError
from linkwright.core.limits import AUDIT_SECONDS
from linkwright.scenario import Scenario, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import backend_of
from linkwright.trajectory import Trajectory, load_run

_RUN_SHARE = 1 / 12  # of the time limit, for the audited run; the variations that always run take 12 times its steps
_LAWS_SHARE = 1 / 3  # of the time limit, for the laws of a given run that is too long to repeat
_FOR_MEMORY = "since a record of more steps would take too much memory"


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

    def _repr_html_(self) -> str:
        from linkwright.analysis.auditing.report import audit_display

        return audit_display(self)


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
        lines = _run_lines(run, law_lines_up_to(every_step, run.time[-1], _FOR_MEMORY))
        return self._vary(grid, run, scenario.duration, lines)

    def audit_run(self, given: Trajectory) -> Audit:
        scenario, end = require_scenario(given.scenario), float(given.time[-1])
        if given.solver != "engine":
            raise InputError(f"{scenario.name}: this run is the theory's; audit its `scenario`, or use `check`")
        if not end:
            raise InputError(f"{scenario.name}: this run has no steps; take some before you audit it")
        try:
            grid, repeat, every_step = self._simulate(scenario, end)
        except (InputError, SimulationError) as error:
            reason = f"its scenario cannot be run again: {error}"
            return _without_bars(given, _run_lines(given, self._own_laws(given)), reason)
        if reason := why_not_repeated(given, repeat):
            reason = why_not_deterministic(grid, repeat, repeat.time[-1], self._run_deadline()) or reason
            return _without_bars(given, _run_lines(given, self._own_laws(given)), reason)
        if has_every_step(given):
            laws = self._own_laws(given, is_quick=has_reached(repeat, end))
        else:
            laws = law_lines_up_to(every_step, repeat.time[-1], _FOR_MEMORY)
        return self._vary(grid, repeat, end, _run_lines(given, laws), given)

    def _own_laws(self, given: Trajectory, is_quick: bool = False) -> list[AuditLine]:
        """Test the laws on a given run: on all of it if it `is_quick` to simulate, and else as far as time allows."""
        if not has_every_step(given):
            reason = "it needs every step; record the run with engine.record_every = 1 and no substeps"
            return untested_lines(LAW_NAMES, reason)
        tested = given if is_quick else beginning_to_test(given, _LAWS_SHARE * self._time_limit)
        return law_lines_up_to(tested, given.time[-1], f"to end within {self._time_limit:g} s; raise the time limit")

    def _run_deadline(self) -> float:
        """Return when a run of the unvaried scenario that starts now must end."""
        return min(self._deadline, time.monotonic() + _RUN_SHARE * self._time_limit)

    def _simulate(self, scenario: Scenario, end: float) -> tuple[Grid, Trajectory, Trajectory]:
        """Return the grid, the run up to `end` or as far as time allows, and as much of it as has every step."""
        grid = audit_grid(scenario, end)
        backend = backend_of(scenario)
        if grid.record_every == 1:
            run = simulate_until(grid, backend, end, self._run_deadline())
            return grid, run, run
        dense_grid, dense_end = every_step_grid(grid, end)
        every_step = simulate_until(dense_grid, backend, dense_end, self._run_deadline())
        if not has_reached(every_step, dense_end):
            return dense_grid, every_step, every_step
        return grid, simulate_until(grid, backend, end, self._run_deadline()), every_step

    def _vary(
        self, grid: Grid, own: Trajectory, end: float, lines: list[AuditLine], given: Trajectory | None = None
    ) -> Audit:
        """Run the variations of the audit's `own` run, those that matter most first, and add their lines."""
        run = own
        if given is not None and grid.record_every == 1 and has_reached(own, end) and has_every_step(given):
            run = given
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
            until = time_to_repeat(reference, runs[DISTURBED]) if variation == DISTURBED else 0.0
            if until and (reason := why_not_deterministic(grid, own, until, self._run_deadline())):
                return _without_bars(run, [*lines, *self._time_limit_lines(run, end, {})], reason)
        metrics = with_undefined_rotation(ErrorBars(reference, runs).metrics(), run)
        if given is not None:
            lines = [*lines, repeat_line(given, reference, metrics)]
        horizon, line = horizon_line(reference, runs)
        lines = [*lines, *(variation_line(variation, reference, runs) for variation in LINE_VARIATIONS), line]
        if not has_reached(run, end):
            for name, metric in metrics.items():
                caveats = [f"in the first {run.time[-1]:.3g} s only", metric.caveat]
                metrics[name] = replace(metric, caveat="; ".join(filter(None, caveats)))
        return Audit((*lines, *self._time_limit_lines(run, end, runs)), metrics, horizon, run, reference, runs)

    def _time_limit_lines(self, run: Trajectory, end: float, runs: Mapping[Variation, VariedRun]) -> list[AuditLine]:
        """Return a warning that says what the time limit cut, or no line if it cut nothing."""
        cuts = []
        if not has_reached(run, end):
            cuts.append(f"only the first {run.time[-1]:.3g} s of {end:g} s were audited")
        if left_out := [variation.name for variation, varied in runs.items() if varied.status == "out of time"]:
            cuts.append(f"these runs were left out: {', '.join(left_out)}")
        reason = f"to end within {self._time_limit:g} s, {', and '.join(cuts)}; raise the time limit"
        return [AuditLine("time limit", "warn", reason)] if cuts else []


def _run_lines(run: Trajectory, laws: list[AuditLine]) -> list[AuditLine]:
    """Return the lines that need no variation."""
    return [events_line(run.events), *laws, *untested_laws_lines(laws)]


def _without_bars(run: Trajectory, lines: list[AuditLine], reason: str) -> Audit:
    """Return the audit of a run that its scenario does not give again, for this reason."""
    line = AuditLine("repeat", "warn", f"{reason}. So no variation counts, and there are no error bars")
    metrics = metrics_without_bars(defined_metrics(run), "the scenario alone does not give this run")
    return Audit((*lines, line), with_undefined_rotation(metrics, run), None, run)
