"""The coordinates and speeds in which a robot is linearised.

The coordinates are x, y, z, roll, pitch, yaw and the independent joints. The speeds are the root's forward, lateral and
vertical speed, along axes that turn with the yaw alone, and then the rates of the other coordinates. In these, every
steady motion has constant speeds.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import axis_angle, frame_along, frame_with_z, to_rpy
from linkwright.elements import Rolling, Support
from linkwright.mechanics.layout import ANGULAR, LINEAR, PITCH, ROLL, YAW
from linkwright.robots.kinematics import RobotState, carrying_joints, state_in_axes
from linkwright.robots.plant import Plant

_STEEP = 0.9  # the sine of the pitch beyond which URDF's angles are too near their singularity
_UP = np.array([0.0, 0.0, 1.0])
_ON_SLOPE = "positions and angles are measured in the slope's axes, with z along its normal"


class ChartPoint(NamedTuple):
    """A state in a chart's terms, always with the root's six entries."""

    coordinates: Array
    speeds: Array
    time: float

    def after(self, duration: float) -> ChartPoint:
        """Return the state that is reached by keeping these speeds."""
        coordinates = self.coordinates + duration * self.speeds
        half_turn = self.speeds[YAW] * duration / 2
        chord = np.sinc(half_turn / np.pi)  # as a share of the arc
        travel = duration * self.speeds[LINEAR] * (chord, chord, 1.0)
        coordinates[LINEAR] = self.coordinates[LINEAR] + heading_axes(self.coordinates[YAW] + half_turn) @ travel
        return ChartPoint(coordinates, self.speeds, self.time + duration)

    def offset_from(self, reference: ChartPoint) -> Array:
        """Return the differences in the coordinates and then the speeds, with x and y along the reference's heading."""
        offset = self.coordinates - reference.coordinates
        offset[LINEAR] = offset[LINEAR] @ heading_axes(reference.coordinates[YAW])
        offset[ANGULAR] -= 2 * np.pi * np.round(offset[ANGULAR] / (2 * np.pi))
        return np.concatenate([offset, self.speeds - reference.speeds])


def heading_axes(yaw: float) -> Array:
    """Return the rotation by `yaw` about z."""
    cosine, sine = np.cos(yaw), np.sin(yaw)
    return np.array([[cosine, -sine, 0.0], [sine, cosine, 0.0], [0.0, 0.0, 1.0]])


@dataclass(frozen=True, eq=False)
class Chart:
    """The frames between which the root's coordinates are measured. Usually they are the world's and the root's own."""

    world_axes: Array
    """The axes that x, y, z and the angles are measured from, as columns in the world's."""
    body_axes: Array
    """The axes whose attitude the angles give, as columns in the root's."""
    body_origin: Array
    """The point whose position x, y and z give, in the root's frame."""
    pitch_last: bool = False
    """Whether the attitude is Rz(yaw)·Rx(roll)·Ry(pitch), as opposed to URDF's Rz(yaw)·Ry(pitch)·Rx(roll)."""
    wheel_radius: float = 0.0
    """The radius of the root if it is itself a wheel, whose spin is then the pitch. Otherwise zero."""
    note: str = ""
    """How the coordinates differ from the root's `xyz` and `rpy`, if they do."""
    is_ball: bool = False
    """Whether the root is a ball, whose axle is chosen along its spin."""

    @property
    def constants(self) -> Array:
        """The two sets of axes, column by column, and the origin, as one vector."""
        return np.concatenate([self.world_axes.T.ravel(), self.body_axes.T.ravel(), self.body_origin])

    def locate(self, posture: RobotState, columns: list[int], time: float) -> ChartPoint:
        """Return a state's coordinates and speeds. `columns` are those of the independent joints."""
        root = posture.root
        attitude = self.world_axes.T @ root.rotation @ self.body_axes
        if self.pitch_last:
            roll = np.arctan2(attitude[2, 1], np.hypot(attitude[2, 0], attitude[2, 2]))
            pitch = np.arctan2(-attitude[2, 0], attitude[2, 2])
            yaw = np.arctan2(-attitude[0, 1], attitude[1, 1])
        else:
            roll, pitch, yaw = to_rpy(attitude)
        heading = self.world_axes @ heading_axes(yaw)
        origin = root.point(self.body_origin)
        rates = np.linalg.solve(self._hinges(roll, pitch), root.angular_velocity @ heading)
        coordinates = np.concatenate([origin @ self.world_axes, (roll, pitch, yaw), posture.positions[columns]])
        speeds = np.concatenate([root.velocity_at(origin) @ heading, rates, posture.speeds[columns]])
        return ChartPoint(coordinates + 0.0, speeds + 0.0, time)

    def angular_velocity(self, point: ChartPoint) -> Array:
        """Return the root's angular velocity at a point, in world axes."""
        roll, pitch, yaw = point.coordinates[ANGULAR]
        return self.world_axes @ heading_axes(yaw) @ self._hinges(roll, pitch) @ point.speeds[ANGULAR]

    def tilt(self, point: ChartPoint) -> Array:
        """Return the root's rotation at a point, in axes that turn with the yaw."""
        roll = axis_angle(np.array([1.0, 0.0, 0.0]), point.coordinates[ROLL])
        pitch = axis_angle(np.array([0.0, 1.0, 0.0]), point.coordinates[PITCH])
        return (roll @ pitch if self.pitch_last else pitch @ roll) @ self.body_axes.T

    def _hinges(self, roll: float, pitch: float) -> Array:
        """Return the axes of the roll, the pitch and the yaw, as columns in axes that turn with the yaw."""
        if self.pitch_last:
            return np.array([[1.0, 0.0, 0.0], [0.0, np.cos(roll), 0.0], [0.0, np.sin(roll), 1.0]])
        return np.array([[np.cos(pitch), 0.0, 0.0], [0.0, 1.0, 0.0], [-np.sin(pitch), 0.0, 1.0]])


def chart_for(plant: Plant, posture: RobotState) -> Chart:
    """Choose a chart that is regular at this state, and in which a steady motion through it has constant speeds."""
    root = posture.root
    if not plant.free_base:
        return Chart(root.rotation, np.eye(3), np.zeros(3))
    world_axes = plant.ground_axes if plant.robot.tagged(Support) else np.eye(3)
    notes = [_ON_SLOPE] if world_axes[2, :2].any() else []
    if chart := _wheel_chart(plant, state_in_axes(posture, world_axes)):
        return replace(chart, world_axes=world_axes, note="; ".join([chart.note, *notes]))
    has_vertical = plant.ground or any(plant.gravity)
    spin = root.angular_velocity
    if not has_vertical and np.hypot(*spin[:2]) > 1e-9 * abs(spin[2]):
        world_axes = frame_with_z(spin)
        notes.append("z, and the axis of the yaw, are along the root's angular velocity")
    pitch_last = bool(abs(world_axes[:, 2] @ root.rotation[:, 0]) > _STEEP)
    if pitch_last:
        notes.append("the root's x axis is near z, so its attitude is taken as Rz(yaw)·Rx(roll)·Ry(pitch)")
    return Chart(world_axes, np.eye(3), np.zeros(3), pitch_last, note="; ".join(notes))


def _wheel_chart(plant: Plant, posture: RobotState) -> Chart | None:
    """Return the chart of a root link that is itself a wheel or ball, with y along its axle. None for any other."""
    robot = plant.robot
    wheels = robot.tagged(Rolling) if plant.ground else ()
    carriers = carrying_joints(robot) if wheels else np.zeros(0)
    wheel = next((tag for tag in wheels if not carriers[robot.link_index(tag.link)].any()), None)
    if wheel is None:
        return None
    root = posture.root
    frame = posture.frames(robot)[robot.link_index(wheel.link)]
    if wheel.axis is None:
        ahead = cross(root.angular_velocity, _UP)
        yaw = np.arctan2(ahead[1], ahead[0]) if np.hypot(*ahead[:2]) > 1e-12 else to_rpy(root.rotation)[2]
        body_axes = root.rotation.T @ axis_angle(_UP, yaw)
    else:
        axle = (root.rotation.T @ frame.rotation @ wheel.axis).round(15)
        body_axes = frame_along(axle)[:, [1, 0, 2]] * (-1, 1, 1)
    centre = root.rotation.T @ (frame.point(wheel.xyz) - root.xyz)
    note = "the root link is a wheel, so x, y and z are its centre, roll is its lean, and pitch is its spin"
    return Chart(np.eye(3), body_axes, centre, True, wheel.radius, note, is_ball=wheel.axis is None)
