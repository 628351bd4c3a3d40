"""The form in which any set of equations is handed to the integrator."""

from dataclasses import dataclass, field

import casadi as ca

from linkwright.mechanics.model import Model, SymbolicState


@dataclass(frozen=True, eq=False)
class Equations:
    """An ordinary differential equation. Its expressions may also hold the model's signal and parameters."""

    model: Model
    variables: ca.SX
    """The symbols that are integrated."""
    rate: ca.SX
    """The time derivative of the variables."""
    state: SymbolicState
    """The robot's whole state, in terms of the variables."""
    initial_variables: ca.SX
    """The variables just after the impulse that brings `model.state` onto the constraints and the gait's speed.

    It can lack the last ones, which then start at zero and are carried from one piece of the gait to the next.
    """
    guard: ca.SX
    """A vector that vanishes or reverses where the equations stop holding."""
    scales: ca.SX
    """For each variable, a value that is large for this robot. Errors are measured against it."""
    has_inertia: bool = True
    is_reduced: bool = False
    """Whether they are reduced to the plane. If not, `rate` solves for the constraint forces on its way."""
    projected_variables: ca.SX | None = None
    """The variables projected back onto closed loops after a step. Near a singular pose, any drift would blow up."""
    constants: ca.SX = field(default_factory=lambda: ca.SX(0, 1))
    """Further symbols that the expressions hold. Their values come just before those of the model's parameters."""
    signal: ca.SX | None = None
    """The signal that reaches the joints, if actuators make it differ from the model's."""
