"""The terms from which the exact equations are derived, as one CasADi function of a robot's reduction.

With u = (ξ, ṙ), the equations are mass·u̇ + inertial = force + wheelsᵀ·λ + (0, τ), and wheels·u = 0. The velocity terms
come from Newton's and Euler's laws, whereas `Reduction` takes its own from the kinetic energy.
"""

from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar

import casadi as ca

from linkwright.core.errors import TheoryError
from linkwright.elements import Drag
from linkwright.mechanics.layout import ROOT_DOFS
from linkwright.scenario import Scenario
from linkwright.theory.reduction import Reduction, symbols_of
from linkwright.theory.scope import has_friction

T = TypeVar("T")


class ReducedTerms(NamedTuple, Generic[T]):
    """The function's outputs. Its inputs are r followed by h; u; the heading; the attitude; and the parameters."""

    mass: T
    """The mass matrix on u or, without inertia, the matrix that takes u to minus the drag."""
    wheels: T
    directions: T
    """Ω."""
    dependent_speeds: T
    force: T
    """The applied force. Without inertia, it is the part that acts at rest."""
    inertial: T
    """The Coriolis and centrifugal terms, which are zero without inertia, as are the next two."""
    wheels_rate: T
    """The time derivative of wheels·u at constant u."""
    momentum_rate: T
    """The time derivative of p = Ωᵀ·mass·u at constant u."""


def require_formulas(scenario: Scenario) -> None:
    """Raise `TheoryError` for a force whose law is no ratio of polynomials in the velocity."""
    remedy = "`reduce` and `predict` give its numbers"
    if has_friction(scenario):
        raise TheoryError(f"{scenario.name}: the Coulomb friction of <foot> has no equations in closed form; {remedy}")
    for tag in scenario.robot.tagged(Drag):
        if tag.law != "linear":
            raise TheoryError(
                f"{scenario.name}: <drag law=\"{tag.law}\"> on link '{tag.link}' has no equations in closed form, "
                f"which only linear drag has; {remedy}"
            )


def terms_function(reduction: Reduction) -> ca.Function:
    """Return the function that gives the `ReducedTerms`."""
    model, _, inertial, _ = symbols_of(reduction)
    u = ca.SX.sym("u", inertial.embedding.size2())
    velocity = inertial.embedding @ u

    def rate(expression: ca.SX) -> ca.SX:
        if expression.is_empty() or inertial.coordinates.is_empty() or not reduction.inertia:
            return ca.SX.zeros(expression.shape)
        return ca.jtimes(expression, inertial.coordinates, inertial.coordinate_rates(u))

    force = inertial.force_at(inertial.state, u)
    if reduction.inertia:
        mass = inertial.mass
        moving = model.terms_at(inertial.at_origin._replace(velocity=velocity))
        inertial_force = inertial.embedding.T @ (moving.mass @ rate(velocity) + moving.bias)
    else:
        drag = inertial.force_at(inertial.at_origin, u)
        mass, force = ca.substitute([-ca.jacobian(drag, u), force], [u], [ca.SX.zeros(u.shape)])
        inertial_force = ca.SX.zeros(u.shape)
    terms = ReducedTerms(
        mass=mass,
        wheels=inertial.wheels,
        directions=inertial.directions,
        dependent_speeds=velocity[[ROOT_DOFS + model.joints.index(name) for name in reduction.dependent], 0],
        force=force,
        inertial=inertial_force,
        wheels_rate=rate(inertial.wheels @ u),
        momentum_rate=rate(inertial.directions.T @ mass[inertial.body, :] @ u),
    )
    # No term changes with the root's position, although a spring between two points is written in the world's axes.
    outputs = [ca.densify(ca.substitute(term, inertial.xyz, ca.SX.zeros(3))) for term in terms]
    inputs = [inertial.coordinates, u, inertial.heading, ca.vec(inertial.attitude), model.parameters]
    return ca.Function("terms", inputs, outputs, {"cse": True})


def parameter_places(reduction: Reduction) -> list[tuple[Hashable, int, int]]:
    """Return the block, the row and the column of each of the model's parameters."""
    model = symbols_of(reduction).model
    places = {
        block[row, column].name(): (name, row, column)
        for name, block in model.value.items()
        for row in range(block.size1())
        for column in range(block.size2())
        if block[row, column].is_symbolic()
    }
    return [places[parameter.name()] for parameter in model.parameters.elements()]


def unused_places(reduction: Reduction) -> set[tuple[Hashable, int, int]]:
    """Return the places of the parameters on which no term depends, such as a wheel's friction."""
    function = terms_function(reduction)
    used = {
        function.instruction_input(index)[1]
        for index in range(function.n_instructions())
        if function.instruction_id(index) == ca.OP_INPUT and function.instruction_input(index)[0] == function.n_in() - 1
    }
    return {place for index, place in enumerate(parameter_places(reduction)) if index not in used}
