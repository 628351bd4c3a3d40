"""The conditions of optimality of a control step, and the part of them that concerns each entry of ν by itself.

Let w be the weight on the joint speeds, t their weighted targets, and c the weight of the L1 cost. Stack the rows of
the costs, the equalities and the active inequalities as A and b, and let w·μ be their multipliers. At the optimum

    ν = ν₀ − F·Aᵀμ    and    A·ν − b = D·μ.

The diagonal F is 1 for an entry of ν that is free, and 0 for one that a bound or its brake holds. ν₀ is
(t − c·sign ν) / w for the first kind, and the held value for the second. The diagonal D is w for a cost, and 0 for a
constraint. The root's twist has no weight, so for its entries the first equation is Aᵀμ = 0 instead.

Given a guess at F and the signs, these equations are linear. The guess is right if each entry of ν is the best for μ.
"""

from functools import cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.controllers.wholebody.body import ROOT_DOFS
from linkwright.controllers.wholebody.problem import TOLERANCE, UNBOUNDED
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function


class Entries(NamedTuple):
    """What is given or guessed for each entry of ν. The arrays are buffers, which are filled in place."""

    lower: Array
    upper: Array
    targets: Array
    weights: Array
    """Just w and c."""
    free: Array
    """1 for an entry that is free, and 0 for one that is held."""
    signs: Array
    """The sign of a free entry. For a held one, −1 at its lower bound, 1 at its upper bound, and 0 if it is braked."""


class Trial(NamedTuple):
    """The outcome of one guess. The arrays are buffers, which the next guess overwrites."""

    velocity: Array
    bound_multipliers: Array
    error: Array
    """One number: how far ν is from the best for μ, summed over the entries."""
    next_free: Array
    next_signs: Array


def new_buffers(size: int) -> tuple[Entries, Trial]:
    """Return the buffers for a velocity of length `size`."""
    entries = Entries(*map(np.zeros, (size, size, size, 2, size, size)))
    return entries, Trial(*map(np.zeros, (size, size, 1, size, size)))


@cache
def entry_functions(size: int) -> tuple[ca.Function, ca.Function]:
    """Compile the function from `Entries` to ν₀, and the one from Aᵀμ, ν₀ and `Entries` to a `Trial`."""
    lower, upper, targets, free, signs, push, start = ca.horzsplit(ca.SX.sym("entries", size, 7))
    weights = ca.SX.sym("weights", 2)
    weight, l1_weight = ca.vertsplit(weights)
    entries = [lower, upper, targets, weights, free, signs]
    preferred = targets / weight
    braking = ca.vertcat(ca.SX.zeros(ROOT_DOFS), ca.repmat(l1_weight / weight, size - ROOT_DOFS))
    held = _clip(UNBOUNDED * signs, lower, upper)
    start_value = free * (preferred - braking * signs) + (1 - free) * held  # a NaN target shows even where it is held

    velocity = start - free * push
    unbraked = preferred - push
    braked = unbraked - _clip(unbraked, -braking, braking)
    best = _clip(braked, lower, upper)
    errors = ca.fabs(best - velocity) + ca.fmax(lower - upper, 0)
    is_bounded = best != braked
    is_wrong = errors > TOLERANCE / size
    next_free = ca.if_else(is_wrong, ca.logic_not(is_bounded) * ca.logic_or(braked != 0, braking == 0), free)
    next_signs = ca.if_else(is_wrong, ca.sign(ca.if_else(is_bounded, braked - best, braked)), signs)
    trial = [velocity, weight * (braked - best), ca.sum1(errors), next_free, next_signs]
    return compile_function("start", entries, [start_value]), compile_function("trial", [push, start, *entries], trial)


def _clip(values: ca.SX, lower: ca.SX, upper: ca.SX) -> ca.SX:
    return ca.fmin(ca.fmax(values, lower), upper)
