"""The plane of shapes on which a gait is designed: its axes, its region, and what the joints' limits leave of it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.geometry.plane import plane_through
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.description import position_unit
from linkwright.scenario import Scenario
from linkwright.theory.joint_roles import wheel_joints
from linkwright.theory.reduction import Reduction, variables_of

_ROUNDING = 1e-11  # of a joint's range. Kept clear of each limit, so that a Fourier series cannot round past it.
_CLEARANCE = 0.05  # of a joint's range, or of 1 rad or m, between a limit and the point that handles are pulled toward
_PROJECTIONS = 50


class GaitPlane:
    """The plane that `analyze` draws for a gait, with room to drag the gait and cut down to the joints' limits.

    A shape has an entry for each of the reduction's variables, and a point has one for each of the plane's two axes.

    Args:
        scenario: The robot.
        reduction: Its reduced equations.
        path: The gait's shapes, one in each row.

    Raises:
        InputError: The limits leave no room along an axis.
    """

    def __init__(self, scenario: Scenario, reduction: Reduction, path: Array) -> None:
        robot = scenario.robot
        variables = variables_of(reduction)
        count = len(reduction.joints)
        self._at_zero = reduction.joint_positions(np.zeros(count))
        self._to_joints = reduction.joint_positions(np.eye(count)) - self._at_zero
        limits = np.array([(joint.lower, joint.upper) for joint in robot.moving])
        margins = _ROUNDING * np.minimum(limits[:, 1] - limits[:, 0], 1.0)
        self._lower = limits[:, 0] + margins
        self._upper = limits[:, 1] - margins
        self._inside = self._clear_of_limits(path.mean(axis=0))

        wheels = [robot.independent[joint] for joint in wheel_joints(robot)]
        quantities = None if variables.in_modes else {joint.name: joint.quantity for joint in robot.moving}
        plane = plane_through(path, reduction.joints, None, wheels, units=quantities)
        self.scales: Array = 1 / np.abs(plane.axes.T / variables.scales(scenario)[:count]).max(axis=1)
        """A large change along each axis: one that moves some joint by a radian, or by the robot's size."""
        centre = (plane.low + plane.high) / 2
        low = np.minimum(plane.low, centre - self.scales)
        high = np.maximum(plane.high, centre + self.scales)

        # A limit that is oblique to the axes can leave the gait more room than it leaves along them.
        reached = plane.project(self.clamped(path))
        inside = plane.project(self._inside)
        low = np.minimum(np.maximum(low, inside - self._room(-plane.axes.T)), reached.min(axis=0))
        high = np.maximum(np.minimum(high, inside + self._room(plane.axes.T)), reached.max(axis=0))
        for label, width in zip(plane.labels, (high - low) / self.scales, strict=True):
            if width < 1e-6:
                raise InputError(f"{scenario.name}: the joints' limits leave no room to move {label}; widen them")
        self.region = replace(plane, low=low, high=high)

        labels = []
        for label, pattern in zip(plane.labels, plane.axes.T @ self._to_joints, strict=True):
            moved = [joint for joint, share in zip(robot.moving, pattern, strict=True) if share and not joint.mimic]
            units = sorted({position_unit(joint) for joint in moved})
            labels.append(f"{label} ({' and '.join(units)})")
        self.labels = labels[0], labels[1]
        """The name and the unit of each axis."""

    def joint_positions(self, shapes: Array) -> Array:
        """Return `Reduction.joint_positions`, which is affine."""
        return self._at_zero + shapes @ self._to_joints

    def allows(self, shapes: Array) -> NDArray[np.bool_]:
        """Return whether each shape is within the limits of every joint that a gait moves."""
        positions = self.joint_positions(shapes)
        slack = 2 * _ROUNDING
        is_within = (self._lower - slack <= positions) & (positions <= self._upper + slack)
        return np.asarray(is_within[..., self._to_joints.any(axis=0)].all(axis=-1))

    def clamped(self, shapes: Array) -> Array:
        """Pull any shape that is beyond a limit straight back toward the middle of the gait, as far as that limit."""
        steps = shapes - self._inside
        share = self._room(steps)[..., None]
        return np.where(share < 1, self._inside + np.minimum(share, 1) * steps, shapes)

    def moved(self, shape: Array, point: Array) -> Array:
        """Move a shape parallel to the plane, as near to a point as the region and the limits allow."""
        region = self.region
        return self.clamped(shape + region.axes @ (point.clip(region.low, region.high) - region.project(shape)))

    def distance(self, shapes: Array) -> float:
        """Return how far the shapes lie off the plane at most."""
        region = self.region
        return float(np.linalg.norm(shapes - region.origin - region.project(shapes) @ region.axes.T, axis=-1).max())

    def _clear_of_limits(self, shape: Array) -> Array:
        """Return a nearby shape well within the limits, by projecting onto those and onto the shapes in turn."""
        clearances = _CLEARANCE * np.minimum(self._upper - self._lower, 1.0)
        from_joints = np.linalg.pinv(self._to_joints)
        for _ in range(_PROJECTIONS):
            positions = self.joint_positions(shape)
            shape = (
                shape + (positions.clip(self._lower + clearances, self._upper - clearances) - positions) @ from_joints
            )
        return shape

    def _room(self, steps: Array) -> Array:
        """Return how many times each step can be taken from the middle of the gait before a joint meets a limit."""
        start = self.joint_positions(self._inside)
        changes = steps @ self._to_joints
        room = np.maximum(np.where(changes > 0, self._upper - start, start - self._lower), 0.0)
        return np.divide(room, np.abs(changes), out=np.full_like(room, np.inf), where=changes != 0).min(axis=-1)
