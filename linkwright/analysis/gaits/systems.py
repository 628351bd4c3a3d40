"""What a gait is optimised for: a robot's reduced equations, or a connection that the user supplies."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import casadi as ca
import numpy as np

from linkwright.analysis.gaits.node_equations import NodeEquations, numeric_nodes, symbolic_nodes
from linkwright.analysis.gaits.parameters import ParameterMap, argument_value
from linkwright.analysis.geometry.connection import Connection
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.groups import GROUPS, SE2, Group
from linkwright.core.rotations import from_rpy, rotate
from linkwright.mechanics.linear.heading import fixed_axles, rolling_direction
from linkwright.mechanics.model import coordinate_scales, plant_parameters
from linkwright.robots.description import Joint, moving_joint
from linkwright.robots.plant import level_rotation
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario
from linkwright.theory.joint_roles import wheel_joints
from linkwright.theory.reduced_functions import starting_pose
from linkwright.theory.reduction import (
    dry_friction_of,
    reduce,
    starting_shape,
    symbols_of,
    trails_connection,
    variables_of,
)
from linkwright.theory.scope import feels_only_gravity


class GaitSystem(ABC):
    """The equations and the limits of one optimisation. A gait gives the shape variables, and those move the joints."""

    name: str
    group: Group
    to_joints: Array
    """The matrix that takes the shape variables, as a row, to the joints."""
    scales: Array
    """A large change in each shape variable."""
    limits: Array
    """For each joint, a row of its lowest and highest position, and of its greatest speed and effort."""
    to_wheel_axes: Array
    """The matrix that takes a pose to axes along and across the rolling wheels, if there are any."""
    size = 1.0
    """A large displacement, by which small ones are judged."""
    wheel_columns: Sequence[int] = ()
    """The shape variables that spin wheels."""
    trailing: Sequence[Joint] = ()
    is_smooth = True
    """Whether ξ is smooth in ṙ. Under dry friction it has kinks where links stick, which limit the accuracy."""

    @abstractmethod
    def nodes(self, with_torques: bool, with_metric: bool) -> NodeEquations:
        """Return the equations at one instant. They need not give what is not asked for."""

    @property
    def is_reciprocal(self) -> bool:
        """Whether every closed gait undoes its own motion, as the scallop theorem says of one joint."""
        return len(self.scales) == 1

    def arguments(self, names: Sequence[str]) -> list[float]:
        """Return the present values of some xacro arguments."""
        return []

    def centre_on(self, names: Sequence[str], values: Array) -> None:
        """Make `parameters` a function of these xacro arguments, which is exact at `values`."""
        return

    def parameters(self, values: Array) -> tuple[Array, Array]:
        """Return the equations' parameters and then the total length, and their derivatives by the free arguments."""
        return np.ones(1), np.zeros((0, 1))


class RobotSystem(GaitSystem):
    """A robot, from a scenario in which a Fourier gait prescribes all of its shape."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        """The scenario at the values that were last given to `centre_on`."""
        self.name = scenario.name
        self._reduction = reduction = reduce(scenario)
        self.group = GROUPS[reduction.group]
        robot = scenario.robot
        to_joints = variables_of(reduction).to_joints[: len(reduction.joints)]
        is_moved = np.isin(robot.independent, scenario.drive.joints)
        self.to_joints = to_joints[:, is_moved]
        self.columns = np.array(robot.independent_indices)[is_moved]
        """Where the joints are in a run's arrays."""
        self.scales = 1 / np.linalg.norm(self.to_joints, axis=1)
        self.size = typical_length(robot)
        self.to_wheel_axes = to_wheel_axes(scenario) if self.group is SE2 else np.eye(self.group.dimension)
        self.wheel_columns = np.flatnonzero(to_joints[:, wheel_joints(robot)].any(axis=1)).tolist()
        self.trailing = [moving_joint(robot, name) for name in reduction.trailing]

        self.is_smooth = reduction.is_linear
        self.suits_batches = self.group is SE2 and reduction.is_linear
        """Whether `predict_batch` gives the same motion as these equations, and all of the final pose."""
        is_aloft = self.group is not SE2 or (not scenario.supports and reduction.kind == "externally forced")
        self.falls_freely = reduction.inertia and is_aloft and feels_only_gravity(scenario)
        """Whether it floats in space or falls along its plane. Gravity then moves all links alike, and is left out."""
        is_gravity = plant_parameters(scenario.plant)[0].entries_of("gravity")
        self._kept = np.r_[~(is_gravity & self.falls_freely), True]
        if reduction.is_linear and not self.falls_freely:
            self._require_pose_invariant()

    @property
    def _gains_momentum(self) -> bool:
        return bool(self._reduction.momenta) and not (self.falls_freely or self._reduction.kind == "purely mechanical")

    @property
    def is_reciprocal(self) -> bool:
        return super().is_reciprocal and self.is_smooth and not (self._gains_momentum or self.trailing)

    def arguments(self, names: Sequence[str]) -> list[float]:
        if names and not self._reduction.is_linear:
            raise InputError(f"free: under dry friction only omega can be free; vary '{names[0]}' with a sweep")
        return [argument_value(self.scenario, name) for name in names]

    def centre_on(self, names: Sequence[str], values: Array) -> None:
        self._parameter_map = ParameterMap(self.scenario, names, values)
        self.scenario = self._parameter_map.scenario
        joints = [self.scenario.robot.moving[column] for column in self.columns]
        self.limits = np.array([(joint.lower, joint.upper, joint.speed, joint.effort) for joint in joints], dtype=float)
        if names:
            self._reduction = reduce(self.scenario)

    def parameters(self, values: Array) -> tuple[Array, Array]:
        outputs, derivatives = self._parameter_map(values)
        return outputs * self._kept, derivatives * self._kept

    def nodes(self, with_torques: bool, with_metric: bool) -> NodeEquations:
        reduction = self._reduction
        if not reduction.is_linear:
            return self._under_dry_friction(with_torques)
        has_limits = any(np.isfinite([joint.lower, joint.upper]).any() for joint in self.trailing)
        needs_trailing = has_limits or with_torques or with_metric or reduction.momenta or trails_connection(reduction)
        _, _, inertial, reduced = symbols_of(reduction)
        return symbolic_nodes(
            inertial,
            reduced,
            starting_pose(self.scenario),
            with_momentum=self._gains_momentum,
            with_torques=with_torques,
            trailing=starting_shape(reduction)[len(reduction.joints) :] if needs_trailing else np.zeros(0),
            argument_count=len(self._parameter_map.centre),
        )

    def _under_dry_friction(self, with_torques: bool) -> NodeEquations:
        """The gait is found for the true motion and the true power, and not for the linear fit to them."""
        reduction = self._reduction
        friction = dry_friction_of(reduction)
        assert friction is not None
        if with_torques and variables_of(reduction).in_modes:
            raise TheoryError(
                f"{self.name}: under dry friction the joints' efforts are not known in modes; remove controller.modes, "
                'or use no effort, effort limit or "speed"'
            )

        def outputs(shapes: Array, speeds: Array) -> Array:
            shapes, speeds = np.broadcast_arrays(shapes, speeds)
            shape_rows, speed_rows = (part.reshape(-1, part.shape[-1]) for part in (shapes, speeds))
            balance = friction.solve(shape_rows, speed_rows)
            columns = [balance.velocity[:, : self.group.dimension], balance.power, reduction.regularity(shape_rows)]
            if with_torques:
                columns.append(balance.efforts)
            return np.column_stack(columns).reshape(*shapes.shape[:-1], -1)

        return numeric_nodes(outputs, self.scales, np.tile([-np.inf, np.inf], (len(self.scales), 1)))

    def _require_pose_invariant(self) -> None:
        """Raise `TheoryError` if the forces, in body axes, depend on where the robot is or which way it faces."""
        model, values, inertial, _ = symbols_of(self._reduction)
        motion = ca.vertcat(inertial.speed, inertial.momentum)
        force = ca.Function("force", [inertial.pose, inertial.coordinates, motion, model.parameters], [inertial.force])
        shape = 0.3 + np.arange(inertial.coordinates.numel()) / 7
        turned = np.r_[1, 2, 0, 1, from_rpy((0.4, 0.7, 1)).ravel()]
        here, elsewhere = (
            force(pose, shape, 0, values).full()[:, 0] for pose in (starting_pose(self.scenario), turned)
        )
        plant = self.scenario.plant
        scales = coordinate_scales(plant)
        weight = plant.robot.mass * np.linalg.norm(plant.gravity)
        to_work = np.r_[scales[list(self.group.entries)], variables_of(self._reduction).scales(self.scenario)]
        to_work = to_work[: len(here)]
        if np.abs((here - elsewhere) * to_work).max() > 1e-12 * (weight * scales[0] + np.abs(here * to_work).max()):
            causes = "a load, a slope or a wind" if self.group is SE2 else "gravity, buoyancy, a load or a wind"
            remedy = "" if self.group is SE2 else ", as with world.gravity = [0, 0, 0]"
            raise TheoryError(
                f"{self.name}: {causes} makes the motion depend on the heading; remove it to optimise{remedy}"
            )


def to_wheel_axes(scenario: Scenario) -> Array:
    """Return the matrix that takes (x, y, θ) in the root's planar frame to axes along and across its rolling wheels."""
    axles = fixed_axles(scenario.plant, scenario.start.positions)
    cosine, sine = rolling_direction(axles, level_rotation(scenario.plant))
    return np.array([[cosine, sine, 0.0], [-sine, cosine, 0.0], [0.0, 0.0, 1.0]])


class SuppliedSystem(GaitSystem):
    """A `Connection`. Its lengths and its cost may be in any units, so the search measures them by a starting gait."""

    def __init__(self, model: Connection, path: Array) -> None:
        self._model = model
        self.name = model.name
        self.group = group = GROUPS[model.group]
        count = len(model.joints)
        self.to_joints = np.eye(count)
        self.limits = np.column_stack([model.limits, np.full((count, 2), np.inf)])
        self.to_wheel_axes = np.eye(group.dimension)
        widths = np.diff(model.limits)[:, 0]
        self.scales = np.where(np.isfinite(widths), widths / 4, np.minimum(np.ptp(path, axis=0).max() or 1.0, 1.0))
        shapes = path[:: len(path) // 16].clip(*model.limits.T)
        self.length = float(np.abs(model.connection(shapes)[:, group.linear] * self.scales).max(initial=0)) or 1.0
        """The unit of the search's displacements."""
        self.cost = float(np.sqrt((np.diagonal(model.metric(shapes), axis1=1, axis2=2) * self.scales**2).max()))
        """The unit of its path lengths."""

    def nodes(self, with_torques: bool, with_metric: bool) -> NodeEquations:
        model = self._model
        units = np.ones(self.group.dimension)
        units[self.group.linear] = self.length

        def outputs(shapes: Array, speeds: Array) -> Array:
            twists = model.velocity(shapes, speeds) / units
            ones = np.ones_like(twists[..., :1])
            cost = (speeds * rotate(model.metric(shapes), speeds)).sum(axis=-1, keepdims=True) if with_metric else 0
            return np.concatenate([twists, np.sqrt(cost) / self.cost * ones, ones], axis=-1)

        return numeric_nodes(outputs, self.scales, model.limits)
