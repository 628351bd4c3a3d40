"""The implementation of `Backend` for MuJoCo."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate
from linkwright.elements import Caster, Foot, Loop, Rolling, Wheel
from linkwright.elements.laws import Site, SiteState
from linkwright.robots.kinematics import RobotState
from linkwright.robots.ranges import joint_range
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Backend, ForceSource, Obstacles, ShapeSearch, Steps
from linkwright.sim.backends.loop_gaps import loop_gaps
from linkwright.sim.backends.mujoco.contact_records import ContactRecords
from linkwright.sim.backends.mujoco.contacts import STEP, WIDTH, SurfaceTable, add_contact_sensors
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.drives import Drives, add_drives
from linkwright.sim.backends.mujoco.links import SiteAccess, add_sites
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.mujoco.model import CompiledModel
from linkwright.sim.backends.mujoco.rays import cast_rays
from linkwright.sim.backends.mujoco.scope import require_modelled
from linkwright.sim.backends.mujoco.shape_search import MuJoCoShapeSearch
from linkwright.sim.backends.mujoco.start import apply_starting_impulse, overlapping_links, require_no_overlap
from linkwright.sim.backends.mujoco.stepper import CheckedStepper, StepResults
from linkwright.sim.backends.overlaps import log_overlapping_links
from linkwright.sim.backends.supply_meter import SupplyMeter
from linkwright.sim.backends.surroundings import StepSurroundings, object_frames
from linkwright.sim.backends.units import units_of
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import Contacts, Surroundings

_FIRST_BATCH = 512  # native steps; after a corrected step they start again from a few, and double
_FEW_STEPS = 4
_PRESSED = 1e-16  # a joint that is further than this past a limit is held by it


class MuJoCoBackend(Backend):
    """One run of a scenario in MuJoCo. It connects the parts of this package; `Backend` documents its methods."""

    name = "MuJoCo"
    constraints = (Wheel, Rolling, Caster, Foot, Loop)

    def __init__(self, scenario: Scenario, sites: Sequence[Site], log: EventLog) -> None:
        require_modelled(scenario)
        self._scenario = scenario
        self._robot = scenario.engine_robot
        self._log = log
        mjcf = Mjcf(scenario, units_of(scenario))
        site_bodies = add_sites(mjcf, sites)
        add_drives(mjcf)
        for site in (site for ends in mjcf.loop_ends for site in ends):
            add(mjcf["sensor"], "force", name=site, site=site)
        add_contact_sensors(mjcf)
        model = CompiledModel(mjcf)
        surfaces = SurfaceTable(model)
        if scenario.settings.world.self_collision and (pairs := overlapping_links(model, surfaces)):
            log_overlapping_links(self._robot, pairs, log)
            for first, second in pairs:
                mjcf.exclude(self._robot.link_names[first], self._robot.link_names[second])
            model = CompiledModel(mjcf)
        if not scenario.environment.is_plane:
            require_no_overlap(model, surfaces)
        self.model = model
        self._surfaces = surfaces
        self._drives = Drives(model)
        self._links = SiteAccess(model, site_bodies)
        self._stepper = CheckedStepper(model, surfaces, self._drives)
        self._contacts = ContactRecords(model, surfaces)
        self.steps_in_batches = not self._drives.sets_friction

    def start(self, state: RobotState, time_step: float) -> None:
        model = self.model
        self._set_time_step(time_step)
        model.set_state(state)
        apply_starting_impulse(model, self._surfaces, self._drives)
        self._stepper.restart()
        self._first_row = self._row = model.row()[0]
        """The state at the last `record` or `start`, and the present one."""
        self._results: list[StepResults] = []
        """The steps since the first of those."""
        self._last: tuple[StepResults, float] | None = None
        """The results that end with the last step, and when that step began."""
        self._batch = _FIRST_BATCH
        self._has_diverged = False
        self._meter = SupplyMeter(self._robot, self.rotor_speed) if self._robot.actuators else None

    def _set_time_step(self, time_step: float) -> None:
        if abs(time_step - self.model.time_step) > 1e-12 * time_step:
            self.model.set_time_step(time_step)
            self._drives.hold()

    def commands(self, signal: Array, time_step: float) -> Array:
        self._set_time_step(time_step)
        return self._drives.commands(signal)

    def step(self, command: Array, forces: ForceSource | None, time: float) -> None:
        self._keep(self._attempt(command, forces), [time])

    def step_batch(self, commands: Sequence[Array] | Array, times: Sequence[float]) -> None:
        commands, stepper, done = np.asarray(commands), self._stepper, 0
        while done < len(commands):
            if len(commands) - done == 1 or self._has_diverged or not stepper.tries_natively:
                self.step(commands[done], None, times[done])
                done += 1
                continue
            batch = commands[done : done + self._batch]
            result = stepper.native_steps(self._row, batch)
            count = len(result.states)
            if count:
                self._keep(result, times[done : done + count])
            done += count
            self._batch = min(2 * self._batch, _FIRST_BATCH)
            if count < len(batch):
                self._keep(stepper.correct(self._row, commands[done], None), times[done : done + 1])
                done += 1
                self._batch = max(count, _FEW_STEPS)

    def _attempt(self, command: Array, forces: ForceSource | None) -> StepResults:
        if forces is None and not self._has_diverged:
            return self._stepper.step(self._row, command, None)
        try:
            applied = self._links.apply(forces()) if forces else None
            if self._links.are_finite() and not self._has_diverged:
                return self._stepper.step(self._row, command, applied)
        finally:
            self._links.clear()
        return StepResults(np.full((1, len(self._row)), np.nan), command[None], None, np.zeros((0, WIDTH)))

    def _keep(self, result: StepResults, times: Sequence[float]) -> None:
        """Add steps that began at these times to the run."""
        self._results.append(result)
        self._row = result.states[-1]
        self._last = result, times[-1]
        if result.contacts is not None:  # native steps are kept only if they are bounded
            self._has_diverged = (
                not np.abs(self._row[self.model.qvel_columns]).max(initial=0) < self._stepper.speed_bound
            )
            if not (result.converged or self._has_diverged):
                self._log_unconverged(result.contacts, times[-1])
        if self._meter:
            for _ in times:
                self._meter.after_step(self.model.time_step)

    def _log_unconverged(self, table: Array, time: float) -> None:
        contacts = self._contacts.of_step(table, time)
        if contacts:
            self._log.add("unresolved", contacts.links[np.linalg.norm(contacts.force, axis=1).argmax(), 0], time)
        elif self._robot.moving:
            forces = self.model.d.qfrc_constraint[self.model.joint_dofs]
            self._log.add("unconverged", self._robot.joint_names[np.abs(forces).argmax()], time)

    def preview(self, command: Array, forces: ForceSource | None, time: float) -> RobotState:
        with self._stepper.undone(self._row):
            return self.model.decode_one(self._attempt(command, forces).states[0])

    def state(self) -> RobotState:
        return self.model.decode_one(self._row)

    def is_bounded(self) -> bool:
        return not self._has_diverged

    def link_frame(self, link: str) -> Frame:
        return self.model.frame(link)

    def joint_state(self, joint: str) -> tuple[float, float]:
        model, column = self.model, self._robot.joint_index(joint)
        unit = model.mjcf.joint_units[column]
        position, speed = self._row[model.position_columns][column], self._row[model.speed_columns][column]
        return float(position * unit), float(speed * unit)

    def rotor_speed(self, joint: str) -> float:
        model, column = self.model, self._robot.joint_index(joint)
        dof = model.rotor_dofs.get(column, model.joint_dofs.start + column)
        return float(self._row[model.qvel_columns][dof] * model.mjcf.joint_units[column])

    def mark_full_voltage(self, joints: Sequence[str]) -> None:
        assert self._meter
        self._meter.mark_full_voltage(joints)

    def site_states(self, sites: Sequence[Site]) -> list[SiteState]:
        return self._links.site_states(sites)

    def efforts(self) -> Array:
        units = self.model.mjcf.effort_units
        return self._last[0].efforts[-1] * units if self._last else np.zeros(len(units))

    def surroundings(self) -> Surroundings:
        return StepSurroundings(partial(self._contacts_of, self._last), partial(self._object_frames, self._row))

    def _contacts_of(self, last: tuple[StepResults, float] | None) -> Contacts:
        if last is None:
            return self._contacts.of_step(np.zeros((0, WIDTH)), 0.0)
        result, time = last
        table = result.contacts
        if table is None:
            steps = np.arange(len(result.states))
            table = self._stepper.native_contacts.table([result.listing] if result.listing else [], steps)
            table = table[table[:, STEP] == steps[-1]]
        return self._contacts.of_step(table, time)

    def _object_frames(self, row: Array) -> Mapping[str, Frame]:
        environment = self._scenario.environment
        return object_frames(environment, self.model.decode_objects(row[None]) if environment.free_objects else None)

    def cast_rays(self, starts: Array, ends: Array) -> Array:
        return cast_rays(self.model, starts, ends)

    def _rows(self) -> Array:
        return np.concatenate([self._first_row[None], *(result.states for result in self._results)])

    def history(self) -> RobotState:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.model.decode(self._rows())

    def object_history(self) -> Frame | None:
        if not self._scenario.environment.free_objects:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            return self.model.decode_objects(self._rows())

    def record(self, steps: Steps) -> dict[str, Array]:
        count, results = len(steps.times), self._results
        efforts = np.concatenate([result.efforts for result in results])[:count] * self.model.mjcf.effort_units
        arrays = {"efforts": efforts}
        if self._meter:
            arrays |= self._meter.record(steps, efforts)
        arrays |= self._contacts.record(self._contact_table(count), steps.times, self._log)
        if self.model.mjcf.loop_ends:
            arrays |= {"loop_gap": loop_gaps(steps, self._log), "loop_force": self._loop_forces(steps)}
        self._log_limits(steps)
        self._first_row, self._results = self._rows()[count].copy(), []
        return arrays

    def _contact_table(self, count: int) -> Array:
        """Return the raw table of the first `count` steps since the last `record`."""
        tables, listings, step = [], [], 0
        native: list[int] = []
        for result in self._results:
            if result.contacts is not None:
                result.contacts[:, STEP] = step
                tables.append(result.contacts)
            elif result.listing:
                listings.append(result.listing)
                native += range(step, step + len(result.states))
            step += len(result.states)
        table = self._stepper.native_contacts.table(listings, np.array(native, dtype=int))
        if tables:
            table = np.concatenate([table, *tables])
            table = table[np.argsort(table[:, STEP], kind="stable")]
        return table[: np.searchsorted(table[:, STEP], count)]

    def _loop_forces(self, steps: Steps) -> Array:
        """Return the force on each loop's link. A sensor gives that of the link on the massless body at its end."""
        sensors = np.array([result.sensors for result in self._results[: len(steps.times)]])
        forces = []
        for loop, sites in zip(self._robot.tagged(Loop), self.model.mjcf.loop_ends, strict=True):
            local = sum(sensors[:, self.model.m.sensor(site).adr[0] + np.arange(3)] for site in sites)
            forces.append(-self.model.units.force * rotate(steps.frames[loop.link].rotation, local))
        return np.stack(forces, axis=1)

    def _log_limits(self, steps: Steps) -> None:
        """Log the joints that a limit has stopped. That of a follower stops its leader."""
        robot, m = self._robot, self.model.m
        joints = m.dof_jntid[self.model.joint_dofs]
        positions = steps.after.positions / self.model.mjcf.joint_units
        lower, upper = m.jnt_range[joints].T
        ends = (positions < lower - _PRESSED), (positions > upper + _PRESSED)
        for column in np.flatnonzero(m.jnt_limited[joints] & (ends[0] | ends[1]).any(axis=0)):
            found = joint_range(robot, robot.joint_names[column], self._scenario.engine_start.positions)
            for name, is_stopped in zip((found.lower_joint, found.upper_joint), ends, strict=True):
                self._log.add_where("limit", name, steps.times, is_stopped[:, column])

    def recorded_contacts(self, rows: NDArray[np.int_], times: Array) -> Contacts | None:
        return self._contacts.of_steps(rows, times)

    def shape_contacts(self) -> Contacts | None:
        return self._contacts.of_shapes()

    def close(self) -> None:
        """There is nothing to release: MuJoCo's memory goes with this object."""

    @staticmethod
    def shape_search(scenario: Scenario, obstacles: Obstacles = ()) -> ShapeSearch:
        return MuJoCoShapeSearch(scenario, obstacles)
