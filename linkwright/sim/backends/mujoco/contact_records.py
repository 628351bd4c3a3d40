"""Turns raw tables of contacts into a run's contacts, the channels of its supports, and its events."""

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array, cross
from linkwright.elements import Caster, Foot, Wheel
from linkwright.sim.backends.mujoco import contacts as raw
from linkwright.sim.backends.mujoco.contacts import SurfaceTable
from linkwright.sim.backends.mujoco.model import CompiledModel
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import COLUMNS, FORCE, NORMAL, POINT, SLIP, TIME, Contacts

_SLIP_SPEED = 1e-6  # robot sizes a second; a wheel at its friction limit that slides faster slips
_LIFT_HEIGHT = 2e-6  # robot sizes; a support that is lower than this is on the ground
_TOUCHING = 2e-4  # the same on terrain and among objects, and the most that a long step makes of it
_TRACE = 1e-20  # of a weight; MuJoCo reports the adhesion of an open contact as a force
_FRICTION_ERROR = 0.02  # of a body's sliding friction and its weight in one step; more is logged
_SKIDDING = 0.005  # below this, a quadruped's path was within 1 % of that with exact friction
_SKIDDING_REMARK = (
    "limbs skidded, which MuJoCo's friction lifts off the ground, so the motion can be a few per cent off "
    "and the slip is too low "
    '(compare with `linkwright audit`, or set engine.backend = "pybullet")'
)


class ContactRecords:
    """The contacts of one run, in SI units."""

    def __init__(self, model: CompiledModel, surfaces: SurfaceTable) -> None:
        self._model = model
        self._surfaces = surfaces
        self._bodies = model.scenario.environment.bodies
        self._supports = [surface.support for surface in surfaces.all if surface.support]
        has_shapes = any(not each.support and each.owner < len(self._bodies) - 1 for each in surfaces.all)
        self._are_all_in_channels = model.scenario.environment.is_plane and not has_shapes
        self._limb_sums = np.zeros(2)
        """Over all steps, the normal force on limbs, and the part of it that lifted them while they skidded."""
        self._friction_sums = np.zeros((2, len(self._bodies)))
        """For each body, the sum over all steps of the error in its friction, and of its friction while it slid."""
        self._recorded = np.zeros((0, COLUMNS)), np.zeros(0, dtype=int), np.zeros(0, dtype=int)
        """The contacts of the last `record`, with the step of each and the surface of its first body."""

    def _converted(self, table: Array) -> tuple[Array, NDArray[np.int_]]:
        """Return a raw table in the layout of `Contacts`, without times, and the surface of each row's first body."""
        units, owners = self._model.units, self._surfaces.owners
        one, other = table[:, raw.FIRST].astype(int), table[:, raw.SECOND].astype(int)
        is_other = owners[other] < owners[one]
        first, second = np.where(is_other, other, one), np.where(is_other, one, other)
        signs = np.where(is_other, 1.0, -1.0)
        normal, tangent = table[:, raw.NORMAL], table[:, raw.TANGENT]
        parts = table[:, raw.FORCE] * (signs * units.force)[:, None]
        parts[np.abs(parts) < _TRACE * self._model.mass * self._model.acceleration * units.force] = 0.0
        _, along, across = table[:, raw.VELOCITY].T
        converted = np.empty((len(table), COLUMNS))
        converted[:, 0], converted[:, 1] = owners[first], owners[second]
        converted[:, POINT], converted[:, NORMAL] = table[:, raw.POINT] * units.length, normal * signs[:, None]
        converted[:, FORCE] = parts[:, :1] * normal + parts[:, 1:2] * tangent + parts[:, 2:] * cross(normal, tangent)
        converted[:, SLIP] = np.where(self._surfaces.is_axle[first], signs * along, np.hypot(along, across))
        converted[:, SLIP] *= units.length
        return converted, first

    def _loaded(self, converted: Array) -> Contacts:
        return Contacts(converted[converted[:, FORCE].any(axis=1)], self._bodies)

    def of_step(self, table: Array, time: float) -> Contacts:
        """Return the contacts of one step that began at `time`."""
        converted, _ = self._converted(table)
        converted[:, TIME] = time
        return self._loaded(converted)

    def record(self, table: Array, times: Array, log: EventLog) -> dict[str, Array]:
        """Keep the contacts of the steps that began at `times`, log their events, and return the supports' channels."""
        if not self._surfaces.all:
            return {}
        converted, first = self._converted(table)
        steps = table[:, raw.STEP].astype(int)
        converted[:, TIME] = times[steps]
        self._recorded = converted, steps, first
        is_loaded = converted[:, FORCE].any(axis=1)
        if not self._are_all_in_channels:
            self._log_collisions(converted[is_loaded & ~self._surfaces.is_support[first]], log)
        if table[:, raw.FRICTION_ERROR].any():
            self._log_friction(table, converted, log)
        if len(table) and self._surfaces.is_limb.any():
            self._log_skidding_limbs(table, first, converted[:, TIME], log)
        gaps = (table[:, raw.DISTANCE] - self._surfaces.roundings[first]) / self._model.size
        return self._support_channels(is_loaded | (gaps <= self._lift_height()), times, log) if self._supports else {}

    def _log_collisions(self, of_shapes: Array, log: EventLog) -> None:
        links = len(self._model.robot.links)
        on_ground = of_shapes[(of_shapes[:, 0] < links) & (of_shapes[:, 1] == len(self._bodies) - 1)]
        for link, row in zip(*np.unique(on_ground[:, 0], return_index=True), strict=True):
            log.add("collision", self._bodies[int(link)], on_ground[row, TIME])

    def _log_friction(self, table: Array, converted: Array, log: EventLog) -> None:
        """Log each body whose friction was not Coulomb's, because the guess of its loads did not converge."""
        bodies, errors = converted[:, 0].astype(int), table[:, raw.FRICTION_ERROR]
        sliding = np.linalg.norm(table[:, raw.FORCE][:, 1:], axis=1) * table[:, raw.VELOCITY].any(axis=1)
        self._friction_sums += [np.bincount(bodies, weights, len(self._bodies)) for weights in (errors, sliding)]
        model = self._model
        for body in np.flatnonzero(self._friction_sums[0]):
            name = self._bodies[body]
            weight = model.acceleration * min(model.body_masses[model.bodies.get(name, 0)], model.mass)
            error, friction = self._friction_sums[:, body]
            if error > _FRICTION_ERROR * (friction + weight) and (own := bodies == body).any():
                log.add_friction_error(name, converted[np.argmax(errors * own), TIME], error / (friction + weight))

    def _log_skidding_limbs(self, table: Array, first: NDArray[np.int_], times: Array, log: EventLog) -> None:
        """Remark on limbs whose skidding has been fast and heavy enough for MuJoCo's lift to matter.

        The measure is the mean speed at which it throws them up, over the speed of a fall through the robot's size.
        """
        model, is_limb = self._model, self._surfaces.is_limb[first]
        (loads, *frictions), (_, *slips) = table[:, raw.FORCE].T, table[:, raw.VELOCITY].T
        lifting = np.hypot(*frictions) * np.hypot(*slips) * is_limb
        total, lifted = self._limb_sums[:, None] + np.cumsum([loads, lifting], axis=1)
        self._limb_sums = np.array([total[-1], lifted[-1]])
        falling_speed = np.sqrt(model.acceleration * model.size)
        first_loads = model.mass * falling_speed / model.time_step  # so that a few steps are not enough
        log.add_where("remark", _SKIDDING_REMARK, times, lifted > _SKIDDING * (total + first_loads) * falling_speed)

    def _lift_height(self) -> float:
        """In robot sizes. A hop that gravity would undo in a fraction of a step is only the step's error."""
        model = self._model
        if not model.scenario.environment.is_plane:
            return _TOUCHING
        return min(max(0.1 * model.acceleration * model.time_step**2 / model.size, _LIFT_HEIGHT), _TOUCHING)

    def _support_channels(self, touches: NDArray[np.bool_], times: Array, log: EventLog) -> dict[str, Array]:
        """Return the supports' forces and slips, and log `lift` and `slip`. `touches` is over the recorded rows."""
        converted, steps, first = self._recorded
        count = len(self._supports)
        rows = touches & (first < count)
        converted, cells = converted[rows], first[rows] * len(times) + steps[rows]

        def summed(values: Array | None) -> Array:
            return np.bincount(cells, values, count * len(times)).reshape(count, len(times)).astype(float)

        forces = np.stack([summed(part) for part in converted[:, FORCE].T], axis=-1)
        points, slips = summed(None), np.zeros((count, len(times)))
        if converted[:, SLIP].any():
            weights = np.linalg.norm(converted[:, FORCE], axis=1) + 1e-100
            slips = summed(weights * converted[:, SLIP]) / np.maximum(summed(weights), 1e-100)
        channels: dict[str, list[Array]] = {}
        on_plane = self._model.scenario.environment.is_plane
        for support, force, touching, slip in zip(self._supports, forces, points, slips, strict=True):
            channels.setdefault(str(support.force_channel), []).append(force)
            log.add_where("lift", support.link, times, touching < (2 if on_plane and isinstance(support, Wheel) else 1))
            if isinstance(support, Foot):
                channels.setdefault("foot_slip", []).append(slip * force.any(axis=1))
            elif not isinstance(support, Caster):
                channels.setdefault(f"{support.tag}_slip", []).append(slip)
                log.add_where("slip", support.link, times, np.abs(slip) > _SLIP_SPEED * self._model.mjcf.size)
        return {name: np.stack(columns, axis=1) for name, columns in channels.items()}

    def of_shapes(self) -> Contacts | None:
        """Return the contacts in the last `record` whose first body touches with a shape."""
        converted, _, first = self._recorded
        return None if self._are_all_in_channels else self._loaded(converted[~self._surfaces.is_support[first]])

    def of_steps(self, rows: NDArray[np.int_], times: Array) -> Contacts | None:
        """Return the contacts of some steps of the last `record`, labelled with those `times`."""
        if self._are_all_in_channels:
            return None
        converted, steps, _ = self._recorded
        wanted = np.isin(steps, rows)
        converted = converted[wanted]
        converted[:, TIME] = times[np.searchsorted(rows, steps[wanted])]
        return self._loaded(converted)
