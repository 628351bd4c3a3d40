"""What may be concluded from the engine's runs so far."""

import math
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.limit import Limit
from linkwright.analysis.checking.sensitivity import NUDGE, rounding_response, tests_the_dynamics
from linkwright.analysis.convergence import ROUND_OFF
from linkwright.core.arrays import Array
from linkwright.elements import Foot
from linkwright.scenario.grid import Grid
from linkwright.theory.scope import has_friction
from linkwright.trajectory import Event

Outcome = Literal["agree", "disagree", "inconclusive"]

_MARGIN = 10.0  # by which a difference must exceed its uncertainty, and the effect of rounding, to be real
_HOPELESS = 1e3  # a nudge is this much larger than the least rounding that a run can have
_PATIENCE = 5  # extrapolations before a check asks whether more can help


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str
    parting: dict[int, int] | None = None
    """For each signal in which the solvers are known to differ, the first sample at which they do."""


class Judge:
    """Is shown each new limit of the engine's runs, and gives a verdict once more runs could not change it."""

    def __init__(self, comparison: Comparison, grid: Grid) -> None:
        self._comparison = comparison
        self._grid = grid
        self._scenario = grid.scenario
        self._previous: Limit | None = None
        self._doubts: list[float] = []

    @cached_property
    def _rounding(self) -> Array:
        return rounding_response(self._comparison, self._grid)

    def consider(self, limit: Limit, order: float | None, is_last: bool) -> Verdict | None:
        comparison, allowed, previous = self._comparison, self._comparison.allowed, self._previous
        self._previous = limit
        errors = comparison.errors(limit.table)
        # Near the allowed error, the extrapolation's own error could be hiding a difference.
        hidden = np.minimum(errors, limit.uncertainty) if self._scenario.settings.check.extrapolate else 0.0
        if np.all(errors + hidden <= allowed):
            return self._agreement(errors)
        if previous is None and not is_last:
            return None
        moved = math.inf if previous is None else comparison.errors(limit.table, previous.table)
        doubt = np.maximum.accumulate(np.maximum(limit.uncertainty, moved))
        settled = (errors > allowed) & ((errors > allowed + _MARGIN * doubt) | (doubt < 0.01 * allowed))
        settled &= errors > ROUND_OFF * comparison.kinds
        self._doubts.append(float((doubt[-1] / comparison.kinds)[errors.max(axis=0) > allowed / 2].max()))
        patient = len(self._doubts) < _PATIENCE
        if has_friction(self._scenario):
            if not (settled.any() or is_last or len(self._doubts) > 2):
                return None
            return self._agreement(errors) if np.all(errors <= allowed) else self._blame_friction(errors)
        if settled.any():
            if (real := settled & (errors > _MARGIN * self._rounding)).any():
                return self._disagreement(errors, real)
            if not patient:
                return self._blame_rounding(errors)
        if not patient and np.any(self._rounding > _HOPELESS * np.maximum(allowed, ROUND_OFF * comparison.kinds)):
            return self._blame_rounding(errors)
        # Shorter steps add rounding, so at some point the extrapolation stops getting better.
        stalled = not patient and min(self._doubts[-3:]) > 0.5 * min(self._doubts[:-3]) and min(self._doubts) < 1e-8
        return self._give_up(errors, order) if stalled or is_last else None

    def _give_up(self, errors: Array, order: float | None) -> Verdict:
        comparison = self._comparison
        failing = errors.max(axis=0) > comparison.allowed
        if not failing.any():
            return self._agreement(errors)
        explained = np.maximum(_MARGIN * self._rounding[-1], ROUND_OFF * comparison.kinds)
        if np.all((errors.max(axis=0) < explained)[failing]):
            return self._blame_rounding(errors)
        reason = f"{self._worst(errors)}, but the engine's result is still changing at the shortest step allowed"
        if order is not None and min(abs(order - 1), abs(order - 2)) > 0.1:
            reason += f". It converges at order {order:.2f} instead of 1, so the motion may be chaotic or switched"
        return Verdict("inconclusive", f"{reason}; try a shorter duration or a wider tolerance")

    def _agreement(self, errors: Array) -> Verdict:
        comparison = self._comparison
        if not tests_the_dynamics(comparison, self._grid):
            return Verdict(
                "inconclusive",
                "this run tests nothing: no motion or force in it depends on the robot's masses, inertias, springs or "
                "drag. Give it a smooth gait or a torque, or start it away from rest",
            )
        largest, claims = errors.max(axis=0), []
        computed = np.array([not signal.imposed for signal in comparison.signals])
        if np.any(computed & comparison.is_motion):
            difference = largest[comparison.is_motion].max()
            digits = math.floor(-math.log10(max(difference, 1e-15)))
            share = (largest / comparison.sizes)[comparison.is_motion].max()
            claims.append(
                f"the motions differ by at most {difference:.1e}, or agree to {digits} decimal places and to "
                f"{share:.0e} of their size"
            )
        else:
            claims.append("the motion is prescribed")
        if (forces := computed & ~comparison.is_motion & ~comparison.is_zero).any():
            roles = dict.fromkeys(signal.role for signal, used in zip(comparison.signals, forces, strict=True) if used)
            names = " and ".join("drive efforts" if role == "effort" else "constraint forces" for role in roles)
            share = (largest / comparison.sizes)[~comparison.is_motion].max()
            claims.append(f"{names} agree to {share:.0e} of their size")
        # A quantity far below the others of its kind is allowed an error that is large beside itself.
        unjudged = largest > self._scenario.settings.check.relative * comparison.own_sizes
        unjudged &= computed & (comparison.own_sizes > NUDGE * comparison.kinds)
        if names := ", ".join(comparison.signals[number].name for number in np.flatnonzero(unjudged)):
            claims.append(f"too small beside the rest to be judged: {names}")
        return Verdict("agree", "; ".join(claims))

    def _disagreement(self, errors: Array, real: NDArray[np.bool_]) -> Verdict:
        comparison = self._comparison
        parting = {int(signal): int(real[:, signal].argmax()) for signal in np.flatnonzero(real.any(axis=0))}
        largest = np.where(real, errors, 0.0).max(axis=0)
        first = min(parting, key=lambda signal: (parting[signal], -largest[signal] / comparison.allowed[signal]))
        signal, time = comparison.signals[first], comparison.theory.time[parting[first]]
        # A support can lift or slip too little for the engine to report it.
        if impossible := [e for e in comparison.theory.events if e.kind in ("slip", "lift") and e.time <= time]:
            return Verdict("inconclusive", f"{self._worst(errors)}, but by the theory's own forces {impossible[0]}")
        reason = (
            f"the solvers part at t = {time:.4g} s in {signal.name}, which comes to differ by {largest[first]:.3g} "
            f"{signal.unit} where {comparison.allowed[first]:.2g} {signal.unit} is allowed"
        )
        is_absolute = comparison.allowed[first] == self._scenario.settings.check.tolerance
        reason += " by check.tolerance" if is_absolute else " by check.relative"
        if self._scenario.settings.theory.inertia is False:
            reason += ". The theory leaves out the inertia that the engine has"
        return Verdict("disagree", reason, parting)

    def _worst(self, errors: Array) -> str:
        comparison, largest = self._comparison, errors.max(axis=0)
        worst = int((largest / comparison.allowed).argmax())
        name, unit = comparison.signals[worst].name, comparison.signals[worst].unit
        return f"{name} differs by {largest[worst]:.2g} {unit} where {comparison.allowed[worst]:.2g} {unit} is allowed"

    def _blame_rounding(self, errors: Array) -> Verdict:
        comparison = self._comparison
        growth = (self._rounding / comparison.kinds).max(axis=1)
        if not np.any(amplified := growth > _HOPELESS * ROUND_OFF):
            return Verdict(
                "inconclusive", f"{self._worst(errors)}, but that is rounding; raise check.tolerance or check.relative"
            )
        return Verdict(
            "inconclusive",
            f"the motion is too ill-conditioned to judge: by t = {comparison.theory.time[amplified.argmax()]:.3g} s it "
            "has amplified rounding a hundred thousand times, in the theory alone. It is unstable or chaotic; "
            "try a shorter duration",
        )

    def _blame_friction(self, errors: Array) -> Verdict:
        scenario = self._scenario
        creep = max(foot.creep for foot in scenario.robot.tagged(Foot))
        cause = f"the theory rounds off the friction of feet below {creep:g} m/s, and takes their loads as static"
        if len(scenario.supports) > 3:
            cause += ". Rigid links on more feet than they need can also share their weight in many ways"
        return Verdict(
            "inconclusive",
            f"{self._worst(errors)}, but {cause}; to compare roughly, set check.extrapolate = false, and widen "
            "check.tolerance and check.relative",
        )


def blame_event(event: Event, fixed_base: bool) -> Verdict:
    """The verdict on a run in which something happened that the theory leaves out."""
    if event.kind in ("unconverged", "unresolved"):
        return Verdict("inconclusive", f"{event}; bring the masses of neighbouring links closer together")
    remedy = "; try world.ground = false" if event.kind == "collision" and fixed_base else ""
    return Verdict("inconclusive", f"{event}, which the theory assumes never happens{remedy}")
