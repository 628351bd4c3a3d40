"""The constrained equations of motion of any robot, in 3-D, with or without its inertia."""

from functools import lru_cache

import casadi as ca

from linkwright.dynamics.model import Model, SymbolicState
from linkwright.dynamics.motion import (
    forward_dynamics,
    impact_map,
    loop_correction,
    quasistatic_velocity,
    with_prescribed,
)
from linkwright.theory.equations import Equations

# In robot sizes a second, plus that share of the speeds. Constraints that can all be met are met far better.
_VIOLATED = 2e-6


@lru_cache(maxsize=32)
def full_equations(model: Model, inertia: bool = True) -> Equations:
    xyz, rotation = ca.SX.sym("xyz", 3), ca.SX.sym("R", 3, 3)
    unprescribed, free = ca.SX.sym("r", len(model.unprescribed)), ca.SX.sym("v", len(model.free))
    state = SymbolicState(xyz, rotation, model.joint_vector(unprescribed, 0), with_prescribed(model, free, 1))
    if not inertia:
        state = state._replace(velocity=quasistatic_velocity(model, state)[0])
    terms, velocity, before = model.at(state), state.velocity, model.state
    variables = [xyz, ca.vec(rotation), unprescribed]
    rate = [rotation @ velocity[:3], ca.vec(rotation @ ca.skew(velocity[3:6])), velocity[6:, 0][model.unprescribed, 0]]
    entry = [before.xyz, ca.vec(before.rotation), before.shape[model.unprescribed, 0]]
    scales = [model.scales[:3], ca.SX.ones(9), model.scales[6:, 0][model.unprescribed, 0]]
    if inertia:
        scales.append(model.scales[model.free, 0])
        variables.append(free)
        rate.append(forward_dynamics(model, terms)[0][model.free, 0])
        entry.append(impact_map(model, before)[0][model.free, 0])
    met = ca.sumsqr(terms.jacobian @ velocity / model.size) < _VIOLATED**2 * (1 + ca.sumsqr(velocity / model.scales))
    settled = None
    if model.rows_of("loop") and model.unprescribed:
        closed = unprescribed + loop_correction(model, state)
        speeds = (
            [impact_map(model, state._replace(shape=model.joint_vector(closed, 0)))[0][model.free, 0]]
            if inertia
            else []
        )
        settled = ca.vertcat(xyz, ca.vec(rotation), closed, *speeds)
    return Equations(
        model, ca.vertcat(*variables), ca.vertcat(*rate), state, ca.vertcat(*entry), met, ca.vertcat(*scales), settled
    )
