"""The numeric mass matrix, and checks for impossible or missing inertia. Neither solver integrates with this matrix."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array, frozen
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate_inverse
from linkwright.elements import AddedMass
from linkwright.robots.description import Link, Robot
from linkwright.robots.findings import Findings
from linkwright.robots.kinematics import link_frames

_ROUNDING = 1e-6  # moments of a thin plate typed to seven digits can miss the triangle inequality by this fraction
_NEGLIGIBLE = 1e-16  # m²; a moment below the link's mass times this is an exporter's round-off


class MasslessMotions(NamedTuple):
    """The motions of a robot that have no inertia, and so no definite acceleration."""

    base: bool
    """Whether the root can move without moving any mass."""
    joints: tuple[str, ...]
    """The independent joints that can, with the root held still."""


def with_possible_inertia(link: Link, repair: bool, findings: Findings) -> Link:
    """Return the link if a real body could have its inertia. Otherwise record a problem, or repair it if asked to.

    A real body's mass has a second moment of zero or more along every axis. A repair sets negative ones to zero.
    """
    moments, axes = np.linalg.eigh(link.inertia)  # in ascending order
    second_moments = moments.sum() / 2 - moments
    negligible = _NEGLIGIBLE * link.mass
    meets_triangle_inequality = 2 * second_moments[2] >= -_ROUNDING * moments[2] - negligible
    none_negative = moments[0] >= -1e-12 * moments[2] - negligible
    if meets_triangle_inequality and none_negative:
        return link
    repaired = second_moments.clip(min=0).sum() - second_moments.clip(min=0)
    before = ", ".join(f"{moment:.6g}" for moment in moments)
    after = ", ".join(f"{moment:.6g}" for moment in repaired)
    if repair:
        findings.note(f"repaired link '{link.name}': its principal moments {before} became {after} kg·m²")
    else:
        findings.problem(
            f"link '{link.name}' <inertia>",
            f"no body has the principal moments {before}; none may be negative or exceed the sum of the other two. "
            f"Correct them, or set repair_inertia = true to use {after}",
        )
    return replace(link, inertia=frozen(axes * repaired @ axes.T))


def unit_motions(robot: Robot, positions: Array) -> list[Frame]:
    """Return the link frames with their Jacobians, for a root at the world's origin and the given joint positions.

    Each frame's velocities have one row for unit speed of each coordinate: the root's six, then the independent joints.
    """
    unit = np.eye(6 + len(robot.independent))
    root = Frame(np.zeros(3), np.eye(3), unit[:, :3], unit[:, 3:6])
    return link_frames(robot, root, positions, unit[:, 6:] @ robot.gearing[0].T)


def mass_matrix(robot: Robot, motions: list[Frame]) -> Array:
    """Return the mass matrix in the coordinates of `motions`, which come from `unit_motions`."""
    matrix = _mass_matrix_of_links(robot, motions)
    for name, actuator in robot.actuators.items():
        index = 6 + robot.independent.index(name)
        matrix[index, index] += actuator.reflected_inertia
    return matrix


def apparent_mass_matrix(robot: Robot, motions: list[Frame]) -> Array:
    """Return the `mass_matrix` together with the added mass of the fluid, which is what a force on the robot feels."""
    matrix = mass_matrix(robot, motions)
    for tag in robot.tagged(AddedMass):
        linear, angular = tag.twist(motions[robot.link_index(tag.link)])
        matrix += linear * tag.mass @ linear.T + angular * tag.inertia @ angular.T
    return matrix


def _mass_matrix_of_links(robot: Robot, motions: list[Frame]) -> Array:
    matrix = np.zeros((len(motions[0].velocity),) * 2)
    for link, frame in zip(robot.links, motions, strict=True):
        linear = frame.velocity_at(frame.point(link.com))
        angular = rotate_inverse(frame.rotation, frame.angular_velocity)
        matrix += link.mass * linear @ linear.T + angular @ link.inertia @ angular.T
    return matrix


def massless_motions(robot: Robot, positions: Array, free_base: bool) -> MasslessMotions:
    """Find the motions without inertia, at some positions of the moving joints. A rotor's does not count."""
    matrix = _mass_matrix_of_links(robot, unit_motions(robot, positions))
    scale = np.sqrt(np.maximum(np.diag(matrix), 1e-300))
    matrix = matrix / np.outer(scale, scale)

    def without_inertia(block: Array) -> NDArray[np.bool_]:
        """Return which coordinates take part in a null vector of a block of the matrix."""
        values, vectors = np.linalg.eigh(block)
        return np.linalg.norm(vectors[:, values < 1e-13], axis=1) > 1e-6

    joints = tuple(compress(robot.independent, without_inertia(matrix[6:, 6:])))
    return MasslessMotions(free_base and bool(without_inertia(matrix)[:6].any()), joints)


def missing_mass(robot: Robot, positions: Array, free_base: bool) -> str | None:
    """Return why the robot has no dynamics and what would give it some, or None if every motion has inertia."""
    massless = massless_motions(robot, positions, free_base)
    problems = []
    if massless.base:
        problems.append(
            f"link '{robot.links[0].name}' can move without moving any mass; give it an <inertial> with mass and "
            'moments, or set world.base = "fixed"'
        )
    if massless.joints:
        first, *others = massless.joints
        nor = ", nor " + ", ".join(f"'{name}'" for name in others) if others else ""
        name = "NAME" if others else first
        problems.append(
            f"joint '{first}' moves no mass{nor}; give the child link an <inertial> with mass and moments, "
            f'or set joints.{name}.type = "fixed"'
        )
    if not problems:
        return None
    if any(not link.mass and (link.collisions or link.visuals) for link in robot.links):
        problems.append("estimate_inertia, a density in kg/m³, gives an <inertial> to links that have only shapes")
    return "; ".join(problems)
