"""The lines "pulling", "friction cone" and "friction direction": whether the contacts obeyed Coulomb's law."""

from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine, LineVerdict, graded, worst
from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.coulomb_law import SLIDING, CoulombLaw
from linkwright.analysis.auditing.friction_diagnosis import friction_fault, friction_lag
from linkwright.analysis.auditing.held_bodies import held_line
from linkwright.analysis.auditing.vectors import Mask, dot, length
from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory

NAMES = ("pulling", "friction cone", "friction direction")

PULLING_LIMIT = 1e-3
"""The largest impulse of pulling that passes, as a fraction of that of all normal forces between two bodies."""
FRICTION_LIMIT = 0.02
"""The largest error in the impulse of the friction between two bodies that passes, as a fraction of that impulse."""

_PULLING_FAILS = 1e-2
_FRICTION_FAILS = 0.1
_SLIDING_SCALE = "the impulse of the sliding friction"
_GRAZE = 10  # steps; see `_worst_pair`
_CREEP = 1e-2  # sizes; sliding by less than this in a whole run does little harm
_AT_LIMIT = 0.95  # of the friction limit; a contact with less has no reason to slide
_SHARE_OF_ALL_PAIRS = 1e-2  # see `_worst_pair`


class _Share(NamedTuple):
    """The error of the pair of bodies that fares worst."""

    value: float
    rows: Mask
    """That pair's contacts."""
    where: str
    """Its names, and the time of its largest error."""


def contact_lines(run: Trajectory, contacts: ContactPoints) -> list[AuditLine]:
    """Return the three lines, in the order of `NAMES`."""
    pulled = _pulled_support(run)
    if not len(contacts):
        skipped = [AuditLine(name, "skipped", "nothing touched anything in this run") for name in NAMES]
        return [pulled or skipped[0], *skipped[1:]]
    law = CoulombLaw(contacts)
    return [pulled or _pulling(contacts), _cone(contacts, law), _direction(run, contacts, law)]


def _worst_pair(contacts: ContactPoints, errors: Array, sizes: Array) -> _Share:
    """Divide the impulse of `errors` by that of `sizes`, for each pair of bodies.

    So that a graze raises no alarm, the divisor gains the impulse of all normal forces on the lighter body in ten of
    its mean steps, and a hundredth of that body's `sizes` with all others.
    """
    pairs = contacts.pair_number
    error, size = (np.bincount(pairs, contacts.duration * part) for part in (errors, sizes))
    least, owners = np.zeros((2, len(size)))
    owners[pairs] = contacts.owner
    for owner in np.unique(owners):
        own = contacts.owner == owner
        in_a_step = contacts.duration[own] @ np.abs(contacts.load[own]) / len(np.unique(contacts.step[own]))
        least[owners == owner] = _GRAZE * in_a_step + _SHARE_OF_ALL_PAIRS * size[owners == owner].sum()
    shares = error / np.maximum(size + least, 1e-300)
    rows = pairs == shares.argmax()
    row = int(np.where(rows, errors, -1.0).argmax())
    return _Share(float(shares.max()), rows, f"{contacts.describe(row)}, most at t = {contacts.time[row]:.4g} s")


def _pulling(contacts: ContactPoints) -> AuditLine:
    share = _worst_pair(contacts, (-contacts.load).clip(min=0), np.abs(contacts.load))
    scale = "the impulse of the normal force"
    reason = f"{share.value:.2g} of {scale} pulled, for {share.where}" if share.value else "no contact pulled"
    verdict = graded(share.value, PULLING_LIMIT, _PULLING_FAILS)
    return AuditLine("pulling", verdict, reason, share.value, PULLING_LIMIT, scale)


def _pulled_support(run: Trajectory) -> AuditLine | None:
    """Look at the channels of the supports on a plane, since the contacts that come from them omit a pull."""
    environment, supports = run.scenario.environment, run.scenario.supports
    if not (supports and environment.is_plane):
        return None
    loads = []
    for number, support in enumerate(supports):
        column = sum(earlier.tag == support.tag for earlier in supports[:number])
        loads.append(run.channels[str(support.force_channel)][:-1, column] @ environment.ground.axes[:, 2])
    impulses = np.diff(run.time) * loads
    pulled = (-impulses).clip(min=0).sum(axis=1)
    shares = pulled / np.maximum(np.abs(impulses).sum(axis=1) + _SHARE_OF_ALL_PAIRS * np.abs(impulses).sum(), 1e-300)
    number, value, scale = int(shares.argmax()), float(shares.max()), "the impulse of the normal force"
    if value <= PULLING_LIMIT:
        return None
    support, time = supports[number], run.time[impulses[number].argmin()]
    reason = f"{value:.2g} of {scale} pulled, for the {support.tag} of '{support.link}', most at t = {time:.4g} s"
    return AuditLine("pulling", graded(value, PULLING_LIMIT, _PULLING_FAILS), reason, value, PULLING_LIMIT, scale)


def _cone(contacts: ContactPoints, law: CoulombLaw) -> AuditLine:
    # A contact that sticks with next to no load is held against the limit of the body's mean one. Those well within
    # their limits do not count, or the long time for which a body then stands would dilute a short skid.
    mean_load = law.total_load / contacts.sum_in_step(np.ones(len(contacts)), contacts.owner)
    sizes = np.maximum(length(contacts.friction), contacts.coefficients.max(axis=1) * mean_load * ~law.is_sliding)
    share = _worst_pair(contacts, law.excess, np.where(law.usage > _AT_LIMIT, sizes, law.excess))
    verdict, scale = graded(share.value, FRICTION_LIMIT, _FRICTION_FAILS), "the impulse of the friction at its limit"
    if verdict == "pass":
        reason = f"friction stayed within its limit, to {share.value:.2g} of {scale}"
    else:
        reason = f"friction passed its limit by {share.value:.1%} of its impulse, for {share.where}"
        reason += f": {friction_fault(contacts, share.rows, law.is_sliding, law.sliding_force)}"
    line = AuditLine(NAMES[1], verdict, reason, share.value, FRICTION_LIMIT, scale)
    held = held_line(NAMES[1], contacts, law)
    return worst([line, held]) if held and verdict != "fail" else line


def _direction(run: Trajectory, contacts: ContactPoints, law: CoulombLaw) -> AuditLine:
    rebounds = _rebounds(run, contacts, law)
    errors, sizes = law.sliding_error * ~rebounds, law.is_sliding * length(law.sliding_force)
    share = _worst_pair(contacts, errors, sizes * ~rebounds)
    if share.value > FRICTION_LIMIT:
        verdict = graded(share.value, FRICTION_LIMIT, _FRICTION_FAILS)
        if lag := friction_lag(contacts, errors * share.rows, law.sliding_force):
            cause = f"its direction trails the slip by about {lag:.2g} steps; shorten engine.time_step"
        else:
            cause = friction_fault(contacts, share.rows, law.is_sliding & ~rebounds, law.sliding_force)
        distance = float(length(_travel(contacts, share.rows & law.is_sliding)).sum())
        if distance < _CREEP:
            cause += f"; it slid by only {distance:.1g} of its size"
        return _wrong_sliding(share, "warn" if lag or distance < _CREEP else verdict, cause)
    if (of_rebounds := _worst_pair(contacts, law.sliding_error * rebounds, sizes)).value > FRICTION_LIMIT:
        return _wrong_sliding(of_rebounds, "warn", "the rebound from an impact has too little friction")

    should_stick = ~law.is_sliding & (law.usage < _AT_LIMIT) & law.sliding_force.any(axis=1)
    creep = length(
        np.column_stack([np.bincount(contacts.pair_number, part) for part in _travel(contacts, should_stick).T])
    )
    if creep.max() > _CREEP:
        pair = contacts.describe(int(np.argmax(contacts.pair_number == creep.argmax())))
        reason = f"{pair} crept by {creep.max():.2g} of its size, with its friction below the limit"
        return AuditLine(NAMES[2], "warn", reason, float(creep.max()), _CREEP, "the body's size")
    reason = f"sliding friction opposed the slip at its limit, to {share.value:.2g} of {_SLIDING_SCALE}"
    if not sizes.any():
        reason = f"no contact that has friction slid faster than {SLIDING:g} of its body's size a second"
    return AuditLine(NAMES[2], "pass", reason, share.value, FRICTION_LIMIT, _SLIDING_SCALE)


def _wrong_sliding(share: _Share, verdict: LineVerdict, cause: str) -> AuditLine:
    reason = f"sliding friction differed from Coulomb's by {share.value:.1%} of its impulse, for {share.where}: {cause}"
    return AuditLine(NAMES[2], verdict, reason, share.value, FRICTION_LIMIT, _SLIDING_SCALE)


def _rebounds(run: Trajectory, contacts: ContactPoints, law: CoulombLaw) -> Mask:
    """Say which contacts throw two bodies apart with friction below its limit, if anything can bounce."""
    world, links = run.scenario.settings.world, run.scenario.robot.links
    restitutions = [world.restitution, *(item.restitution for item in world.objects)]
    can_bounce = any(restitutions) or any(dict(link.contact).get("restitution") for link in links)
    before, after = (dot(velocity, contacts.normal) for velocity in (contacts.velocity_before, contacts.velocity))
    return can_bounce & (law.usage < _AT_LIMIT) & (after > before.clip(min=0))


def _travel(contacts: ContactPoints, rows: Mask) -> Array:
    """Return what each of some contacts adds to the displacement of its pair, in sizes, by its share of their load."""
    load = contacts.load.clip(min=0)
    shares = load / np.maximum(contacts.sum_in_step(load, contacts.pair_number), 1e-300)
    return contacts.slip * (rows * shares * contacts.duration / contacts.size)[:, None]
