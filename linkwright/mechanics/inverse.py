"""Both sides of a plant's equations of motion at given accelerations, which needs no mass matrix and solves nothing."""

from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.elements import Buoyancy, JointSpring, Load, PointSpring
from linkwright.elements.base import BuiltinElement
from linkwright.elements.terms import AppliedForce
from linkwright.mechanics.assembly import Assembly
from linkwright.mechanics.forces import joint_damping, weight
from linkwright.mechanics.model import SymbolicState, coordinate_scales, plant_parameters
from linkwright.mechanics.tree import Tree
from linkwright.robots.plant import Plant


class GeneralisedForces(NamedTuple):
    """Generalised forces in the coordinates of `Tree`, each of shape (rows, 6 + independent joints)."""

    inertial: Array
    """M·a + b: what the acceleration needs."""
    conservative: Array
    """Of gravity, buoyancy, constant loads and the stiffness of springs."""
    resistive: Array
    """Of damping and drag, and of the wind on added mass."""
    users: Array
    """Of the user's force elements."""
    constraints: Array
    """Of the user's constraints, at the given multipliers."""


class InverseEquations:
    """The terms of the equations of one plant, whose pushes, drives, contacts and loops are left to the caller.

    Raises:
        TheoryError: An element has no symbolic law.
    """

    def __init__(self, plant: Plant) -> None:
        plant = plant.without_pushes()
        parameters, _ = plant_parameters(plant)
        tree = Tree(plant.robot, parameters.constants())
        time = ca.SX.sym("time")
        assembly = Assembly(plant, tree, time, ca.SX(ca.DM(coordinate_scales(plant))))

        conservative, resistive, users = weight(tree), joint_damping(tree), []
        for source, applied in zip(assembly.sources, assembly.forces, strict=True):
            if isinstance(source, Buoyancy | Load | JointSpring | PointSpring):
                at_rest = ca.substitute(applied.force, tree.velocity, ca.SX.zeros(tree.velocity.shape))
                conservative.append(AppliedForce(applied.velocity, at_rest))
                resistive.append(AppliedForce(applied.velocity, applied.force - at_rest))
            elif isinstance(source, BuiltinElement):
                resistive.append(applied)
            else:
                users.append(applied)

        rows = [row for row in assembly.rows if row.kind == "user"]
        self.constraint_count = len(rows)
        """The number of velocities that the user's constraints hold at zero."""
        multipliers = ca.SX.sym("multiplier", len(rows))
        # A row's velocity is the user's times a scale, which its direction carries.
        constraints = [AppliedForce(row.velocity, multipliers[k] / row.direction[0]) for k, row in enumerate(rows)]

        state = SymbolicState(tree.xyz, tree.rotation, tree.shape, tree.velocity)
        totals = [tree.generalised_force(forces) for forces in (conservative, resistive, users, constraints)]
        self.function = compile_function(
            "inverse", [state.packed, tree.acceleration, time, multipliers], [assembly.inverse_dynamics(), *totals]
        )
        """The CasADi function from a packed state, an acceleration, a time and multipliers to `GeneralisedForces`."""

    def __call__(self, times: Array, states: Array, accelerations: Array, multipliers: Array) -> GeneralisedForces:
        """Evaluate the terms for rows of times, packed states, generalised accelerations and constraint forces."""
        outputs = evaluate(self.function, states, accelerations, times[:, np.newaxis], multipliers)
        return GeneralisedForces(*(output[..., 0] for output in outputs))
