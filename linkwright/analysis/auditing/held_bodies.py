"""Finds a body that friction holds beyond its limit. A slight excess then decides between rest and a slide."""

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine, graded
from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.coulomb_law import CoulombLaw
from linkwright.analysis.auditing.vectors import length
from linkwright.core.arrays import Array

LIMIT = 0.01
"""The longest slide that friction beyond its limit may prevent, in sizes of the smaller body."""

_FAILS_ABOVE = 0.1


def held_line(name: str, contacts: ContactPoints, law: CoulombLaw) -> AuditLine | None:
    """Return a line on the pair of bodies that should have slid furthest, or None if none passes the `LIMIT`.

    The sum of a pair's friction is held against the sum of its limits, so how its points share them does not matter.
    """
    pairs = contacts.pair_number
    friction = length(np.column_stack([contacts.sum_in_step(part, pairs) for part in contacts.friction.T]))
    limit = contacts.sum_in_step(contacts.coefficients.max(axis=1) * contacts.load.clip(min=0), pairs)
    is_held = (friction > limit) & (contacts.sum_in_step(law.is_sliding.astype(float), pairs) == 0)
    held = np.flatnonzero(is_held)
    if not len(held):
        return None

    # One row for each pair and step, in stretches of consecutive steps of one pair.
    keys, first = np.unique(pairs[held] * (contacts.step.max() + 2) + contacts.step[held], return_index=True)
    stretches = np.split(held[first], 1 + np.flatnonzero(np.diff(keys) > 1))
    acceleration = (friction - limit) / contacts.mass / contacts.size
    slides = [_distance(acceleration[rows], contacts.duration[rows]) for rows in stretches]
    slide, rows = max(slides), stretches[int(np.argmax(slides))]
    if slide <= LIMIT:
        return None
    excess = 1 - limit[rows].sum() / friction[rows].sum()
    start, stop = contacts.time[rows[0]], contacts.time[rows[-1]] + contacts.duration[rows[-1]]
    reason = (
        f"{contacts.describe(rows[0])} was held from t = {start:.4g} to {stop:.4g} s by friction of which "
        f"{excess:.2%} is beyond its limit; as described, it slides by about {slide * contacts.size[rows[0]]:.2g} m"
    )
    return AuditLine(name, graded(slide, LIMIT, _FAILS_ABOVE), reason, slide, LIMIT, "the size of the smaller body")


def _distance(accelerations: Array, durations: Array) -> float:
    """Return how far a body gets from rest."""
    return float(np.cumsum(accelerations * durations) @ durations)
