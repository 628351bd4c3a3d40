"""Which periodic motion a robot settles into from its start: where to begin Newton's method, and what to trust."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.mechanics.model import unpack_state
from linkwright.theory.periodic.cycle_map import CycleMap, LocalCycleMap
from linkwright.theory.periodic.shooting import (
    NoSteadyGait,
    NotConverged,
    largest_change,
    neutral_margin,
    newton,
    noise_at,
    stability_of,
)
from linkwright.trajectory.events import EventLog

_FIRST_CYCLES = 30  # at most, before Newton's method is first tried
_NEGLIGIBLE_SHARE = 0.01
_SAME_POINT = 1e-4  # in scaled variables. A conserved quantity, which is held to first order, stays the same so far.


class FixedPoint(NamedTuple):
    """A periodic motion, and how it was found."""

    near: LocalCycleMap
    iterations: int
    is_reached: bool
    """Whether the motion from the scenario's start was seen to lead to it."""


class _Transient:
    """The motion from the scenario's start, integrated one cycle at a time."""

    def __init__(self, cycle: CycleMap) -> None:
        self._cycle = cycle
        self.point = cycle.on_constraints(cycle.start)
        self.count = 0
        """How many cycles are done."""

    def advance(self) -> Array:
        """Integrate one more cycle, and return what it adds to the scaled variables."""
        cycle = self._cycle
        try:
            change = cycle.change(self.point)
        except TheoryError as error:
            raise TheoryError(f"{error} (in cycle {self.count + 1}, from whose start that time counts)") from None
        if not self.count:
            cycle.limit_work(like=cycle)
        self.count += 1
        self.point = cycle.on_constraints(self.point + change * cycle.scales)
        return change

    def pass_quick_transients(self, most: int) -> None:
        """Advance until a cycle adds little to what all have done, or does just what the last one did."""
        total = last = np.zeros(len(self.point))
        while self.count < most:
            change = self.advance()
            total = total + change
            size, so_far, difference = np.linalg.norm([change, total, change - last], axis=1)
            if size <= _NEGLIGIBLE_SHARE * so_far or difference < _NEGLIGIBLE_SHARE * size:
                return
            last = change

    def settle(self, most: int) -> None:
        """Advance until a cycle changes nothing, or so many are done."""
        while self.count < most and np.linalg.norm(self.advance()) > noise_at(self._cycle, self.point):
            pass

    def is_at(self, near: LocalCycleMap) -> bool:
        return bool(np.linalg.norm(self._cycle.offset(self.point, near.point)) < _SAME_POINT)

    def is_drawn_to(self, near: LocalCycleMap, most: int) -> bool:
        """Advance until the linearisation at a stable fixed point describes a cycle; say if that is within `most`.

        It does if its error is less than half of the contraction that it predicts, in the norm of its Lyapunov
        function. The rest of the way is then still nearer to linear, however many cycles it takes.
        """
        from scipy.linalg import solve_discrete_lyapunov

        if self.is_at(near):
            return True
        cycle, monodromy = self._cycle, near.monodromy
        weights = solve_discrete_lyapunov(monodromy.T, np.eye(len(monodromy)))
        after = cycle.offset(self.point, near.point)
        while True:
            self.advance()
            before, after = after, cycle.offset(self.point, near.point)
            predicted = monodromy @ (before @ near.basis)
            vectors = np.array([before @ near.basis, predicted, after @ near.basis - predicted])
            size, predicted_size, error = np.sqrt(np.einsum("ki,ij,kj->k", vectors, weights, vectors).clip(min=0))
            is_in_chart = np.linalg.norm(vectors[0]) > np.linalg.norm(before) / 2
            if (is_in_chart and error < (size - predicted_size) / 2) or np.linalg.norm(after) < _SAME_POINT:
                return True
            if self.count >= most:
                return False


def fixed_point(cycle: CycleMap, most_cycles: int) -> FixedPoint:
    """Return the periodic motion that the robot settles into or, failing that, another that Newton's method finds.

    The method begins after a few cycles from the scenario's start, then after `most_cycles`, and then at the start
    itself. It stops at an upright gait that the integrated cycles lead to.

    Raises:
        NoSteadyGait: There is none, or none was found.
        TheoryError: The motion from the start cannot be integrated.
    """
    transient = _Transient(cycle)
    start = transient.point
    if not most_cycles:
        with suppress(NotConverged):
            return FixedPoint(*newton(cycle, start), is_reached=True)
        raise _none_found(cycle, transient)

    others: list[FixedPoint] = []
    failure: TheoryError | None = None
    for go_on in (
        lambda: transient.pass_quick_transients(min(_FIRST_CYCLES, most_cycles)),
        lambda: transient.settle(most_cycles),
    ):
        failure = None
        try:
            go_on()
            others.append(found := FixedPoint(*newton(cycle, transient.point), is_reached=False))
            is_drawn = _is_stable(cycle, found) and transient.is_drawn_to(found.near, most_cycles)
            if is_drawn or transient.is_at(found.near):
                others[-1] = found._replace(is_reached=True)
                if _is_upright(cycle, found):
                    return others[-1]
        except TheoryError as error:
            failure = error
    with suppress(TheoryError):
        others.insert(0, FixedPoint(*newton(cycle, start), is_reached=False))
    if others:
        return max(reversed(others), key=lambda found: _is_upright(cycle, found))
    raise _none_found(cycle, transient) if failure is None or isinstance(failure, NotConverged) else failure


def _is_stable(cycle: CycleMap, found: FixedPoint) -> bool:
    return stability_of(found.near.multipliers, neutral_margin(cycle)) == "stable"


def _is_upright(cycle: CycleMap, found: FixedPoint) -> bool:
    log = EventLog()
    rotations = unpack_state(cycle.scenario.robot, cycle.state_at(found.near.point)[None]).root.rotation
    cycle.formulation.fall_detector.watch(np.zeros(1), rotations, log)
    return not log.events


def _none_found(cycle: CycleMap, transient: _Transient) -> NoSteadyGait:
    change = largest_change(cycle, transient.point, cycle.change(transient.point))
    return NoSteadyGait(
        f"{cycle.scenario.name}: found no steady gait: after {transient.count} cycles, the next still changes "
        f"{change}, and Newton's method does not converge. The robot may speed up for ever, or move chaotically, or "
        "repeat only after several cycles; add dissipation, or raise `cycles` or `settle`"
    )
