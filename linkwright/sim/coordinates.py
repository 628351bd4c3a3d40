"""A robot's generalised coordinates in numbers: the root's six velocities in its own axes, then the independent joints.

They let the simulator find the Jacobians of an element's numeric law by calling it at states of its own choosing.
"""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements.laws import Forces
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState

LINEAR, ANGULAR, JOINTS = slice(0, 3), slice(3, 6), slice(6, None)


class RowReader:
    """One row of a `RobotState` that has many, as a `MotionReader`. `frames` are that state's."""

    def __init__(self, robot: Robot, states: RobotState, frames: list[Frame], row: int) -> None:
        self._robot = robot
        self._states = states
        self._frames = frames
        self._row = row

    def link_frame(self, link: str) -> Frame:
        frame, row = self._frames[self._robot.link_index(link)], self._row
        return Frame(frame.xyz[row], frame.rotation[row], frame.velocity[row], frame.angular_velocity[row])

    def joint_state(self, joint: str) -> tuple[float, float]:
        where = self._row, self._robot.joint_index(joint)
        return float(self._states.positions[where]), float(self._states.speeds[where])


def readers(robot: Robot, states: RobotState) -> list[RowReader]:
    frames = states.frames(robot)
    return [RowReader(robot, states, frames, row) for row in range(len(states.positions))]


class GeneralisedCoordinates:
    """The generalised coordinates at the pose of `state`."""

    def __init__(self, robot: Robot, state: RobotState) -> None:
        self._robot = robot
        self._state = state
        self.count = 6 + len(robot.independent)
        self.motions = self.moving_at(np.eye(self.count)).frames(robot)
        """The links' frames, with one row of velocity for each coordinate."""

    def velocity_of(self, state: RobotState) -> Array:
        """The generalised velocity of a state at or near this pose."""
        root, rotation = state.root, self._state.root.rotation
        return np.r_[
            root.velocity @ rotation, root.angular_velocity @ rotation, state.speeds[self._robot.independent_indices]
        ]

    def moving_at(self, velocity: Array) -> RobotState:
        """This pose, with a generalised velocity or with rows of them."""
        root = self._state.root
        linear, angular = velocity[..., LINEAR] @ root.rotation.T, velocity[..., ANGULAR] @ root.rotation.T
        speeds = velocity[..., JOINTS] @ self._robot.gearing[0].T
        return RobotState(replace(root, velocity=linear, angular_velocity=angular), self._state.positions, speeds)

    def varied(self, displacements: Array, velocities: Array) -> RobotState:
        """Rows of states: this pose moved by each of the `displacements`, with each of the `velocities`."""
        from scipy.spatial.transform import Rotation

        moving, moved, root = self.moving_at(velocities), self.moving_at(displacements), self._state.root
        rotation = Rotation.from_rotvec(moved.root.angular_velocity).as_matrix() @ root.rotation
        frame = replace(moving.root, xyz=root.xyz + moved.root.velocity, rotation=rotation)
        return RobotState(frame, self._state.positions + moved.speeds, moving.speeds)

    def generalised(self, forces: Forces) -> Array:
        """The generalised force of the wrenches on links and the efforts on joints."""
        total = np.zeros(self.count)
        for link, force, torque in forces.link_wrenches:
            motion = self.motions[self._robot.link_index(link)]
            total += motion.velocity @ force + motion.angular_velocity @ torque
        for joint, effort in forces.joint_efforts:
            total[JOINTS] += effort * self._robot.gearing[0][self._robot.joint_index(joint)]
        return total

    def add_to(self, forces: Forces, generalised: Array) -> None:
        """Add a generalised force, as a wrench on the root and efforts on the joints."""
        rotation, root = self._state.root.rotation, self._robot.link_names[0]
        forces.link_wrenches.append((root, rotation @ generalised[LINEAR], rotation @ generalised[ANGULAR]))
        forces.joint_efforts += zip(self._robot.independent, generalised[JOINTS].tolist(), strict=True)
