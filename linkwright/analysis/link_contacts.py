"""When each link of a robot touched the ground or an object, and how far it slid there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory
from linkwright.world.contacts import body_indices


class LinkContact(NamedTuple):
    """One link's contacts with the ground and the objects, with an entry for each sample of a run."""

    on_ground: NDArray[np.bool_]
    on_object: NDArray[np.bool_]
    load: Array
    """The sum of the normal forces, in N."""
    slip: Array
    """The speed of sliding in m/s, as the mean over the points of contact weighted by their normal forces."""


def link_contacts(run: Trajectory) -> dict[str, LinkContact]:
    """Return the contacts of each link that has any, in the robot's order. Those between two links are left out.

    Raises:
        InputError: The run comes from a file that is too old to hold its contacts.
    """
    contacts, links, count = run.contacts, run.robot.link_names, len(run.time)
    ground = len(run.scenario.environment.bodies) - 1
    first, second = body_indices(contacts).T
    rows = np.searchsorted(run.time, contacts.time)
    normal_force = (contacts.force * contacts.normal).sum(axis=1)
    counted = (first < len(links)) & (second >= len(links)) & (normal_force > 0)
    by_link = {}
    for index in np.unique(first[counted]):
        own = counted & (first == index)
        is_ground = second[own] == ground
        on_ground, on_object, load, weighted_slip = (
            np.bincount(rows[own], weights, count).astype(float)
            for weights in (is_ground, ~is_ground, normal_force[own], normal_force[own] * contacts.slip[own])
        )
        slip = weighted_slip / np.where(load > 0, load, 1.0)
        by_link[links[index]] = LinkContact(on_ground > 0, on_object > 0, load, slip)
    return by_link
