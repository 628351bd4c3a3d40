"""The constrained equations of motion of any robot, in 3-D, with a multiplier for each constraint."""

from functools import lru_cache

import casadi as ca

from linkwright.analysis.theory.algebra import constrained
from linkwright.analysis.theory.equations import Equations
from linkwright.analysis.theory.model import Model, State, Terms
from linkwright.compiled import compile_function

_VIOLATED = 1e-6  # m/s; constraints that can all be met are met a thousand times better


@lru_cache(maxsize=32)
def full_equations(model: Model) -> Equations:
    xyz, rotation = ca.SX.sym("xyz", 3), ca.SX.sym("R", 3, 3)
    loose, free = ca.SX.sym("r", len(model.loose)), ca.SX.sym("v", len(model.free))
    state = State(xyz, rotation, model.joint_vector(loose, 0), _complete(model, free, 1))
    terms, velocity = model.at(state), state.velocity
    acceleration, _ = _accelerate(model, terms)
    turning = ca.vec(rotation @ ca.skew(velocity[3:6]))
    rate = ca.vertcat(rotation @ velocity[:3], turning, velocity[6:, 0][model.loose, 0], acceleration[model.free, 0])
    before, after = model.state, _impulse(model)[0]
    entry = ca.vertcat(before.xyz, ca.vec(before.rotation), before.shape[model.loose, 0], after[model.free, 0])
    met = ca.sumsqr(terms.jacobian @ velocity) < _VIOLATED**2
    return Equations(model, ca.vertcat(xyz, ca.vec(rotation), loose, free), rate, state, entry, met)


@lru_cache(maxsize=32)
def reactions(model: Model) -> ca.Function:
    """(state, signal, parameters) → the drives' efforts, and the force of each constraint as a column."""
    terms = model.at(model.state)
    acceleration, multipliers = _accelerate(model, terms)
    efforts = model.torques
    if model.prescribed:
        needed = terms.mass @ acceleration + terms.bias - terms.force - terms.jacobian.T @ multipliers
        efforts[model.driven, 0] = needed[[6 + index for index in model.driven], 0]
    inputs = [model.state.packed, ca.vec(model.signal), model.parameters]
    return compile_function("reactions", inputs, [efforts, terms.directions @ ca.diag(multipliers)])


@lru_cache(maxsize=32)
def impulses(model: Model) -> ca.Function:
    """(state, signal, parameters) → the impulse in each constraint when the joints jump to the signal's speed."""
    inputs = [model.state.packed, ca.vec(model.signal), model.parameters]
    return compile_function("impulses", inputs, [_impulse(model)[1]])


def _complete(model: Model, free: ca.SX, order: int) -> ca.SX:
    """A generalised velocity or acceleration from its unknown entries."""
    vector = ca.vertcat(ca.SX.zeros(6), model.joint_vector(ca.SX.zeros(len(model.loose)), order))
    vector[model.free, 0] = free
    return vector


def _solve(model: Model, terms: Terms, push: ca.SX, wanted: ca.SX, order: int) -> tuple[ca.SX, ca.SX]:
    free, known = model.free, _complete(model, ca.SX.zeros(len(model.free)), order)
    push, wanted = (push - terms.mass @ known)[free, 0], wanted - terms.jacobian @ known
    unknown, multipliers = constrained(terms.mass[free, free], push, terms.jacobian[:, free], wanted)
    return _complete(model, unknown, order), multipliers


def _accelerate(model: Model, terms: Terms) -> tuple[ca.SX, ca.SX]:
    push = terms.force - terms.bias + ca.vertcat(ca.SX.zeros(6), model.torques)
    return _solve(model, terms, push, -terms.drift, 2)


def _impulse(model: Model) -> tuple[ca.SX, ca.SX]:
    """Only constraints and prescribed joints can push in an instant, so all other momentum is kept."""
    terms = model.at(model.state)
    return _solve(model, terms, terms.mass @ model.state.velocity, ca.SX.zeros(len(model.rows)), 1)
