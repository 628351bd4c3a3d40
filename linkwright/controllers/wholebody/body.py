"""A robot's configuration, with every pose and Jacobian that its controller needs from one compiled call.

The velocity is ν = (V, θ̇): the root's twist (v, ω) in its own axes, then the speeds of the independent joints.
"""

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array, cross, finite_vector
from linkwright.core.casadi_functions import Buffered, compile_function
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.dynamics.parameters import Parameters
from linkwright.dynamics.tree import Tree, add_tree_parameters
from linkwright.elements import Loop
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState, carrying_joints


class LinkPoint:
    """A point of a link, in world axes. Its body keeps it up to date, so copy what must last."""

    def __init__(self, size: int) -> None:
        self.packed = packed = np.zeros(12 + 6 * size)
        self.xyz, self.rotation = packed[:3], packed[3:12].reshape(3, 3)
        self.jacobian = packed[12:].reshape(6, size)
        """From ν to the point's velocity and the link's angular velocity."""


class Body:
    """`xyz` and `rotation` are the root's pose, and `joints` the positions of the independent joints."""

    def __init__(self, robot: Robot, posture: RobotState) -> None:
        if robot.tagged(Loop):
            raise InputError(f"robot '{robot.name}' has closed loops, and whole-body control needs a tree")
        self.robot, self.size = robot, 6 + len(robot.independent)
        add_tree_parameters(parameters := Parameters(), robot)
        self._tree = Tree(robot, parameters.constants())
        self._spread = ca.diagcat(ca.DM.eye(6), ca.sparsify(ca.DM(robot.gearing[0])))
        self._carried = np.hstack([np.ones((len(robot.links), 6)), carrying_joints(robot)])
        """For each link, 1 for the axes that move it: the root's six, then the moving joints."""
        self._points: dict[tuple[str, tuple[float, ...]], LinkPoint] = {}
        now, self.centre = np.zeros(6 + self.size), np.zeros(3)
        self.xyz, self.rotation, self.joints = now[:3], now[3:12].reshape(3, 3), now[12:]
        self.centre_jacobian, self._twists = np.zeros((3, self.size)), np.zeros((6, 6 + len(robot.moving)))
        self._results = [now, self.centre, self.centre_jacobian.ravel(), self._twists.ravel()]
        self._compile()
        self.place(posture)

    def place(self, posture: RobotState) -> None:
        root = posture.root
        self._call.inputs[0][:] = np.concatenate(
            [root.xyz, root.rotation.ravel(), posture.positions[self.robot.leaders]]
        )
        self.advance(0.0, 0.0)

    def advance(self, velocity: ArrayLike, period: float) -> None:
        """Move at ν for `period` seconds."""
        (state, motion), call = self._call.inputs, self._call
        np.multiply(velocity, period, out=motion)
        call.run()
        state[:] = call.outputs[0]

    @property
    def posture(self) -> RobotState:
        gearing, offset = self.robot.gearing
        root = Frame(self.xyz.copy(), self.rotation.copy(), np.zeros(3), np.zeros(3))
        return RobotState(root, gearing @ self.joints + offset, 0 * offset)

    def point(self, link: str, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> LinkPoint:
        """A point given in a link's frame. The first request for one takes some milliseconds."""
        key = link, xyz if isinstance(xyz, tuple) else tuple(np.ravel(xyz).tolist())
        if key not in self._points:
            self.robot.link_index(link)
            finite_vector("xyz", xyz, 3)
            posture, self._points[key] = self.posture, LinkPoint(self.size)
            self._compile()
            self.place(posture)
        return self._points[key]

    def rates_along(self, links: NDArray[np.int_], places: Array, directions: Array) -> Array:
        """Rows from ν to the speed along each direction of each link's material at each world position."""
        rows = np.concatenate([directions, cross(places, directions)], axis=1) @ self._twists * self._carried[links]
        return np.concatenate([rows[:, :6], rows[:, 6:] @ self.robot.gearing[0]], axis=1)

    def _compile(self) -> None:
        tree, motion = self._tree, ca.SX.sym("motion", self.size)
        state = ca.vertcat(tree.xyz, ca.vec(tree.rotation.T), tree.shape)
        origins, axes, sliding = self._axes()

        def columns(moments: list[ca.SX], shares: Array) -> ca.SX:
            """How each coordinate moves the first moment of the share of a mass that it carries."""
            return ca.horzcat(
                *(
                    ca.SX(3, 1) if not share else share * axis if slides else ca.cross(axis, moment - share * origin)
                    for moment, share, origin, axis, slides in zip(moments, shares, origins, axes, sliding, strict=True)
                )
            )

        def jacobian(place: ca.SX, carried: Array) -> ca.SX:
            spins = ca.horzcat(*axes) @ ca.sparsify(ca.diag(carried * ~np.array(sliding)))
            return ca.vertcat(columns([place] * len(axes), carried), spins)

        shares = np.array([link.mass for link in self.robot.links]) / self.robot.mass
        moments = self._moments(shares)
        outputs = [state, moments[0], (columns(moments, shares @ self._carried) @ self._spread).T]
        outputs.append(jacobian(ca.SX(3, 1), np.ones(len(axes))).T)
        for link, xyz in self._points:
            place, carried = tree.bodies[link].point(ca.DM(xyz)), self._carried[self.robot.link_index(link)]
            outputs.append(ca.veccat(place, tree.bodies[link].rotation.T, (jacobian(place, carried) @ self._spread).T))
        moved = [tree.xyz + tree.rotation @ motion[:3], tree.rotation @ _exp(motion[3:6]), tree.shape + motion[6:, 0]]
        outputs = ca.substitute(outputs, [tree.xyz, tree.rotation, tree.shape], moved)
        kept = [*self._results, *(point.packed for point in self._points.values())]
        self._call = Buffered(compile_function("body", [state, motion], outputs), outputs=kept)

    def _axes(self) -> tuple[list[ca.SX], list[ca.SX], list[bool]]:
        """A point on each axis, its direction, and whether it slides: the root's six, then the moving joints."""
        tree, moving = self._tree, self.robot.moving
        origins = [tree.xyz] * 6 + [tree.bodies[joint.child].xyz for joint in moving]
        axes = 2 * ca.horzsplit(tree.rotation)
        axes += [tree.bodies[joint.child].rotation @ tree.value["axis", joint.name] for joint in moving]
        return origins, axes, [True] * 3 + [False] * 3 + [joint.kind == "prismatic" for joint in moving]

    def _moments(self, shares: Array) -> list[ca.SX]:
        """Σ share·position over the links that each axis carries."""
        tree, robot = self._tree, self.robot
        total = {
            name: share * tree.bodies[name].point(tree.value["com", name])
            for name, share in zip(robot.link_names, shares, strict=True)
        }
        for joint in reversed(robot.joints):
            total[joint.parent] = total[joint.parent] + total[joint.child]
        return [total[robot.link_names[0]]] * 6 + [total[joint.child] for joint in robot.moving]


def _exp(turn: ca.SX) -> ca.SX:
    half, skew = ca.sqrt(ca.sumsqr(turn) + 1e-100) / 2, ca.skew(turn)
    sinc = ca.sin(half) / half
    return ca.SX.eye(3) + sinc * ca.cos(half) * skew + sinc**2 / 2 * skew @ skew
