"""`steady_branch`: how a steady gait changes with one key of its scenario, and where it bifurcates."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.analysis.steady.gait import MOST_SETTLE, SETTLE, SteadyGait, gait_at, solve
from linkwright.core.arguments import is_finite_number, require_count
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.loading import with_filled_lists
from linkwright.theory.periodic.arclength import Arclength, BifurcationKind
from linkwright.theory.periodic.cycle_map import CycleMap
from linkwright.theory.periodic.repetition import endless, period_of
from linkwright.theory.periodic.settling import fixed_point
from linkwright.theory.periodic.shooting import conserved_rows
from linkwright.theory.scope import switches_contacts

_MOST_POINTS = 1000
_MOST_STEPS_FOR_A_POINT = 10  # since a branch that folds or is steep needs more than were asked for
_GEOMETRIC = 10  # a range whose ends differ by this factor is stepped in equal ratios

_Found = tuple[float, SteadyGait, BifurcationKind | None]


@dataclass(frozen=True, eq=False, repr=False)
class SteadyBranch:
    """The result of `steady_branch`: steady gaits in their order along the branch."""

    key: str
    """The dotted key that was varied."""
    values: Array
    """Its value for each gait. Past a fold the values run backwards."""
    gaits: Sequence[SteadyGait]
    """The steady gait at each value."""
    bifurcations: Sequence[dict[str, Any]]
    """Where a multiplier crosses the unit circle. Each has the key's "value", its "index" in `gaits`, and a "kind".

    That is "fold", "branch point", "period doubling" or "torus".
    """
    stopped: str | None
    """Why the branch does not reach the last value, or None if it does."""

    def __repr__(self) -> str:
        return f"<SteadyBranch in {self.key}: {len(self.gaits)} gaits, {len(self.bifurcations)} bifurcations>"

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why the branch `stopped`, and where its gaits have events that the theory does not model, in words."""
        reasons = [self.stopped] if self.stopped else []
        events: dict[tuple[str, str], list[float]] = {}
        for value, gait in zip(self.values.tolist(), self.gaits, strict=True):
            for event in gait.run.events:
                events.setdefault((event.kind, event.name), []).append(value)
        for (kind, name), values in events.items():
            where = f"{self.key} = {min(values):.4g}" + (f" to {max(values):.4g}" if len(values) > 1 else "")
            reasons.append(f"at {where}, {name}" if kind == "remark" else f"at {where}, '{name}' has a {kind} event")
        return tuple(reasons)

    def as_dict(self) -> dict[str, Any]:
        """Return the members by name, with "points" for the values and gaits: each gait's `as_dict()` and "value"."""
        points = [
            {"value": value, **gait.as_dict()} for value, gait in zip(self.values.tolist(), self.gaits, strict=True)
        ]
        return {
            "key": self.key,
            "points": points,
            "bifurcations": list(self.bifurcations),
            "stopped": self.stopped,
            "warnings": list(self.warnings),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a report to `path`, as one self-contained HTML file. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        from linkwright.analysis.steady.report import save_branch

        is_geometric = _spans_decades(self.values.min(), self.values.max())
        save_branch(self.gaits[0].scenario.name, self.as_dict(), is_geometric, Path(path))


def steady_branch(
    scenario: Scenario,
    key: str,
    first: float,
    last: float,
    *,
    points: int = 30,
    period: float | None = None,
    cycles: int = 1,
    settle: int = SETTLE,
    progress: Callable[[float], object] = lambda value: None,
) -> SteadyBranch:
    """Follow a steady gait while one number of the scenario changes, as for a frequency response.

    The branch begins at the gait that `steady` finds at the first value. It is followed round folds and through its
    unstable parts, and keeps to itself where it crosses another. A lopsided gait that ends on a symmetric one goes on
    as that.

    Args:
        scenario: As for `steady`.
        key: A dotted key that takes any number, such as "controller.omega" or "parameters.stiffness".
        first: The value to begin at.
        last: The value to end at, which may be the lower one.
        points: The least number of values, from 2 to 1000. There are more where the gait changes quickly. They are
            evenly spread, or in equal ratios if the ends are positive and differ tenfold or more.
        period: As for `steady`.
        cycles: As for `steady`.
        settle: As for `steady`, at the first value.
        progress: A function that is called with each value that has been solved.

    Returns:
        The gaits and the bifurcations among them. If the branch ends early, `stopped` says why.

    Raises:
        InputError: An argument is wrong, or the scenario is at the first or the last value.
        TheoryError: `steady` finds no gait at the first value.
    """
    require_scenario(scenario)
    require_count("settle", settle, 0, MOST_SETTLE)
    require_count("points", points, 2, _MOST_POINTS)
    if not (is_finite_number(first) and is_finite_number(last) and first != last):
        raise InputError(f"{key}: has the range from {first!r} to {last!r}; give two different numbers")

    first, last = float(first), float(last)

    def value_at(share: float) -> float:
        if share in (0, 1):
            return last if share else first
        return first * (last / first) ** share if _spans_decades(first, last) else first + share * (last - first)

    def scenario_at(share: float) -> tuple[Scenario, float]:
        varied = endless(load(scenario, with_filled_lists(scenario, {key: value_at(share)})))
        return varied, period_of(varied, period, cycles)

    scenario_at(1.0)  # which refuses a wrong last value before any work is done
    found: list[_Found] = []
    stopped = None
    try:
        for share, gait, kind in islice(
            _gaits_along(scenario_at, points, settle), _MOST_STEPS_FOR_A_POINT * points + 300
        ):
            found.append((value_at(share), gait, kind))
            progress(found[-1][0])
        if found[-1][0] == first:
            stopped = f"the branch folds back to {key} = {first:g}; begin at the other end to find the gaits there"
        elif found[-1][0] != last:
            stopped = (
                f"the branch is still at {key} = {found[-1][0]:.6g} after {len(found)} steps; "
                "raise `points`, unless it is a closed loop"
            )
    except (TheoryError, InputError) as error:
        if not found:
            raise
        stopped = f"the branch cannot be followed beyond {key} = {found[-1][0]:.6g}: {error}"
    values, gaits, kinds = zip(*found, strict=True)
    bifurcations = [{"kind": kind, "value": values[index], "index": index} for index, kind in enumerate(kinds) if kind]
    return SteadyBranch(key, np.array(values), gaits, bifurcations, stopped)


def _spans_decades(first: float, last: float) -> bool:
    return min(first, last) > 0 and max(first, last) >= _GEOMETRIC * min(first, last)


def _gaits_along(scenario_at: Callable[[float], tuple[Scenario, float]], points: int, settle: int) -> Iterator[_Found]:
    """Yield each gait with its share of the way from the first value to the last, and any bifurcation at it."""
    scenario, period = scenario_at(0.0)
    if not switches_contacts(scenario):
        cycle = CycleMap(scenario, period)
        near = fixed_point(cycle, settle).near
        if near.basis.size and not len(conserved_rows(cycle, near)):
            steps = Arclength(lambda share: CycleMap(*scenario_at(share)), 1 / (points - 1))
            first = steps.begin(0.0, cycle, near)
            for point in chain([first], steps.follow(first)):
                yield point.share, gait_at(point.cycle, point.near), point.bifurcation
            return
    # There is no state to carry from one value to the next, or else a conserved quantity that the start decides.
    for share in np.linspace(0, 1, points).tolist():
        yield share, solve(*scenario_at(share), settle), None
