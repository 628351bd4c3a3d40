"""Shape modes: a few patterns of joint motion, whose amplitudes are the gait's signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from linkwright.controllers.backbones import BACKBONES, Backbone
from linkwright.controllers.gait import Gait
from linkwright.controllers.modes import DriveModes
from linkwright.core.arrays import Array, frozen
from linkwright.core.config import Config, by_kind, parse
from linkwright.core.errors import InputError
from linkwright.robots.plant import Plant

_DEPENDENT = 1e-8  # a pattern of length 1 that is this near a combination of the others is one
_SIZES = 1e-9, 1e9  # the range of a pattern's largest entry


@dataclass(frozen=True, eq=False)
class ShapeModes:
    """The modes of a controller. The driven joints' signals are `amplitudes @ patterns`."""

    names: tuple[str, ...]
    """The name of each mode."""
    patterns: Array
    """Each joint's signal for a unit amplitude of each mode, of shape (modes, driven joints)."""
    of_joints: Gait
    """The driven joints' signals in time."""

    @cached_property
    def gait(self) -> Gait:
        """The amplitudes in time. If a velocity drive starts outside the modes, they give the nearest shape in them."""
        return self.of_joints.combined(np.linalg.pinv(self.patterns).astype(float))


class _Matrix(Config):
    modes: Annotated[tuple[tuple[float, ...], ...], Field(min_length=1)]


class _ReadyMade(Config):
    modes: Annotated[Backbone, by_kind(BACKBONES)]


def read_modes(given: object, plant: Plant, drives: DriveModes) -> tuple[tuple[str, ...], Array]:
    """Check the value of `controller.modes`, and return the modes' names and their patterns on the driven joints."""
    if isinstance(given, Mapping):
        backbone = parse(_ReadyMade, {"modes": given}).modes
        names, patterns = backbone.names_and_patterns(plant.robot, plant.joints)
        remedy = backbone.remedy
    elif isinstance(given, list | tuple):
        patterns = _as_matrix(parse(_Matrix, {"modes": given}).modes, len(plant.joints))
        names = tuple(f"mode{number + 1}" for number in range(len(patterns)))
        remedy = "remove it"
    else:
        raise InputError(
            f"modes: got {given!r:.80}; give a list of rows with a number for each of `joints`, or a table such as "
            '{kind = "serpenoid"}'
        )
    _require_independent(names, patterns, remedy)
    for name, pattern in zip(names, patterns, strict=True):
        if sum(pattern[kind].any() for kind in (drives.takes_position, drives.is_velocity, drives.is_torque)) > 1:
            raise InputError(
                f"modes: '{name}' moves joints whose drives take different quantities, but its amplitude is one "
                "position, speed or effort; give those joints one drive, or modes of their own"
            )
        if name in plant.robot.joint_names and name not in plant.joints:
            raise InputError(f"modes: '{name}' is also the name of a joint that is not driven; rename that joint")
    return names, frozen(patterns)


def _as_matrix(rows: Sequence[Sequence[float]], joint_count: int) -> Array:
    for index, row in enumerate(rows):
        if len(row) != joint_count:
            remedy = "give one for each of `joints`"
            if len(rows) == joint_count and all(len(other) == len(row) for other in rows):
                remedy = "each row is one mode, so transpose the matrix"
            raise InputError(f"modes.{index}: has {len(row)} values for {joint_count} joints; {remedy}")
    return np.array(rows)


def _require_independent(names: Sequence[str], patterns: Array, remedy: str) -> None:
    """Refuse the first mode that adds no shape to those before it, since a shape would not tell the amplitudes."""
    sizes = np.abs(patterns).max(axis=1)
    for name, size in zip(names, sizes, strict=True):
        if size < _SIZES[0]:
            raise InputError(f"modes: '{name}' moves no joint by more than {_SIZES[0]:g}; {remedy}")
        if size > _SIZES[1]:
            raise InputError(f"modes: '{name}' has a number past the limit of {_SIZES[1]:g}; scale it down")
    directions = patterns / np.linalg.norm(patterns, axis=1, keepdims=True)
    new_parts = np.abs(np.diag(np.linalg.qr(directions.T, mode="r")))  # at most one for each joint
    for index, name in enumerate(names):
        if index >= len(new_parts) or new_parts[index] < _DEPENDENT:
            raise InputError(f"modes: on these joints, '{name}' is a combination of the modes before it; {remedy}")
