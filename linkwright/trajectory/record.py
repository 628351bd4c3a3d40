"""A robot's motion over time."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.csv_files import write_csv
from linkwright.core.files import write_atomically
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_quaternion, from_rpy, to_rpy
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.trajectory.events import Event
from linkwright.trajectory.run_file import write_run_file

ARRAYS = ("time", "xyz", "quaternion", "velocity", "angular_velocity", "positions", "speeds", "efforts")


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """One row a sample. Poses and velocities are the root link frame's, in world axes."""

    scenario: Scenario
    solver: str
    """engine or theory."""
    time: Array
    xyz: Array
    quaternion: Array
    velocity: Array
    angular_velocity: Array
    positions: Array
    """One column for each of `joints`, as in `speeds` and `efforts`."""
    speeds: Array
    efforts: Array
    """The torque or force of each joint's drive; zero for a passive joint."""
    channels: Mapping[str, Array]
    """Measurements that depend on the robot's tags, such as "wheel_force"; one column a tag, in file order."""
    events: tuple[Event, ...]

    def __repr__(self) -> str:
        return f"<Trajectory of {self.scenario.name} by the {self.solver}: {len(self.time)} samples>"

    @property
    def robot(self) -> Robot:
        return self.scenario.engine_robot if self.solver == "engine" else self.scenario.robot

    @property
    def joints(self) -> tuple[str, ...]:
        return self.robot.joint_names

    @property
    def rpy(self) -> Array:
        return to_rpy(from_quaternion(self.quaternion))

    @property
    def planar(self) -> Array:
        """(x, y, θ), where θ is the turn about the vertical and does not wrap."""
        roll, pitch, yaw = self.scenario.settings.start.rpy
        east, north, _ = (self.posture.root.rotation @ from_rpy((roll, pitch, yaw))[0]).T
        return np.column_stack([self.xyz[:, :2], yaw + np.unwrap(np.arctan2(north, east))])

    @property
    def centre_of_mass(self) -> Array:
        return self.posture.centre_of_mass(self.robot)

    @cached_property
    def displacement(self) -> Array:
        """From the first centre of mass to the last."""
        ends = self.posture[:: max(1, len(self.time) - 1)]
        centres = ends.centre_of_mass(self.robot) if self.robot.mass else ends.root.xyz
        return centres[-1] - centres[0]

    @property
    def final(self) -> dict[str, Any]:
        """The last pose, as plain numbers: {xyz, rpy, joints: {name: position}}."""
        return {
            "xyz": self.xyz[-1].tolist(),
            "rpy": to_rpy(from_quaternion(self.quaternion[-1])).tolist(),
            "joints": dict(zip(self.joints, self.positions[-1].tolist(), strict=True)),
        }

    def joint(self, name: str) -> Array:
        """A joint's position over time."""
        return self.positions[:, self.robot.joint_index(name)]

    def point(self, link: str, xyz: tuple[float, ...] = (0.0, 0.0, 0.0)) -> Array:
        """The world path of a point given in a link's frame."""
        return self.posture.point(self.robot, link, xyz)

    def frames(self) -> list[Frame]:
        """The pose and velocity of every link over time, in the order of `robot.links`."""
        return self.posture.frames(self.robot)

    @cached_property
    def posture(self) -> RobotState:
        root = Frame(self.xyz, from_quaternion(self.quaternion), self.velocity, self.angular_velocity)
        return RobotState(root, self.positions, self.speeds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an `.npz` file that `load_run` reads or, if the name ends in `.csv`, a table of the motion."""
        if Path(path).suffix.lower() == ".csv":
            self._save_csv(Path(path))
        else:
            with write_atomically(Path(path)) as stream:
                write_run(self, stream)

    def _save_csv(self, path: Path) -> None:
        joints = [f"{joint.name} ({'m' if joint.quantity == 'length' else 'rad'})" for joint in self.robot.moving]
        table = np.column_stack([self.time, self.xyz, self.planar[:, 2], self.positions])
        write_csv(path, [["time (s)", "x (m)", "y (m)", "z (m)", "theta (rad)", *joints], *table.tolist()])


def write_run(run: Trajectory, stream: BinaryIO) -> None:
    """Write a run file to an open stream."""
    arrays = {name: getattr(run, name) for name in ARRAYS} | dict(run.channels)
    write_run_file(stream, run.scenario, run.solver, arrays, run.events)
