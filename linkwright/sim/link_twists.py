"""How the twists of a robot's links, and their rates, depend on its generalised velocity and acceleration.

A twist is a velocity followed by an angular velocity, in the link's own axes. The coordinates are those of
`coordinates.py`. All joints are worked out together, which is quick enough for every step of the engine.
"""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import hat
from linkwright.robots.description import Robot


def twist_transform(xyz: Array | tuple[float, ...], rotation: Array) -> Array:
    """The 6 × 6 matrix from a frame's twist to that of another, which is fixed in it at `xyz` and with `rotation`."""
    return np.block([[rotation.T, -rotation.T @ hat(xyz)], [np.zeros((3, 3)), rotation.T]])


def _bracket(twist: Array) -> Array:
    return np.block([[hat(twist[3:]), hat(twist[:3])], [np.zeros((3, 3)), hat(twist[3:])]])


_BRACKETS = np.array([_bracket(unit).ravel() for unit in np.eye(6)])


def brackets(twists: Array) -> Array:
    """For each row of `twists`, the 6 × 6 matrix that takes its Lie bracket with another twist."""
    return (twists @ _BRACKETS).reshape(-1, 6, 6)


class LinkTwists(NamedTuple):
    """With a row for each link. The rate of a twist is its Jacobian times the acceleration, plus its drift."""

    jacobians: Array
    twists: Array
    drifts: Array


class TwistRecursion:
    """Passes twists from a robot's root to its leaves."""

    def __init__(self, robot: Robot) -> None:
        count = len(robot.joints)
        self._parents = [robot.link_index(joint.parent) for joint in robot.joints]
        self._columns = np.zeros((count, len(robot.moving)))
        """The matrix from the positions of the moving joints to those of all joints."""
        self._is_sliding = np.array([joint.kind == "prismatic" for joint in robot.joints])
        self._screws = np.zeros((count, 6))
        for row, joint in enumerate(robot.joints):
            if joint.kind != "fixed":
                self._columns[row, robot.joint_index(joint.name)] = 1.0
                self._screws[row, slice(0, 3) if joint.kind == "prismatic" else slice(3, 6)] = joint.axis
        self._rates = np.hstack([np.zeros((count, 6)), self._columns @ robot.gearing[0]])
        """Each joint's speed for a unit speed of each coordinate."""
        self._own_jacobians = np.concatenate(
            [np.eye(6, 6 + len(robot.independent))[None], self._screws[:, :, None] * self._rates[:, None]]
        )
        # A joint's transform is exp(−q·bracket) times that at rest, which Rodrigues' formula gives in three terms.
        self._at_rest = np.reshape([twist_transform(joint.xyz, joint.rotation) for joint in robot.joints], (-1, 6, 6))
        self._first = -brackets(self._screws) @ self._at_rest
        self._second = -brackets(self._screws) @ self._first

    def __call__(self, positions: Array, velocity: Array, root_drift: Array) -> LinkTwists:
        """At the `positions` of the moving joints and a generalised `velocity`, given the drift of the root's twist."""
        moved = self._columns @ positions
        sines, versines = np.where(self._is_sliding, moved, np.sin(moved)), 1 - np.cos(moved)
        transforms = self._at_rest + sines[:, None, None] * self._first + versines[:, None, None] * self._second
        jacobians = self._own_jacobians.copy()
        for row, parent in enumerate(self._parents):
            jacobians[row + 1] += transforms[row] @ jacobians[parent]
        twists = jacobians @ velocity
        relative = self._screws * (self._rates @ velocity)[:, None]
        drifts = np.concatenate([root_drift[None], (brackets(twists[1:]) @ relative[..., None])[..., 0]])
        for row, parent in enumerate(self._parents):
            drifts[row + 1] += transforms[row] @ drifts[parent]
        return LinkTwists(jacobians, twists, drifts)
