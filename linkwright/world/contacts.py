"""Where bodies touch, and with what force."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.core.frames import Frame

GROUND = "ground"
"""What contacts call the ground, with its terrain."""

CONTACT_ARRAYS = ("time", "_pairs", "point", "normal", "force", "slip")
"""The fields of `Contacts` that have one row for each contact."""


@dataclass(frozen=True, eq=False, repr=False)
class Contacts:
    """Points at which two bodies press on each other, with one row for each point. `len` counts them.

    A body is a link of the robot, an object of the world, or "ground". `State.contacts` has those of one time step,
    and `Trajectory.contacts` those of every sample. A flat face rests on up to four points, and only their sum is
    unique.
    """

    time: Array
    """When the step began in which each contact acted, in s, of shape (contacts,)."""
    _pairs: NDArray[np.int_]
    point: Array
    """The world position of each contact in m, of shape (contacts, 3)."""
    normal: Array
    """The unit normal in world axes, from the second body toward the first, of shape (contacts, 3)."""
    force: Array
    """The force on the first body, friction included, in N and world axes, of shape (contacts, 3)."""
    slip: Array
    """The speed at which the two surfaces slide along each other in m/s, of shape (contacts,)."""
    _bodies: tuple[str, ...] = field(default=())
    """The robot's links, the objects and the ground. `_pairs` holds indices into these."""

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        pairs = dict.fromkeys(f"{first} on {second}" for first, second in self.links.tolist())
        return f"<{len(self)} Contacts{': ' if pairs else ''}{', '.join(pairs)}>"

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.int_]) -> Contacts:
        """Select contacts with a mask, a slice or indices, as in `run.contacts[run.contacts.time > 1]`."""
        index = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        return replace(self, **{name: getattr(self, name)[index] for name in CONTACT_ARRAYS})

    @property
    def links(self) -> NDArray[np.str_]:
        """The names of the two bodies, of shape (contacts, 2). A link comes before an object, and the ground last."""
        return np.array(self._bodies)[self._pairs]

    def on(self, body: str, other: str | None = None) -> Contacts:
        """Select the contacts of one body, and turn each so that this body is the first.

        Args:
            body: The name of a link or an object, or "ground".
            other: The name of another, to keep only the contacts with that one.

        Returns:
            The contacts, with the forces that act on `body`. The result is false if there are none, as in
            `if state.contacts.on("foot"):`.

        Raises:
            InputError: There is no body of such a name.
        """
        is_first, is_second = self._is(body).T
        turned = replace(self, _pairs=np.where(is_second[:, None], self._pairs[:, ::-1], self._pairs))
        keep = is_first | is_second
        if other is not None:
            keep &= turned._is(other)[:, 1]
        sign = np.where(is_second, -1.0, 1.0)[:, None]
        return replace(turned, normal=sign * self.normal, force=sign * self.force)[keep]

    def touching(self, *bodies: str) -> NDArray[np.bool_]:
        """Say which of some bodies touch anything, as in `state.contacts.touching("left_foot", "right_foot")`.

        Args:
            bodies: The names of links or objects.

        Returns:
            One truth value for each.

        Raises:
            InputError: There is no body of such a name.
        """
        present = set(self._pairs.ravel().tolist())
        return np.array([self._index(body) in present for body in bodies], dtype=bool)

    def _index(self, body: str) -> int:
        try:
            return self._bodies.index(body)
        except ValueError:
            raise InputError(unknown("link or object", str(body), self._bodies)) from None

    def _is(self, body: str) -> NDArray[np.bool_]:
        return np.equal(self._pairs, self._index(body))


def no_contacts(bodies: tuple[str, ...]) -> Contacts:
    """Return an empty set of contacts among these bodies."""
    vectors = np.zeros((0, 3))
    return Contacts(np.zeros(0), np.zeros((0, 2), dtype=int), vectors, vectors, vectors, np.zeros(0), bodies)


def joined(parts: Sequence[Contacts]) -> Contacts:
    """Return the contacts of all the `parts`, of which there must be at least one, in that order."""
    arrays: dict[str, Any] = {key: np.concatenate([getattr(part, key) for part in parts]) for key in CONTACT_ARRAYS}
    return replace(parts[0], **arrays)


class Surroundings(Protocol):
    """What the robot touched in one step, and where the objects were after it. Later steps do not change it."""

    @property
    def contacts(self) -> Contacts: ...

    @property
    def objects(self) -> Mapping[str, Frame]: ...
