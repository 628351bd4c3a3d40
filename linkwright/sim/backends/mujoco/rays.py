"""Rays against the ground and the objects."""

import mujoco
import numpy as np

from linkwright.core.arrays import Array
from linkwright.sim.backends.mujoco.geoms import WORLD_GROUP
from linkwright.sim.backends.mujoco.model import CompiledModel

_GROUPS = (np.arange(mujoco.mjNGROUP) == WORLD_GROUP).astype(np.uint8)
_BEYOND = 1e-9  # of a ray's length


def cast_rays(model: CompiledModel, starts: Array, ends: Array) -> Array:
    """Do what `Backend.cast_rays` says. A ray that starts inside a body does not see that body, as in PyBullet."""
    model.update_frames()
    starts, rays = starts / model.units.length, (ends - starts) / model.units.length
    shares, normal = np.ones(len(starts)), np.zeros(3)
    for number, (start, ray, length) in enumerate(zip(starts, rays, np.linalg.norm(rays, axis=1), strict=True)):
        share = 0.0
        while length and share < 1:
            distance = mujoco.mj_ray(
                model.m, model.d, start + share * ray, ray / length, _GROUPS, True, -1, None, normal
            )
            share = share + distance / length if distance >= 0 else 1.0
            if normal.dot(ray) <= 0:
                shares[number] = min(share, 1.0)
                break
            share += _BEYOND
    return shares
