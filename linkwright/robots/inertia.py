"""Refusing inertias that cannot be simulated. Neither solver integrates with the numeric mass matrix here."""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate_inverse
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import link_frames

_ROUNDING = 1e-6  # moments of a thin plate typed to seven digits can miss the triangle inequality by this share
_POINT = 1e-16  # m²; below its mass times this, a moment is an exporter's round-off


class MasslessBase(InputError):
    """The root can move without moving any mass."""


def with_possible_inertias(robot: Robot, repair: bool) -> Robot:
    """A real body's mass has a second moment of zero or more along every axis. A repair sets negative ones to zero."""
    links, notes = list(robot.links), list(robot.notes)
    for index, link in enumerate(links):
        moments, axes = np.linalg.eigh(link.inertia)
        spread = moments.sum() / 2 - moments
        floor = _POINT * link.mass
        if 2 * spread[2] >= -_ROUNDING * moments[2] - floor and moments[0] >= -1e-12 * moments[2] - floor:
            continue
        mended = spread.clip(min=0).sum() - spread.clip(min=0)
        before, after = (", ".join(f"{moment:.6g}" for moment in each) for each in (moments, mended))
        if not repair:
            raise InputError(
                f"link '{link.name}' <inertia>: no body has the principal moments {before}; none may be negative or "
                f"exceed the sum of the other two. Correct them, or set repair_inertia = true to use {after}"
            )
        links[index] = replace(link, inertia=frozen(axes * mended @ axes.T))
        notes.append(f"repaired link '{link.name}': its principal moments {before} became {after} kg·m²")
    return replace(robot, links=tuple(links), notes=tuple(notes))


def unit_motions(robot: Robot, positions: Array) -> list[Frame]:
    """Link frames with one row of velocity for each coordinate: the root's six, then the independent joints."""
    unit = np.eye(6 + len(robot.independent))
    root = Frame(np.zeros(3), np.eye(3), unit[:, :3], unit[:, 3:6])
    return link_frames(robot, root, positions, unit[:, 6:] @ robot.gearing[0].T)


def mass_matrix(robot: Robot, motions: list[Frame]) -> Array:
    matrix = np.zeros((len(motions[0].velocity),) * 2)
    for link, frame in zip(robot.links, motions, strict=True):
        linear, angular = (
            frame.velocity_at(frame.point(link.com)),
            rotate_inverse(frame.rotation, frame.angular_velocity),
        )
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
            raise MasslessBase(
                f"link '{robot.links[0].name}' can move without moving any mass; give it an <inertial> with mass and "
                'moments, or set world.base = "fixed"'
            )
        name = robot.independent[first + np.abs(vectors[:, 0]).argmax() - 6]
        raise InputError(f"joint '{name}' moves no mass; give its child link an <inertial>, or make the joint fixed")
