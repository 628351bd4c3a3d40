"""The constrained equations of motion of any robot, in 3-D, with or without its inertia."""

from functools import lru_cache

import casadi as ca

from linkwright.mechanics.layout import ANGULAR, JOINTS, LINEAR, POSITION, SPEED
from linkwright.mechanics.model import Model, SymbolicState
from linkwright.mechanics.motion import (
    forward_dynamics,
    impact_map,
    loop_correction,
    quasistatic_velocity,
    with_prescribed,
)
from linkwright.theory.equations import Equations

# The speed at which constraints count as violated: this many robot sizes a second, plus this share of the robot's
# speeds. Constraints that can all be met are met far better.
_VIOLATION_TOLERANCE = 2e-6


@lru_cache(maxsize=32)
def full_equations(model: Model, inertia: bool) -> Equations:
    """Return the model's equations in the form that the integrator takes.

    The variables are the root's position and rotation matrix, the positions of the unprescribed joints and, with
    inertia, the unknown entries of the generalised velocity. Without inertia, the balance of forces gives those.
    """
    joints = model.unprescribed
    dofs = model.free_dofs
    xyz = ca.SX.sym("xyz", 3)
    rotation = ca.SX.sym("R", 3, 3)
    joint_positions = ca.SX.sym("r", len(joints))
    free_velocity = ca.SX.sym("v", len(dofs))
    shape = model.joint_vector(joint_positions, POSITION)
    state = SymbolicState(xyz, rotation, shape, with_prescribed(model, free_velocity, SPEED))
    if not inertia:
        state = state._replace(velocity=quasistatic_velocity(model, state).motion)
    terms = model.terms_at(state)
    velocity = state.velocity
    before_impulse = model.state

    variables = [xyz, ca.vec(rotation), joint_positions]
    rates = [rotation @ velocity[LINEAR], ca.vec(rotation @ ca.skew(velocity[ANGULAR])), velocity[JOINTS, 0][joints, 0]]
    initial = [before_impulse.xyz, ca.vec(before_impulse.rotation), before_impulse.shape[joints, 0]]
    scales = [model.scales[LINEAR], ca.SX.ones(rotation.numel()), model.scales[JOINTS, 0][joints, 0]]
    if inertia:
        variables.append(free_velocity)
        rates.append(forward_dynamics(model, terms).motion[dofs, 0])
        initial.append(impact_map(model, before_impulse).motion[dofs, 0])
        scales.append(model.scales[dofs, 0])

    squared_violation = ca.sumsqr(terms.jacobian @ velocity / model.size)
    constraints_hold = squared_violation < _VIOLATION_TOLERANCE**2 * (1 + ca.sumsqr(velocity / model.scales))

    projected = None
    if model.rows_of("loop") and joints:
        closed_positions = joint_positions + loop_correction(model, state)
        projected = ca.vertcat(xyz, ca.vec(rotation), closed_positions)
        if inertia:
            closed_state = state._replace(shape=model.joint_vector(closed_positions, POSITION))
            projected = ca.vertcat(projected, impact_map(model, closed_state).motion[dofs, 0])

    return Equations(
        model=model,
        variables=ca.vertcat(*variables),
        rate=ca.vertcat(*rates),
        state=state,
        initial_variables=ca.vertcat(*initial),
        guard=constraints_hold,
        scales=ca.vertcat(*scales),
        has_inertia=inertia,
        projected_variables=projected,
    )
