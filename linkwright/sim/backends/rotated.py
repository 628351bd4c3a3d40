"""A back end whose engine sees the whole scene rotated about the vertical, which should change nothing.

Only the engine sees it. Controllers, elements, sensors and the recorder stay in the scenario's own axes, so a user's
code with a world direction built in needs no rotating, and any change in the run is the engine's.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import axis_angle, from_quaternion, to_quaternion
from linkwright.elements.laws import Forces, Site, SiteState
from linkwright.robots.kinematics import RobotState, state_in_axes
from linkwright.scenario import Scenario
from linkwright.scenario.rotation import rotated_scene
from linkwright.sim.backends.interface import Backend, Command, ForceSource, Obstacles, ShapeSearch, Steps
from linkwright.sim.backends.surroundings import StepSurroundings
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import Contacts, Surroundings, contacts_in_axes


def rotated_backend(engine: type[Backend], angle: float) -> type[Backend]:
    """Return a back end that runs `engine` on the scene rotated by `angle` rad about world z, and rotates it back."""

    class Rotated(RotatedBackend):
        name = engine.name
        constraints = engine.constraints
        integrates_centre_of_mass = engine.integrates_centre_of_mass
        engine_class = engine
        heading = angle

    return Rotated


class RotatedBackend(Backend):
    """Rotates all that passes to and from another back end. Get a subclass from `rotated_backend`."""

    engine_class: ClassVar[type[Backend]]
    heading: ClassVar[float]

    def __init__(self, scenario: Scenario, sites: Sequence[Site], log: EventLog) -> None:
        self._axes = axis_angle((0, 0, 1), self.heading)
        """Its columns are the scenario's axes, as the engine sees them."""
        self._engine = self.engine_class(rotated_scene(scenario, self.heading), sites, log)
        self.steps_in_batches = self._engine.steps_in_batches

    def _to_engine(self, state: RobotState) -> RobotState:
        return state_in_axes(state, self._axes.T)

    def _rotated_forces(self, source: ForceSource) -> Forces:
        forces, axes = source().copy(), self._axes
        forces.site_forces = [(site, (axes @ force).tolist()) for site, force in forces.site_forces]
        forces.link_wrenches = [(link, axes @ force, axes @ torque) for link, force, torque in forces.link_wrenches]
        return forces

    def _contacts_from_engine(self, contacts: Contacts | None) -> Contacts | None:
        return None if contacts is None else contacts_in_axes(contacts, self._axes)

    def start(self, state: RobotState, time_step: float) -> None:
        self._engine.start(self._to_engine(state), time_step)

    def commands(self, signal: Array, time_step: float) -> Sequence[Command] | Array:
        return self._engine.commands(signal, time_step)

    def step(self, command: Command, forces: ForceSource | None, time: float) -> None:
        self._engine.step(command, forces and partial(self._rotated_forces, forces), time)

    def step_batch(self, commands: Sequence[Command] | Array, times: Sequence[float]) -> None:
        self._engine.step_batch(commands, times)

    def preview(self, command: Command, forces: ForceSource | None, time: float) -> RobotState:
        state = self._engine.preview(command, forces and partial(self._rotated_forces, forces), time)
        return state_in_axes(state, self._axes)

    def state(self) -> RobotState:
        return state_in_axes(self._engine.state(), self._axes)

    def is_bounded(self) -> bool:
        return self._engine.is_bounded()

    def link_frame(self, link: str) -> Frame:
        return in_axes(self._engine.link_frame(link), self._axes)

    def joint_state(self, joint: str) -> tuple[float, float]:
        return self._engine.joint_state(joint)

    def rotor_speed(self, joint: str) -> float:
        return self._engine.rotor_speed(joint)

    def mark_full_voltage(self, joints: Sequence[str]) -> None:
        self._engine.mark_full_voltage(joints)

    def site_states(self, sites: Sequence[Site]) -> Sequence[SiteState]:
        states = self._engine.site_states(sites)
        if not states:
            return states
        quaternions, velocities, spins = (np.array(part) for part in zip(*states, strict=True))
        if np.isfinite(quaternions).all():  # otherwise the run has diverged, which the recorder is about to report
            quaternions = to_quaternion(self._axes.T @ from_quaternion(quaternions))
        parts = quaternions, velocities @ self._axes, spins @ self._axes
        return list(zip(*(part.tolist() for part in parts), strict=True))

    def efforts(self) -> Array:
        return self._engine.efforts()

    def surroundings(self) -> Surroundings:
        rotated = self._engine.surroundings()
        return StepSurroundings(
            lambda: contacts_in_axes(rotated.contacts, self._axes),
            lambda: {name: in_axes(frame, self._axes) for name, frame in rotated.objects.items()},
        )

    def cast_rays(self, starts: Array, ends: Array) -> Array:
        return self._engine.cast_rays(starts @ self._axes.T, ends @ self._axes.T)

    def history(self) -> RobotState:
        return state_in_axes(self._engine.history(), self._axes)

    def record(self, steps: Steps) -> dict[str, Array]:
        rotated = replace(steps, before=self._to_engine(steps.before), after=self._to_engine(steps.after))
        arrays = self._engine.record(rotated)
        vectors = {kind.force_channel for kind in self.constraints}
        return {name: values @ self._axes if name in vectors else values for name, values in arrays.items()}

    def object_history(self) -> Frame | None:
        frames = self._engine.object_history()
        return None if frames is None else in_axes(frames, self._axes)

    def shape_contacts(self) -> Contacts | None:
        return self._contacts_from_engine(self._engine.shape_contacts())

    def recorded_contacts(self, rows: NDArray[np.int_], times: Array) -> Contacts | None:
        return self._contacts_from_engine(self._engine.recorded_contacts(rows, times))

    def close(self) -> None:
        self._engine.close()

    @classmethod
    def shape_search(cls, scenario: Scenario, obstacles: Obstacles = ()) -> ShapeSearch:
        return cls.engine_class.shape_search(scenario, obstacles)
