"""Engine against theory: whether they agree, to how many digits, and if not, why."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.analysis import convergence
from linkwright.analysis.theory.prediction import predict_on
from linkwright.errors import SimulationError, TheoryError
from linkwright.scenario import Scenario, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim import stable_step
from linkwright.sim.run import simulate_on
from linkwright.trajectory import Trajectory

_STEPS_A_PERIOD = 200
_LONGEST_STEP = 0.04  # s
_MOST_RUNS = 11
_MOST_STEPS = 600_000  # of a run beyond the first three


@dataclass(frozen=True)
class Level:
    """One engine run's distance from the theory, raw and extrapolated with the two runs before it."""

    step: float
    raw: float | None
    extrapolated: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """The result of `check`."""

    verdict: str
    """agree, disagree or inconclusive."""
    reason: str
    order: float | None
    """The engine's order of convergence; None if its runs agree to round-off."""
    difference: float | None
    """The largest error of `engine` along the run, in metres and radians; None without a theory."""
    engine: Trajectory
    """Extrapolated to a step of zero, unless `check.extrapolate` is off."""
    finest: Trajectory
    """The engine's run at the shortest step, as it came."""
    theory: Trajectory | None
    levels: tuple[Level, ...]

    def __repr__(self) -> str:
        return f"<Check of {self.scenario.name}: {self.verdict}: {self.reason}>"

    @property
    def scenario(self) -> Scenario:
        return self.engine.scenario

    def as_dict(self) -> dict[str, Any]:
        """The figures as plain values, as `linkwright check --json` prints them."""
        return {
            "scenario": self.scenario.name,
            **{name: getattr(self, name) for name in ("verdict", "reason", "order", "difference")},
            "tolerance": self.scenario.settings.check.tolerance,
            "engine": {"final": self.engine.final},
            "theory": {"final": self.theory and self.theory.final},
            "levels": [vars(level) for level in self.levels],
            "events": [vars(event) for event in self.finest.events],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one self-contained HTML file."""
        from linkwright.analysis.report.check import save_check

        save_check(self, Path(path))


def check(scenario: Scenario) -> Check:
    """Run the engine at halving steps, extrapolate to a step of zero, and compare with the theory."""
    grid, first = _first_run(require_scenario(scenario))
    try:
        theory, objection = predict_on(grid), ""
    except TheoryError as error:
        theory, objection = None, f"the theory does not apply: {str(error).removeprefix(f'{scenario.name}: ')}"

    def gap(run: Trajectory) -> float | None:
        return None if theory is None else convergence.distance(run, theory)

    runs: list[Trajectory] = []
    levels: list[Level] = []
    limit = None
    while True:
        runs = [*runs[-2:], simulate_on(grid) if runs else first]
        step, grid = max(span.step for span in grid.spans()), grid.halved()
        if len(runs) < 3:
            levels.append(Level(step, gap(runs[-1]), None))
            continue
        previous, limit = limit, convergence.extrapolate(runs) if scenario.settings.check.extrapolate else runs[-1]
        order, difference = convergence.order(runs), gap(limit)
        levels.append(Level(step, gap(runs[-1]), None if limit is runs[-1] else difference))
        moved = math.inf if previous is None else convergence.distance(limit, previous)
        verdict, reason, final = _judge(runs, theory, objection, order, difference, moved)
        if final or len(levels) == _MOST_RUNS or 2 * scenario.duration / step > _MOST_STEPS:
            return Check(verdict, reason, order, difference, limit, runs[-1], theory, tuple(levels))


def _first_run(scenario: Scenario) -> tuple[Grid, Trajectory]:
    """The coarsest grid that resolves the gait and the starting spin, and on which the engine does not diverge."""
    start = scenario.start
    spin = np.abs([*start.root.angular_velocity, *start.speeds, 1e-9]).max()
    period = min(scenario.duration, scenario.drive.gait.time_scale, 2 * math.pi / spin)
    grid = Grid(scenario, min(period / _STEPS_A_PERIOD, _LONGEST_STEP, stable_step(scenario) / 2))
    while True:
        try:
            return grid, simulate_on(grid)
        except SimulationError:
            if grid.step <= scenario.settings.engine.time_step:
                raise
            grid = Grid(scenario, grid.step / 4)


def _judge(
    runs: list[Trajectory],
    theory: Trajectory | None,
    objection: str,
    order: float | None,
    difference: float | None,
    moved: float,
) -> tuple[str, str, bool]:
    """The verdict so far, its reason, and whether a shorter step could not change it."""
    settings = runs[0].scenario.settings.check
    tolerance, events = settings.tolerance, [event for run in reversed(runs) for event in run.events]
    # Where supports are redundant the theory can only guess at slip and lift, and the engine would have shown them.
    events += [event for event in theory.events if event.kind not in ("slip", "lift")] if theory else []
    events = [event for event in events if event.kind != "remark"]
    if difference is None:
        return "inconclusive", objection + (f". In the engine {events[0]}" if events else ""), True
    if events:  # only the shortest step is trusted to show one
        bolted = events[0].kind == "collision" and not runs[0].scenario.free_base
        reason = f"{events[0]}, which the theory assumes never happens" + "; try world.ground = false" * bolted
        return "inconclusive", reason, events[0] in runs[-1].events
    # The error's first-order term cancels in some symmetric motions, and the extrapolation removes the second too.
    if settings.extrapolate and order is not None and min(abs(order - 1), abs(order - 2)) > 0.1:
        reason = f"the engine converges at order {order:.2f} instead of 1, so its runs cannot be extrapolated"
        return "inconclusive", f"{reason}; the motion may be chaotic or have impacts, so try a shorter duration", False
    if difference <= tolerance:
        digits = math.floor(-math.log10(max(difference, 1e-15)))
        return (
            "agree",
            f"engine and theory differ by at most {difference:.1e}, or agree to {digits} decimal places",
            True,
        )
    if difference < convergence.ROUND_OFF:
        return "inconclusive", f"the difference of {difference:.1e} is rounding; raise check.tolerance above it", True
    if moved < max(0.1 * (difference - tolerance), 0.01 * tolerance):
        reason = f"the engine converges to a motion {difference:.1e} from the theory's"
        if theory and _shared_differently(runs[-1], theory):
            cause = "rigid links on more feet than they need can share their weight in many ways, and the two differ"
            return "inconclusive", f"{reason}: {cause}", True
        if runs[0].scenario.settings.theory.inertia is False:
            reason += ", which leaves out the inertia that the engine has"
        return "disagree", f"{reason}, and the tolerance is {tolerance:g}", True
    reason = f"the extrapolation is {difference:.1e} from the theory and still moving at the shortest step allowed"
    return "inconclusive", f"{reason}; try a shorter duration", False


def _shared_differently(engine: Trajectory, theory: Trajectory) -> bool:
    if "foot_force" not in theory.channels or len(theory.scenario.supports) <= 3:
        return False
    first, second = (run.channels["foot_force"][..., 2] for run in (engine, theory))
    return bool(np.abs(first / first.sum() - second / second.sum()).sum() > 0.2)
