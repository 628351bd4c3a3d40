"""Solving a control step."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from linkwright.controllers.wholebody.active_set import ActiveSet, StepOptimum
from linkwright.controllers.wholebody.body import JOINTS, Body
from linkwright.controllers.wholebody.cold_start import solve_from_scratch
from linkwright.controllers.wholebody.feasibility import is_feasible, least_relaxation
from linkwright.controllers.wholebody.problem import Problem, Term, inequality_names
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError

_GUESSES = 5  # if this many do not find the active set, more seldom do
_NAMES_SHOWN = 6  # the most conflicting constraints that a message lists


class Infeasible(SimulationError):
    """No velocity meets all the constraints of a whole-body step.

    Args:
        conflicts: The value of the attribute of that name, from which the message is written.
    """

    conflicts: dict[str, float]
    """The names of the conflicting constraints, and by how much to loosen each, in m/s or rad/s.

    A constraint that takes part in the conflict but need not be loosened has 0.
    """

    def __init__(self, conflicts: dict[str, float]) -> None:
        self.conflicts = conflicts
        loosen = ", ".join(f"{name} by {amount:.3g}" for name, amount in conflicts.items() if amount)
        names = sorted(conflicts, key=lambda name: not conflicts[name])  # those to loosen come first
        listed = "; ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            listed += f"; and {len(names) - _NAMES_SHOWN} more"
        super().__init__(f"these constraints conflict: {listed}. Loosen {loosen} (m/s or rad/s)")


@dataclass(eq=False)
class WholeBodyStep:
    """The solution of one control step, which `solve` returns."""

    velocity: Array
    """The velocity ν, of shape (`body.size`,): the root's twist (v, ω) in its own axes, then the joint speeds."""
    _problem: Problem
    _optimum: StepOptimum

    @property
    def speeds(self) -> Array:
        """The speeds θ̇ of the independent joints, in rad/s or m/s: `velocity` without its first six entries."""
        return self.velocity[JOINTS]

    @property
    def active(self) -> list[str]:
        """The names of the limits and inequalities that hold the motion back, the largest multiplier first."""
        names = inequality_names(self._problem)
        strengths = np.abs(np.r_[self._optimum.bound_multipliers, self._optimum.inequality_multipliers])
        return list(dict.fromkeys(names[row] for row in np.argsort(-strengths) if strengths[row] > 1e-9))


def solve(body: Body, terms: Iterable[Term], period: float) -> WholeBodyStep:
    """Find the velocity of least cost that meets the constraints, for one control step.

    The body does not move. To apply the result, call `body.advance(step.velocity, period)`. The search starts from the
    constraints that were active in the body's last step, which saves time and changes only the rounding.

    Args:
        body: The robot in its present configuration.
        terms: The costs and constraints. Without a `Stance` among them, the root moves freely. Include a `Posture`,
            which keeps the problem well conditioned.
        period: The time until the next step, in s.

    Returns:
        The velocity, and the names of the constraints that limit it.

    Raises:
        Infeasible: The constraints conflict.
        InputError: The period is not positive, a term names an unknown link, or a target, weight or limit is no number.
        SimulationError: The problem is too ill-conditioned to solve, or the contacts of an `Equilibrium` term cannot
            carry the robot.
    """
    problem = Problem(body, terms, period)
    guess = body._solver_memory
    if not isinstance(guess, ActiveSet):
        guess = body._solver_memory = ActiveSet(body.size)
    optimum = guess.solve(problem, _GUESSES) or _solve_or_explain(problem, guess)
    return WholeBodyStep(optimum.velocity, problem, optimum)


def _solve_or_explain(problem: Problem, guess: ActiveSet) -> StepOptimum:
    if optimum := solve_from_scratch(problem, guess):
        return guess.solve(problem, 1) or optimum  # so that solving the same step again gives the same bits
    if not is_feasible(problem) and (conflicts := least_relaxation(problem)):
        raise Infeasible(conflicts)
    if optimum := solve_from_scratch(problem, guess, loosened=True):
        return optimum
    raise SimulationError("the whole-body step is ill-conditioned; add a Posture term, or raise its weight")
