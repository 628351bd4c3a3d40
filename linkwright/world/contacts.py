"""Where bodies touch, and with what force."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.core.frames import Frame

GROUND = "ground"
"""What contacts call the ground, with its terrain."""

# The columns of a table of contacts. The two bodies are indices into its names. The slip may have a sign.
PAIR, TIME, POINT, NORMAL, FORCE, SLIP = slice(0, 2), 2, slice(3, 6), slice(6, 9), slice(9, 12), 12
COLUMNS = 13
CONTACT_ARRAYS = ("pairs", "time", "point", "normal", "force", "slip")


class Contacts:
    """Points at which two bodies press on each other, with one row for each point. `len` counts them.

    A body is a link of the robot, an object of the world, or "ground". `State.contacts` has those of one time step,
    and `Trajectory.contacts` those of every sample. A flat face rests on up to four points, and only their sum is
    unique.
    """

    __slots__ = ("_bodies", "_table")

    def __init__(self, table: Array, bodies: tuple[str, ...]) -> None:
        """Get these from a state or a run. They are one array, so that making them at every step is quick."""
        self._table = table
        self._bodies = bodies

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        pairs = dict.fromkeys(f"{first} on {second}" for first, second in self.links.tolist())
        return f"<{len(self)} Contacts{': ' if pairs else ''}{', '.join(pairs)}>"

    def __getitem__(self, rows: int | slice | NDArray[np.bool_] | NDArray[np.int_]) -> Contacts:
        """Select contacts with a mask, a slice or indices, as in `run.contacts[run.contacts.time > 1]`."""
        return Contacts(self._table[rows].reshape(-1, COLUMNS), self._bodies)

    @property
    def time(self) -> Array:
        """When the step began in which each contact acted, in s, of shape (contacts,)."""
        return self._table[:, TIME].copy()

    @property
    def point(self) -> Array:
        """The world position of each contact in m, of shape (contacts, 3)."""
        return self._table[:, POINT].copy()

    @property
    def normal(self) -> Array:
        """The unit normal in world axes, from the second body toward the first, of shape (contacts, 3)."""
        return self._table[:, NORMAL].copy()

    @property
    def force(self) -> Array:
        """The force on the first body, friction included, in N and world axes, of shape (contacts, 3)."""
        return self._table[:, FORCE].copy()

    @property
    def slip(self) -> Array:
        """The speed at which the two surfaces slide along each other in m/s, of shape (contacts,)."""
        return np.abs(self._table[:, SLIP])

    @property
    def links(self) -> NDArray[np.str_]:
        """The names of the two bodies, of shape (contacts, 2). A link comes before an object, and the ground last."""
        return np.array(self._bodies)[body_indices(self)]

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
        number = self._index(body)
        table = self._table[np.equal(self._table[:, PAIR], number).any(axis=1)]
        is_second = table[:, PAIR.start] != number
        table[is_second, PAIR] = table[is_second, PAIR][:, ::-1]
        table[is_second, NORMAL.start : FORCE.stop] *= -1
        return Contacts(table if other is None else table[table[:, 1] == self._index(other)], self._bodies)

    def touching(self, *bodies: str) -> NDArray[np.bool_]:
        """Say which of some bodies touch anything, as in `state.contacts.touching("left_foot", "right_foot")`.

        Args:
            bodies: The names of links or objects.

        Returns:
            One truth value for each.

        Raises:
            InputError: There is no body of such a name.
        """
        present = self._table[:, PAIR].ravel().tolist()
        return np.array([self._index(body) in present for body in bodies], dtype=bool)

    def _index(self, body: str) -> int:
        try:
            return self._bodies.index(body)
        except ValueError:
            raise InputError(unknown("link or object", str(body), self._bodies)) from None


def body_indices(contacts: Contacts) -> NDArray[np.int_]:
    """Return the places of each contact's two bodies among the robot's links, the objects and the ground."""
    return contacts._table[:, PAIR].astype(int)


def contacts_from(arrays: Mapping[str, Array], bodies: tuple[str, ...]) -> Contacts:
    """Return the contacts that have the arrays of `contact_arrays`."""
    return Contacts(np.column_stack([arrays[name] for name in CONTACT_ARRAYS]).astype(float), bodies)


def contact_arrays(contacts: Contacts) -> dict[str, Array]:
    """Return the arrays that a run file holds, by name."""
    arrays = {name: getattr(contacts, name) for name in CONTACT_ARRAYS[1:]}
    return {"pairs": body_indices(contacts), **arrays}


def contacts_in_axes(contacts: Contacts, axes: Array) -> Contacts:
    """Return contacts as seen from other axes at the world's origin, which are the columns of `axes`."""
    table = contacts._table.copy()
    for part in (POINT, NORMAL, FORCE):
        table[:, part] = table[:, part] @ axes
    return Contacts(table, contacts._bodies)


def joined(parts: Sequence[Contacts], bodies: tuple[str, ...]) -> Contacts:
    """Return the contacts of all the `parts`, in that order."""
    return Contacts(np.concatenate([np.zeros((0, COLUMNS)), *(part._table for part in parts)]), bodies)


class Surroundings(Protocol):
    """What the robot touched in one step, and where the objects were after it. Later steps do not change it."""

    @property
    def contacts(self) -> Contacts: ...

    @property
    def objects(self) -> Mapping[str, Frame]: ...
