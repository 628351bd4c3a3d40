"""Solving a model's equations for what is unknown: accelerations, impulses, efforts and constraint forces."""

from functools import lru_cache

import casadi as ca

from linkwright.core.casadi_functions import compile_function
from linkwright.dynamics.algebra import constrained
from linkwright.dynamics.model import Model, SymbolicState, Terms


def with_prescribed(model: Model, free: ca.SX, order: int) -> ca.SX:
    """A generalised velocity or acceleration from its unknown entries."""
    vector = ca.vertcat(ca.SX.zeros(6), model.joint_vector(ca.SX.zeros(len(model.unprescribed)), order))
    vector[model.free, 0] = free
    return vector


def _solve(model: Model, terms: Terms, push: ca.SX, wanted: ca.SX, order: int) -> tuple[ca.SX, ca.SX]:
    free, known = model.free, with_prescribed(model, ca.SX.zeros(len(model.free)), order)
    push, wanted = (push - terms.mass @ known)[free, 0], wanted - terms.jacobian @ known
    unknown, multipliers = constrained(terms.mass[free, free], push, terms.jacobian[:, free], wanted, model.reach(free))
    return with_prescribed(model, unknown, order), multipliers


def forward_dynamics(model: Model, terms: Terms) -> tuple[ca.SX, ca.SX]:
    """The generalised acceleration, and the constraints' multipliers."""
    push = terms.force - terms.bias + ca.vertcat(ca.SX.zeros(6), model.torques)
    return _solve(model, terms, push, -terms.drift, 2)


def quasistatic_velocity(model: Model, state: SymbolicState) -> tuple[ca.SX, ca.SX]:
    """The generalised velocity at which forces balance without inertia, and the multipliers."""
    terms = model.at(state._replace(velocity=ca.SX.zeros(state.velocity.shape)))
    push = terms.force + ca.vertcat(ca.SX.zeros(6), model.torques)
    return _solve(model, terms._replace(mass=model.resistance(state)), push, ca.SX.zeros(len(model.rows)), 1)


def impact_map(model: Model, state: SymbolicState) -> tuple[ca.SX, ca.SX]:
    """The velocity after an impulse, and the impulse in each constraint.

    Only constraints and prescribed joints can push in an instant, so all other momentum is kept.
    """
    terms = model.at(state)
    return _solve(model, terms, terms.mass @ state.velocity, ca.SX.zeros(len(model.rows)), 1)


def loop_correction(model: Model, state: SymbolicState) -> ca.SX:
    """The least change in the unprescribed joints that closes the loops, to first order."""
    terms, loops, unprescribed = model.at(state), model.rows_of("loop"), [6 + index for index in model.unprescribed]
    mass, push = terms.mass[unprescribed, unprescribed], ca.SX.zeros(len(unprescribed))
    return constrained(
        mass, push, terms.jacobian[loops, unprescribed], -terms.gap[loops, 0], model.reach(unprescribed)
    )[0]


@lru_cache(maxsize=32)
def reactions(model: Model, inertia: bool = True) -> ca.Function:
    """(state, signal, parameters) → the drives' efforts, and the force of each constraint as a column."""
    terms = model.at(model.state)
    motion, multipliers = forward_dynamics(model, terms) if inertia else quasistatic_velocity(model, model.state)
    efforts = model.torques
    if model.prescribed:
        needed = (terms.mass @ motion + terms.bias if inertia else 0) - terms.force - terms.jacobian.T @ multipliers
        efforts[model.driven, 0] = needed[[6 + index for index in model.driven], 0]
    return compile_function("reactions", model.inputs, [efforts, terms.directions @ ca.diag(multipliers)])


@lru_cache(maxsize=32)
def impulses(model: Model) -> ca.Function:
    """(state, signal, parameters) → the impulse in each constraint when the joints jump to the signal's speed."""
    return compile_function("impulses", model.inputs, [impact_map(model, model.state)[1]])
