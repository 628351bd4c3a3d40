"""Markers and rigid bodies: their columns in a recording, as positions and rotations in the world's axes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkwright.analysis.fitting.reading_options import QUATERNION_NAMES
from linkwright.analysis.fitting.recorded_columns import RecordedColumns
from linkwright.core.arrays import Array, Vector
from linkwright.core.csv_headers import plain_name
from linkwright.core.csv_units import split_unit
from linkwright.core.errors import InputError
from linkwright.core.rotations import from_quaternion, from_rpy

# What comes between an object's name and the letter of an axis.
_POSITION_PREFIXES = ("position ", "pos ", "translation ", "t", "")
_QUATERNION_PREFIXES = ("rotation ", "orientation ", "quaternion ", "quat ", "q ", "q", "r")
_UNIT_TOLERANCE = 0.02  # enough for a quaternion or a rotation matrix that was rounded to two places


@dataclass(frozen=True)
class TrackedObject:
    """A marker or a rigid body that is fixed to a link. Its arrays have a row for each sample, of NaN if it is lost."""

    name: str
    positions: Array
    """In m and in world axes, shape (samples, 3). Along `view_axis` they are zero."""
    rotations: Array | None
    """A rigid body's rotation matrices from its own axes to the world's, shape (samples, 3, 3). None for a marker."""
    view_axis: Array | None
    """The world direction towards the camera, if only two coordinates were measured."""
    xyz: Array
    """Its position in the link's frame, in m."""
    rotation: Array
    """The rotation matrix from a rigid body's axes to the link's."""


def read_object(columns: RecordedColumns, label: str, place: Vector) -> TrackedObject:
    """Read a marker or a rigid body.

    Args:
        columns: The recording.
        label: The object's name in the file, which may be followed by the unit of its positions.
        place: Its x, y and z in its link's frame, which for a rigid body may be followed by roll, pitch and yaw.
    """
    name, unit = (label, "") if _position_names(columns, label) else split_unit(label)
    axes = [[column] for column in _position_names(columns, name)]
    if not axes:
        raise columns.table.unknown_name("marker or rigid body", name, _object_names(columns))
    is_flat = not columns.table.has(*axes[2])
    positions = np.zeros((len(columns.table.lines), 3))
    for index, names in enumerate(axes[:2] if is_flat else axes):
        positions[:, index] = columns.read_source(names, "length", unit)
    if columns.is_in_pixels(axes[0], unit):
        positions[:, 1] *= -1
        columns.note("pixels are taken to count rightwards and downwards; y is reversed, to point up the image")
    rotations = _read_rotations(columns, name)
    if rotations is None:
        if len(place) == 6:
            raise InputError(f"{columns.file}: '{name}' has no quaternion; give only its x, y and z on the link")
        positions[~positions.any(axis=1)] = np.nan  # as Qualisys and others write a lost marker
    elif _leaps_to_origin(positions):  # the zeros stand for a lost body, whatever its rotation says
        is_zero = ~positions.any(axis=1)
        positions[is_zero] = rotations[is_zero] = np.nan
    if columns.table.has(f"{name} likelihood"):
        likelihood = columns.table.numbers([f"{name} likelihood"], "number", gaps=True)
        positions[~(likelihood >= columns.options.min_likelihood)] = np.nan
        columns.note(f"a marker with a likelihood below {columns.options.min_likelihood:g} counts as lost")
    to_world = columns.to_world
    return TrackedObject(
        name=name,
        positions=positions @ to_world.T,
        rotations=None if rotations is None else to_world @ rotations @ to_world.T,
        view_axis=to_world[:, 2] if is_flat else None,
        xyz=np.array(place[:3], dtype=float),
        rotation=from_rpy(place[3:]) if len(place) == 6 else np.eye(3),
    )


def read_root_body(columns: RecordedColumns) -> TrackedObject:
    """Read the root link's own pose from the columns `x`, `y`, `qx`, `qy`, `qz` and `qw`."""
    x, y = (columns.read([axis], "length") for axis in "xy")
    quaternions = np.column_stack([columns.read([name], "number") for name in QUATERNION_NAMES])
    rotations = _from_quaternions(columns, "qx, qy, qz and qw", quaternions)
    return TrackedObject("the quaternion", np.column_stack([x, y, 0 * x]), rotations, None, np.zeros(3), np.eye(3))


def _position_names(columns: RecordedColumns, name: str) -> list[str]:
    """Return the names of the columns of an object's x, y and z, or nothing if it lacks the first two."""
    spellings = [[f"{name} {prefix}{axis}" for axis in "xyz"] for prefix in _POSITION_PREFIXES]
    if columns.table.has(f"{name} rotation x"):
        spellings.pop()  # with no prefix, the names are those of its rotation
    spellings += [[f"{axis}{space}{name}" for axis in "xyz"] for space in (" ", "")]
    return next((names for names in spellings if name and all(map(columns.table.has, names[:2]))), [])


def _leaps_to_origin(positions: Array) -> bool:
    """Return whether a path reaches or leaves exact zeros by a step that is far longer than all its others."""
    is_zero = np.count_nonzero(positions, axis=1) == 0
    steps = np.nan_to_num(np.linalg.norm(np.diff(positions, axis=0), axis=1))
    at_zero = is_zero[:-1] | is_zero[1:]
    return bool(steps[at_zero].max(initial=0) > 3 * steps[~at_zero].max(initial=0) > 0)


def _object_names(columns: RecordedColumns) -> list[str]:
    """Return the names of the file's markers and rigid bodies, for a message."""
    names = []
    for heading in columns.table.headings:
        *own_name, axis = plain_name(split_unit(heading.name)[0]).split() or [""]
        groups = [group for group in heading.groups if group not in ("Position", "Rotation")]
        if axis in ("x", "tx") and (own_name or groups):
            names.append(split_unit(heading.name)[0][: -len(axis) - 1] if own_name else groups[-1])
        elif suffixed := re.fullmatch(r"[xX](?:[ _.](.+)|([0-9]+))", split_unit(heading.name)[0]):
            names.append(suffixed[1] or suffixed[2])
    return names


def _read_rotations(columns: RecordedColumns, name: str) -> Array | None:
    """Return an object's rotation matrices in the file's axes, or None if it has no quaternion and no matrix.

    Euler angles and rotation vectors are not read, since files do not say which convention they follow.
    """

    def read(names: Sequence[str]) -> Array:
        return np.column_stack([columns.table.numbers([each], "number", gaps=True) for each in names])

    for prefix in _QUATERNION_PREFIXES:
        if columns.table.has(f"{name} {prefix}w"):
            return _from_quaternions(columns, f"'{name}'", read([f"{name} {prefix}{axis}" for axis in "xyzw"]))
    if not columns.table.has(f"{name} Rot[0]"):
        return None
    # Qualisys lists a matrix column by column.
    matrices = read([f"{name} Rot[{entry}]" for entry in range(9)]).reshape(-1, 3, 3).swapaxes(1, 2)
    matrices[~matrices.any(axis=(1, 2))] = np.nan
    errors = np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2))
    _require_rotations(columns, f"'{name}'", errors)
    return matrices


def _from_quaternions(columns: RecordedColumns, what: str, quaternions: Array) -> Array:
    """Convert quaternions (x, y, z, w) to matrices, which are the same for either sign. All zeros mean a lost one."""
    norms = np.linalg.norm(quaternions, axis=1)
    measured = norms > 0
    _require_rotations(columns, what, np.where(measured, np.abs(norms - 1), 0))
    matrices = np.full((len(norms), 3, 3), np.nan)
    if measured.any():
        matrices[measured] = from_quaternion(quaternions[measured])
    return matrices


def _require_rotations(columns: RecordedColumns, what: str, errors: Array) -> None:
    wrong = np.flatnonzero(errors > _UNIT_TOLERANCE)
    if wrong.size:
        raise InputError(
            f"{columns.file}: line {columns.table.lines[wrong[0]]}: the rotation of {what} is not of unit length; "
            "check the names of its columns, or empty its cells if the sample was lost"
        )
