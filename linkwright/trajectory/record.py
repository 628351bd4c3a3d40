"""The recorded motion of a robot over time."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.csv_files import write_csv
from linkwright.core.errors import InputError, missing_extra
from linkwright.core.files import write_atomically
from linkwright.core.frames import Frame
from linkwright.core.notebook import ShownInNotebooks
from linkwright.core.rotations import from_quaternion, to_rpy
from linkwright.robots.description import Robot, position_unit
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.trajectory.contacts import support_contacts
from linkwright.trajectory.events import Event
from linkwright.trajectory.run_file import CONTACTS, write_run_file
from linkwright.world.contacts import Contacts, contact_arrays

if TYPE_CHECKING:
    import pandas

ARRAYS = ("time", "xyz", "quaternion", "velocity", "angular_velocity", "positions", "speeds", "efforts")
"""The names of the arrays that every trajectory has, as opposed to its channels."""

OBJECT_CHANNELS = ("objects.xyz", "objects.quaternion", "objects.velocity", "objects.angular_velocity")
"""The channels that hold the motion of the free objects, each of shape (samples, free objects, 3 or 4)."""


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory(ShownInNotebooks):
    """The recorded motion of one run, as returned by `simulate`, `predict` and `load_run`.

    Arrays over time have one row for each sample. The pose and the velocities are those of the root link's URDF frame,
    in world axes. Joint arrays have one column for each of `joints`; where two units are given, the second is for a
    prismatic joint.
    """

    scenario: Scenario
    """The scenario that was run."""
    solver: Literal["engine", "theory"]
    """What computed the run: the physics engine, or the derived equations."""
    time: Array
    """The time of each sample in s, starting at 0, of shape (samples,). The samples need not be evenly spaced."""
    xyz: Array
    """The root link's position in m, of shape (samples, 3)."""
    quaternion: Array
    """The root link's orientation as (x, y, z, w), of shape (samples, 4)."""
    velocity: Array
    """The velocity of the root link's origin in m/s, of shape (samples, 3)."""
    angular_velocity: Array
    """The root link's angular velocity in rad/s, of shape (samples, 3)."""
    positions: Array
    """The joint positions in rad or m, of shape (samples, joints)."""
    speeds: Array
    """The joint speeds in rad/s or m/s, of shape (samples, joints)."""
    efforts: Array
    """The torque or force of each joint's drive in N·m or N, of shape (samples, joints); zero for a passive joint."""
    channels: Mapping[str, Array]
    """Further arrays by name, each with one row for each sample.

    Some measure the robot's tags, with one column for each tag in file order. For example, "wheel_force" is the
    ground's force on each wheel, in N and world axes, of shape (samples, wheels, 3). The others are what the user's
    elements record and what the controller logs with `State.log`.
    """
    events: tuple[Event, ...]
    """The first slip, lift, limit or other event of each link or joint, and any remarks, in order of time."""
    _contacts: Contacts | None = None
    """None if the channels of the supports say all there is to say about the contacts."""

    def __repr__(self) -> str:
        return f"<Trajectory of {self.scenario.name} by the {self.solver}: {len(self.time)} samples>"

    @property
    def robot(self) -> Robot:
        """The robot that the solver ran. For the engine, it has the overrides of the `engine` table."""
        return self.scenario.engine_robot if self.solver == "engine" else self.scenario.robot

    @property
    def joints(self) -> tuple[str, ...]:
        """The names of the moving joints, in the order of the columns of `positions`, `speeds` and `efforts`."""
        return self.robot.joint_names

    @property
    def rpy(self) -> Array:
        """The root link's fixed-axis roll, pitch and yaw in rad, of shape (samples, 3). The angles wrap at ±π."""
        return to_rpy(from_quaternion(self.quaternion))

    @property
    def planar(self) -> Array:
        """The root link's planar pose (x, y, θ) in m and rad, of shape (samples, 3).

        θ is the heading about the vertical. It starts at the scenario's yaw, and does not wrap.
        """
        _, _, start_yaw = self.scenario.settings.start.rpy
        reference_axis = self.scenario.start.root.rotation[0]  # in the root's frame, the axis that starts along world x
        along_x, along_y, _ = (self.posture.root.rotation @ reference_axis).T
        heading = start_yaw + np.unwrap(np.arctan2(along_y, along_x))
        return np.column_stack([self.xyz[:, :2], heading])

    @property
    def centre_of_mass(self) -> Array:
        """The world position of the whole robot's centre of mass in m, of shape (samples, 3)."""
        return self.posture.centre_of_mass(self.robot)

    @cached_property
    def displacement(self) -> Array:
        """How far the centre of mass moved from the first sample to the last, in m and world axes, of shape (3,).

        For a robot without mass, it is how far the root link moved.
        """
        first_and_last = self.posture[:: max(1, len(self.time) - 1)]
        centres = first_and_last.centre_of_mass(self.robot) if self.robot.mass else first_and_last.root.xyz
        return centres[-1] - centres[0]

    @property
    def final(self) -> dict[str, Any]:
        """The last sample's pose as plain numbers, in m and rad.

        It has the form `{"xyz": [x, y, z], "rpy": [roll, pitch, yaw], "joints": {name: position}}`.
        """
        return {
            "xyz": self.xyz[-1].tolist(),
            "rpy": to_rpy(from_quaternion(self.quaternion[-1])).tolist(),
            "joints": dict(zip(self.joints, self.positions[-1].tolist(), strict=True)),
        }

    @cached_property
    def contacts(self) -> Contacts:
        """Every point of contact at every sample, in order of time. Each acted in the step that began at its `time`.

        Raises:
            InputError: The run comes from a file that is too old to hold the contacts of collision shapes.
        """
        if self._contacts is not None:
            return self._contacts
        if self.solver == "engine" and any(event.kind == "collision" for event in self.events):
            raise InputError("this run was saved without its contacts; simulate its `scenario` again to get them")
        return support_contacts(self.scenario, self.robot, self.time, self.posture, self.channels)

    def contact_force(self, body: str, other: str | None = None) -> Array:
        """Return the sum of the contact forces on a body over time.

        Args:
            body: The name of a link or an object, or "ground".
            other: The name of another, to count only the forces that it exerts.

        Returns:
            The force in N and world axes, of shape (samples, 3). It is zero where the body touches nothing.

        Raises:
            InputError: There is no body of such a name.
        """
        contacts = self.contacts.on(body, other)
        total = np.zeros((len(self.time), 3))
        np.add.at(total, np.searchsorted(self.time, contacts.time), contacts.force)
        return total

    @cached_property
    def objects(self) -> Mapping[str, Frame]:
        """The pose and velocity of each of the world's objects by name, with one row for each sample."""
        environment = self.scenario.environment
        free = [item.name for item in environment.free_objects]
        frames = {}
        for item in environment.objects:
            if item.is_free:
                xyz, quaternion, *velocities = (self.channels[key][:, free.index(item.name)] for key in OBJECT_CHANNELS)
                frames[item.name] = Frame(xyz, from_quaternion(quaternion), *velocities)
            else:
                parts = vars(item.start).values()
                frames[item.name] = Frame(*(np.broadcast_to(part, (len(self.time), *part.shape)) for part in parts))
        return frames

    def joint(self, name: str) -> Array:
        """Return one joint's position over time.

        Args:
            name: One of `joints`.

        Returns:
            The position in rad or m, of shape (samples,).

        Raises:
            InputError: There is no such moving joint.
        """
        return self.positions[:, self.robot.joint_index(name)]

    def point(self, link: str, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
        """Return the path of a point of a link.

        Args:
            link: The link's name.
            xyz: The point in the link's frame, in m. The default is the frame's origin.

        Returns:
            The point's world position in m, of shape (samples, 3).

        Raises:
            InputError: There is no such link, or `xyz` is not three numbers.
        """
        return self.posture.point(self.robot, link, xyz)

    def frames(self) -> list[Frame]:
        """Compute the forward kinematics of the whole run.

        Returns:
            The world pose and velocity of every link, in the order of `robot.link_names`. The arrays of each frame
            have one row for each sample.
        """
        return self.posture.frames(self.robot)

    @cached_property
    def posture(self) -> RobotState:
        """The robot's state at all samples. Index it to get one instant, as in `run.posture[-1]`."""
        root = Frame(self.xyz, from_quaternion(self.quaternion), self.velocity, self.angular_velocity)
        return RobotState(root, self.positions, self.speeds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to a file.

        Args:
            path: The file to write. If its name ends in `.csv`, it gets a table of the time, the root's x, y, z and
                heading, and the joint positions. Otherwise it is an `.npz` run file, with the whole run and its
                scenario, which `load_run` reads. Missing folders are created, and an existing file is replaced only
                once the new one is complete.

        Raises:
            InputError: The file cannot be written.
        """
        if Path(path).suffix.lower() == ".csv":
            header, table = self._table()
            write_csv(Path(path), [header, *table.tolist()])
        else:
            with write_atomically(Path(path)) as stream:
                write_run(self, stream)

    def to_dataframe(self) -> pandas.DataFrame:
        """Return the run as a pandas data frame, with one row for each sample.

        Returns:
            The columns of the run's CSV file, as floats: "time (s)"; the root's "x (m)", "y (m)", "z (m)" and heading
            "theta (rad)"; and the position of each of `joints`, such as "knee (rad)". It shares no memory with the run.

        Raises:
            InputError: The `pandas` extra is missing.
        """
        with missing_extra("pandas", "a data frame"):
            import pandas

        header, table = self._table()
        return pandas.DataFrame(table, columns=header)

    def _table(self) -> tuple[list[str], Array]:
        """Return the names of the columns and the rows of the run's CSV file and data frame."""
        header = ["time (s)", "x (m)", "y (m)", "z (m)", "theta (rad)"]
        for joint in self.robot.moving:
            unit = position_unit(joint)
            header.append(f"{joint.name} ({unit})")
        _, _, heading = self.planar.T
        return header, np.column_stack([self.time, self.xyz, heading, self.positions])


def write_run(run: Trajectory, stream: BinaryIO) -> None:
    """Write a run file to an open stream."""
    arrays = {name: getattr(run, name) for name in ARRAYS} | dict(run.channels)
    if run._contacts is not None:
        arrays |= {CONTACTS + name: array for name, array in contact_arrays(run._contacts).items()}
    write_run_file(stream, run.scenario, run.solver, arrays, run.events)
