"""The terms of a plant's equations of motion, derived once for every plant of the same structure."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate, rotate_inverse
from linkwright.elements.load import SAME_TIME
from linkwright.elements.named import require_one_size
from linkwright.elements.terms import AppliedForce, ConstraintRow, RowKind
from linkwright.mechanics.algebra import solve_constrained
from linkwright.mechanics.assembly import Assembly
from linkwright.mechanics.forces import joint_damping, weight
from linkwright.mechanics.layout import POSITION, ROOT_DOFS, state_layout
from linkwright.mechanics.parameters import Parameters
from linkwright.mechanics.tree import Tree, add_tree_parameters
from linkwright.robots.description import Robot, independent_joints
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant, level_rotation
from linkwright.robots.scale import coordinate_sizes, typical_length

TIME_PARAMETER = -1
"""Where the time is among the parameters of a model that has user elements."""


class SymbolicState(NamedTuple):
    """A robot's state as CasADi expressions."""

    xyz: ca.SX
    """The root's position in the world."""
    rotation: ca.SX
    """The rotation from the root's axes to the world's."""
    shape: ca.SX
    """The positions r of the independent joints."""
    velocity: ca.SX
    """The generalised velocity, as `Tree` defines it."""

    @property
    def packed(self) -> ca.SX:
        """The state as one column, whose parts `StateLayout` names."""
        return ca.vertcat(self.xyz, ca.vec(self.rotation), self.shape, self.velocity)

    def at_rest(self) -> SymbolicState:
        """Return the same pose and shape with zero velocity."""
        return self._replace(velocity=ca.SX.zeros(self.velocity.shape))


class Terms(NamedTuple):
    """The terms of mass·a + bias = force + drive + jacobianᵀ·λ, with the constraints jacobian·a + drift = 0."""

    mass: ca.SX
    """The mass matrix, with any added mass."""
    bias: ca.SX
    """The Coriolis and centrifugal terms."""
    force: ca.SX
    """The generalised applied force, with gravity but without the drives."""
    jacobian: ca.SX
    """The constraint Jacobian, with one row for each constraint."""
    drift: ca.SX
    """The Jacobian's time derivative times the velocity."""
    directions: ca.SX
    """The world direction of each constraint's force, as a column."""
    gap: ca.SX
    """The gap in each row of a loop, and the height of each support above the ground; zero for the other rows."""
    centred_jacobian: ca.SX
    """The Jacobian with each axle's sideways row at its centre. It allows the same motions, and has more zeros."""


class Model:
    """The symbolic equations of motion of every plant of one structure. Get one from `model_of`.

    A model holds symbols only: `parameters` stands for the numbers of a particular plant.
    """

    def __init__(self, plant: Plant, parameters: Parameters) -> None:
        robot = plant.robot
        parameter_vector, parameter_blocks = parameters.symbols()
        self.parameters = parameter_vector
        """The plant's masses, lengths and coefficients, as one symbolic vector."""
        self.value = parameter_blocks
        """Each named block of the parameters, in terms of that vector."""
        tree = Tree(robot, self.value)
        self.tree = tree
        self.state = SymbolicState(tree.xyz, tree.rotation, tree.shape, tree.velocity)

        self.joints = robot.independent
        """The names of the independent joints."""
        self.layout = state_layout(len(self.joints))
        """The slices of `state.packed`."""
        self.driven = [self.joints.index(name) for name in plant.joints]
        """The indices in `joints` of the driven joints."""
        self.prescribed = [self.joints.index(name) for name in plant.prescribed]
        """The indices in `joints` of the joints whose motion the drive gives. It gives the others' efforts."""
        self.unprescribed = [i for i in range(len(self.joints)) if i not in self.prescribed]
        """The indices in `joints` of the joints whose motion is unknown."""
        root_dofs = list(range(ROOT_DOFS)) if plant.free_base else []
        self.free_dofs = root_dofs + joint_dofs(self.unprescribed)
        """The entries of the generalised velocity that are unknown."""

        size = self.value["size"]
        self.size = size
        """A length typical of the robot, which only tolerances depend on."""
        joint_scales = [size if joint.kind == "prismatic" else 1 for joint in independent_joints(robot)]
        self.scales = ca.vertcat(size, size, size, 1, 1, 1, *joint_scales)
        """For each coordinate, a large change in it: that length, or a radian."""
        self.signal = ca.SX.sym("signal", len(self.driven), 3)
        """The drive's signal and its two derivatives, as columns."""

        self.has_user_elements = plant.user_elements is not None
        self.time = self.value["time"] if self.has_user_elements else ca.SX.sym("time")
        """Only a user's element can depend on the time. It is then the last of `parameters`; see `values_at`."""

        self.has_pushes = bool(plant.pushes)
        """If so, the time that decides which of them act comes just before that, or is itself the last."""

        self.assembly = assembly = Assembly(plant, tree, self.time, self.scales)
        """What the elements add to the equations."""
        self.rows = assembly.rows
        """The constraints, in the order of the Jacobian's rows."""
        self.axle_rows = self.rows_of("lateral") + self.rows_of("rolling")
        """The indices in `rows` of the constraints that need a wheel's grip."""
        self.owners = assembly.owners
        """For each of `rows`, the place of its tag in `plant.active_elements`, or −1 for a user's constraint."""
        self.levers = _levers(self.rows)
        """The matrix L for which `jacobian` is (I + L)·`centred_jacobian`. Since L² = 0, the inverse is I − L."""

        forces = weight(tree) + joint_damping(tree) + assembly.forces
        terms = self._derive_terms(forces)
        if assembly.feet:
            normal_loads = self._static_loads(terms)
            friction = [foot.friction_force(tree, normal_loads[row]) for foot, row in assembly.feet]
            forces += friction
            terms = terms._replace(force=terms.force + tree.generalised_force(friction))
        self.terms = compile_function("terms", [*self.state, self.parameters], list(terms))
        """The function from the four parts of a state, and the parameters, to the `Terms`."""
        self.inputs = [self.state.packed, ca.vec(self.signal), self.parameters]
        """The arguments of any function of the state, the drive's signal and the parameters."""

        self.readings: dict[str, list[ca.SX]] = {}
        """For each channel, the value that each of its elements records."""
        for applied in forces:
            for name, reading in applied.readings.items():
                self.readings.setdefault(name, []).append(reading)
        require_one_size({name: {part.numel() for part in parts} for name, parts in self.readings.items()})

    def _derive_terms(self, forces: list[AppliedForce]) -> Terms:
        tree = self.tree
        inertial_force = self.assembly.inverse_dynamics()
        constraint_velocities = ca.vertcat(ca.SX(0, 1), *(row.velocity for row in self.rows))
        centred_jacobian = ca.jacobian(constraint_velocities, tree.velocity)
        centred_drift = tree.rate(constraint_velocities)
        return Terms(
            mass=ca.jacobian(inertial_force, tree.acceleration),
            bias=ca.substitute(inertial_force, tree.acceleration, ca.SX.zeros(tree.acceleration.shape)),
            force=tree.generalised_force(forces),
            jacobian=centred_jacobian + self.levers @ centred_jacobian,
            drift=centred_drift + self.levers @ centred_drift,
            directions=ca.horzcat(ca.SX(3, 0), *(row.direction for row in self.rows)),
            gap=ca.vertcat(ca.SX(0, 1), *(row.gap for row in self.rows)),
            centred_jacobian=centred_jacobian,
        )

    def _static_loads(self, terms: Terms) -> ca.SX:
        """Return the constraint forces with the robot at rest and its driven joints held."""
        driven_dofs = joint_dofs(self.driven)
        dofs = [dof for dof in self.free_dofs if dof not in driven_dofs]
        velocity = self.tree.velocity
        force = ca.substitute(terms.force, velocity, ca.SX.zeros(velocity.shape))[dofs, 0]
        target = ca.SX.zeros(len(self.rows))
        solution = solve_constrained(
            terms.mass[dofs, dofs], force, terms.jacobian[:, dofs], target, self.change_per_metre(dofs)
        )
        return solution.multipliers

    def values_at(self, values: Array, times: Array) -> Array:
        """Return the values of `parameters` at the `times`: one row for each, or one vector if they are constant."""
        if not (self.has_user_elements or self.has_pushes):
            return values
        rows = np.tile(values, (len(times), 1))
        self.set_time(rows, times)
        return rows

    def set_time(self, values: Array, time: Array | float) -> None:
        """Write the time into values whose last axis ends with those of `parameters`."""
        if self.has_user_elements:
            values[..., TIME_PARAMETER] = time
        if self.has_pushes:
            values[..., TIME_PARAMETER - self.has_user_elements] = time * (1 + SAME_TIME)

    def change_per_metre(self, dofs: list[int]) -> ca.SX:
        """Return the change in each of the given coordinates that moves the robot by about a metre."""
        return self.scales[dofs, 0] / self.size

    def terms_at(self, state: SymbolicState) -> Terms:
        """Return the terms of the equations as expressions in the given state."""
        return Terms(*self.terms(*state, self.parameters))

    def resistance(self, state: SymbolicState) -> ca.SX:
        """Return −∂force/∂v at rest, which is the metric of dissipated power if the forces are linear in the velocity.

        A thin rod spins about its length without resistance, so a tiny diagonal is added to keep the matrix definite.
        """
        velocity = ca.SX.sym("v", state.velocity.numel())
        matrix = -ca.jacobian(self.terms_at(state._replace(velocity=velocity)).force, velocity)
        matrix = ca.substitute(matrix, velocity, ca.SX.zeros(velocity.shape))
        return matrix + 1e-14 * ca.dot(ca.diag(matrix), self.scales**2) * ca.diag(1 / self.scales**2)

    def joint_vector(self, unprescribed: ca.SX, order: int) -> ca.SX:
        """Return r, ṙ or r̈, according to `order`: the given values for unprescribed joints, the gait's for the rest."""
        vector = ca.SX.zeros(len(self.joints))
        vector[self.unprescribed, 0] = unprescribed
        for joint in self.prescribed:
            vector[joint] = self.signal[self.driven.index(joint), order]
        return vector

    @property
    def total_mass(self) -> ca.SX:
        """The sum of the links' masses."""
        return sum(self.value["mass", name] for name in self.tree.bodies)

    @property
    def torques(self) -> ca.SX:
        """The effort that a torque drive applies to each independent joint, within the joint's effort limit."""
        vector = ca.SX.zeros(len(self.joints))
        for row, joint in enumerate(self.driven):
            if joint not in self.prescribed:
                limit = self.value["effort"][row]
                commanded = self.signal[row, POSITION]  # a torque drive's signal is itself the effort
                vector[joint] = ca.fmax(-limit, ca.fmin(commanded, limit))
        return vector

    def rows_of(self, kind: RowKind) -> list[int]:
        """Return the indices in `rows` of the constraints of one kind."""
        return [index for index, row in enumerate(self.rows) if row.kind == kind]

    def quoted_links(self, rows: Iterable[int]) -> str:
        """Return the links that some of the `rows` hold, each once and in quotes, for a message."""
        return ", ".join(dict.fromkeys(f"'{self.rows[row].link}'" for row in rows))


def joint_dofs(joints: list[int]) -> list[int]:
    """Return the entries of the generalised velocity that belong to the independent joints with these indices."""
    return [ROOT_DOFS + index for index in joints]


def coordinate_scales(plant: Plant) -> Array:
    """Return the plant's values of `Model.scales`."""
    return coordinate_sizes(plant.robot, plant.free_base)


def pack_state(robot: Robot, posture: RobotState) -> Array:
    """Convert a robot's state, or rows of them, to the vector of `SymbolicState.packed`."""
    root = posture.root
    columns = robot.independent_indices
    parts = [
        root.xyz,
        root.rotation.swapaxes(-1, -2).reshape(*root.xyz.shape[:-1], 9),  # CasADi stores by columns
        posture.positions[..., columns],
        rotate_inverse(root.rotation, root.velocity),
        rotate_inverse(root.rotation, root.angular_velocity),
        posture.speeds[..., columns],
    ]
    return np.concatenate(parts, axis=-1)


def _levers(rows: list[ConstraintRow]) -> ca.SX:
    """Return what each row gains of the others when the sideways rows of axles are moved down to the ground."""
    levers = ca.SX(len(rows), len(rows))
    for index, row in enumerate(rows):
        if row.lever is not None:
            levers[index, index - 2], levers[index, index - 1] = row.lever, -row.lever
    return levers


def unpack_state(robot: Robot, packed: Array) -> RobotState:
    """Convert the vector of `SymbolicState.packed`, or rows of them, back to a robot's state."""
    layout = state_layout(len(robot.independent))
    gearing, offset = robot.gearing
    rotation = packed[..., layout.rotation].reshape(*packed.shape[:-1], 3, 3).swapaxes(-1, -2)
    velocity = rotate(rotation, packed[..., layout.linear_velocity])
    angular_velocity = rotate(rotation, packed[..., layout.angular_velocity])
    positions = packed[..., layout.joint_positions] @ gearing.T + offset
    speeds = packed[..., layout.joint_speeds] @ gearing.T
    return RobotState(Frame(packed[..., layout.xyz], rotation, velocity, angular_velocity), positions, speeds)


@dataclass(frozen=True)
class _ModelKey:
    """A key of the cache of models. It carries what a derivation needs, but only its `structure` is compared."""

    structure: Hashable
    plant: Plant = field(compare=False)
    parameters: Parameters = field(compare=False)


@lru_cache(maxsize=32)
def derive(key: _ModelKey) -> Model:
    """Derive a model, or return the cached one of the same structure."""
    return Model(key.plant, key.parameters)


def plant_parameters(plant: Plant) -> tuple[Parameters, Hashable]:
    """Return the plant's numbers, and a key that is equal for plants whose equations differ only in those."""
    robot = plant.robot
    parameters = Parameters()
    topology = add_tree_parameters(parameters, robot)
    structure = [topology, plant.free_base, plant.joints, plant.prescribed]
    parameters.add("size", typical_length(robot, plant.free_base))
    parameters.add("gravity", plant.gravity)
    parameters.add("wind", plant.wind)
    parameters.add("ground_axes", plant.ground_axes, direction=True)
    parameters.add("tilt", level_rotation(plant), direction=True)
    for joint in robot.moving:
        parameters.add(("damping", joint.name), joint.damping)
    if plant.joints:
        parameters.add("effort", [robot.moving[column].effort for column in plant.driven_indices])
    for index, tag in enumerate(plant.active_elements):
        structure.append(type(tag))
        for attribute, value in tag:
            if isinstance(value, float | tuple):
                parameters.add((attribute, index), value, direction=attribute in ("axis", "to_axis", "normal"))
            else:
                structure.append(value)
    if plant.pushes:
        parameters.add("push_time", 1.0)
    if plant.user_elements:
        # A user's laws are given plain numbers, on which they can branch, so each scenario derives its own equations.
        structure.append(plant.user_elements)
        parameters.add("time", 1.0)  # a zero would be folded into the equations
    return parameters, (*structure, parameters.structure)


def model_of(plant: Plant) -> tuple[Model, Array]:
    """Return the plant's model, and the plant's values for the model's `parameters` at time zero."""
    parameters, structure = plant_parameters(plant)
    model = derive(_ModelKey(structure, plant, parameters))
    values = parameters.values
    model.set_time(values, 0.0)
    return model, values
