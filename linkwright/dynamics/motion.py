"""Solving a model's equations for what is unknown: accelerations, impulses, efforts and constraint forces."""

from functools import lru_cache

import casadi as ca

from linkwright.core.casadi_functions import compile_function
from linkwright.dynamics.algebra import constrained
from linkwright.dynamics.model import Model, State, Terms


def complete(model: Model, free: ca.SX, order: int) -> ca.SX:
    """A generalised velocity or acceleration from its unknown entries."""
    vector = ca.vertcat(ca.SX.zeros(6), model.joint_vector(ca.SX.zeros(len(model.loose)), order))
    vector[model.free, 0] = free
    return vector


def _solve(model: Model, terms: Terms, push: ca.SX, wanted: ca.SX, order: int) -> tuple[ca.SX, ca.SX]:
    free, known = model.free, complete(model, ca.SX.zeros(len(model.free)), order)
    push, wanted = (push - terms.mass @ known)[free, 0], wanted - terms.jacobian @ known
    unknown, multipliers = constrained(terms.mass[free, free], push, terms.jacobian[:, free], wanted, model.reach(free))
    return complete(model, unknown, order), multipliers


def accelerate(model: Model, terms: Terms) -> tuple[ca.SX, ca.SX]:
    """The generalised acceleration, and the constraints' multipliers."""
    push = terms.force - terms.bias + ca.vertcat(ca.SX.zeros(6), model.torques)
    return _solve(model, terms, push, -terms.drift, 2)


def creep(model: Model, state: State) -> tuple[ca.SX, ca.SX]:
    """The generalised velocity at which forces balance without inertia, and the multipliers."""
    terms = model.at(state._replace(velocity=ca.SX.zeros(state.velocity.shape)))
    push = terms.force + ca.vertcat(ca.SX.zeros(6), model.torques)
    return _solve(model, terms._replace(mass=model.resistance(state)), push, ca.SX.zeros(len(model.rows)), 1)


def jump(model: Model, state: State) -> tuple[ca.SX, ca.SX]:
    """The velocity after an impulse, and the impulse in each constraint.

    Only constraints and prescribed joints can push in an instant, so all other momentum is kept.
    """
    terms = model.at(state)
    return _solve(model, terms, terms.mass @ state.velocity, ca.SX.zeros(len(model.rows)), 1)


def closing(model: Model, state: State) -> ca.SX:
    """The least change in the loose joints that closes the loops, to first order."""
    terms, loops, loose = model.at(state), model.rows_of("loop"), [6 + index for index in model.loose]
    mass, push = terms.mass[loose, loose], ca.SX.zeros(len(loose))
    return constrained(mass, push, terms.jacobian[loops, loose], -terms.gap[loops, 0], model.reach(loose))[0]


@lru_cache(maxsize=32)
def reactions(model: Model, inertia: bool = True) -> ca.Function:
    """(state, signal, parameters) → the drives' efforts, and the force of each constraint as a column."""
    terms = model.at(model.state)
    motion, multipliers = accelerate(model, terms) if inertia else creep(model, model.state)
    efforts = model.torques
    if model.prescribed:
        needed = (terms.mass @ motion + terms.bias if inertia else 0) - terms.force - terms.jacobian.T @ multipliers
        efforts[model.driven, 0] = needed[[6 + index for index in model.driven], 0]
    return compile_function("reactions", model.inputs, [efforts, terms.directions @ ca.diag(multipliers)])


@lru_cache(maxsize=32)
def impulses(model: Model) -> ca.Function:
    """(state, signal, parameters) → the impulse in each constraint when the joints jump to the signal's speed."""
    return compile_function("impulses", model.inputs, [jump(model, model.state)[1]])
