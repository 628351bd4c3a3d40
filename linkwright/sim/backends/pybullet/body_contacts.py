"""The contacts of collision shapes with the ground, objects and each other, and the record of all contacts."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from math import hypot, isnan, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements import Support
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.contact_table import (
    SURFACE,
    WIDTH,
    ContactDecoder,
    constrained_frame,
    constrained_frames,
    rows_of,
)
from linkwright.sim.backends.pybullet.contacts import GroundContacts
from linkwright.sim.backends.pybullet.faces import drawn_back, find_faces
from linkwright.sim.backends.pybullet.free_objects import FreeObjects, ObjectStates
from linkwright.sim.backends.pybullet.friction_law import FrictionLaw
from linkwright.sim.backends.pybullet.rebounds import Rebounds
from linkwright.sim.backends.pybullet.scenery import Scenery
from linkwright.sim.backends.pybullet.shape_friction import ShapeFriction
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.surfaces import Surfaces, Touch
from linkwright.sim.backends.pybullet.uneven_supports import UnevenSupports, uneven_probe
from linkwright.sim.backends.pybullet.vectors import ZERO, scaled
from linkwright.sim.backends.pybullet.world import ROOT_ANGULAR_VELOCITY, ROOT_VELOCITY, RawState, World
from linkwright.sim.backends.surroundings import StepSurroundings, object_frames
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import FORCE, NORMAL, POINT, SLIP, TIME, Contacts

_NOT_TURNING = 1e-6  # rad/s
_BURIED = 0.1  # robot sizes; a contact this far under the terrain is with the floor beneath it
_TOUCHING = 2e-4  # robot sizes; a support that is this near a surface is on it, even if it carries nothing


class BodyContacts(EngineConstraint):
    """All contacts but those of supports on a bare plane, which it only reports. Call `build`, and then `attach`."""

    def __init__(self, scenario: Scenario, log: EventLog) -> None:
        super().__init__(scenario)
        self._log = log
        self._is_uneven = not scenario.environment.is_plane
        has_supports = self._is_uneven and scenario.settings.world.ground
        self._supports_of_robot = self.robot.tagged(Support) if has_supports else ()
        self.probes = [uneven_probe(support) for support in self._supports_of_robot]
        self._touches: list[Touch] | None = None
        """Those of the present attempt, once they have been read."""
        self._rows: list[list[float]] = []
        """The contact table of each step since the last `record`."""
        self._touch_count = 0
        """How many there were in the last step."""
        self._last_rows: list[float] = []
        self._recorded: tuple[Array, NDArray[np.int_]] | None = None
        """The table of the steps at the last `record`, with each row's step."""

    def build(self, world: World) -> None:
        """Add the terrain and the objects, which has to come before anything else adds a plane."""
        self.scenery = Scenery(world)
        self.objects = FreeObjects(world, self.scenery)

    def attach_with(self, world: World, solver: ConstraintSolver, plane: GroundContacts) -> None:
        """Like `attach`, once the supports on a bare `plane` have been attached."""
        self.attach(world, solver)
        supports = [*zip(self.probe_indices, self._supports_of_robot, strict=True)]
        if plane.active:
            supports += zip(plane.probe_indices, plane.supports, strict=True)
        self.surfaces = surfaces = Surfaces(world, self.scenery, self.objects, supports)
        self._supports = UnevenSupports(world, surfaces)
        self._friction = ShapeFriction(world, surfaces, FrictionLaw(self._supports))
        self._rebounds = Rebounds(world, surfaces)
        self._decoder = ContactDecoder(world, surfaces)
        self._touching = _TOUCHING * world.size_in_units if self._supports.surfaces else -np.inf
        self.acts = bool(world.colliding_links or self._is_uneven or self._rebounds.active)
        """Whether there is anything for its hooks to do. If not, they need not be called."""
        if self._is_uneven or self.scenario.settings.world.self_collision:
            world.set_state(self.scenario.engine_start)
        if self._is_uneven:
            self.scenery.require_no_overlap()
        if self.scenario.settings.world.self_collision:
            self.scenery.allow_self_collision(self._log)

    def start(self, state: RawState) -> None:
        """Begin a run in which the robot starts in `state`."""
        if self.objects.bodies:
            self.objects.restart()
            find_faces(self.client, dict(zip(self.objects.bodies, self.objects.history[0], strict=True)))
            self.objects.undo()
        if self._rebounds.active:
            self._rebounds.start(state)

    def during_impulse(self, force: float) -> None:
        if self._supports.has_axles:
            self._supports.during_impulse(force, self.solver.direct)

    def before_step(self) -> None:
        self._touches = None
        if self._supports.surfaces:
            self._supports.before_step(self.solver.direct)
        if self.world.is_standing:
            self._friction.drop_corrections()
        self._friction.before_step(self.solver.direct)
        if self._rebounds.parting:
            self._rebounds.apply()

    def undo(self) -> None:
        self.objects.undo()

    def _read_touches(self) -> list[Touch]:
        if self._touches is None:
            self._touches = self._touches_among(self.world.contact_points())
        return self._touches

    def _touches_among(self, points: Sequence[Any]) -> list[Touch]:
        """Return those of PyBullet's points that carry a force, or at which a support is on the ground."""
        surfaces, merged, touching = self.surfaces.by_link, self.surfaces.merged, self._touching
        touches = []
        for _, first, second, one, other, point, _, normal, distance, load, a, (ax, ay, az), b, (bx, by, bz) in points:
            if load > 0 or a or b or distance < touching:
                friction = a * ax + b * bx, a * ay + b * by, a * az + b * bz
                near, far = surfaces[first][one], surfaces[second][other]
                if near.owner > far.owner:
                    near, far, normal, friction = far, near, scaled(normal, -1.0), scaled(friction, -1.0)
                if near in merged:
                    near = self.surfaces.member_at(near, point)
                if load > 0 or a or b or near.support or far.support:
                    touches.append(Touch(near, far, point, normal, load, friction, (a, b), distance))
        return touches

    def obeys_friction(self, before: RawState, after: RawState) -> bool:
        touches = self._read_touches()
        if self.world.is_standing:
            return self._friction.obeys_friction([each for each in touches if each.load > 0], before, after, False)
        # The direct solver's contacts are rigid, and may let an object slide that soft ones would hold.
        may_correct = self.solver.iterates_slowly and not self.objects.bodies
        return self._friction.obeys_friction(touches, before, after, may_correct)

    def yields(self, before: RawState, after: RawState) -> bool:
        return self._friction.corrects_direct()

    def revises(self, before: RawState, after: RawState) -> bool:
        if len(self._read_touches()) > self._touch_count and self._finds_face(before):
            return True
        if not self.solver.direct and self._friction.revise(self._read_touches(), before, after):
            return True
        return bool(self._rebounds.parting) and self._rebounds.revise(before, after)

    def _finds_face(self, before: RawState) -> bool:
        """Look for the other corners of a face that may have landed flat, and return whether to repeat the step.

        Only a body that falls without turning lands so flat that it matters which corner PyBullet finds first.
        """
        self._touch_count = sys.maxsize
        states = dict(zip([self.body, *self.objects.bodies], [before, *self.objects.history[-1]], strict=True))
        deepest: dict[int, Touch] = {}
        for touch in sorted(self._read_touches(), key=lambda touch: touch.distance):
            for surface in touch[:2]:
                deepest.setdefault(surface.body, touch)
        landing = {}
        for body, state in states.items():
            if body in deepest and hypot(*state[ROOT_ANGULAR_VELOCITY]) < _NOT_TURNING < hypot(*state[ROOT_VELOCITY]):
                touch = deepest[body]
                outward = scaled(touch.normal, 1.0 if touch.first.body == body else -1.0)
                landing[body] = drawn_back(state, outward, -touch.distance)
        if landing:
            self.world.restore(before)
            self.undo()
            find_faces(self.client, landing)
        return bool(landing)

    def sliding_link(self) -> str | None:
        """Return the name of any body that carries a load on a surface with friction."""
        for first, second, _, _, load, *_ in self._read_touches():
            if load > 0 and first.friction and second.friction:
                return (first if first.mass <= second.mass else second).name
        return None

    def commit(self, after: RawState, time: float) -> None:
        """Keep the last attempt, which began at `time` and ended in `after`, as a step of the run."""
        touches = self._read_touches()
        slips = self._friction.slips
        if self.world.is_standing:  # whatever creep that allows is measured
            slips = dict.fromkeys(range(len(touches)), scaled(ZERO, nan))
        rows = rows_of(touches, time, self._friction.added, slips)
        self._friction.after_step(self._log, time)
        if self._rebounds.active:
            for impact in self._rebounds.parting.values():
                rebounding = [touch._replace(load=0.0, friction=ZERO) for touch in impact.touches]
                rows += rows_of(
                    rebounding, time, dict(enumerate(impact.forces)), dict.fromkeys(range(len(rebounding)), impact.slip)
                )
            self._rebounds.after_step(touches, after)
        if self._supports.headings:
            self._supports.after_step(touches)
        if self.objects.bodies:
            self.objects.after_step()
        self._rows.append(rows)
        self._last_rows = rows
        self._touch_count = len(touches)

    def record(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        """Log the `collision` events, and return the channels of the supports on uneven ground."""
        count = len(steps.times)
        rows, self._rows = self._rows[:count], []
        table = self._decoder.table([*chain.from_iterable(rows)])
        step_of_row = np.repeat(np.arange(count), [len(each) // WIDTH for each in rows])
        objects = self.objects.history[: count + 1]
        self._fill_in_slips(table, step_of_row, steps.before, steps.after, objects)
        del self.objects.history[: len(objects) - 1]
        self._recorded = table, step_of_row
        self._log_collisions(table, log)
        if not self._supports.surfaces:
            return {}
        return self._supports.record(table, step_of_row, steps.times, log)

    def _log_collisions(self, table: Array, log: EventLog) -> None:
        on_ground = table[(table[:, 1] == len(self._decoder.bodies) - 1) & table[:, FORCE].any(axis=1)]
        for number, row in zip(*np.unique(on_ground[:, SURFACE], return_index=True), strict=True):
            surface = self.surfaces.all[int(number)]
            if surface.body == self.body and not surface.support:
                log.add("collision", surface.name, on_ground[row, TIME])
        self._log_tunnelling(on_ground, log)

    def _log_tunnelling(self, on_ground: Array, log: EventLog) -> None:
        """Remark on the first contact that is with the underside of a grid of heights, or with the floor below it."""
        if grid := self.scenario.environment.ground.height_field:
            point, upward = on_ground[:, POINT], on_ground[:, NORMAL][:, 2]
            depth = (grid.height(point[:, :2]) - point[:, 2]) * upward
            for row in on_ground[(upward < -0.5) | (depth > _BURIED * self.world.size)][:1]:
                body = self._decoder.bodies[int(row[0])]
                log.add_remark(f"a shape of '{body}' passed through the terrain (shorten engine.time_step)", row[TIME])

    def _fill_in_slips(
        self, table: Array, steps: NDArray[np.int_], before: RobotState, after: RobotState, objects: list[ObjectStates]
    ) -> None:
        """Work out the slips that the table lacks. The robot has a row for each step, and the objects one more."""
        rows = np.flatnonzero(np.isnan(table[:, SLIP]))
        if len(rows):
            used, places = np.unique(steps[rows], return_inverse=True)
            frames = dict(enumerate(constrained_frames(self.robot, before[used], after[used])))
            if self.objects.bodies:
                old, new = (self.objects.decode([objects[step + shift] for step in used]) for shift in (0, 1))
                for number, item in enumerate(self.scenario.environment.free_objects):
                    frame = constrained_frame(_column(old, number), _column(new, number), item.link.com)
                    frames[self._decoder.bodies.index(item.name)] = frame
            table[rows, SLIP] = self._decoder.slips(table[rows], places, frames)

    def recorded_contacts(self, rows: NDArray[np.int_], times: Array) -> Contacts | None:
        """Return the contacts of some steps of the last `record`, which began at those `times`."""
        if self._recorded is None:
            return None
        table, step_of_row = self._recorded
        wanted = np.isin(step_of_row, rows)
        table = table[wanted]
        table[:, TIME] = times[np.searchsorted(rows, step_of_row[wanted])]
        return self._decoder.contacts(table)

    def shape_contacts(self) -> Contacts | None:
        """Return the contacts of collision shapes in all the steps of the last `record`, without those of supports."""
        if self._recorded is None:
            return None
        table, _ = self._recorded
        is_shape = np.array([not surface.support for surface in self.surfaces.all], dtype=bool)
        return self._decoder.contacts(table[is_shape[table[:, SURFACE].astype(int)]])

    def surroundings(self, before: RawState, after: RawState, time: float) -> StepSurroundings:
        """Return the contacts of the step from `before` to `after`, which began at `time`, and the objects now."""
        objects = [self.objects.previous, self.objects.history[-1]]
        last = self._last_rows if self.acts else None
        contacts = partial(self._contacts_of_step, last, self.world.committed_points, before, after, objects, time)
        return StepSurroundings(contacts, partial(self._object_frames, objects[-1]))

    def _contacts_of_step(
        self,
        rows: list[float] | None,
        points: Sequence[Any],
        before: RawState,
        after: RawState,
        objects: list[ObjectStates],
        time: float,
    ) -> Contacts:
        """Convert a step's `rows` or, if it kept none, PyBullet's `points`."""
        if rows is None:
            rows = rows_of(self._touches_among(points), time, {}, {})
        table = self._decoder.table(rows)
        if isnan(sum(rows[SLIP::WIDTH])):
            states, _ = self.world.decode([before, after])
            self._fill_in_slips(table, np.zeros(len(table), dtype=int), states[:1], states[1:], objects)
        return self._decoder.contacts(table)

    def _object_frames(self, states: ObjectStates) -> Mapping[str, Frame]:
        return object_frames(self.scenario.environment, self.objects.decode([states]) if states else None)


def _column(frames: Frame, number: int) -> Frame:
    return Frame(*(part[:, number] for part in vars(frames).values()))
