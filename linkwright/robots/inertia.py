"""A numeric mass matrix, for refusing what cannot be simulated. Neither solver integrates with it."""

import numpy as np

from linkwright.errors import InputError
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import Frame, link_frames
from linkwright.robots.rotations import Array, unturn


def unit_motions(robot: Robot, positions: Array) -> list[Frame]:
    """Link frames with one row of velocity for each coordinate: the root's six, then the independent joints."""
    unit = np.eye(6 + len(robot.independent))
    root = Frame(np.zeros(3), np.eye(3), unit[:, :3], unit[:, 3:6])
    return link_frames(robot, root, positions, unit[:, 6:] @ robot.gearing[0].T)


def mass_matrix(robot: Robot, motions: list[Frame]) -> Array:
    matrix = np.zeros((len(motions[0].velocity),) * 2)
    for link, frame in zip(robot.links, motions, strict=True):
        linear, angular = frame.velocity_at(frame.point(link.com)), unturn(frame.rotation, frame.angular_velocity)
        matrix += link.mass * linear @ linear.T + angular @ link.inertia @ angular.T
    return matrix


def check_inertia(robot: Robot, positions: Array, free_base: bool) -> None:
    """Refuse a robot that has a motion without inertia, whose acceleration would be undefined."""
    first = 0 if free_base else 6
    matrix = mass_matrix(robot, unit_motions(robot, positions))[first:, first:]
    scale = np.sqrt(np.maximum(np.diag(matrix), 1e-300))
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    if len(values) and values[0] < 1e-13:
        if first + np.abs(vectors[:, 0]).argmax() < 6 or (free_base and np.abs(vectors[:6, 0]).max() > 1e-6):
            raise InputError(
                f"link '{robot.links[0].name}' can move without moving any mass; give it an <inertial> with mass and "
                'moments, or set world.base = "fixed"'
            )
        name = robot.independent[first + np.abs(vectors[:, 0]).argmax() - 6]
        raise InputError(f"joint '{name}' moves no mass; give its child link an <inertial>, or make the joint fixed")
