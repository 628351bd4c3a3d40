"""The terms of a plant's equations of motion, derived once for every plant of the same structure."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy, rotate, rotate_inverse
from linkwright.dynamics.algebra import constrained
from linkwright.dynamics.assembly import Assembly
from linkwright.dynamics.forces import joint_damping, weight
from linkwright.dynamics.parameters import Parameters
from linkwright.dynamics.tree import Tree, add_tree_parameters
from linkwright.elements.named import require_one_size
from linkwright.elements.terms import AppliedForce, RowKind
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.robots.scale import coordinate_sizes, typical_length


class SymbolicState(NamedTuple):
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
    gap: ca.SX
    """How far each constraint of a loop is from holding; zero for the others."""


class Model:
    """Holds symbols only. `parameters` stands for the numbers of a particular plant."""

    def __init__(self, plant: Plant, parameters: Parameters) -> None:
        robot = plant.robot
        self.parameters, self.value = parameters.symbols()
        self.tree = tree = Tree(robot, self.value)
        self.state = SymbolicState(tree.xyz, tree.rotation, tree.shape, tree.velocity)
        self.joints, self.prescribed = robot.independent, plant.prescribed
        self.driven = [self.joints.index(name) for name in plant.joints]
        self.unprescribed = [i for i in range(len(self.joints)) if not (self.prescribed and i in self.driven)]
        """The joints whose motion is unknown."""
        self.free = [*range(6 * plant.free_base), *(6 + i for i in self.unprescribed)]
        """The entries of the generalised velocity that are unknown."""
        self.size = size = self.value["size"]
        """A length typical of the robot, which only tolerances depend on."""
        slides = [robot.moving[column].kind == "prismatic" for column in robot.independent_indices]
        self.scales = ca.vertcat(size, size, size, 1, 1, 1, *(size if sliding else 1 for sliding in slides))
        """For each coordinate, a large change in it: that length, or a radian."""
        self.signal = ca.SX.sym("signal", len(self.driven), 3)
        """The drive's signal and its two derivatives."""

        self.has_user_elements = plant.user_elements is not None
        self.time = self.value["time"] if self.has_user_elements else ca.SX.sym("time")
        """Only a user's element can depend on the time. It is then the last of `parameters`; see `values_at`."""

        assembly = Assembly(plant, tree, self.time)
        work = weight(tree, self.value["gravity"]) + joint_damping(tree) + assembly.forces
        self.rows = assembly.rows
        self.owners = assembly.owners
        """For each of `rows`, the place of its tag in `plant.acting`, or −1 for a user's constraint."""
        inertial = tree.inverse_dynamics()
        held = ca.vertcat(ca.SX(0, 1), *(row.velocity for row in self.rows))
        terms = Terms(
            ca.jacobian(inertial, tree.acceleration),
            ca.substitute(inertial, tree.acceleration, ca.SX.zeros(tree.acceleration.shape)),
            self._generalised(work),
            ca.jacobian(held, tree.velocity),
            tree.rate(held),
            ca.horzcat(ca.SX(3, 0), *(row.direction for row in self.rows)),
            ca.vertcat(ca.SX(0, 1), *(row.gap for row in self.rows)),
        )
        if assembly.feet:
            loads = self._static_loads(terms)
            friction = [foot.friction_force(tree, loads[row]) for foot, row in assembly.feet]
            work += friction
            terms = terms._replace(force=terms.force + self._generalised(friction))
        self.terms = compile_function("terms", [*self.state, self.parameters], list(terms))
        self.inputs = [self.state.packed, ca.vec(self.signal), self.parameters]
        self.readings: dict[str, list[ca.SX]] = {}
        """For each channel, what each tag that has it records."""
        for applied in work:
            for name, reading in applied.readings.items():
                self.readings.setdefault(name, []).append(reading)
        require_one_size({name: {part.numel() for part in parts} for name, parts in self.readings.items()})

    def values_at(self, values: Array, times: Array) -> Array:
        """The values of `parameters` at each of the `times`: one row each, or else one vector that serves for all."""
        if not self.has_user_elements:
            return values
        rows = np.tile(values, (len(times), 1))
        rows[:, -1] = times
        return rows

    def _generalised(self, work: list[AppliedForce]) -> ca.SX:
        return self.tree.generalised(ca.vertcat(*(w.velocity for w in work)), ca.vertcat(*(w.force for w in work)))

    def _static_loads(self, terms: Terms) -> ca.SX:
        """The constraint forces with the robot at rest and its driven joints held."""
        free, velocity = [i for i in self.free if i - 6 not in self.driven], self.tree.velocity
        force = ca.substitute(terms.force, velocity, ca.SX.zeros(velocity.shape))[free, 0]
        still = ca.SX.zeros(len(self.rows))
        return constrained(terms.mass[free, free], force, terms.jacobian[:, free], still, self.reach(free))[1]

    def reach(self, coordinates: list[int]) -> ca.SX:
        """For each of the coordinates, the change in it that moves the robot by about a metre."""
        return self.scales[coordinates, 0] / self.size

    def at(self, state: SymbolicState) -> Terms:
        return Terms(*self.terms(*state, self.parameters))

    def resistance(self, state: SymbolicState) -> ca.SX:
        """−∂force/∂v, which is the metric of dissipated power if the forces are linear in the velocity.

        A thin rod spins about its length without resistance, so a trace of it is added to keep the matrix definite.
        """
        velocity = ca.SX.sym("v", state.velocity.numel())
        matrix = -ca.jacobian(self.at(state._replace(velocity=velocity)).force, velocity)
        matrix = ca.substitute(matrix, velocity, ca.SX.zeros(velocity.shape))
        return matrix + 1e-14 * ca.dot(ca.diag(matrix), self.scales**2) * ca.diag(1 / self.scales**2)

    def joint_vector(self, unprescribed: ca.SX, order: int) -> ca.SX:
        """r or a derivative of it: the given values for the unprescribed joints, and the gait's for the rest."""
        vector = ca.SX.zeros(len(self.joints))
        vector[self.unprescribed, 0] = unprescribed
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

    def rows_of(self, kind: RowKind) -> list[int]:
        return [index for index, row in enumerate(self.rows) if row.kind == kind]


def coordinate_scales(plant: Plant) -> Array:
    """The values of `Model.scales`."""
    return coordinate_sizes(plant.robot, plant.free_base)


def pack(robot: Robot, posture: RobotState) -> Array:
    """A posture, or rows of them, as `SymbolicState.packed`."""
    root, columns = posture.root, robot.independent_indices
    rotation = root.rotation.swapaxes(-1, -2).reshape(*root.xyz.shape[:-1], 9)
    velocities = rotate_inverse(root.rotation, root.velocity), rotate_inverse(root.rotation, root.angular_velocity)
    joints = posture.positions[..., columns], posture.speeds[..., columns]
    return np.concatenate([root.xyz, rotation, joints[0], *velocities, joints[1]], axis=-1)


def unpack(robot: Robot, packed: Array) -> RobotState:
    """The posture of a `SymbolicState.packed`, or of rows of them."""
    (gearing, offset), end = robot.gearing, 12 + len(robot.independent)
    rotation = packed[..., 3:12].reshape(*packed.shape[:-1], 3, 3).swapaxes(-1, -2)
    velocities = rotate(rotation, packed[..., end : end + 3]), rotate(rotation, packed[..., end + 3 : end + 6])
    joints = packed[..., 12:end] @ gearing.T + offset, packed[..., end + 6 :] @ gearing.T
    return RobotState(Frame(packed[..., :3], rotation, *velocities), *joints)


@dataclass(frozen=True)
class _Request:
    structure: Hashable
    plant: Plant = field(compare=False)
    parameters: Parameters = field(compare=False)


@lru_cache(maxsize=32)
def derive(request: _Request) -> Model:
    return Model(request.plant, request.parameters)


def model_of(plant: Plant) -> tuple[Model, Array]:
    """The model, and this plant's values for its `parameters` at the start."""
    robot, parameters = plant.robot, Parameters()
    structure = [add_tree_parameters(parameters, robot), plant.free_base, plant.joints, plant.prescribed]
    parameters.add("size", typical_length(robot, plant.free_base))
    parameters.add("gravity", plant.gravity)
    parameters.add("tilt", from_rpy((*plant.tilt, 0.0)), direction=True)
    for joint in robot.moving:
        parameters.add(("damping", joint.name), joint.damping)
    if plant.joints:
        parameters.add("effort", [robot.moving[column].effort for column in plant.columns])
    for index, tag in enumerate(plant.acting):
        structure.append(type(tag))
        for key, given in tag:
            if isinstance(given, float | tuple):
                parameters.add((key, index), given, direction=key in ("axis", "to_axis", "normal"))
            else:
                structure.append(given)
    if plant.user_elements:
        # A user's laws are given plain numbers, on which they can branch, so each scenario derives its own equations.
        structure.append(plant.user_elements)
        parameters.add("time", 1.0)  # a zero would be folded into the equations
    model = derive(_Request((*structure, parameters.structure), plant, parameters))
    values = parameters.values
    if plant.user_elements:
        values[-1] = 0.0
    return model, values
