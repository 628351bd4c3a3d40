"""Reads the contacts of native steps from MuJoCo's sensors, and finds the steps in which they broke the rigid laws."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.elements import Wheel
from linkwright.elements.support import MAX_FRICTION
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.limbs import steps_natively
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.mujoco.model import CompiledModel

# The columns of a raw table, which has a row for each contact, in MuJoCo's units. All but the last three are in the
# order of its contact sensor. The normal points from the first surface to the second. The force on the second, and its
# relative velocity, are along the normal and the two tangents.
FIRST, FORCE, DISTANCE, POINT, NORMAL, TANGENT = 0, slice(1, 4), 4, slice(5, 8), slice(8, 11), slice(11, 14)
VELOCITY, SECOND, STEP, FRICTION_ERROR = slice(14, 17), 17, 18, 19
SLOT, WIDTH = 17, 20
_FOUND = 0  # in a slot of the sensor, the number of contacts, or 0 if the slot is empty

DEEPEST = 2.0
"""The overlap that one step may undo, in units of gravity times the square of the step. More would throw a body."""

_MOST_SLOTS = 20  # of shapes; a step with more contacts is taken as a corrected one
_SMALL = 0.01  # of the robot's mass
_LOCKED = 1e6  # the friction of an axle in a native step, beside which MuJoCo's least, across it, is nothing
_AT_LIMIT = 0.999
_GRAZING = 1e-9  # robot sizes; a surface that is this near the ground may be sliding on it without a load


def add_contact_sensors(mjcf: Mjcf) -> None:
    """Add a sensor that lists the contacts in the order of their bodies, and for each body one that counts its own.

    Each takes time in every step. So the small parts of a robot with limbs, such as its cameras, get none, and a step
    in which they are near the ground is corrected. A last sensor counts all contacts, which shows that.
    """
    if not (mjcf.scenario.settings.world.ground and steps_natively(mjcf.scenario)):
        return
    bodies = [body for body in mjcf["worldbody"].iter("body") if body.find("geom") is not None]
    kinds = [geom.attrib["type"] for body in bodies for geom in body.findall("geom")]
    points = {"sphere": 1, "ellipsoid": 1, "capsule": 2} if mjcf.scenario.environment.is_plane else {}
    supports = sum(surface.support is not None for surface in mjcf.geoms.surfaces)
    if slots := min(sum(points.get(kind, 4) for kind in kinds), _MOST_SLOTS + 2 * supports):
        data = "found force dist pos normal tangent linvel"
        add(mjcf["sensor"], "contact", name="contacts", body1="world", num=slots, data=data)
        uncounted = _small_parts(mjcf)
        for name in (*(body.attrib["name"] for body in bodies), "world"):
            if name not in uncounted:
                add(mjcf["sensor"], "contact", body1=name)


def _small_parts(mjcf: Mjcf) -> set[str]:
    """Return the names of the bodies of a robot's light links that are no limbs, if it has limbs."""
    robot = mjcf.scenario.engine_robot
    limbs = {surface.owner for surface in mjcf.geoms.surfaces if surface.is_limb}
    small = (link for number, link in enumerate(robot.links) if number not in limbs and link.mass < _SMALL * robot.mass)
    return {mjcf.body_name(link.name) for link in small} if limbs else set()


def contact_table(contact: Any, places: NDArray[np.int_], surfaces: NDArray[np.int_], forces: Array) -> Array:
    """Return the raw table of some of MuJoCo's contacts, given their pairs of surfaces and their forces."""
    table = np.zeros((len(places), WIDTH))
    table[:, FIRST], table[:, SECOND] = surfaces.T
    table[:, FORCE], table[:, DISTANCE], table[:, POINT] = forces, contact.dist[places], contact.pos[places]
    table[:, NORMAL.start : TANGENT.stop] = contact.frame[places, :6]
    return table


def at_friction_limit(table: Array, frictions: Array) -> NDArray[np.bool_]:
    """Return which rows of a raw table have all the friction that their coefficients allow."""
    load, along, across = table[:, FORCE].T
    return np.hypot(along, across) >= _AT_LIMIT * frictions * load


class SurfaceTable:
    """What a model's surfaces are made of, as arrays over them."""

    def __init__(self, model: CompiledModel) -> None:
        geoms, m = model.mjcf.geoms, model.m
        self.all = geoms.surfaces
        self.of_geom = np.full(m.ngeom, len(self.all) - 1)  # a tread's own plane is the ground too
        for name, number in geoms.surface_of.items():
            self.of_geom[m.geom(name).id] = number
        self.owners = np.array([surface.owner for surface in self.all], dtype=int)
        self.frictions = np.array([surface.friction for surface in self.all])
        self.roundings = np.array([surface.rounding for surface in self.all])
        self.is_axle = np.array([isinstance(surface.support, Wheel) for surface in self.all], dtype=bool)
        self.is_limb = np.array([surface.is_limb for surface in self.all], dtype=bool)
        self.is_plain = np.array([surface.is_plain for surface in self.all], dtype=bool)
        self.is_support = np.array([surface.support is not None for surface in self.all], dtype=bool)


class Listing(NamedTuple):
    """The contacts of some native steps, in as little memory as they need."""

    slots: Array
    """The sensor's slots that are filled, in order."""
    counts: NDArray[np.int16]
    """For each step, how many of them each body has."""


class NativeContacts:
    """The contacts of the robot with the ground, as the sensors of `add_contact_sensors` give them."""

    def __init__(self, model: CompiledModel, surfaces: SurfaceTable) -> None:
        self._model = model
        m = model.m
        self._slot_count = 0
        if model.mjcf["sensor"].find("contact") is None:
            return
        listing = m.sensor("contacts")
        self._slot_count = int(listing.dim[0]) // SLOT
        self._slots = slice(int(listing.adr[0]), int(listing.adr[0] + listing.dim[0]))
        self._counts, self._counts_and_total = slice(self._slots.stop, -1), slice(self._slots.stop, None)
        self._surface_of_body = surfaces.of_geom[m.body_geomadr[m.sensor_objid[listing.id + 1 : -1]]]
        self._is_limb, self._is_plain = surfaces.is_limb, surfaces.is_plain
        self._has_limbs = bool(surfaces.is_limb.any())
        self._weights = np.r_[-self._slot_count * surfaces.is_limb[self._surface_of_body], self._slot_count + 1.0]
        """With these, the counts and their total add up to more than the slots unless limbs alone fill those."""
        self._ground = len(surfaces.all) - 1
        self._frictions = np.minimum(surfaces.frictions * surfaces.frictions[self._ground], MAX_FRICTION)
        self._has_friction = np.array([not surface.is_frictionless for surface in surfaces.all])
        self._has_friction &= self._has_friction[self._ground]
        rubbing = self._surface_of_body[self._has_friction[self._surface_of_body]]
        self._least_friction = self._frictions[rubbing].min(initial=MAX_FRICTION)
        self._roundings = surfaces.roundings
        self._needs_no_surfaces = not surfaces.roundings.any() and surfaces.is_plain.all()
        """Whether slots can be passed without knowing whose they are."""
        is_axle = surfaces.is_axle[np.minimum(surfaces.of_geom[m.pair_geom1], surfaces.of_geom[m.pair_geom2])]
        m.pair_friction[is_axle, 0] = _LOCKED

    def first_broken(self, sensors: Array) -> int:
        """Return the first of some steps in which a contact slid, sank, closed or was not listed; or their number.

        Where a contact slides, MuJoCo's friction lifts it off the ground, and shifts the load to the fastest. In the
        step in which it closes, it has no friction.
        """
        if not self._slot_count or sensors[:, self._counts_and_total].dot(self._weights).max() <= self._slot_count:
            return len(sensors)
        totals = sensors[:, -1]
        most = int(totals.max())
        is_unlisted = totals > np.minimum(sensors[:, self._counts].sum(axis=1), self._slot_count)
        if is_unlisted.any():
            listed = int(is_unlisted.argmax())
            return self.first_broken(sensors[:listed]) if listed else 0
        slots = sensors[:, self._slots].reshape(len(sensors), self._slot_count, SLOT)[:, :most]
        if not self._needs_no_surfaces or self._are_broken(slots, self._least_friction, 0.0, True).any():
            rows, places = np.nonzero(slots[..., _FOUND])
            surfaces = self._surfaces(sensors[:, self._counts].astype(int))
            laws = self._frictions[surfaces], self._roundings[surfaces], self._has_friction[surfaces]
            is_broken = self._are_broken(slots[rows, places], *laws) & ~self._is_limb[surfaces]
            is_broken |= ~self._is_plain[surfaces]
            if is_broken.any():
                return int(rows[is_broken.argmax()])
        return len(sensors)

    def _are_broken(self, slots: Array, frictions: Any, roundings: Any, has_friction: Any) -> NDArray[np.bool_]:
        """Return which slots broke a law, given their surfaces' least coefficients and roundings."""
        model = self._model
        loads, gaps = slots[..., FORCE.start], slots[..., DISTANCE] - roundings
        trace = 1e-12 * model.mass * model.acceleration
        slides = (
            np.hypot(slots[..., FORCE.start + 1], slots[..., FORCE.start + 2]) > _AT_LIMIT * frictions * loads + trace
        )
        closes = (gaps >= 0) & (slots[..., _FOUND] > 0) & ((loads > trace) | (gaps < _GRAZING * model.size))
        return slides | (closes & has_friction) | (gaps < -DEEPEST * model.acceleration * model.time_step**2)

    def _surfaces(self, counts: NDArray[np.integer]) -> NDArray[np.int_]:
        """Return the robot's surface in each contact of some steps."""
        return np.repeat(np.tile(self._surface_of_body, len(counts)), counts.ravel())

    def listing(self, sensors: Array) -> Listing | None:
        """Return the contacts of some steps that broke no law, or None if there are no sensors of contact."""
        if not self._slot_count:
            return None
        slots = sensors[:, self._slots].reshape(len(sensors), self._slot_count, SLOT)
        return Listing(slots[slots[..., _FOUND].nonzero()], sensors[:, self._counts].astype(np.int16))

    def table(self, listings: list[Listing], steps: NDArray[np.int_]) -> Array:
        """Return the raw table of some listings, whose steps have these numbers."""
        if not listings:
            return np.zeros((0, WIDTH))
        counts = np.concatenate([listing.counts for listing in listings])
        surfaces = self._surfaces(counts)
        table = np.zeros((len(surfaces), WIDTH))
        np.concatenate([listing.slots for listing in listings], out=table[:, :SLOT])
        table[:, FIRST], table[:, SECOND] = self._ground, surfaces
        table[:, STEP] = np.repeat(steps, counts.sum(axis=1, dtype=int))
        sticks = self._has_friction[surfaces]
        if self._has_limbs:
            sticks &= ~(self._is_limb[surfaces] & at_friction_limit(table, self._frictions[surfaces]))
        table[sticks, VELOCITY] = 0.0
        return table
