"""The quadratic programme of one control step, and the interface through which terms add to it."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, Protocol, cast

import numpy as np

from linkwright.controllers.wholebody.body import JOINTS, ROOT_DOFS, Body
from linkwright.core.arrays import Array, Vector
from linkwright.core.errors import InputError

UNBOUNDED = 1e30
"""The bound that stands for infinity in the QP solver."""
FINITE_BELOW = 1e29
"""A bound smaller than this is a real one."""
TOLERANCE = 1e-9
"""By how much a solution may miss a constraint, in the unit of its row."""

_DAMPING = 1e-9  # a small cost on every joint speed, which makes the answer unique whatever the terms


@cache
def _no_bounds(size: int) -> tuple[Array, Array]:
    return np.full(size, -UNBOUNDED), np.full(size, UNBOUNDED)


class Term(Protocol):
    """A cost or constraint of a whole-body step. Any object with this `add` method is one; it need not inherit."""

    def add(self, body: Body, problem: "Problem") -> None:
        """Add this term's costs and constraints on ν. `solve` calls this once in each step.

        Args:
            body: The robot in its present configuration.
            problem: The step's quadratic programme, whose methods take the costs and constraints.
        """


class ConstraintBlock(NamedTuple):
    """Rows of linear constraints that compare matrix·ν with `values`, as a `Problem` stores them."""

    names: str | Sequence[str]
    """One name for all the rows, or one for each."""
    matrix: Array
    """The coefficients, of shape (rows, `body.size`)."""
    values: Vector
    """The right-hand sides, of shape (rows,)."""


class Problem:
    """The costs and constraints on the velocity ν for one control step.

    `solve` makes one and passes it to the `add` method of each term. The problem keeps the arrays that it is given
    without copying them.

    Args:
        body: The robot in its present configuration.
        terms: The terms, which are added at once and in order.
        period: The duration of the step, in s.
    """

    body: Body
    """The robot whose velocity is sought."""
    period: float
    """The duration of the step, in s."""
    equalities: list[ConstraintBlock]
    """The constraints matrix·ν = values that `equal` has added."""
    inequalities: list[ConstraintBlock]
    """The constraints matrix·ν ≤ values that `below` has added."""
    lower: Array
    """The lower bounds on ν, of shape (`body.size`,), with −1e30 for none. A term can raise them in place."""
    upper: Array
    """The upper bounds on ν, of shape (`body.size`,), with 1e30 for none. A term can lower them in place."""
    l1_weight: float
    """The weight of the cost Σ|θ̇|. It starts at zero, and `Brakes` adds to it."""

    def __init__(self, body: Body, terms: Iterable[Term], period: float) -> None:
        if not period > 0:
            raise InputError(f"period: is {period}; give the seconds between two steps")
        self.body = body
        self.period = period
        self.equalities = []
        self.inequalities = []
        lower, upper = _no_bounds(body.size)
        self.lower = lower.copy()
        self.upper = upper.copy()
        self.l1_weight = 0.0
        self._cost_matrices: list[Array] = []
        self._cost_targets: list[Vector] = []
        self._joint_weight = _DAMPING
        self._weighted_joint_targets = np.zeros(body.size)
        for term in terms:
            term.add(body, self)

    def cost(self, matrix: Array, wanted: Vector, weight: float) -> None:
        """Add the cost ½·weight·‖matrix·ν − wanted‖².

        Args:
            matrix: The map from ν to the task's velocity, of shape (rows, `body.size`).
            wanted: The desired task velocity, of shape (rows,).
            weight: The cost's importance relative to the others; zero or more.

        Raises:
            InputError: The weight is negative, or `wanted` does not have one entry for each row.
        """
        if len(matrix) != len(wanted):
            raise _wrong_length("wanted", matrix, wanted)
        if weight != 1:
            if weight < 0:
                raise InputError(f"weight: is {weight}; give zero or more")
            matrix, wanted = weight**0.5 * matrix, np.multiply(weight**0.5, wanted)
        self._cost_matrices.append(matrix)
        self._cost_targets.append(wanted)

    def joint_cost(self, wanted: Array, weight: float) -> None:
        """Add the cost ½·weight·‖θ̇ − wanted‖² on the joint speeds.

        Args:
            wanted: The desired speeds of the independent joints in rad/s or m/s, of shape (`body.size` − 6,).
            weight: The cost's importance relative to the others; zero or more.
        """
        self._joint_weight += weight
        targets = self._weighted_joint_targets[JOINTS]
        targets += weight * wanted

    def equal(self, names: str | Sequence[str], matrix: Array, values: Vector) -> None:
        """Add the constraint matrix·ν = values.

        Args:
            names: What `Infeasible` calls the constraint: one name for all rows, or one for each.
            matrix: The coefficients, of shape (rows, `body.size`).
            values: The right-hand sides, of shape (rows,).

        Raises:
            InputError: `values` does not have one entry for each row.
        """
        if len(matrix) != len(values):
            raise _wrong_length("values", matrix, values)
        self.equalities.append(ConstraintBlock(names, matrix, values))

    def below(self, names: str | Sequence[str], matrix: Array, values: Vector) -> None:
        """Add the constraint matrix·ν ≤ values.

        Args:
            names: What `Infeasible` and a step's `active` call the constraint: one name for all rows, or one for each.
            matrix: The coefficients, of shape (rows, `body.size`).
            values: The upper limits, of shape (rows,).

        Raises:
            InputError: `values` does not have one entry for each row.
        """
        if len(matrix) != len(values):
            raise _wrong_length("values", matrix, values)
        self.inequalities.append(ConstraintBlock(names, matrix, values))

    def keep_clear(self, names: str | Sequence[str], matrix: Array, gaps: Array, gain: float, recovery: float) -> None:
        """Add a velocity damper, which lets each gap close no faster than `gain` times its size.

        Args:
            names: The constraint's name, as for `below`.
            matrix: The map from ν to the rates at which the gaps close, of shape (rows, `body.size`).
            gaps: The present distances to the limits in m or rad, of shape (rows,); negative beyond a limit.
            gain: The allowed closing rate for each unit of gap, in 1/s. It is capped at 1 / `period`.
            recovery: The highest speed at which a negative gap is required to reopen, in m/s or rad/s.
        """
        self.below(names, matrix, np.maximum(self.capped_gain(gain) * gaps, -recovery))

    def capped_gain(self, gain: float) -> float:
        """Return a feedback gain in 1/s, capped at 1 / `period` so that one step cannot overshoot."""
        if math.isnan(gain):
            raise InputError("gain: a term's gain is no number; give one in 1/s")
        return min(gain, 1 / self.period)

    def _squared_rows(self) -> tuple[list[Array], list[Vector]]:
        """Return the costs' matrices and targets, and the equalities', which cost nothing but condition the Hessian."""
        matrices = self._cost_matrices + [block.matrix for block in self.equalities]
        return matrices, self._cost_targets + [block.values for block in self.equalities]

    def _misses(self, velocity: Array) -> float:
        """Return Σ weight·‖matrix·ν − wanted‖² over the costs and equalities, at this velocity."""
        pairs = zip(*self._squared_rows(), strict=True)
        return sum(float(np.square(matrix @ velocity - wanted).sum()) for matrix, wanted in pairs)

    def quadratic(self) -> tuple[Array, Array]:
        """Return H and g of the total cost ½·νᵀHν − gᵀν, which leaves out the L1 cost.

        Returns:
            The Hessian H, of shape (`body.size`, `body.size`), and the linear term g, of shape (`body.size`,).
        """
        size = self.body.size
        matrices, values = self._squared_rows()
        matrix = np.concatenate([np.zeros((0, size)), *matrices])
        targets = np.concatenate([np.zeros(0), *values])
        hessian = matrix.T.copy().dot(matrix)
        joint_diagonal = slice(ROOT_DOFS * (size + 1), None, size + 1)
        hessian.ravel()[joint_diagonal] += self._joint_weight
        return hessian, targets.dot(matrix) + self._weighted_joint_targets


def _wrong_length(name: str, matrix: Array, values: Vector) -> InputError:
    return InputError(f"{name}: has {len(values)} entries; give one for each of the matrix's {len(matrix)} rows")


def row_names(blocks: Sequence[ConstraintBlock]) -> list[str]:
    """Return one name for each row of the blocks."""
    names: list[str] = []
    for block in blocks:
        if isinstance(block.names, str):
            names += [block.names] * len(block.matrix)
        else:
            names += block.names
    return names


def stack_blocks(blocks: Sequence[ConstraintBlock], size: int) -> tuple[Array, Array]:
    """Join blocks into one matrix of `size` columns and one vector of right-hand sides."""
    if len(blocks) == 1:
        return blocks[0].matrix, cast(Array, blocks[0].values)
    if not blocks:
        return np.zeros((0, size)), np.zeros(0)
    return np.concatenate([block.matrix for block in blocks]), np.concatenate([block.values for block in blocks])


def require_numbers(blocks: Sequence[ConstraintBlock], values: Array) -> None:
    """Raise an `InputError` if a right-hand side of the stacked blocks is NaN or −∞, which a solver would pass over."""
    if not values.min(initial=0.0) > -np.inf:
        name = row_names(blocks)[int(np.argmin(values > -np.inf))]
        raise InputError(f"{name}: its limit is not a number, or is −∞; correct it")


def inequality_names(problem: Problem) -> list[str]:
    """Return a name for the bounds on each entry of ν, and then for each row of the inequalities."""
    joint_limits = [f"the limits of joint '{name}'" for name in problem.body.robot.independent]
    return ["the root"] * ROOT_DOFS + joint_limits + row_names(problem.inequalities)
