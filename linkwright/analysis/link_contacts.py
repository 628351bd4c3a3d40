"""When each link of a robot touched the ground or an object, and how far it slid there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements import Rolling, Support
from linkwright.robots.ground import sphere_centres
from linkwright.trajectory import Trajectory
from linkwright.world.contacts import body_indices

_MARGIN = 0.05  # of a support's radius; a contact that is this near its sphere is its own


class LinkContact(NamedTuple):
    """One link's contacts with the ground and the objects, with an entry for each sample of a run."""

    on_ground: NDArray[np.bool_]
    on_object: NDArray[np.bool_]
    load: Array
    """The sum of the normal forces, in N."""
    slip: Array
    """The speed of sliding in m/s, as the mean over the points of contact weighted by their normal forces."""


def link_contacts(run: Trajectory, without: Sequence[Support] = ()) -> dict[str, LinkContact]:
    """Return the contacts of each link that has any, in the robot's order. Those between two links are left out.

    So are those of the supports in `without`, but not those of the collision shapes on the same links.

    Raises:
        InputError: The run comes from a file that is too old to hold its contacts.
    """
    contacts, links, count = run.contacts, run.robot.link_names, len(run.time)
    ground = len(run.scenario.environment.bodies) - 1
    first, second = body_indices(contacts).T
    rows = np.searchsorted(run.time, contacts.time)
    normal_force = (contacts.force * contacts.normal).sum(axis=1)
    counted = (first < len(links)) & (second >= len(links)) & (normal_force > 0)
    frames = run.frames() if without else []
    for support in without:
        link = run.robot.link_index(support.link)
        own = counted & (first == link)
        counted[own] = ~_is_on_support(run, support, frames[link], rows[own], contacts.point[own])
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


def _is_on_support(
    run: Trajectory, support: Support, frame: Frame, rows: NDArray[np.int_], points: Array
) -> NDArray[np.bool_]:
    """Say which of a link's points of contact, at these samples, are a support's and not a collision shape's."""
    if isinstance(support, Rolling):  # it replaces its link's shapes
        return np.ones(len(rows), dtype=bool)
    is_on = np.zeros(len(rows), dtype=bool)
    for offset in sphere_centres(support):
        centres = frame.point(offset)
        # The contacts of the last sample are those of the step before it.
        travel = np.linalg.norm(frame.velocity_at(centres)[rows], axis=1) * run.scenario.settings.engine.time_step
        is_on |= np.linalg.norm(points - centres[rows], axis=1) < (1 + _MARGIN) * support.radius + travel
    return is_on
