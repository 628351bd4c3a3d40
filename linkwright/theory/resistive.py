"""The reduction of a robot whose inertia is negligible beside its linear drag, so that the drag always balances."""

from functools import lru_cache

import casadi as ca

from linkwright.mechanics.algebra import factorise
from linkwright.mechanics.layout import ROOT, ROOT_DOFS
from linkwright.mechanics.model import Model, SymbolicState
from linkwright.theory.planar import InertialReduction


class ResistiveReduction:
    """The symbolic equation ξ = −A(r)·ṙ of a robot without inertia, which dissipates the power ṙᵀ·metric·ṙ.

    With `planar`, ξ is the planar body velocity. Without it, ξ is the root's whole velocity in its own axes.
    """

    def __init__(self, model: Model, planar: InertialReduction | None) -> None:
        joint_count = len(model.joints)
        dof_count = ROOT_DOFS + joint_count
        self.shape = planar.shape if planar else ca.SX.sym("r", joint_count)
        self.coordinates = planar.coordinates if planar else self.shape
        positions = planar.positions if planar else self.shape
        rotation = model.tree.ground_axes @ model.value["tilt"]
        at_origin = SymbolicState(ca.SX.zeros(3), rotation, positions, ca.SX.zeros(dof_count))
        resistance = model.resistance(at_origin)
        if planar:
            resistance = planar.embedding.T @ resistance @ planar.embedding
            self.rows = planar.reconstruction_rows(resistance)
            self.connection, _ = planar.solve_reconstruction(self.rows)
        else:
            solve = factorise(resistance[ROOT, ROOT])
            self.connection = solve(resistance[ROOT, ROOT_DOFS:dof_count])
        self._resistance = resistance
        self.horizontal_lift = ca.vertcat(-self.connection, ca.SX.eye(self.shape.numel()))
        self.metric = self.horizontal_lift.T @ resistance @ self.horizontal_lift

    def cost(self, speed: ca.SX) -> ca.SX:
        """Return the dissipated power ṙᵀ·metric·ṙ, without forming the metric."""
        velocity = self.horizontal_lift @ speed
        return ca.bilin(self._resistance, velocity, velocity)


resistive_of = lru_cache(maxsize=32)(ResistiveReduction)
