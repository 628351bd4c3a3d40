"""Gathering what a plant's elements add to its equations."""

from collections.abc import Hashable, Mapping

import casadi as ca

from linkwright.core.errors import InputError, TheoryError
from linkwright.elements import Foot
from linkwright.elements.base import BuiltinElement, Element, ForceElement
from linkwright.elements.named import NamedElement
from linkwright.elements.terms import AppliedForce, ConstraintRow
from linkwright.mechanics.tree import Tree
from linkwright.robots.plant import Plant

_JUMPS = {ca.OP_IF_ELSE_ZERO, ca.OP_LT, ca.OP_LE, ca.OP_SIGN, ca.OP_COPYSIGN, ca.OP_FLOOR, ca.OP_CEIL, ca.OP_FMOD}


class Assembly:
    """The forces and constraints of every element that acts. One that has no symbolic law is refused by name."""

    def __init__(self, plant: Plant, tree: Tree, time: ca.SX, scales: ca.SX) -> None:
        self._scales = scales
        self._tree = tree
        self._time = time
        self.forces: list[AppliedForce] = []
        self.sources: list[Element] = []
        """The element that applies each of `forces`."""
        self._added_inertia: list[AppliedForce] = []
        self.rows: list[ConstraintRow] = []
        self.owners: list[int] = []
        """For each of `rows`, the place of its element in `plant.active_elements`, or −1 if it is a user's."""
        self.feet: list[tuple[Foot, int]] = []
        """Each foot, with the row that holds it up. Its friction depends on that row's force."""
        self.velocity_dependent: list[str] = []
        """The names of the user's force elements that depend on the robot's velocity."""
        self.switching: list[str] = []
        """The names of those whose law holds an operation that can jump."""
        for index, element in enumerate(plant.active_elements):
            self._add_builtin(_with_symbols(element, index, tree.value), index)
        for named in plant.user_elements.loaded if plant.user_elements else ():
            self._add_named(named)

    def inverse_dynamics(self) -> ca.SX:
        """Return M·a + b for the tree together with the inertia that elements add to it."""
        total = self._tree.inverse_dynamics()
        if self._added_inertia:
            total += self._tree.generalised_force(self._added_inertia)
        return total

    def _add_builtin(self, element: BuiltinElement, index: int) -> None:
        if isinstance(element, ForceElement):
            self._add_named(NamedElement(f"<{element.tag}>", element))
            return
        force, rows = element.applied_force(self._tree), element.constraint_rows(self._tree)
        if force is None and not rows:
            raise TheoryError(f"the theory does not model <{element.tag}>; use the engine")
        if force is not None:
            self.forces.append(force)
            self.sources.append(element)
        if inertial := element.inertial_force(self._tree):
            self._added_inertia.append(inertial)
        if isinstance(element, Foot):
            self.feet.append((element, len(self.rows)))
        self.rows += rows
        self.owners += [index] * len(rows)

    def _add_named(self, named: NamedElement) -> None:
        named.require_symbolic()
        if not named.is_constraint:
            self._add_force(named)
            return
        velocities, generalised = named.symbolic_constraint(self._time, self._tree), self._tree.velocity
        at_rest = ca.substitute(velocities, generalised, ca.SX.zeros(generalised.shape))
        is_homogeneous = ca.is_linear(velocities, generalised) and at_rest.is_zero()
        if not is_homogeneous or ca.depends_on(velocities, self._time):
            raise InputError(
                f"the symbolic law of {named.name} must return velocities that are linear in the robot's, vanish when "
                "it stands still, and do not depend on the time; to hold a position, return its rate"
            )
        for velocity in velocities.elements():
            # However the user has scaled it, a row becomes a speed like that of the robot's own constraints.
            slopes = ca.jacobian(velocity, generalised).T * self._scales
            scale = self._tree.size / ca.sqrt(ca.sumsqr(slopes) + 1e-200)
            # It has no direction, so the force that works on the user's own velocity is carried as one along x.
            self.rows.append(ConstraintRow("user", named.name, scale * velocity, ca.vertcat(scale, 0, 0)))
        self.owners += [-1] * velocities.numel()

    def _add_force(self, named: NamedElement) -> None:
        applied = named.symbolic_force(self._time, self._tree)
        self.forces.append(applied)
        self.sources.append(named.element)
        if isinstance(named.element, BuiltinElement):
            return
        if ca.depends_on(applied.force, self._tree.velocity):
            self.velocity_dependent.append(named.name)
        function = ca.Function("force", ca.symvar(applied.force), [applied.force])
        if any(function.instruction_id(index) in _JUMPS for index in range(function.n_instructions())):
            self.switching.append(named.name)


def _with_symbols(element: BuiltinElement, index: int, value: Mapping[Hashable, ca.SX]) -> BuiltinElement:
    """A copy of the element whose numbers are the model's parameters."""
    return element.model_copy(update={key: value.get((key, index), given) for key, given in element})
