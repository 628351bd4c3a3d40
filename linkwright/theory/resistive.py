"""The reduction of a robot whose inertia is negligible beside its linear drag: the drag on it always balances."""

from functools import lru_cache

import casadi as ca

from linkwright.dynamics.algebra import factorise
from linkwright.dynamics.model import Model, SymbolicState
from linkwright.theory.planar import Planar


class Resistive:
    """ξ = −A(r)·ṙ, with the power ṙᵀ·metric·ṙ. Without `planar`, ξ is the root's whole velocity in its own axes."""

    def __init__(self, model: Model, planar: Planar | None) -> None:
        count = len(model.joints)
        self.shape = planar.shape if planar else ca.SX.sym("r", count)
        resistance = model.resistance(
            SymbolicState(ca.SX.zeros(3), model.value["tilt"], self.shape, ca.SX.zeros(6 + count))
        )
        if planar:
            resistance = planar.embedding.T @ resistance @ planar.embedding
            self.rows = planar.balance(resistance)
            self.connection = planar.reconstruct(self.rows)[0]
        else:
            self.connection = factorise(resistance[:6, :6])(resistance[:6, 6 : 6 + count])
        self._resistance, self._lift = resistance, ca.vertcat(-self.connection, ca.SX.eye(count))
        self.metric = self._lift.T @ resistance @ self._lift

    def cost(self, speed: ca.SX) -> ca.SX:
        """ṙᵀ·metric·ṙ, without forming the metric."""
        return ca.bilin(self._resistance, *[self._lift @ speed] * 2)


resistive_of = lru_cache(maxsize=32)(Resistive)
