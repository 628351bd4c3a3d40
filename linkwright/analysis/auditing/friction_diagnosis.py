"""Says how friction differed from Coulomb's law, as far as the sliding contacts of a run show it."""

import numpy as np

from linkwright.analysis.auditing.contact_points import SIDEWAYS, ContactPoints
from linkwright.analysis.auditing.vectors import Mask, dot, length, unit
from linkwright.core.arrays import Array, cross

_EXPLAINED = 0.8  # the share of the error that a cause must remove
_SECTORS = 36  # of the compass, within each of which friction is averaged
_LEAST_CONTACTS = 5  # in a sector that counts
_SHORTEST_LAG = 0.5  # steps
_LONGEST_LAG = 100  # steps
_STEADY = 0.9  # the least length of the mean of the slip's directions, for it to have one heading
_LEVEL = 0.7  # the least cosine between a contact's normal and the mean one, for its heading to be comparable


def friction_fault(contacts: ContactPoints, pair: Mask, is_sliding: Mask, lawful: Array) -> str:
    """Return the cause of the wrong friction of a `pair` of bodies, given the `lawful` friction of each contact."""
    slides = is_sliding & lawful.any(axis=1)
    own = slides & pair
    if len(np.unique(contacts.step[own])) < _LEAST_CONTACTS:
        return "it is unexplained"
    if (factor := _common_factor(contacts.friction[own], lawful[own], contacts.duration[own])) is not None:
        coefficient = float(np.median(contacts.coefficients[own, SIDEWAYS]))
        rival = f"its coefficient is {factor * coefficient:.3g}, where {coefficient:.3g} is described"
    else:
        rival = ""

    # A heading is the world's, so every pair that slides on a like surface is evidence.
    up = unit(contacts.load[own] @ contacts.normal[own])
    rows = slides & (contacts.normal @ up > _LEVEL)
    if not rows.any():
        return rival or "it is unexplained"
    friction, wanted, slip = (
        _on_compass(vectors[rows], contacts.normal[rows], up) for vectors in (contacts.friction, lawful, contacts.slip)
    )
    weights, ratios = contacts.duration[rows] * np.abs(wanted), friction / np.where(wanted == 0, 1, wanted)
    headings = np.angle(slip)
    varies = _variation(headings, ratios, weights)
    if polygon := _polygon(friction, wanted, weights):
        text = f"friction depends on heading, since {polygon}"
        if varies:
            return f"{text}; {varies}"
        return f"{text}{f' (this run fits as well if {rival})' if rival else ''}"
    if rival:
        return rival
    if varies := varies or _steady_skew(headings, ratios, weights) or _skew_off_axes(headings, ratios, weights):
        return f"friction depends on heading; {varies}"
    size, angle = weights @ np.abs(ratios) / weights.sum(), weights @ np.abs(np.angle(ratios)) / weights.sum()
    return f"it is unexplained; on average it has {size:.2f} times its size, and is {np.degrees(angle):.0f}° off"


def friction_lag(contacts: ContactPoints, errors: Array, lawful: Array) -> float | None:
    """Return by how many steps friction trails the `lawful` one, if nearly all its `errors` are of that kind.

    Friction that trails is on its way toward the lawful one. That of a wrong law moves away from it just as often.
    """
    rows, earlier = contacts.continuations
    friction, lawful = unit(contacts.friction), unit(lawful)
    missing, change = (lawful - friction)[rows], friction[rows] - friction[earlier]
    weights = errors[rows] * contacts.duration[rows]
    trails = (dot(missing, change) > 0) & (length(missing) < _LONGEST_LAG * length(change))
    if not weights @ trails > _EXPLAINED * (errors @ contacts.duration):
        return None
    lag = float((weights * trails) @ length(missing) / ((weights * trails) @ length(change)))
    return lag if lag > _SHORTEST_LAG else None


def _on_compass(vectors: Array, normals: Array, up: Array) -> Array:
    """Return vectors across their normals as complex numbers, whose real axis is over world x or, on a wall, y."""
    left = unit(cross(normals, np.eye(3)[0 if abs(up[0]) < 0.9 else 1]))
    return dot(vectors, cross(left, normals)) + 1j * dot(vectors, left)


def _common_factor(friction: Array, lawful: Array, durations: Array) -> float | None:
    """Return the factor by which all the friction is too large, if that is all that is wrong with it."""
    factor = float(durations @ dot(friction, unit(lawful)) / (durations @ length(lawful)))
    left, error = (durations @ length(friction - each * lawful) for each in (factor, 1.0))
    return factor if factor >= 0 and left < (1 - _EXPLAINED) * error else None


def _polygon(friction: Array, wanted: Array, weights: Array) -> str | None:
    """Describe the square around the circle of the limit, or the one in it, if the friction lies on that instead."""
    limit, along, across = np.maximum(np.abs(wanted), 1e-300), np.abs(friction.real), np.abs(friction.imag)
    weights = weights * (np.abs(friction) < 2 * limit)  # friction with hardly any load is a fault of another kind
    off_circle = weights @ np.abs(np.abs(friction) / limit - 1)
    shapes = {
        "it is limited along two fixed axes separately, as by a box": np.maximum(along, across),
        "the sum of its parts along two fixed axes is limited, as by a pyramid": along + across,
    }
    for words, size in shapes.items():
        if weights @ np.abs(size / limit - 1) < (1 - _EXPLAINED) * off_circle and off_circle > 0.01 * weights.sum():
            return words
    return None


def _variation(headings: Array, ratios: Array, weights: Array) -> str | None:
    """Describe how the ratio of friction to the lawful one varies with the heading of the slip, if that explains it."""
    sectors = np.round(headings / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS
    counts = np.bincount(sectors, minlength=_SECTORS)
    totals = np.bincount(sectors, weights, _SECTORS)
    sums = np.bincount(sectors, weights * ratios.real, _SECTORS) + 1j * np.bincount(
        sectors, weights * ratios.imag, _SECTORS
    )
    counted = np.flatnonzero((counts >= _LEAST_CONTACTS) & (totals > 0.005 * totals.sum()))
    if len(counted) < 2:
        return None
    overall = sums.sum() / totals.sum()
    means = np.full(_SECTORS, overall)
    means[counted] = sums[counted] / totals[counted]
    within, between, error = (weights @ np.abs(ratios - each) ** 2 for each in (means[sectors], overall, 1.0))
    if within > (1 - _EXPLAINED) * between or between < 0.05 * error:
        return None
    best, worst = counted[np.abs(means[counted] - 1).argsort()[[0, -1]]]
    return " and ".join(
        f"sliding toward {sector * 360 // _SECTORS}° it has {abs(means[sector]):.2f} times its size, "
        f"{abs(np.degrees(np.angle(means[sector]))):.0f}° off its direction"
        for sector in (worst, best)
    )


def _steady_skew(headings: Array, ratios: Array, weights: Array) -> str | None:
    """Describe friction that keeps to one side of a steady slip. Were it alike in all directions, it had no side."""
    mean, heading = (weights @ each / weights.sum() for each in (ratios, np.exp(1j * headings)))
    error = weights @ np.abs(ratios - 1) / weights.sum()
    if len(ratios) < 4 * _LEAST_CONTACTS or abs(mean.imag) < _EXPLAINED * error or abs(heading) < _STEADY:
        return None
    return (
        f"sliding toward about {np.degrees(np.angle(heading)) % 360:.0f}°, it keeps "
        f"{abs(np.degrees(np.angle(mean))):.0f}° to one side of the slip"
    )


def _skew_off_axes(headings: Array, ratios: Array, weights: Array) -> str | None:
    """Describe friction that is right along both of the world's axes, and wrong between them."""
    angles, obliqueness = np.abs(np.angle(ratios)), np.abs(np.sin(2 * headings))
    along_x = np.abs(np.cos(headings)) > 0.5
    groups = (obliqueness < 0.1) & along_x, (obliqueness < 0.1) & ~along_x, obliqueness > 0.7
    if min(group.sum() for group in groups) < _LEAST_CONTACTS:
        return None
    *on_axes, between = (np.degrees(weights[group] @ angles[group] / weights[group].sum()) for group in groups)
    if max(on_axes) > (1 - _EXPLAINED) * between:
        return None
    return f"its direction is within {max(on_axes):.1f}° along the world's axes, and {between:.0f}° off between them"
