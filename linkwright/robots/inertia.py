"""The numeric mass matrix, and checks that refuse impossible inertias. Neither solver integrates with this matrix."""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate_inverse
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import link_frames

_ROUNDING = 1e-6  # moments of a thin plate typed to seven digits can miss the triangle inequality by this fraction
_NEGLIGIBLE = 1e-16  # m²; a moment below the link's mass times this is an exporter's round-off


class MasslessBase(InputError):
    """The root can move without moving any mass."""


def with_possible_inertias(robot: Robot, repair: bool) -> Robot:
    """Return the robot if a real body could have each link's inertia. Otherwise refuse it, or repair it if asked to.

    A real body's mass has a second moment of zero or more along every axis. A repair sets negative ones to zero.
    """
    links = list(robot.links)
    notes = list(robot.notes)
    for index, link in enumerate(links):
        moments, axes = np.linalg.eigh(link.inertia)  # in ascending order
        second_moments = moments.sum() / 2 - moments
        negligible = _NEGLIGIBLE * link.mass
        meets_triangle_inequality = 2 * second_moments[2] >= -_ROUNDING * moments[2] - negligible
        none_negative = moments[0] >= -1e-12 * moments[2] - negligible
        if meets_triangle_inequality and none_negative:
            continue
        repaired = second_moments.clip(min=0).sum() - second_moments.clip(min=0)
        before = ", ".join(f"{moment:.6g}" for moment in moments)
        after = ", ".join(f"{moment:.6g}" for moment in repaired)
        if not repair:
            raise InputError(
                f"link '{link.name}' <inertia>: no body has the principal moments {before}; none may be negative or "
                f"exceed the sum of the other two. Correct them, or set repair_inertia = true to use {after}"
            )
        links[index] = replace(link, inertia=frozen(axes * repaired @ axes.T))
        notes.append(f"repaired link '{link.name}': its principal moments {before} became {after} kg·m²")
    return replace(robot, links=tuple(links), notes=tuple(notes))


def unit_motions(robot: Robot, positions: Array) -> list[Frame]:
    """Return the link frames with their Jacobians, for a root at the world's origin and the given joint positions.

    Each frame's velocities have one row for unit speed of each coordinate: the root's six, then the independent joints.
    """
    unit = np.eye(6 + len(robot.independent))
    root = Frame(np.zeros(3), np.eye(3), unit[:, :3], unit[:, 3:6])
    return link_frames(robot, root, positions, unit[:, 6:] @ robot.gearing[0].T)


def mass_matrix(robot: Robot, motions: list[Frame]) -> Array:
    """Return the mass matrix in the coordinates of `motions`, which come from `unit_motions`."""
    matrix = np.zeros((len(motions[0].velocity),) * 2)
    for link, frame in zip(robot.links, motions, strict=True):
        linear = frame.velocity_at(frame.point(link.com))
        angular = rotate_inverse(frame.rotation, frame.angular_velocity)
        matrix += link.mass * linear @ linear.T + angular @ link.inertia @ angular.T
    return matrix


def check_inertia(robot: Robot, positions: Array, free_base: bool) -> None:
    """Refuse a robot that has a motion without inertia, whose acceleration would be undefined."""
    first = 0 if free_base else 6
    matrix = mass_matrix(robot, unit_motions(robot, positions))[first:, first:]
    scale = np.sqrt(np.maximum(np.diag(matrix), 1e-300))
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    if len(values) and values[0] < 1e-13:
        massless_motion = np.abs(vectors[:, 0])
        coordinate = first + massless_motion.argmax()
        if coordinate < 6 or (free_base and massless_motion[:6].max() > 1e-6):
            raise MasslessBase(
                f"link '{robot.links[0].name}' can move without moving any mass; give it an <inertial> with mass and "
                'moments, or set world.base = "fixed"'
            )
        name = robot.independent[coordinate - 6]
        raise InputError(f"joint '{name}' moves no mass; give its child link an <inertial>, or make the joint fixed")
