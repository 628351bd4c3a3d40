"""A robot's configuration, with every pose and Jacobian that its controller needs from one compiled call.

The velocity is ν = (V, θ̇): the root's twist (v, ω) in its own axes, then the speeds of the independent joints.
"""

from functools import cached_property
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array, Vector, finite_vector
from linkwright.core.casadi_functions import Buffered, compile_function
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.elements import AddedMass, Buoyancy, Loop
from linkwright.mechanics.parameters import Parameters
from linkwright.mechanics.tree import Tree, add_tree_parameters
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState, carrying_joints, require_some_mass

ROOT_DOFS = 6
ROOT = slice(None, ROOT_DOFS)
"""The root's twist V within ν."""
JOINTS = slice(ROOT_DOFS, None)
"""The joint speeds θ̇ within ν."""

LINEAR = slice(0, 3)
"""The linear velocity v within a twist."""
ANGULAR = slice(3, 6)
"""The angular velocity ω within a twist."""

POSE_SIZE = 12
"""A packed pose is a position followed by the rows of a rotation matrix."""
POSITION = slice(0, 3)
ROTATION = slice(3, POSE_SIZE)

# A cross product is three differences of six products. Written with these matrices, it takes the fewest NumPy calls.
_FIRST_FACTORS = np.eye(3).take([1, 2, 0, 2, 0, 1], axis=1)
_SECOND_FACTORS = np.eye(3).take([2, 0, 1, 1, 2, 0], axis=1)
_DIFFERENCES = np.vstack([np.eye(3), -np.eye(3)])


class LinkPoint:
    """A point fixed in a link, with its pose and Jacobian in world axes. `Body.point` returns one.

    The body overwrites these arrays in place whenever it moves, so copy any value that must last.
    """

    xyz: Array
    """The point's world position in m, of shape (3,)."""
    rotation: Array
    """The rotation matrix from the link's axes to the world's, of shape (3, 3)."""
    jacobian: Array
    """The map from ν to the point's velocity (rows 0 to 2) and the link's angular velocity (rows 3 to 5).

    Both are in world axes. The shape is (6, `body.size`).
    """
    packed: Array
    """The flat buffer that `xyz`, `rotation` and `jacobian` are views of, in that order."""

    def __init__(self, size: int) -> None:
        self.packed = np.zeros(POSE_SIZE + 6 * size)
        self.xyz = self.packed[POSITION]
        self.rotation = self.packed[ROTATION].reshape(3, 3)
        self.jacobian = self.packed[POSE_SIZE:].reshape(6, size)


class _MotionAxes(NamedTuple):
    """The axes of the root's six degrees of freedom and then of the moving joints, in world coordinates."""

    origins: list[ca.SX]
    directions: list[ca.SX]
    prismatic: list[bool]


class Body:
    """A kinematic model of a robot in one configuration, which `solve` plans for and `advance` moves.

    Its velocity is ν = (V, θ̇): the root link's twist (v, ω) in its own axes, in m/s and rad/s, followed by the speeds
    of the joints in `robot.independent`. The array attributes are overwritten in place whenever the body moves, so
    copy any value that must last, and use `place` or `advance` to change them.

    Args:
        robot: The robot, such as `scenario.robot`.
        posture: The configuration to start in, such as `scenario.start`. Its velocities are ignored.

    Raises:
        InputError: The robot has closed loops, or no mass.
    """

    robot: Robot
    """The robot's description."""
    size: int
    """The length of ν: 6 plus the number of independent joints."""
    xyz: Array
    """The root link's world position in m, of shape (3,)."""
    rotation: Array
    """The rotation matrix from the root link's axes to the world's, of shape (3, 3)."""
    joints: Array
    """The positions of the joints in `robot.independent`, in rad or m, of shape (size − 6,)."""
    velocity: Array
    """The velocity ν of the last `advance`, of shape (size,). It is zero after `place`."""
    centre: Array
    """The world position of the centre of mass in m, of shape (3,)."""
    centre_jacobian: Array
    """The map from ν to the velocity of the centre of mass in world axes, of shape (3, size)."""
    _solver_memory: object
    """What `solve` keeps from one step to the next. `place` drops it, so that a motion can be repeated bit for bit."""

    def __init__(self, robot: Robot, posture: RobotState) -> None:
        if robot.tagged(Loop):
            raise InputError(f"robot '{robot.name}' has closed loops, and whole-body control needs a tree")
        require_some_mass(robot)
        self.robot = robot
        self.size = ROOT_DOFS + len(robot.independent)
        parameters = Parameters()
        add_tree_parameters(parameters, robot)
        self._tree = Tree(robot, parameters.constants())
        gearing, _ = robot.gearing
        self._axis_speeds = ca.diagcat(ca.DM.eye(ROOT_DOFS), ca.sparsify(ca.DM(gearing)))
        """The map from ν to the speed of each motion axis: the root's six, then all the moving joints."""
        self._dense_axis_speeds = np.ascontiguousarray(self._axis_speeds.full())
        self._mass = robot.mass
        self._moved_by = np.hstack([np.ones((len(robot.links), ROOT_DOFS)), carrying_joints(robot)])
        """One row for each link, with 1 for the motion axes that move it and 0 for the others."""
        self._points: dict[tuple[str, tuple[float, ...]], LinkPoint] = {}

        configuration = self._configuration = np.zeros(POSE_SIZE + len(robot.independent))
        self.xyz = configuration[POSITION]
        self.rotation = configuration[ROTATION].reshape(3, 3)
        self.joints = configuration[POSE_SIZE:]
        self.velocity = np.zeros(self.size)
        self.centre = np.zeros(3)
        self.centre_jacobian = np.zeros((3, self.size))
        self._unit_twists = np.zeros((6, ROOT_DOFS + len(robot.moving)))
        """The twist of each motion axis at unit speed, taken at the world's origin."""
        self._outputs = [configuration, self.centre, self.centre_jacobian.ravel(), self._unit_twists.ravel()]
        self._compile()
        self.place(posture)

    def place(self, posture: RobotState) -> None:
        """Put the body in a configuration, and update every pose and Jacobian.

        Args:
            posture: The root's pose and the joint positions, such as `scenario.start` or a controller's
                `state.posture`. Its velocities are ignored.
        """
        self._solver_memory = None
        root = posture.root
        configuration, _ = self._kinematics.inputs
        configuration[:] = np.concatenate(
            [root.xyz, root.rotation.ravel(), posture.positions[self.robot.independent_indices]]
        )
        self.advance(0.0, 0.0)

    def advance(self, velocity: ArrayLike, period: float) -> None:
        """Move the body by one step, and update every pose and Jacobian.

        Args:
            velocity: The velocity ν, of shape (size,), such as the `velocity` of the step that `solve` returned.
            period: How long to move for, in s.
        """
        kinematics = self._kinematics
        configuration, displacement = kinematics.inputs
        self.velocity[:] = velocity
        np.multiply(self.velocity, period, out=displacement)
        kinematics.run()
        configuration[:] = kinematics.outputs[0]

    @property
    def posture(self) -> RobotState:
        """A copy of the present configuration, with the positions of all moving joints and zero velocities."""
        gearing, offset = self.robot.gearing
        root = Frame(self.xyz.copy(), self.rotation.copy(), np.zeros(3), np.zeros(3))
        return RobotState(root, gearing.dot(self.joints) + offset, np.zeros(len(offset)))

    def point(self, link: str, xyz: Vector = (0.0, 0.0, 0.0)) -> LinkPoint:
        """Return a point of a link, which the body keeps up to date from then on.

        The first request for a point recompiles the kinematics, which takes some milliseconds. Later requests return
        the same object.

        Args:
            link: The link's name.
            xyz: The point in the link's frame, in m. The default is the link's origin.

        Returns:
            The point's world position, its link's rotation, and its Jacobian.

        Raises:
            InputError: There is no such link, or `xyz` is not three finite numbers.
        """
        key = link, xyz if isinstance(xyz, tuple) else tuple(np.ravel(xyz).tolist())
        if key not in self._points:
            self.robot.link_index(link)  # refuses an unknown name
            finite_vector("xyz", xyz, 3)
            posture, velocity = self.posture, self.velocity.copy()
            self._points[key] = LinkPoint(self.size)
            self._compile()
            self.place(posture)
            self.velocity[:] = velocity
        return self._points[key]

    def directional_jacobian(self, links: NDArray[np.int_] | list[int], points: Array, directions: Array) -> Array:
        """Return the map from ν to the speeds of n points along n directions.

        Unlike `point`, this compiles nothing, so it suits points that change at every step.

        Args:
            links: For each point, the index in `robot.link_names` of the link that it moves with, of shape (n,).
            points: The world positions in m, of shape (n, 3).
            directions: Unit vectors in world axes, of shape (n, 3).

        Returns:
            A matrix of shape (n, size), whose product with ν is in m/s.
        """
        rows = self._speeds_by_axis(points, directions)
        return (rows * self._moved_by.take(links, axis=0)).dot(self._dense_axis_speeds)

    def _speeds_by_axis(self, points: Array, directions: Array) -> Array:
        """Return the speed along each direction that each motion axis would give each point, if it moved the point."""
        moments = (points.dot(_FIRST_FACTORS) * directions.dot(_SECOND_FACTORS)).dot(_DIFFERENCES)
        return np.concatenate([directions, moments], axis=1).dot(self._unit_twists)

    @cached_property
    def _share_a_limb(self) -> NDArray[np.bool_]:
        """For each pair of independent joints, whether there is a link that both move."""
        moves = self._moved_by @ np.abs(self._dense_axis_speeds[:, JOINTS])
        return moves.T @ moves > 0

    def _compile(self) -> None:
        """Compile the function that displaces the configuration and writes every pose and Jacobian at the new one.

        CasADi stores matrices by columns and NumPy by rows, so each matrix is transposed on its way out.
        """
        tree = self._tree
        displacement = ca.SX.sym("displacement", self.size)
        configuration = ca.vertcat(tree.xyz, ca.vec(tree.rotation.T), tree.shape)
        axes = self._motion_axes()

        mass_fractions = np.array([link.mass for link in self.robot.links]) / self.robot.mass
        moments = self._first_moments(mass_fractions)
        centre = moments[0]  # the root carries every link
        centre_jacobian = _moment_jacobian(axes, moments, mass_fractions @ self._moved_by) @ self._axis_speeds
        unit_twists = _point_jacobian(axes, ca.SX(3, 1), np.ones(len(axes.directions)))
        outputs = [configuration, centre, centre_jacobian.T, unit_twists.T]
        for link, xyz in self._points:
            frame = tree.bodies[link]
            position = frame.point(ca.DM(xyz))
            moved_by = self._moved_by[self.robot.link_index(link)]
            jacobian = _point_jacobian(axes, position, moved_by) @ self._axis_speeds
            outputs.append(ca.veccat(position, frame.rotation.T, jacobian.T))

        displaced = [
            tree.xyz + tree.rotation @ displacement[LINEAR],
            tree.rotation @ _rotation_from_vector(displacement[ANGULAR]),
            tree.shape + displacement[JOINTS, 0],
        ]
        outputs = ca.substitute(outputs, [tree.xyz, tree.rotation, tree.shape], displaced)
        buffers = [*self._outputs, *(point.packed for point in self._points.values())]
        self._kinematics = Buffered(compile_function("body", [configuration, displacement], outputs), outputs=buffers)

    def _motion_axes(self) -> _MotionAxes:
        """Return the root's three axes of translation, its three of rotation, and the axes of the moving joints."""
        tree = self._tree
        moving = self.robot.moving
        origins = [tree.xyz] * ROOT_DOFS + [tree.bodies[joint.child].xyz for joint in moving]
        root_axes = ca.horzsplit(tree.rotation)
        joint_axes = [tree.bodies[joint.child].rotation @ tree.value["axis", joint.name] for joint in moving]
        prismatic = [True] * 3 + [False] * 3 + [joint.kind == "prismatic" for joint in moving]
        return _MotionAxes(origins, [*root_axes, *root_axes, *joint_axes], prismatic)

    def _first_moments(self, mass_fractions: Array) -> list[ca.SX]:
        """For each motion axis, sum mass fraction times centre of mass over the links that the axis moves."""
        tree = self._tree
        links = zip(self.robot.link_names, mass_fractions, strict=True)
        moments = [fraction * tree.bodies[name].point(tree.value["com", name]) for name, fraction in links]
        return sums_by_axis(self.robot, moments)


def sums_by_axis(robot: Robot, by_link: list[ca.SX]) -> list[ca.SX]:
    """Given a value for each link, return for each motion axis the sum over the links that it moves."""
    subtree = dict(zip(robot.link_names, by_link, strict=True))
    for joint in reversed(robot.joints):
        subtree[joint.parent] = subtree[joint.parent] + subtree[joint.child]
    return [subtree[robot.link_names[0]]] * ROOT_DOFS + [subtree[joint.child] for joint in robot.moving]


def _moment_jacobian(axes: _MotionAxes, moments: list[ca.SX], masses: Array) -> ca.SX:
    """Return one column for each axis: the rate at which it changes the first moment of the mass that it moves."""
    columns = []
    for moment, mass, origin, direction, prismatic in zip(moments, masses, *axes, strict=True):
        if not mass:
            columns.append(ca.SX(3, 1))
        elif prismatic:
            columns.append(mass * direction)
        else:
            columns.append(ca.cross(direction, moment - mass * origin))
    return ca.horzcat(*columns)


def _point_jacobian(axes: _MotionAxes, position: ca.SX, moved_by: Array) -> ca.SX:
    """Return the map from the speeds of the axes to the twist at a point. `moved_by` is 1 for the axes that move it."""
    linear = _moment_jacobian(axes, [position] * len(axes.directions), moved_by)  # as for a unit mass at the point
    angular = ca.horzcat(*axes.directions) @ ca.sparsify(ca.diag(moved_by * ~np.array(axes.prismatic)))
    return ca.vertcat(linear, angular)


def _rotation_from_vector(rotation_vector: ca.SX) -> ca.SX:
    """Return the rotation matrix by Rodrigues' formula, in a form that stays finite at a zero angle."""
    half_angle = ca.sqrt(ca.sumsqr(rotation_vector) + 1e-100) / 2
    skew = ca.skew(rotation_vector)
    sinc = ca.sin(half_angle) / half_angle
    return ca.SX.eye(3) + sinc * ca.cos(half_angle) * skew + sinc**2 / 2 * skew @ skew


def require_no_fluid(robot: Robot, term: str) -> None:
    """Refuse the tags that change a robot's weight or inertia, since `term` works those out from the links alone."""
    for tag in robot.tags:
        if isinstance(tag, AddedMass | Buoyancy):
            raise InputError(
                f"robot '{robot.name}': {term} does not model the <{tag.tag}> of link '{tag.link}'; remove that tag, "
                "or use `dynamics`, which does"
            )
