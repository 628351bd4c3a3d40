"""The form in which any set of equations is handed to the integrator."""

from dataclasses import dataclass

import casadi as ca

from linkwright.dynamics.model import Model, SymbolicState


@dataclass(frozen=True, eq=False)
class Equations:
    """An ordinary differential equation in `variables`. Expressions may hold the model's signal and parameters."""

    model: Model
    variables: ca.SX
    rate: ca.SX
    state: SymbolicState
    """The robot's whole state, from the variables."""
    entry: ca.SX
    """The variables just after the impulse that brings `model.state` onto the constraints and the gait's speed."""
    guard: ca.SX
    """A vector that vanishes or reverses where the equations stop holding."""
    scales: ca.SX
    """For each variable, a value that is large for this robot. Errors are measured against it."""
    settled: ca.SX | None = None
    """The variables put back on closed loops after a step. Near a singular pose, any drift would blow up."""
