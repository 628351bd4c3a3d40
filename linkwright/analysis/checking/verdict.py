"""The rules that turn the errors of a cross-check into a verdict and its reason."""

import math
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.limit import ZeroStepLimit
from linkwright.analysis.checking.sensitivity import PERTURBATION, is_sensitive_to_dynamics, rounding_response
from linkwright.analysis.convergence import ROUND_OFF
from linkwright.core.arrays import Array
from linkwright.elements import Foot, Rolling
from linkwright.robots.skidding import why_wheels_skid
from linkwright.robots.standing import sliding_velocities
from linkwright.scenario.grid import Grid
from linkwright.theory.actuation import joints_with_corners
from linkwright.theory.scope import has_friction, switches_contacts, walking_remedy
from linkwright.theory.walking.caveats import NOTED_CHANGE
from linkwright.trajectory import Event, Trajectory

Outcome = Literal["agree", "disagree", "inconclusive"]

_SIGNIFICANCE = 10.0  # the factor by which a real difference exceeds its uncertainty and the effect of rounding
_NUDGE_OVER_ROUNDING = 1e3  # the sensitivity test perturbs a run by this many times the least rounding it can have
_HARMLESS_CREEP = 0.05  # of the tolerance, for the angle by which the theory lets a wheel slip
_WALKING_ERROR = 4 * NOTED_CHANGE  # of the distance walked; more than a prediction without a doubt should be off by
_MIN_ESTIMATES = 5  # how many uncertainties are collected before a check asks whether more runs can help


class Verdict(NamedTuple):
    """The outcome of a cross-check, and its explanation."""

    outcome: Outcome
    reason: str
    divergence_samples: dict[int, int] | None = None
    """By the index of each signal in which the solvers are known to differ, the first sample at which they do."""


class StoppingRule:
    """Examines each new estimate of the engine's limit, and gives a verdict once more runs could not change it.

    Throughout, `errors` is the difference between that estimate and the theory, shape (samples, signals).
    """

    def __init__(self, comparison: Comparison, grid: Grid) -> None:
        self._comparison = comparison
        self._grid = grid
        self._scenario = grid.scenario
        self._previous: ZeroStepLimit | None = None
        self._previous_uncertainty: Array | float = 0.0
        self._uncertainty_history: list[float] = []

    @cached_property
    def _rounding_response(self) -> Array:
        """How far a perturbation the size of rounding moves the theory, shape (samples, signals). It costs a run."""
        return rounding_response(self._comparison, self._grid)

    def decide(self, limit: ZeroStepLimit, order: float | None, is_last: bool) -> Verdict | None:
        """Return the verdict, or None if another run is needed.

        Args:
            limit: The latest estimate of the engine's result at a step of zero.
            order: The order of convergence of the last three runs, if they show one.
            is_last: Whether no further run is affordable. A verdict is then always returned.
        """
        comparison = self._comparison
        allowed = comparison.allowed
        extrapolate = self._scenario.settings.check.extrapolate
        previous = self._previous
        self._previous = limit
        errors = comparison.errors(limit.table)
        # Near the allowed error, the extrapolation's own error could be hiding a difference.
        hidden_errors = np.minimum(errors, limit.uncertainty) if extrapolate else 0.0
        if np.all(errors + hidden_errors <= allowed):
            return self._agreement(errors)
        if previous is None and not is_last:
            self._previous_uncertainty = np.maximum.accumulate(limit.uncertainty)
            return None

        change = math.inf if previous is None else comparison.errors(limit.table, previous.table)
        uncertainty = np.maximum.accumulate(np.maximum(limit.uncertainty, change))
        # Extrapolation does not remove an error that is no polynomial in the step, such as a contact's settling over
        # a fixed number of steps. Two estimates in a row can then be close by chance, so three have to be.
        spread = uncertainty + self._previous_uncertainty if extrapolate else uncertainty
        self._previous_uncertainty = uncertainty
        is_certain = (errors > allowed + _SIGNIFICANCE * spread) | (spread < 0.01 * allowed)
        certainly_exceeds = (errors > allowed) & is_certain & (errors > ROUND_OFF * comparison.kinds)
        is_undecided = errors.max(axis=0) > allowed / 2
        history = self._uncertainty_history
        history.append(float((uncertainty[-1] / comparison.kinds)[is_undecided].max()))
        has_enough_estimates = len(history) >= _MIN_ESTIMATES

        if has_friction(self._scenario):
            if not (certainly_exceeds.any() or is_last or len(history) > 2):
                return None
            if np.all(errors <= allowed):
                return self._agreement(errors)
            if switches_contacts(self._scenario):
                return self._verdict_on_walker(errors, certainly_exceeds)
            return self._inconclusive_from_friction(errors)
        if certainly_exceeds.any():
            is_significant = certainly_exceeds & (errors > _SIGNIFICANCE * self._rounding_response)
            if is_significant.any():
                return self._disagreement(errors, is_significant)
            if has_enough_estimates:
                return self._inconclusive_from_rounding(errors)
        if has_enough_estimates:
            resolution = np.maximum(allowed, ROUND_OFF * comparison.kinds)
            if np.any(self._rounding_response > _NUDGE_OVER_ROUNDING * resolution):
                return self._inconclusive_from_rounding(errors)
        # Shorter steps add rounding, so at some point the extrapolation stops getting better.
        has_stalled = has_enough_estimates and min(history[-3:]) > 0.5 * min(history[:-3]) and min(history) < 1e-8
        # Across a corner it gets better by fits and starts.
        if is_last or (has_stalled and not joints_with_corners(self._scenario.plant)):
            return self._final_verdict(errors, order)
        return None

    def _final_verdict(self, errors: Array, order: float | None) -> Verdict:
        """The verdict when more runs are unaffordable or would not help."""
        comparison = self._comparison
        largest_errors = errors.max(axis=0)
        failing = largest_errors > comparison.allowed
        if not failing.any():
            return self._agreement(errors)
        rounding_bound = np.maximum(_SIGNIFICANCE * self._rounding_response[-1], ROUND_OFF * comparison.kinds)
        if np.all((largest_errors < rounding_bound)[failing]):
            return self._inconclusive_from_rounding(errors)
        worst = self._describe_worst(errors)
        reason = f"{worst}, but the engine's result is still changing at the shortest step allowed"
        if order is not None and min(abs(order - 1), abs(order - 2)) > 0.1:
            reason += f". It converges at order {order:.2f} instead of 1, so the motion may be chaotic or switched"
        return Verdict("inconclusive", f"{reason}; try a shorter duration or a wider tolerance")

    def _agreement(self, errors: Array) -> Verdict:
        """The verdict when every error is allowed: "agree", unless a wrong model would have passed as well."""
        comparison = self._comparison
        theory = comparison.theory
        if not is_sensitive_to_dynamics(comparison, self._grid):
            return Verdict(
                "inconclusive",
                "this run tests nothing: no motion or force in it depends on the robot's masses, inertias, springs or "
                "drag. Give it a smooth gait or a torque, or start it away from rest",
            )
        largest_errors = errors.max(axis=0)
        relative_errors = largest_errors / comparison.sizes
        is_computed = np.array([not signal.imposed for signal in comparison.signals])
        claims = []
        if np.any(is_computed & comparison.is_motion):
            difference = largest_errors[comparison.is_motion].max()
            digits = math.floor(-math.log10(max(difference, 1e-15)))
            claims.append(
                f"the motions differ by at most {difference:.1e}, or agree to {digits} decimal places and to "
                f"{relative_errors[comparison.is_motion].max():.0e} of their size"
            )
        else:
            claims.append("the motion is prescribed")
        is_tested_force = is_computed & ~comparison.is_motion & ~comparison.is_zero
        if is_tested_force.any():
            roles = dict.fromkeys(comparison.signals[index].role for index in np.flatnonzero(is_tested_force))
            names = " and ".join("drive efforts" if role == "effort" else "constraint forces" for role in roles)
            claims.append(f"{names} agree to {relative_errors[~comparison.is_motion].max():.0e} of their size")
        # A quantity far below the others of its kind is allowed an error that is large beside itself.
        too_small = largest_errors > self._scenario.settings.check.relative * comparison.own_sizes
        too_small &= is_computed & (comparison.own_sizes > PERTURBATION * comparison.kinds)
        if too_small.any():
            names = ", ".join(comparison.signals[index].name for index in np.flatnonzero(too_small))
            claims.append(f"too small beside the rest to be judged: {names}")
        plant = self._scenario.plant
        if self._scenario.supports and (
            layout := why_wheels_skid(plant, plant.in_ground_axes(theory.posture[-1]), 1e-4)
        ):
            claims.append(f"no wheel slipped in this run, but {layout}")
        return Verdict("agree", "; ".join(claims))

    def _disagreement(self, errors: Array, is_significant: NDArray[np.bool_]) -> Verdict:
        """The verdict when some errors are real: "disagree", unless the theory's contact forces were impossible."""
        comparison = self._comparison
        differing_signals = np.flatnonzero(is_significant.any(axis=0))
        first_samples = {int(index): int(is_significant[:, index].argmax()) for index in differing_signals}
        largest_errors = np.where(is_significant, errors, 0.0).max(axis=0)
        error_ratios = largest_errors / comparison.allowed
        first = min(first_samples, key=lambda index: (first_samples[index], -error_ratios[index]))
        signal = comparison.signals[first]
        time = comparison.theory.time[first_samples[first]]
        # A support can lift or slip too little for the engine to report it.
        contact_events = [
            event for event in comparison.theory.events if event.kind in ("slip", "lift") and event.time <= time
        ]
        if contact_events:
            worst = self._describe_worst(errors)
            return Verdict("inconclusive", f"{worst}, but by the theory's own forces {contact_events[0]}")
        reason = (
            f"the solvers part at t = {time:.4g} s in {signal.name}, which comes to differ by "
            f"{largest_errors[first]:.3g} {signal.unit} where {comparison.allowed[first]:.2g} {signal.unit} is allowed"
        )
        is_absolute = comparison.allowed[first] == self._scenario.settings.check.tolerance
        reason += " by check.tolerance" if is_absolute else " by check.relative"
        if self._scenario.settings.theory.inertia is False:
            reason += ". The theory leaves out the inertia that the engine has"
        return Verdict("disagree", reason, first_samples)

    def _describe_worst(self, errors: Array) -> str:
        """Name the signal with the largest ratio of error to allowed error, and give both."""
        comparison = self._comparison
        largest_errors = errors.max(axis=0)
        worst = int((largest_errors / comparison.allowed).argmax())
        signal = comparison.signals[worst]
        return (
            f"{signal.name} differs by {largest_errors[worst]:.2g} {signal.unit} "
            f"where {comparison.allowed[worst]:.2g} {signal.unit} is allowed"
        )

    def _inconclusive_from_rounding(self, errors: Array) -> Verdict:
        """The verdict when rounding explains the errors, either by itself or amplified by an unstable motion."""
        comparison = self._comparison
        relative_response = (self._rounding_response / comparison.kinds).max(axis=1)
        is_amplified = relative_response > _NUDGE_OVER_ROUNDING * ROUND_OFF
        if not is_amplified.any():
            worst = self._describe_worst(errors)
            return Verdict("inconclusive", f"{worst}, but that is rounding; raise check.tolerance or check.relative")
        time = comparison.theory.time[is_amplified.argmax()]
        return Verdict(
            "inconclusive",
            f"the motion is too ill-conditioned to judge: by t = {time:.3g} s it "
            "has amplified rounding a hundred thousand times, in the theory alone. It is unstable or chaotic; "
            "try a shorter duration",
        )

    def _verdict_on_walker(self, errors: Array, certainly_exceeds: NDArray[np.bool_]) -> Verdict:
        """The verdict on a walker whose errors are not all allowed.

        It is "disagree" only if the root's position is further off than what the theory leaves out can explain.
        """
        comparison = self._comparison
        worst = self._describe_worst(errors)
        if doubts := [event for event in comparison.theory.events if event.kind == "doubt"]:
            return Verdict("inconclusive", f"{worst}, but {doubts[0]}")
        is_position = np.arange(len(comparison.signals)) == 0
        is_significant = certainly_exceeds & is_position & (errors > _WALKING_ERROR * comparison.sizes)
        if is_significant.any():
            return self._disagreement(errors, is_significant)
        remedy = "slow the gait down, or widen check.tolerance and check.relative"
        if self._scenario.settings.check.extrapolate:
            remedy = "set check.extrapolate = false, and check.tolerance to about 3 % of the distance walked"
        return Verdict("inconclusive", f"{worst}, but the theory of walking leaves out inertia and impacts; {remedy}")

    def _inconclusive_from_friction(self, errors: Array) -> Verdict:
        """The verdict when the theory's approximate model of foot friction may explain the errors."""
        scenario = self._scenario
        creep_speed = max(foot.creep for foot in scenario.robot.tagged(Foot))
        cause = f"the theory rounds off the friction of feet below {creep_speed:g} m/s, and takes their loads as static"
        if len(scenario.supports) > 3:
            cause += ". Rigid links on more feet than they need can also share their weight in many ways"
        return Verdict(
            "inconclusive",
            f"{self._describe_worst(errors)}, but {cause}; to compare roughly, set check.extrapolate = false, "
            "and widen check.tolerance and check.relative",
        )


def doubt_from_creep(theory: Trajectory) -> Verdict | None:
    """Return the verdict in place of any but agreement, if the theory's own wheels had to slip by a trace.

    Both solvers forgive axles that miss a common point by a hair, but they share the slip out differently.
    """
    scenario = theory.scenario
    wheels = [tag for tag in scenario.supports if isinstance(tag, Rolling)]
    if not wheels:
        return None
    on_ground = scenario.plant.in_ground_axes(theory.posture)
    sliding = np.linalg.norm(sliding_velocities(theory.robot, on_ground), axis=-1).max(axis=1)
    distance = float(np.trapezoid(sliding, theory.time))
    if distance < _HARMLESS_CREEP * scenario.settings.check.tolerance * min(1.0, *(tag.radius for tag in wheels)):
        return None
    layout = why_wheels_skid(scenario.plant, on_ground[int(sliding.argmax())])
    return Verdict(
        "inconclusive",
        f"{layout or 'the axles and speeds of the wheels do not quite fit one motion'}. The slip is only "
        f"{distance:.1g} m, but the theory has no law for it; remove its cause, or raise check.tolerance",
    )


def verdict_for_event(event: Event, run: Trajectory) -> Verdict:
    """Return the verdict on a run of the engine, in which something happened that the theory leaves out."""
    scenario = run.scenario
    if event.kind in ("unconverged", "unresolved"):
        return Verdict("inconclusive", f"{event}; bring the masses of neighbouring links closer together")
    reason = f"{event}, which the theory assumes never happens"
    if event.kind == "collision" and not scenario.free_base:
        reason += "; try world.ground = false"
    if event.kind == "lift":
        reason += walking_remedy(scenario)
    if event.kind == "impulse" and run.robot.tagged(Rolling) and scenario.drive.feedback:
        reason += '; command speeds with drive = "velocity", which does not jump'
    if event.kind == "slip":
        posture = run.posture[min(int(np.searchsorted(run.time, event.time)), len(run.time) - 1)]
        if layout := why_wheels_skid(scenario.plant, scenario.plant.in_ground_axes(posture)):
            reason += f"; {layout}"
    return Verdict("inconclusive", reason)
