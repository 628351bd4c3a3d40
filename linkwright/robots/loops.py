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

CLOSED = 1e-12
"""The gap, in metres and radians, at which a loop counts as closed."""

_ITERATIONS = 200


def with_both_axes(robot: Robot) -> Robot:
    """Give each hinge that lacks it a `to_axis`: the one that is parallel to `axis` when all joints are at zero."""

    def complete(tag: Loop) -> Loop:
        frames = unit_motions(robot, np.zeros(len(robot.moving)))
        near, far = (frames[robot.link_index(link)].rotation for link in (tag.link, tag.to_link))
        return tag.model_copy(update={"to_axis": tuple((far.T @ near @ np.array(tag.axis)).round(15).tolist())})

    tags = (complete(t) if isinstance(t, Loop) and t.axis and not t.to_axis else t for t in robot.tags)
    return replace(robot, tags=tuple(tags))


def size(robot: Robot) -> float:
    """A length typical of the robot, which puts gaps in angle and in position on one scale."""
    offsets = [joint.xyz for joint in robot.joints] + [np.array(loop.xyz) for loop in robot.tagged(Loop)]
    return max(float(np.linalg.norm(offset)) for offset in offsets) or 1.0


def gaps(robot: Robot, frames: list[Frame]) -> Array:
    """The distance between the two ends of each loop, along the last axis."""
    ends = [
        frames[robot.link_index(loop.link)].point(loop.xyz) - frames[robot.link_index(loop.to_link)].point(loop.to_xyz)
        for loop in robot.tagged(Loop)
    ]
    return np.linalg.norm(np.stack(ends, axis=-1), axis=-2)


class Closure:
    """The loop equations, as functions of the independent joints. Lengths count in units of the robot's size."""

    def __init__(self, robot: Robot) -> None:
        self.robot, self.loops, self.size = robot, robot.tagged(Loop), size(robot)
        self.units = np.array([self.size if robot.moving[i].kind == "prismatic" else 1.0 for i in robot.leaders])
        """The change in each joint that counts as 1."""

    def motions(self, shape: Array) -> list[Frame]:
        return unit_motions(self.robot, self.robot.gearing[0] @ shape + self.robot.gearing[1])

    def __call__(self, shape: Array) -> tuple[Array, Array]:
        """Six residuals a loop, and their derivatives by shape / units."""
        frames, rows = self.motions(shape), []
        for loop in self.loops:
            ends = []
            for link, xyz, axis in ((loop.link, loop.xyz, loop.axis), (loop.to_link, loop.to_xyz, loop.to_axis)):
                frame = frames[self.robot.link_index(link)]
                point, direction = frame.point(xyz), rotate(frame.rotation, axis or (0, 0, 0))
                position = np.vstack([point, frame.velocity_at(point)[6:]]) / self.size
                ends.append(np.hstack([position, np.vstack([direction, cross(frame.angular_velocity, direction)[6:]])]))
            rows.append(ends[0] - ends[1])
        table = np.hstack(rows).T
        return table[:, 0], table[:, 1:] * self.units

    def approach(self, guess: Array, free: Array) -> tuple[Array, float]:
        """The nearest closed shape, moving only along the columns of `free`, and the residual left.

        Damping by the squared residual keeps every step short, so the guess's branch is kept, and it still converges
        quadratically where the equations are redundant.
        """
        shape, best = guess.copy(), (guess, np.inf)
        for _ in range(_ITERATIONS):
            residual, jacobian = self(shape)
            if (error := float(np.linalg.norm(residual))) < best[1]:
                best = shape.copy(), error
            elif error < CLOSED:
                break
            if error < 1e-15 or not free.size:
                break
            left, values, right = np.linalg.svd(jacobian @ free, full_matrices=False)
            shape -= self.units * (free @ right.T @ (values * (residual @ left) / (values**2 + error**2 + 1e-20)))
        return best

    def close(self, guess: Array, held: Sequence[int]) -> Array:
        """Assemble the robot around the joints that are `held`."""
        free = np.delete(np.eye(len(guess)), list(held), axis=1)
        shape, error = self.approach(guess, free)
        if error > CLOSED:  # links in a line are a saddle of the gap, from which no direction is better than another
            nudge = 0.1 * self.units * (free @ np.random.default_rng(0).normal(size=free.shape[1]))
            shape, error = min((shape, error), self.approach(shape + nudge, free), key=lambda found: found[1])
        if error * max(self.size, 1.0) > CLOSED * max(1.0, self.size / 10):
            residuals = self(shape)[0].reshape(-1, 2, 3)
            worst = int((residuals**2).sum(axis=(1, 2)).argmax())
            (gap, twist), loop = np.linalg.norm(residuals[worst], axis=1), self.loops[worst]
            names = ", ".join(f"'{self.robot.independent[index]}'" for index in held)
            raise InputError(
                f"the loop from '{loop.link}' to '{loop.to_link}' cannot close: a gap of {gap * self.size:.3g} m"
                + (f" and {twist:.3g} rad" * bool(twist > 1e-9))
                + (f" remains with {names} held" if names else " remains")
                + "; check the lengths and axes, or start nearer a closed pose"
            )
        return shape

    def speeds(self, shape: Array, given: Array, held: Sequence[int]) -> Array:
        """The least speeds of the other joints that keep the loops closed."""
        jacobian, speeds = self(shape)[1], given / self.units
        others = np.delete(np.arange(len(shape)), list(held))
        speeds[others] -= np.linalg.lstsq(jacobian[:, others], jacobian @ speeds, rcond=1e-9)[0]
        if np.linalg.norm(jacobian @ speeds) > 1e-3 * np.linalg.norm(speeds):
            raise InputError("joint_speeds: these would tear a loop open; give only one for each degree of freedom")
        return speeds * self.units
