"""The turn that takes a body from its starting attitude to the one that `optimize` is to reach."""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.groups import SE2, Group
from linkwright.core.rotations import from_rpy, rotate_inverse, to_rotation_vector, to_rpy

_NO_TURN = 1e-6  # rad


def target_attitude(attitude: ArrayLike | None, start: Array) -> Array:
    """Check a roll, pitch and yaw. With None, return the upright attitude that has the yaw of the rotation `start`."""
    try:
        rpy = np.array([0, 0, to_rpy(start)[2]] if attitude is None else attitude, dtype=float)
    except (TypeError, ValueError):
        rpy = np.zeros(0)
    if rpy.shape != (3,) or not np.isfinite(rpy).all():
        raise InputError(f"attitude: got {attitude!r:.80}; give the roll, pitch and yaw to reach, in rad")
    return rpy


def turn_to(attitude: ArrayLike | None, start: Array, group: Group) -> Array:
    """Return the angular entries of the pose that takes the rotation `start` to the target, the shorter way round."""
    in_world = to_rotation_vector(from_rpy(target_attitude(attitude, start)) @ start.T)
    if np.linalg.norm(in_world) < _NO_TURN:
        where = "upright" if attitude is None else "there"
        raise InputError(f"attitude: the body starts {where} already; give another roll, pitch and yaw to reach")
    if group is not SE2:
        return rotate_inverse(start, in_world)
    if np.abs(in_world[:2]).max() > _NO_TURN:
        raise InputError("attitude: a body in the plane can only change its yaw; give its starting roll and pitch")
    return in_world[2:]
