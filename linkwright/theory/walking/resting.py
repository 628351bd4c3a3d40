"""How spheres rest on a plane, and how they share a load. Arrays have a row for each case; lengths are in robot sizes.

A stance is a row of flags, one for each sphere, that says which of them touch the ground.
"""

from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.rotations import rotate

Flags = NDArray[np.bool_]

TOUCHING = 1e-9
"""The gap below which a sphere joins a stance."""

_MARGIN = 10.0  # a stance lasts until a gap is this many times beyond `TOUCHING`, so that rounding cannot end it
_RIDGE = 1e-14  # keeps the equations of spheres in a line solvable
_MOST_PASSES = 100


def _with_ones(points: Array) -> Array:
    return np.concatenate([points[..., :2], np.ones((*points.shape[:-1], 1))], axis=-1)


def _moments(points: Array, weights: Array | Flags) -> Array:
    """Return Σ weight·aᵀ·a for a = (x, y, 1)."""
    terms = _with_ones(points)
    return (terms * weights[..., None]).swapaxes(1, 2) @ terms + _RIDGE * np.eye(3)


def fit_plane(points: Array, values: Array, stances: Flags) -> Array:
    """Return the (a, b, c) for which a·x + b·y + c is nearest to the values at the points of each stance."""
    sums = (_with_ones(points) * (values * stances)[..., None]).sum(axis=1)
    return np.linalg.solve(_moments(points, stances), sums[..., None])[..., 0]


def tangent_plane(centres: Array, radii: Array, stances: Flags) -> tuple[Array, Array]:
    """Return the upward unit normal of the plane that lies under the spheres of each stance, and the origin's height.

    With the normal (a, b, 1)/s, touching means a·x + b·y + z + s·height = s·radius, which is linear but for s. Both
    results are NaN if no plane touches the spheres.
    """
    by_radii, by_heights = (fit_plane(centres, values, stances) for values in (radii, -centres[..., 2]))
    p, q = by_radii[:, :2], by_heights[:, :2]
    square, middle, constant = 1 - np.vecdot(p, p), np.vecdot(p, q), 1 + np.vecdot(q, q)  # s² = 1 + |s·p + q|²
    with np.errstate(invalid="ignore", divide="ignore"):
        secant = constant / (np.sqrt(middle**2 + square * constant) - middle)
        plane = by_radii + by_heights / secant[:, None]
        return np.column_stack([plane[:, :2], 1 / secant]), plane[:, 2]


@lru_cache(maxsize=8)
def _triples(count: int) -> Flags:
    return np.eye(count, dtype=bool)[np.array(list(combinations(range(count), 3)))].any(axis=1)


def possible_stances(centres: Array, radii: Array) -> Flags:
    """Return the stance on each plane that touches three spheres and cuts none, for one set of `centres`."""
    triples = _triples(len(radii))
    up, height = tangent_plane(centres[None], radii, triples)
    gaps = up @ centres.T + height[:, None] - radii
    stances = np.unique(gaps[gaps.min(axis=1) > -TOUCHING] < TOUCHING, axis=0)
    return stances[stances.sum(axis=1) >= 3]


def is_on_ground(gaps: Array, stances: Flags) -> Flags:
    """Return whether all the spheres of each stance are on the ground."""
    return np.all(~stances | (np.abs(gaps) < TOUCHING * _MARGIN), axis=1)


def only_stance_touches(gaps: Array, stances: Flags) -> Flags:
    """Return whether the spheres of each stance are on the ground, and all others above it."""
    return is_on_ground(gaps, stances) & np.all(stances | (gaps > TOUCHING / _MARGIN), axis=1)


def is_inside(points: Array, stances: Flags, centre: Array) -> Flags:
    """Return whether `centre` is inside the support polygon: whether no half plane around it is without a point."""
    offsets = points - centre[:, None]
    angles = np.arctan2(offsets[..., 1], offsets[..., 0])
    first = np.where(stances, angles, np.pi).min(axis=1, keepdims=True)
    angles = np.sort(np.where(stances, angles, first), axis=1)
    return np.diff(angles, axis=1, append=first + 2 * np.pi).max(axis=1) < np.pi


def share_load(points: Array, stiffnesses: Array | Flags, centre: Array) -> Array:
    """Return each point's share of a load that acts at `centre`, which must be inside the support polygon.

    Three points have only one answer. More share the load as very stiff springs under a rigid body do, which push but
    cannot pull: in proportion to their `stiffnesses`, which are zero off the ground, times a plane's depth below them.
    That plane minimises a convex energy, by Newton's method with a line search.
    """
    points = points - centre[:, None]
    terms = _with_ones(points)
    plane = np.linalg.solve(_moments(points, stiffnesses), np.array([0.0, 0.0, 1.0]))

    def energy(plane: Array) -> Array:
        return (stiffnesses * rotate(terms, plane).clip(min=0) ** 2).sum(axis=1) / 2 - plane[:, 2]

    for _ in range(_MOST_PASSES):
        shares = stiffnesses * rotate(terms, plane).clip(min=0)
        residual = (terms * shares[..., None]).sum(axis=1) - (0, 0, 1)
        is_open = np.abs(residual).max(axis=1) > 1e-10
        if not is_open.any():
            break
        hessian = _moments(points, stiffnesses * np.where(shares > 0, 1, 1e-9))
        step = -np.linalg.solve(hessian, residual[..., None])[..., 0] * is_open[:, None]
        before = energy(plane)
        while (is_long := energy(plane + step) > before + 1e-13 * np.abs(before)).any():
            step[is_long] /= 4
        plane = plane + step
    return shares / shares.sum(axis=1, keepdims=True)
