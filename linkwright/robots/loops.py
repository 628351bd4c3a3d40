"""Closing a robot's kinematic loops numerically. Both solvers start from the pose found here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate
from linkwright.elements import Loop
from linkwright.robots.description import Robot
from linkwright.robots.inertia import unit_motions
from linkwright.robots.kinematics import frames_at_zero
from linkwright.robots.scale import joint_scales

CLOSED = 1e-12
"""The gap, in metres and radians, at which a loop counts as closed."""
ROUNDING = 3e-3
"""The largest gap or singular value of the loop equations that is put down to a file's rounded numbers."""

_ITERATIONS = 200
_JOINT_ROWS = slice(6, None)  # the velocities of `unit_motions` begin with the root's six rows


def with_both_axes(robot: Robot) -> Robot:
    """Give each hinge that lacks it a `to_axis`: the one that is parallel to `axis` when all joints are at zero."""

    def complete(tag: Loop) -> Loop:
        frames = frames_at_zero(robot)
        to_axis = frames[tag.to_link].rotation.T @ frames[tag.link].rotation @ np.array(tag.axis)
        return tag.model_copy(update={"to_axis": tuple(to_axis.round(15).tolist())})

    tags = (complete(tag) if isinstance(tag, Loop) and tag.axis and not tag.to_axis else tag for tag in robot.tags)
    return replace(robot, tags=tuple(tags))


def loop_scale(robot: Robot) -> float:
    """Return a length typical of the robot, which puts gaps in angle and in position on one scale."""
    offsets = [joint.xyz for joint in robot.joints] + [np.array(loop.xyz) for loop in robot.tagged(Loop)]
    return max(float(np.linalg.norm(offset)) for offset in offsets) or 1.0


def gaps(robot: Robot, frames: list[Frame]) -> Array:
    """Return the distance between the two ends of each loop, along the last axis."""
    ends = [
        frames[robot.link_index(loop.link)].point(loop.xyz) - frames[robot.link_index(loop.to_link)].point(loop.to_xyz)
        for loop in robot.tagged(Loop)
    ]
    return np.linalg.norm(np.stack(ends, axis=-1), axis=-2)


class LoopClosure:
    """The loop-closure equations, as functions of the shape: the positions of the independent joints.

    Lengths are measured in units of the robot's size, so that they can be compared with angles.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.loops = robot.tagged(Loop)
        self.size = loop_scale(robot)
        self.units = joint_scales(robot, self.size)[robot.independent_indices]
        """The unit of each joint's position: the robot's size if it is prismatic, and otherwise one radian."""

    def motions(self, shape: Array) -> list[Frame]:
        """Return the `unit_motions` of the robot at a shape."""
        gearing, offset = self.robot.gearing
        return unit_motions(self.robot, gearing @ shape + offset)

    def __call__(self, shape: Array) -> tuple[Array, Array]:
        """Return the residuals, and their Jacobian with respect to shape / units.

        Each loop has six residuals: the difference between its two ends in position, and then in hinge axis.
        """
        frames = self.motions(shape)
        differences = []
        for loop in self.loops:
            near_end = self._loop_end(frames[self.robot.link_index(loop.link)], loop.xyz, loop.axis)
            far_end = self._loop_end(frames[self.robot.link_index(loop.to_link)], loop.to_xyz, loop.to_axis)
            differences.append(near_end - far_end)
        table = np.hstack(differences).T
        residuals, jacobian = table[:, 0], table[:, 1:]
        return residuals, jacobian * self.units

    def _loop_end(self, frame: Frame, xyz: Sequence[float], axis: Sequence[float] | None) -> Array:
        """Return the position and axis of one end of a loop as a row, above one row of derivatives for each joint."""
        point = frame.point(xyz)
        direction = rotate(frame.rotation, axis or (0, 0, 0))
        position_rows = np.vstack([point, frame.velocity_at(point)[_JOINT_ROWS]]) / self.size
        direction_rows = np.vstack([direction, cross(frame.angular_velocity, direction)[_JOINT_ROWS]])
        return np.hstack([position_rows, direction_rows])

    def approach(self, guess: Array, free: Array) -> tuple[Array, float]:
        """Return the nearest closed shape along the columns of `free`, by Levenberg–Marquardt, and its residual's norm.

        Damping by the squared residual keeps every step short, so the guess's branch is kept, and it still converges
        quadratically where the equations are redundant.
        """
        shape = guess.copy()
        best_shape, best_error = guess, np.inf
        for _ in range(_ITERATIONS):
            residual, jacobian = self(shape)
            error = float(np.linalg.norm(residual))
            if error < best_error:
                best_shape, best_error = shape.copy(), error
            elif error < CLOSED:
                break
            if error < 1e-15 or not free.size:
                break
            left, values, right = np.linalg.svd(jacobian @ free, full_matrices=False)
            shape -= self.units * (free @ right.T @ (values * (residual @ left) / (values**2 + error**2 + 1e-20)))
        return best_shape, best_error

    def close(self, guess: Array, held: Sequence[int]) -> Array:
        """Return the closed shape near `guess` in which the joints with the indices `held` have not moved."""
        free = np.delete(np.eye(len(guess)), list(held), axis=1)
        shape, error = self.approach(guess, free)
        if error > CLOSED:  # links in a line are a saddle of the gap, from which no direction is better than another
            nudge = 0.1 * self.units * (free @ np.random.default_rng(0).normal(size=free.shape[1]))
            nudged_shape, nudged_error = self.approach(shape + nudge, free)
            if nudged_error < error:
                shape, error = nudged_shape, nudged_error
        if error * max(self.size, 1.0) > CLOSED * max(1.0, self.size / 10):
            raise InputError(self._describe_gap(shape, held))
        return shape

    def _describe_gap(self, shape: Array, held: Sequence[int]) -> str:
        """Return the message for the loop that is furthest from closing."""
        residuals, _ = self(shape)
        residuals = residuals.reshape(-1, 2, 3)
        worst = int((residuals**2).sum(axis=(1, 2)).argmax())
        loop = self.loops[worst]
        gap, misalignment = np.linalg.norm(residuals[worst], axis=1)
        message = f"the loop from '{loop.link}' to '{loop.to_link}' cannot close: a gap of {gap * self.size:.3g} m"
        if misalignment > 1e-9:
            message += f" and {misalignment:.3g} rad"
        message += " remains"
        names = ", ".join(f"'{self.robot.independent[index]}'" for index in held)
        if names:
            message += f" with {names} held"
        message += "; check the lengths and axes, or start nearer a closed pose"
        if max(gap, misalignment) < ROUNDING:
            message += "; so small a gap may come from rounded numbers, which need more digits or close_loops = true"
        return message

    def speeds(self, shape: Array, given: Array, held: Sequence[int]) -> Array:
        """Return the speeds `given`, with the least change to the joints not `held` that keeps the loops closed."""
        _, jacobian = self(shape)
        speeds = given / self.units
        others = np.delete(np.arange(len(shape)), list(held))
        speeds[others] -= np.linalg.lstsq(jacobian[:, others], jacobian @ speeds, rcond=1e-9)[0]
        if np.linalg.norm(jacobian @ speeds) > 1e-3 * np.linalg.norm(speeds):
            raise InputError("joint_speeds: these would tear a loop open; give only one for each degree of freedom")
        return speeds * self.units
