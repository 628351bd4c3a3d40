"""Single terms of a model's equations as functions of a packed state, so that each costs no more than it must."""

from functools import lru_cache
from typing import Literal

import casadi as ca

from linkwright.core.casadi_functions import compile_function
from linkwright.mechanics.forces import weight
from linkwright.mechanics.layout import ROOT_DOFS
from linkwright.mechanics.model import Model

Output = Literal["mass", "bias", "gravity", "passive", "constraints", "equations"]


@lru_cache(maxsize=64)
def output_function(model: Model, free_base: bool, output: Output) -> ca.Function:
    """Return a function of a packed state and the parameters. A fixed base has no rows or columns for the root."""
    dofs = _dofs(model, free_base)
    terms = model.terms_at(model.state)
    gravity = -model.tree.generalised_force(weight(model.tree))
    mass = terms.mass[dofs, dofs]
    constraints = [terms.jacobian[:, dofs], terms.drift]
    outputs = {
        "mass": [mass],
        "bias": [(terms.bias + gravity)[dofs, 0]],
        "gravity": [gravity[dofs, 0]],
        "passive": [(terms.force + gravity)[dofs, 0]],
        "constraints": constraints,
        "equations": [mass, (terms.force - terms.bias)[dofs, 0], *constraints],
    }
    return compile_function(output, [model.state.packed, model.parameters], outputs[output])


@lru_cache(maxsize=64)
def point_function(model: Model, free_base: bool, link: str) -> ca.Function:
    """Return the function from a packed state, a point of the link and the parameters to J and J̇·v, in world axes."""
    tree = model.tree
    body = tree.bodies[link]
    point = ca.SX.sym("point", 3)
    twist = ca.vertcat(body.rotation @ body.velocity_at(point), body.rotation @ body.angular_velocity)
    outputs = [ca.jacobian(twist, tree.velocity)[:, _dofs(model, free_base)], tree.rate(twist)]
    return compile_function("point", [model.state.packed, point, model.parameters], outputs)


def _dofs(model: Model, free_base: bool) -> list[int]:
    return list(range(0 if free_base else ROOT_DOFS, ROOT_DOFS + len(model.joints)))
