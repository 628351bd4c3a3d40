"""The terms of a scenario's equations of motion, derived once for every scenario of the same structure."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from types import SimpleNamespace
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.analysis.theory.constraints import CONSTRAINTS, Row
from linkwright.analysis.theory.forces import FORCES, joint_damping, weight
from linkwright.compiled import compile_function
from linkwright.robots.parameters import Parameters
from linkwright.robots.rotations import Array, from_rpy, unturn
from linkwright.robots.symbolic import Tree, add_tree_parameters
from linkwright.robots.tags import Support
from linkwright.scenario import Scenario
from linkwright.schema import Table


class State(NamedTuple):
    """The root's pose, the independent joints r, and the generalised velocity of `Tree`."""

    xyz: ca.SX
    rotation: ca.SX
    shape: ca.SX
    velocity: ca.SX

    @property
    def packed(self) -> ca.SX:
        return ca.vertcat(self.xyz, ca.vec(self.rotation), self.shape, self.velocity)


class Terms(NamedTuple):
    """mass·a + bias = force + drive + jacobianᵀ·λ, with jacobian·a + drift = 0."""

    mass: ca.SX
    bias: ca.SX
    force: ca.SX
    jacobian: ca.SX
    drift: ca.SX
    directions: ca.SX
    """One column a constraint: where its force points in the world."""


class Model:
    """Holds symbols only. `parameters` stands for the numbers of a particular scenario."""

    def __init__(self, scenario: Scenario, parameters: Parameters) -> None:
        robot, drive = scenario.robot, scenario.drive
        self.parameters, self.value = parameters.symbols()
        self.tree = tree = Tree(robot, self.value)
        self.state = State(tree.xyz, tree.rotation, tree.shape, tree.velocity)
        self.joints, self.prescribed = robot.independent, drive.prescribed
        self.driven = [self.joints.index(name) for name in drive.joints]
        self.loose = [i for i, name in enumerate(self.joints) if name not in scenario.prescribed]
        """The joints whose motion is unknown."""
        self.free = [*range(6 * scenario.free_base), *(6 + i for i in self.loose)]
        """The entries of the generalised velocity that are unknown."""
        self.signal = ca.SX.sym("signal", len(self.driven), 3)
        """The drive's signal and its two derivatives."""

        work = weight(tree, self.value["gravity"]) + joint_damping(tree)
        self.rows: list[Row] = []
        self.owners: list[int] = []
        """For each of `rows`, the place of its tag in `acting(scenario)`."""
        for index, tag in enumerate(acting(scenario)):
            symbolic = SimpleNamespace(**{key: self.value.get((key, index), given) for key, given in tag})
            if type(tag) in FORCES:
                work.append(FORCES[type(tag)](tree, symbolic))
            if type(tag) in CONSTRAINTS:
                self.rows += CONSTRAINTS[type(tag)](tree, symbolic)
                self.owners += [index] * (len(self.rows) - len(self.owners))
        inertial = tree.inverse_dynamics()
        held = ca.vertcat(ca.SX(0, 1), *(row.velocity for row in self.rows))
        terms = Terms(
            ca.jacobian(inertial, tree.acceleration),
            ca.substitute(inertial, tree.acceleration, ca.SX.zeros(tree.acceleration.shape)),
            tree.generalised(*(ca.vertcat(*column) for column in zip(*work, strict=True))),
            ca.jacobian(held, tree.velocity),
            tree.rate(held),
            ca.horzcat(ca.SX(3, 0), *(row.direction for row in self.rows)),
        )
        self.terms = compile_function("terms", [*self.state, self.parameters], list(terms))

    def at(self, state: State) -> Terms:
        return Terms(*self.terms(*state, self.parameters))

    def joint_vector(self, loose: ca.SX, order: int) -> ca.SX:
        """r or a derivative of it: the given values for the loose joints, and the gait's for the rest."""
        vector = ca.SX.zeros(len(self.joints))
        vector[self.loose, 0] = loose
        if self.prescribed:
            vector[self.driven, 0] = self.signal[:, order]
        return vector

    @property
    def torques(self) -> ca.SX:
        """What a torque drive applies to each joint, within the joint's effort limit."""
        vector = ca.SX.zeros(len(self.joints))
        if self.driven and not self.prescribed:
            vector[self.driven, 0] = ca.fmax(-self.value["effort"], ca.fmin(self.signal[:, 0], self.value["effort"]))
        return vector

    def rows_of(self, kind: str) -> list[int]:
        return [index for index, row in enumerate(self.rows) if row.kind == kind]


def acting(scenario: Scenario) -> list[Table]:
    """The tags and loads that act in this scenario."""
    tags = [tag for tag in scenario.robot.tags if scenario.settings.world.ground or not isinstance(tag, Support)]
    return [*tags, *scenario.settings.loads]


def start_state(scenario: Scenario) -> Array:
    """The scenario's start, as `State.packed`."""
    start, robot = scenario.start, scenario.robot
    root, columns = start.root, [robot.joint_index(name) for name in robot.independent]
    velocities = unturn(root.rotation, root.velocity), unturn(root.rotation, root.angular_velocity)
    return np.concatenate(
        [root.xyz, root.rotation.T.ravel(), start.positions[columns], *velocities, start.speeds[columns]]
    )


@dataclass(frozen=True)
class _Request:
    structure: Hashable
    scenario: Scenario = field(compare=False)
    parameters: Parameters = field(compare=False)


@lru_cache(maxsize=32)
def derive(request: _Request) -> Model:
    return Model(request.scenario, request.parameters)


def model_of(scenario: Scenario) -> tuple[Model, Array]:
    """The model, and this scenario's values for its `parameters`."""
    robot, drive, parameters = scenario.robot, scenario.drive, Parameters()
    structure = [add_tree_parameters(parameters, robot), scenario.free_base, drive.joints, drive.prescribed]
    parameters.add("gravity", scenario.settings.world.gravity)
    parameters.add("tilt", from_rpy((*scenario.settings.start.rpy[:2], 0.0)), direction=True)
    for joint in robot.moving:
        parameters.add(("damping", joint.name), joint.damping)
    if drive.joints:
        parameters.add("effort", [robot.moving[robot.joint_index(name)].effort for name in drive.joints])
    for index, tag in enumerate(acting(scenario)):
        structure.append(type(tag))
        for key, given in tag:
            if isinstance(given, float | tuple):
                parameters.add((key, index), given)
            else:
                structure.append(given)
    return derive(_Request((*structure, parameters.structure), scenario, parameters)), parameters.values
