"""Gathering what a plant's elements add to its equations."""

from collections.abc import Hashable, Mapping

import casadi as ca

from linkwright.core.errors import InputError, TheoryError
from linkwright.dynamics.tree import Tree
from linkwright.elements import Foot
from linkwright.elements.base import BuiltinElement, ForceElement
from linkwright.elements.named import NamedElement
from linkwright.elements.terms import AppliedForce, ConstraintRow
from linkwright.robots.plant import Plant

_ALONG_X = ca.DM([1, 0, 0])  # a user's constraint has no direction, so its multiplier is carried as a force along x


class Assembly:
    """The forces and constraints of every element that acts. One that has no symbolic law is refused by name."""

    def __init__(self, plant: Plant, tree: Tree, time: ca.SX) -> None:
        self._tree = tree
        self._time = time
        self.forces: list[AppliedForce] = []
        self.rows: list[ConstraintRow] = []
        self.owners: list[int] = []
        """For each of `rows`, the place of its element in `plant.active_elements`, or −1 if it is a user's."""
        self.feet: list[tuple[Foot, int]] = []
        """Each foot, with the row that holds it up. Its friction depends on that row's force."""
        for index, element in enumerate(plant.active_elements):
            self._add_builtin(_with_symbols(element, index, tree.value), index)
        for named in plant.user_elements.loaded if plant.user_elements else ():
            self._add_named(named)

    def _add_builtin(self, element: BuiltinElement, index: int) -> None:
        if isinstance(element, ForceElement):
            self._add_named(NamedElement(f"<{element.tag}>", element))
            return
        force, rows = element.applied_force(self._tree), element.constraint_rows(self._tree)
        if force is None and not rows:
            raise TheoryError(f"the theory does not model <{element.tag}>; use the engine")
        if force is not None:
            self.forces.append(force)
        if isinstance(element, Foot):
            self.feet.append((element, len(self.rows)))
        self.rows += rows
        self.owners += [index] * len(rows)

    def _add_named(self, named: NamedElement) -> None:
        named.require_symbolic()
        if not named.is_constraint:
            self.forces.append(named.symbolic_force(self._time, self._tree))
            return
        velocities, generalised = named.symbolic_constraint(self._time, self._tree), self._tree.velocity
        at_rest = ca.substitute(velocities, generalised, ca.SX.zeros(generalised.shape))
        is_homogeneous = ca.is_linear(velocities, generalised) and at_rest.is_zero()
        if not is_homogeneous or ca.depends_on(velocities, self._time):
            raise InputError(
                f"the symbolic law of {named.name} must return velocities that are linear in the robot's, vanish when "
                "it stands still, and do not depend on the time; to hold a position, return its rate"
            )
        self.rows += [ConstraintRow("user", named.name, velocity, _ALONG_X) for velocity in velocities.elements()]
        self.owners += [-1] * velocities.numel()


def _with_symbols(element: BuiltinElement, index: int, value: Mapping[Hashable, ca.SX]) -> BuiltinElement:
    """A copy of the element whose numbers are the model's parameters."""
    return element.model_copy(update={key: value.get((key, index), given) for key, given in element})
