"""Solving a model's equations for what is unknown: accelerations, impulses, efforts and constraint forces."""

from functools import lru_cache

import casadi as ca

from linkwright.core.casadi_functions import compile_function
from linkwright.mechanics.algebra import ConstrainedMotion, solve_constrained
from linkwright.mechanics.layout import ACCELERATION, ROOT_DOFS, SPEED
from linkwright.mechanics.model import Model, SymbolicState, Terms, joint_dofs


def with_prescribed(model: Model, unknown: ca.SX, order: int) -> ca.SX:
    """Complete a generalised velocity or acceleration, according to `order`, from its entries in `model.free_dofs`.

    Prescribed joints take the gait's values, and a fixed base takes zeros.
    """
    joints = model.joint_vector(ca.SX.zeros(len(model.unprescribed)), order)
    vector = ca.vertcat(ca.SX.zeros(ROOT_DOFS), joints)
    vector[model.free_dofs, 0] = unknown
    return vector


def _solve(model: Model, terms: Terms, force: ca.SX, target: ca.SX, order: int) -> ConstrainedMotion:
    """Solve mass·x = force + jacobianᵀ·λ and jacobian·x = target, where the prescribed entries of x are known.

    The centred Jacobian keeps a planar robot's equations in and out of the plane apart, which nearly halves the work.
    """
    dofs = model.free_dofs
    known = with_prescribed(model, ca.SX.zeros(len(dofs)), order)
    unknown, multipliers = solve_constrained(
        mass=terms.mass[dofs, dofs],
        force=(force - terms.mass @ known)[dofs, 0],
        jacobian=terms.centred_jacobian[:, dofs],
        target=target - model.levers @ target - terms.centred_jacobian @ known,
        per_metre=model.change_per_metre(dofs),
        forgiving=bool(model.rows_of("rolling")),
    )
    return ConstrainedMotion(with_prescribed(model, unknown, order), multipliers - model.levers.T @ multipliers)


def _drive_force(model: Model) -> ca.SX:
    """Return the generalised force of a torque drive."""
    return ca.vertcat(ca.SX.zeros(ROOT_DOFS), model.torques)


def forward_dynamics(model: Model, terms: Terms) -> ConstrainedMotion:
    """Return the generalised acceleration, and the constraint forces."""
    force = terms.force - terms.bias + _drive_force(model)
    return _solve(model, terms, force, -terms.drift, ACCELERATION)


def quasistatic_velocity(model: Model, state: SymbolicState) -> ConstrainedMotion:
    """Return the generalised velocity at which the forces balance without inertia, and the constraint forces."""
    terms = model.terms_at(state.at_rest())
    force = terms.force + _drive_force(model)
    return _solve(model, terms._replace(mass=model.resistance(state)), force, ca.SX.zeros(len(model.rows)), SPEED)


def impact_map(model: Model, state: SymbolicState) -> ConstrainedMotion:
    """Return the generalised velocity after an impulse, and the impulse in each constraint.

    The impulse brings the state onto the constraints and the gait's speed. Only constraints and prescribed joints can
    push in an instant, so all other momentum is kept.
    """
    terms = model.terms_at(state)
    return _solve(model, terms, terms.mass @ state.velocity, ca.SX.zeros(len(model.rows)), SPEED)


def loop_correction(model: Model, state: SymbolicState) -> ca.SX:
    """Return the least change in the unprescribed joints that closes the loops, to first order."""
    terms = model.terms_at(state)
    loop_rows = model.rows_of("loop")
    dofs = joint_dofs(model.unprescribed)
    solution = solve_constrained(
        mass=terms.mass[dofs, dofs],
        force=ca.SX.zeros(len(dofs)),
        jacobian=terms.jacobian[loop_rows, dofs],
        target=-terms.gap[loop_rows, 0],
        per_metre=model.change_per_metre(dofs),
    )
    return solution.motion


@lru_cache(maxsize=32)
def reactions(model: Model) -> ca.Function:
    """Return the function from `model.inputs` to the `reactions_at` that state, with inertia."""
    return compile_function("reactions", model.inputs, list(reactions_at(model, model.state, inertia=True)))


def reactions_at(model: Model, state: SymbolicState, inertia: bool) -> tuple[ca.SX, ca.SX]:
    """Return the drives' efforts and the constraint forces.

    There is one effort for each independent joint, and one column of force, in world axes, for each constraint.
    """
    terms = model.terms_at(state)
    if inertia:
        acceleration, multipliers = forward_dynamics(model, terms)
        inertial_force = terms.mass @ acceleration + terms.bias
    else:
        multipliers = quasistatic_velocity(model, state).multipliers
        inertial_force = 0
    efforts = model.torques
    if model.prescribed:
        required = inertial_force - terms.force - terms.jacobian.T @ multipliers
        efforts[model.prescribed, 0] = required[joint_dofs(model.prescribed), 0]
    return efforts, terms.directions @ ca.diag(multipliers)
