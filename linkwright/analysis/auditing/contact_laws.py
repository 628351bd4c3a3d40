"""The lines "pulling", "friction cone" and "friction direction": whether the contacts obeyed Coulomb's law."""

from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.contact_points import BACKWARD, FORWARD, SIDEWAYS, ContactPoints
from linkwright.analysis.auditing.friction_diagnosis import friction_fault
from linkwright.analysis.auditing.lines import AuditLine
from linkwright.analysis.auditing.moving_bodies import Mask, dot, length, unit
from linkwright.analysis.auditing.verdicts import graded
from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory

NAMES = ("pulling", "friction cone", "friction direction")

PULLING_LIMIT = 1e-3
"""The largest impulse of pulling that passes, as a fraction of that of all normal forces between two bodies."""
FRICTION_LIMIT = 0.02
"""The largest error in the impulse of the friction between two bodies that passes, as a fraction of that impulse."""

_PULLING_FAILS = 1e-2
_FRICTION_FAILS = 0.1
_SLIDING = 2e-3  # sizes a second; a contact that is slower counts as sticking
_CREEP = 1e-2  # sizes; contacts that count as sticking may creep this far in a run
_AT_LIMIT = 0.95  # of the friction limit; a contact with less has no reason to slide
_TRACE = 1e-2  # of the impulse of all normal forces; see `_worst_pair`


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
    law = _CoulombLaw(contacts)
    return [pulled or _pulling(contacts), _cone(contacts, law), _direction(contacts, law)]


class _CoulombLaw:
    """The limit of each contact's friction: a circle, a foot's two half ellipses, or a line along an axle."""

    def __init__(self, contacts: ContactPoints) -> None:
        self._coefficients = contacts.coefficients
        self._heading = contacts.heading
        self._load = contacts.load.clip(min=0)
        speed = length(contacts.slip)
        self.is_sliding = (speed > _SLIDING * contacts.size) & (dot(contacts.slip, contacts.slip_before) >= 0)
        """Whether each ends its step sliding, and did not reverse in it."""
        self.sliding_force = self._most_along(-contacts.slip)
        """The friction that dissipates most at each contact's slip."""
        self.excess, self.usage = self._beyond_limit(contacts.friction)

        # Within a step, friction itself changes the slip. So the direction of a slow one is not sharply defined.
        difference = contacts.friction - self.sliding_force
        blur = self._coefficients.max(axis=1) * _supporting_acceleration(contacts) * contacts.duration
        allowance = length(self.sliding_force) * blur / np.maximum(speed, 1e-100)
        error = np.maximum(np.abs(dot(difference, unit(contacts.slip))), length(difference) - allowance)
        self.sliding_error = error * (self.is_sliding & self.sliding_force.any(axis=1))
        """How far the friction of each sliding contact is from that, in N."""

    def _split(self, forces: Array) -> tuple[Array, Array, Array, Array]:
        """Return the parts of forces along the heading and across it, and the coefficients that limit them."""
        ahead = dot(forces, self._heading)
        along = ahead[:, None] * self._heading
        coefficient = np.where(ahead < 0, self._coefficients[:, FORWARD], self._coefficients[:, BACKWARD])
        return along, forces - along, coefficient, self._coefficients[:, SIDEWAYS]

    def _most_along(self, directions: Array) -> Array:
        along, across, a, b = self._split(unit(directions))
        reach = np.maximum(np.hypot(a * length(along), b * length(across)), 1e-300)
        return (a[:, None] ** 2 * along + b[:, None] ** 2 * across) * (self._load / reach)[:, None]

    def _beyond_limit(self, friction: Array) -> tuple[Array, Array]:
        """Return by how much friction passes its limit in N, and the share of that limit which it uses."""
        along, across, a, b = self._split(friction)
        parts, coefficients = np.array([length(along), length(across)]), np.array([a, b])
        forbidden, allowed = parts * (coefficients == 0), parts * (coefficients > 0)
        load_needed = np.hypot(*(allowed / np.where(coefficients > 0, coefficients, 1.0)))
        usage = load_needed / np.maximum(self._load, 1e-100)
        return np.hypot(np.hypot(*forbidden), np.hypot(*allowed) * (1 - 1 / np.maximum(usage, 1.0))), usage


def _supporting_acceleration(contacts: ContactPoints) -> Array:
    """Return, for each contact, the sum of the normal forces on its lighter body in that step, divided by the mass."""
    _, together = np.unique(contacts.step * len(contacts.names) + contacts.owner, return_inverse=True)
    return np.bincount(together, contacts.load.clip(min=0))[together] / contacts.mass


def _worst_pair(contacts: ContactPoints, errors: Array, sizes: Array) -> _Share:
    """Divide the impulse of `errors` by that of `sizes`, for each pair of bodies.

    So that a graze raises no alarm, a pair counts as having at least the impulse of all normal forces on the lighter
    body in a mean step, and its share of a hundredth of the friction of the whole run.
    """
    _, pairs = np.unique(contacts.pair @ [len(contacts.names), 1], return_inverse=True)
    error, size = (np.bincount(pairs, contacts.duration * part) for part in (errors, sizes))
    least, owners = np.zeros((2, len(size)))
    owners[pairs] = contacts.owner
    for owner in np.unique(owners):
        own = contacts.owner == owner
        in_a_step = contacts.duration[own] @ np.abs(contacts.load[own]) / len(np.unique(contacts.step[own]))
        least[owners == owner] = in_a_step + _TRACE * size[owners == owner].sum()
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
    shares = pulled / np.maximum(np.abs(impulses).sum(axis=1) + _TRACE * np.abs(impulses).sum(), 1e-300)
    number, value, scale = int(shares.argmax()), float(shares.max()), "the impulse of the normal force"
    if value <= PULLING_LIMIT:
        return None
    support, time = supports[number], run.time[impulses[number].argmin()]
    reason = f"{value:.2g} of {scale} pulled, for the {support.tag} of '{support.link}', most at t = {time:.4g} s"
    return AuditLine("pulling", graded(value, PULLING_LIMIT, _PULLING_FAILS), reason, value, PULLING_LIMIT, scale)


def _cone(contacts: ContactPoints, law: _CoulombLaw) -> AuditLine:
    near_limit = law.usage > _AT_LIMIT  # the long time for which a body then stands must not dilute a short skid
    share = _worst_pair(contacts, law.excess, np.where(near_limit, length(contacts.friction), law.excess))
    verdict, scale = graded(share.value, FRICTION_LIMIT, _FRICTION_FAILS), "the impulse of the friction at its limit"
    if verdict == "pass":
        reason = f"friction stayed within its limit, to {share.value:.2g} of {scale}"
    else:
        reason = f"friction passed its limit by {share.value:.1%} of its impulse, for {share.where}"
        reason += f": {friction_fault(contacts, share.rows, law.is_sliding, law.sliding_force)}"
    return AuditLine("friction cone", verdict, reason, share.value, FRICTION_LIMIT, scale)


def _direction(contacts: ContactPoints, law: _CoulombLaw) -> AuditLine:
    name, scale = "friction direction", "the impulse of the sliding friction"
    share = _worst_pair(contacts, law.sliding_error, law.is_sliding * length(law.sliding_force))
    verdict = graded(share.value, FRICTION_LIMIT, _FRICTION_FAILS)
    if verdict != "pass":
        reason = f"sliding friction differed from Coulomb's by {share.value:.1%} of its impulse, for {share.where}"
        reason += f": {friction_fault(contacts, share.rows, law.is_sliding, law.sliding_force)}"
        return AuditLine(name, verdict, reason, share.value, FRICTION_LIMIT, scale)

    creep, row = _creep(contacts, law)
    if creep > _CREEP:
        reason = f"{contacts.describe(row)} crept by {creep:.2g} of its size, with its friction below the limit"
        return AuditLine(name, "warn", reason, creep, _CREEP, "the body's size")
    reason = f"sliding friction opposed the slip at its limit, to {share.value:.2g} of {scale}"
    if not law.sliding_force[law.is_sliding].any():
        reason = f"no contact that has friction slid faster than {_SLIDING:g} of its body's size a second"
    return AuditLine(name, "pass", reason, share.value, FRICTION_LIMIT, scale)


def _creep(contacts: ContactPoints, law: _CoulombLaw) -> tuple[float, int]:
    """Return the furthest that a pair of bodies crept while it should have stuck, in sizes, and one of its contacts."""
    _, firsts, pairs = np.unique(contacts.pair @ [len(contacts.names), 1], return_index=True, return_inverse=True)
    _, together = np.unique(contacts.step * len(firsts) + pairs, return_inverse=True)
    load = contacts.load.clip(min=0)
    shares = load / np.maximum(np.bincount(together, load), 1e-300)[together]
    sticks = ~law.is_sliding & (law.usage < _AT_LIMIT) & law.sliding_force.any(axis=1)
    travel = contacts.slip * (sticks * shares * contacts.duration / contacts.size)[:, None]
    distances = length(np.column_stack([np.bincount(pairs, part) for part in travel.T]))
    return float(distances.max()), int(firsts[distances.argmax()])
