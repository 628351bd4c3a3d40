"""What Coulomb's law allows each recorded contact, given its load and its slip."""

import numpy as np

from linkwright.analysis.auditing.contact_points import BACKWARD, FORWARD, SIDEWAYS, ContactPoints
from linkwright.analysis.auditing.vectors import dot, length, unit
from linkwright.core.arrays import Array

SLIDING = 2e-3
"""A contact that is slower than this, in sizes of the smaller body a second, counts as sticking."""

_LEFT_BY_IMPACT = 0.01  # of the speed that an impact takes away; a slip that ends below this has been stopped too


class CoulombLaw:
    """The limit of each contact's friction is a circle, a foot's two half ellipses, or a line along an axle."""

    def __init__(self, contacts: ContactPoints) -> None:
        self._contacts = contacts
        self._load = contacts.load.clip(min=0)
        self.total_load = contacts.sum_in_step(self._load, contacts.owner)
        """The sum of the normal forces on the contact's lighter body in its step, in N."""
        stopped = np.abs(dot(contacts.velocity - contacts.velocity_before, contacts.normal))
        is_fast = length(contacts.slip) > np.maximum(SLIDING * contacts.size, _LEFT_BY_IMPACT * stopped)
        self.is_sliding = is_fast & (dot(contacts.slip, contacts.slip_before) >= 0)
        """Whether each ends its step sliding, and did not reverse in it."""
        self.sliding_force = self._most_along(-contacts.slip)
        """The friction that dissipates most at each contact's slip."""
        self.sliding_error = self._sliding_error()
        """How far the friction of each sliding contact is from that, in N."""
        excess, usage = self._beyond_limit()
        self.excess = excess
        """By how much friction passes its limit, in N."""
        self.usage = usage
        """The share of its limit that it uses."""

    def _split(self, forces: Array) -> tuple[Array, Array, Array, Array]:
        """Return the parts of forces along the heading and across it, and the coefficients that limit them."""
        coefficients, heading = self._contacts.coefficients, self._contacts.heading
        ahead = dot(forces, heading)
        along = ahead[:, None] * heading
        lengthwise = np.where(ahead < 0, coefficients[:, FORWARD], coefficients[:, BACKWARD])
        return along, forces - along, lengthwise, coefficients[:, SIDEWAYS]

    def _most_along(self, directions: Array) -> Array:
        along, across, lengthwise, sideways = self._split(unit(directions))
        reach = np.maximum(np.hypot(lengthwise * length(along), sideways * length(across)), 1e-100)
        return (lengthwise[:, None] ** 2 * along + sideways[:, None] ** 2 * across) * (self._load / reach)[:, None]

    def _sliding_error(self) -> Array:
        """The error along the slip counts in full. That across it does not, where the slip is so slow that friction
        changes it much within one step, since it then has no sharp direction.
        """
        contacts = self._contacts
        difference = contacts.friction - self.sliding_force
        blur = contacts.coefficients.max(axis=1) * self.total_load / contacts.mass * contacts.duration
        allowance = length(self.sliding_force) * blur / np.maximum(length(contacts.slip), 1e-100)
        error = np.maximum(np.abs(dot(difference, unit(contacts.slip))), length(difference) - allowance)
        return error * (self.is_sliding & self.sliding_force.any(axis=1))

    def _beyond_limit(self) -> tuple[Array, Array]:
        contacts = self._contacts
        along, across, lengthwise, sideways = self._split(contacts.friction)
        parts, coefficients = np.array([length(along), length(across)]), np.array([lengthwise, sideways])
        forbidden, allowed = parts * (coefficients == 0), parts * (coefficients > 0)
        load_needed = np.hypot(*(allowed / np.where(coefficients > 0, coefficients, 1.0)))
        usage = load_needed / np.maximum(self._load, 1e-100)

        # How the sticking points of one pair share their friction is not unique, so they pool their loads.
        sticks = ~self.is_sliding
        lacking, spare = (
            contacts.sum_in_step(sticks * (sign * (load_needed - self._load)).clip(min=0), contacts.pair_number)
            for sign in (1, -1)
        )
        uncovered = np.where(sticks, (lacking - spare).clip(min=0) / np.maximum(lacking, 1e-100), 1.0)
        beyond = np.hypot(*allowed) * (1 - 1 / np.maximum(usage, 1.0)) * uncovered
        return np.hypot(np.hypot(*forbidden), beyond), usage
