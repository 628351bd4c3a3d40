"""The inertia of a `Body`'s links, and the generalised forces that act on them.

Twists, wrenches and inertias are taken at the world's origin, where those of all the links that an axis moves add up.
What takes a few operations for each link is compiled. The products of every axis with every other are left to NumPy.
"""

from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import casadi as ca
import numpy as np

from linkwright.controllers.wholebody.body import ANGULAR, JOINTS, LINEAR, ROOT, Body, sums_by_axis
from linkwright.core.arrays import Array, Vector
from linkwright.core.casadi_functions import Buffered, compile_function


class LinkMotions:
    """The inertia and momentum of a body's links. Call `update` whenever the body may have moved.

    An axis is one of the root's six degrees of freedom or a moving joint. Without mimic joints, those are ν's entries.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        robot = body.robot
        axis_count = len(body._dense_axis_speeds)
        self._has_mimic_joints = axis_count != body.size
        children = [robot.link_index(joint.child) for joint in robot.moving]
        self._carries = np.zeros((axis_count, axis_count))
        """1 where the axis of the row carries that of the column, and ½ where each carries the other."""
        self._carries[:, JOINTS] = body._moved_by[children].T
        self._carries[ROOT, ROOT] = 1.0
        self._carries[self._carries * self._carries.T > 0] = 0.5

        if body not in _FUNCTIONS:
            _FUNCTIONS[body] = _compile_inertias(body), _compile_momentum(body)
        inertias, momentum = _FUNCTIONS[body]
        self._inertias = Buffered(inertias, [body._configuration, body._unit_twists.ravel()])
        self._pose, axis_momenta, self._mass_moments = self._inertias.outputs
        self._twists = self._pose[: 6 * axis_count].reshape(-1, 6)
        self._axis_momenta = axis_momenta.reshape(-1, 6)
        self._momentum = Buffered(momentum, [self._pose])
        self._velocity, self._earlier_pose, _ = self._momentum.inputs
        self._loaded_links: list[int] | None = None
        """The links that `_moment_rates` is bound to."""
        self._configuration = b""

    def update(self) -> None:
        """Take the body's present pose, if it has moved, and keep the one before it."""
        configuration = self._body._configuration.tobytes()
        if configuration == self._configuration:
            return
        self._earlier_pose[:] = self._pose
        self._inertias.run()
        if not self._configuration:
            self._earlier_pose[:] = self._pose
        self._configuration = configuration

    def mass_matrix(self) -> Array:
        """Return the map from ν to the generalised momentum, by the composite rigid-body algorithm."""
        carried = self._twists.dot(self._axis_momenta.T)
        carried *= self._carries
        return self._along_velocity(carried + carried.T)

    def earlier_momentum(self, velocity: Array) -> Array:
        """Return, along the present ν, the momenta that the links had about their centres in the pose before this."""
        self._velocity[:] = velocity
        self._momentum.run()
        return self._momentum.outputs[0].copy()

    def force_rates(self, gravity: Vector, links: list[int], points: list[Array], wrenches: Array) -> Array:
        """Return the map from ν to the rate of the generalised force of the weight and of other constant wrenches.

        Each row of `wrenches` is a force and a moment in world axes. They act on `links` at the world `points`, and
        must balance the weight.
        """
        if links != self._loaded_links:
            function = _compile_moment_rates(len(self._twists), len(links))
            moved_by = self._body._moved_by[links].ravel()
            self._moment_rates = Buffered(function, [moved_by, self._twists.ravel(), self._mass_moments])
            self._loaded_links = links.copy()
        moment_rates = self._moment_rates
        gravity_input, points_input, wrenches_input = moment_rates.inputs[:3]
        gravity_input[:] = gravity
        np.concatenate(points, out=points_input)
        wrenches_input[:] = wrenches.ravel()
        moment_rates.run()
        angular = self._twists[:, ANGULAR]
        turning, being_turned = (angular.dot(output.reshape(3, -1)) for output in moment_rates.outputs)
        rates = turning * self._carries + (being_turned * self._carries).T
        rates[ROOT] = turning[ROOT]  # in balance, turning the root's own axes changes nothing
        return self._along_velocity(rates)

    def _along_velocity(self, matrix: Array) -> Array:
        """Convert a matrix that has a row and a column for each axis to one that has them for each entry of ν."""
        if not self._has_mimic_joints:
            return matrix
        axis_speeds = self._body._dense_axis_speeds
        return axis_speeds.T.dot(matrix).dot(axis_speeds)


_FUNCTIONS: WeakKeyDictionary[Body, tuple[ca.Function, ca.Function]] = WeakKeyDictionary()
"""Each body's functions for the inertias and the momentum, so that a new term need not build them again."""


class _Pose(NamedTuple):
    """What the links' momenta depend on, besides the velocity. There is a column for each axis or link."""

    twists: ca.SX
    """The twist of each axis at unit speed."""
    centres: ca.SX
    inertias: ca.SX
    """Each link's rotational inertia about its centre, in world axes, as `_UPPER_TRIANGLE` lists it."""

    @classmethod
    def symbols(cls, body: Body) -> "_Pose":
        link_count, axis_count = body._moved_by.shape
        twists = ca.SX.sym("twists", 6, axis_count)
        return cls(twists, ca.SX.sym("centres", 3, link_count), ca.SX.sym("inertias", 6, link_count))


_UPPER_TRIANGLE = [0, 3, 6, 4, 7, 8]  # the entries xx, xy, xz, yy, yz and zz of a 3 × 3 matrix
_SYMMETRIC_COLUMNS = [0, 1, 2], [1, 3, 4], [2, 4, 5]  # that matrix's columns, among those six


def _compile_inertias(body: Body) -> ca.Function:
    """Compile a function of the body's configuration and unit twists.

    It returns the packed `_Pose`, the momentum that each axis gives at unit speed to all that it moves, and the mass
    and its first moment that each axis moves.
    """
    tree = body._tree
    link_centres, link_inertias = [], []
    for name in body.robot.link_names:
        frame = tree.bodies[name]
        link_centres.append(frame.point(tree.value["com", name]))
        link_inertias.append((frame.rotation @ tree.value["inertia", name] @ frame.rotation.T)[_UPPER_TRIANGLE])
    unit_twists = ca.SX.sym("unit_twists", len(body._dense_axis_speeds), 6)
    twists, centres, inertias = pose = _Pose(unit_twists.T, ca.horzcat(*link_centres), ca.horzcat(*link_inertias))

    masses = _link_masses(body)
    moments = _scaled(centres, masses)
    x, y, z = ca.vertsplit(centres)
    mx, my, mz = ca.vertsplit(moments)
    parallel_axes = ca.vertcat(my * y + mz * z, -mx * y, -mx * z, mx * x + mz * z, -my * z, mx * x + my * y)
    sums = _columns_by_axis(body, ca.vertcat(masses, moments, inertias + parallel_axes))
    mass, moment, inertia = ca.vertsplit(sums, [0, 1, 4, 10])
    linear, angular = twists[LINEAR, :], twists[ANGULAR, :]
    axis_momenta = ca.vertcat(
        _scaled(linear, mass) + _cross(angular, moment), _cross(moment, linear) + _symmetric_times(inertia, angular)
    )
    configuration = ca.vertcat(tree.xyz, ca.vec(tree.rotation.T), tree.shape)
    outputs = [ca.veccat(*pose), axis_momenta, ca.vertcat(mass, moment)]
    return compile_function("inertias", [configuration, unit_twists], outputs)


def _compile_momentum(body: Body) -> ca.Function:
    """Compile `LinkMotions.earlier_momentum` as a function of ν, the earlier packed `_Pose` and the present one."""
    robot = body.robot
    velocity = ca.SX.sym("velocity", body.size)
    before, now = _Pose.symbols(body), _Pose.symbols(body)
    axis_twists = _scaled(before.twists, (body._axis_speeds @ velocity).T)
    joint_twists = dict(zip(robot.joint_names, ca.horzsplit(axis_twists[:, JOINTS]), strict=True))
    link_twists = {robot.link_names[0]: ca.sum2(axis_twists[:, ROOT])}
    for joint in robot.joints:
        link_twists[joint.child] = link_twists[joint.parent] + joint_twists.get(joint.name, 0)
    linear, angular = ca.vertsplit(ca.horzcat(*(link_twists[name] for name in robot.link_names)), 3)

    linear_momenta = _scaled(linear + _cross(angular, before.centres), _link_masses(body))
    angular_momenta = _symmetric_times(before.inertias, angular) + _cross(now.centres, linear_momenta)
    along_axes = ca.sum1(now.twists * _columns_by_axis(body, ca.vertcat(linear_momenta, angular_momenta)))
    inputs = [velocity, ca.veccat(*before), ca.veccat(*now)]
    return ca.Function("momentum", inputs, [ca.densify(along_axes @ body._axis_speeds)])


@lru_cache(maxsize=32)
def _compile_moment_rates(axis_count: int, force_count: int) -> ca.Function:
    """Compile the rate Σ (v + ω × p) × f at which each axis changes the moment of the forces that it moves.

    The function takes gravity; the other wrenches' points, those wrenches, and the axes that move them; the axes'
    twists; and the mass and its first moment that each axis moves. Its second result adds Σ ω × m for the wrenches'
    moments m. Along the direction of an axis that carries this one, that is the rate of this one's generalised force.
    """
    gravity = ca.SX.sym("gravity", 3)
    moved_by = ca.SX.sym("moved_by", axis_count, force_count)
    points = ca.SX.sym("points", 3, force_count)
    wrenches = ca.SX.sym("wrenches", 6, force_count)
    forces, couples = ca.vertsplit(wrenches, 3)
    twists = ca.SX.sym("twists", 6, axis_count)
    mass_moments = ca.SX.sym("mass_moments", 4, axis_count)
    linear, angular = ca.vertsplit(twists, 3)
    mass, moment = ca.vertsplit(mass_moments, [0, 1, 4])
    rates = _cross(_scaled(linear, mass) + _cross(angular, moment), ca.repmat(gravity, 1, axis_count))
    for is_moved, point, force in zip(*map(ca.horzsplit, (moved_by, points, forces)), strict=True):
        rates += _scaled(ca.skew(-force) @ (linear + ca.skew(-point) @ angular), is_moved.T)
    with_couples = rates + _cross(angular, couples @ moved_by.T)
    inputs = [gravity, points, wrenches, moved_by, twists, mass_moments]
    return compile_function("moment_rates", inputs, [rates.T, with_couples.T])


def _link_masses(body: Body) -> ca.SX:
    return ca.SX([link.mass for link in body.robot.links]).T


def _columns_by_axis(body: Body, columns: ca.SX) -> ca.SX:
    """Given a column for each link, return for each axis the sum over the links that it moves."""
    return ca.horzcat(*sums_by_axis(body.robot, ca.horzsplit(columns)))


def _scaled(columns: ca.SX, factors: ca.SX) -> ca.SX:
    """Multiply each column by its entry of the row `factors`."""
    return columns * ca.repmat(factors, columns.size1(), 1)


def _cross(first: ca.SX, second: ca.SX) -> ca.SX:
    """Return the cross product of each pair of columns."""
    return ca.cross(first, second, 1)


def _symmetric_times(matrices: ca.SX, vectors: ca.SX) -> ca.SX:
    """Multiply each column of `vectors` by the symmetric matrix whose upper triangle is that column of `matrices`."""
    x, y, z = (_scaled(matrices[entries, :], vectors[axis, :]) for axis, entries in enumerate(_SYMMETRIC_COLUMNS))
    return x + y + z
