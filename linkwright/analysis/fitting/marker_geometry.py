"""How far a link has turned about a known axis, from the markers or the rigid body on it.

Every result is checked against what the user said of the markers, since a wrong unit, axis or place would otherwise
give a plausible but wrong angle.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.fitting.tracked_objects import TrackedObject
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import frame_along, rotate, rotate_inverse

_SIZE_TOLERANCE = 0.05  # of the distance between markers, in the typical sample
_GLITCH = 0.2  # the same, in a single sample
_MAX_TILT = np.radians(15)
_MAX_WOBBLE = 0.1  # the markers' motion along the axis, as a fraction of their motion around it
_HARMLESS_WOBBLE = 0.03  # rad; it changes an angle by about its square


def typical(values: Array) -> float:
    """Return the median of the values that were not lost, or NaN if all were."""
    measured = values[np.isfinite(values)]
    return float(np.median(measured)) if measured.size else np.nan


def turn_angle(objects: Sequence[TrackedObject], unturned: Array, axis: Array, pivot: Array | None) -> Array:
    """Return the angle, from −π to π, by which a link has turned. It is NaN where a marker is lost or misplaced.

    Args:
        objects: The markers on the link, or its one rigid body.
        unturned: The rotation matrices from the link's axes to the world's at an angle of zero, (samples, 3, 3).
        axis: The unit axis, in the link's frame.
        pivot: The world position of the link's origin, (samples, 3), if it is known. Then one marker is enough.

    Raises:
        InputError: The measurements contradict the places of the objects, or do not determine the angle. The message
            is to follow the link's name.
    """
    basis = frame_along(axis)  # the axis, and two directions across it
    first = objects[0]
    if first.rotations is not None:
        if len(objects) > 1:
            raise InputError(f"has the rigid body '{first.name}' and more; give it one rigid body, or only markers")
        turn = basis.T @ unturned.swapaxes(1, 2) @ first.rotations @ first.rotation.T @ basis
        tilt = typical(np.arccos(turn[:, 0, 0].clip(-1, 1)))
        if tilt > _MAX_TILT:
            raise InputError(
                f"is tilted by {np.degrees(tilt):.0f}° from the axis that it turns about, according to '{first.name}'; "
                "check `up` (--up), the order of the quaternion, and the body's roll, pitch and yaw on the link"
            )
        angles = np.arctan2(turn[:, 2, 1] - turn[:, 1, 2], turn[:, 1, 1] + turn[:, 2, 2])
        kept = np.isfinite(angles)
        _require_steady_axis(turn[kept, 0, 1:], np.exp(1j * angles[kept, None]))
        return angles

    if first.view_axis is not None and typical(np.abs(rotate(unturned, axis) @ first.view_axis)) < np.cos(_MAX_TILT):
        raise InputError(
            "does not turn in the plane of the file's x and y; give `up` (--up): y for a view from the side, "
            "z for one from above"
        )
    places = np.array([marker.xyz for marker in objects])
    positions = np.stack([marker.positions for marker in objects], axis=1)
    if len(objects) > 1:
        places = places - places.mean(axis=0)
        positions = positions - positions.mean(axis=1, keepdims=True)
    elif pivot is None:
        raise InputError(f"has only the marker '{first.name}'; give it two, or a rigid body exported with quaternions")
    else:
        positions = positions - pivot[:, None]
    return _angle_of_markers(places @ basis, rotate_inverse(unturned[:, None], positions) @ basis, first.view_axis)


def _angle_of_markers(places: Array, measured: Array, view_axis: Array | None) -> Array:
    """The least-squares rotation about the first axis that takes (markers, 3) to (samples, markers, 3)."""
    expected = places[:, 1] + 1j * places[:, 2]
    found = measured[..., 1] + 1j * measured[..., 2]
    radius = float(np.sqrt(np.mean(np.abs(expected) ** 2)))
    if radius <= 1e-6 * np.abs(places).max():
        raise InputError("has its markers on a line along the axis that it turns about; give it one off that line")
    similarity = (found * expected.conj()).mean(axis=1) / radius**2  # the rotation, times the ratio of the sizes
    angles = np.angle(similarity)
    misfit = np.sqrt((np.abs(found - np.exp(1j * angles)[:, None] * expected) ** 2).mean(axis=1)) / radius
    noise = _noise(np.abs(similarity))
    size = typical(np.abs(similarity))
    if abs(size - 1) > _SIZE_TOLERANCE or typical(misfit) > _SIZE_TOLERANCE + 2 * noise:
        if len(places) == 1:
            problem = f"has its marker {size * radius:.4g} m from its joint's axis, not {radius:.4g} m"
            if abs(size - 1) <= _SIZE_TOLERANCE:
                problem = f"has its marker at a distance from its joint's axis that varies by {typical(misfit):.0%}"
            origin = "that the file's origin is the scenario's or the root link has a marker, "
        else:
            problem = f"has its markers {size:.4g} times as far apart as their places say, or in another pattern"
            origin = ""
        raise InputError(f"{problem}; check {origin}the places, the unit or `scale` (--scale), and `up` (--up)")
    angles[misfit > max(_GLITCH, 6 * noise)] = np.nan
    kept = np.isfinite(angles)
    if view_axis is None:
        _require_steady_axis(measured[kept, :, 0] / radius, found[kept] / radius)
    return angles


def _noise(values: Array) -> float:
    """Estimate the standard deviation of white noise from third differences, in which smooth motion nearly cancels."""
    differences = np.abs(np.diff(values, 3, axis=0))
    return typical(differences) / 3 if np.isfinite(differences).any() else 0.0


def _require_steady_axis(along: Array, around: NDArray[np.complexfloating]) -> None:
    """Refuse points at a unit distance from an axis, (samples, points), that move along it rather than around it."""
    if len(along) > 1:
        wobble = float(np.sqrt(along.var(axis=0).mean()))
        motion = float(np.sqrt(around.var(axis=0).mean()))
        if wobble > max(_MAX_WOBBLE * motion, 3 * _noise(along), _HARMLESS_WOBBLE):
            raise InputError(
                f"swings by {np.degrees(wobble):.2g}° out of the plane that it turns in; check `up` (--up), and that "
                "the file's axes are the scenario's or the root link has two markers"
            )


def link_origin(objects: Sequence[TrackedObject], rotation: Array) -> Array:
    """Return the world position of a link's origin, (samples, 3), given its rotation matrices."""
    return np.mean([each.positions - rotate(rotation, each.xyz) for each in objects], axis=0)
