"""A scenario with its robot loaded, its controller built and its start worked out."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from linkwright.controllers.build import build_drive, with_controller_limits
from linkwright.controllers.drive import PASSIVE, Drive
from linkwright.core.config import Vec3
from linkwright.core.errors import InputError, errors_about, unknown
from linkwright.core.files import Attachments
from linkwright.core.notebook import ShownInNotebooks
from linkwright.elements import Support
from linkwright.elements.user import UserElements
from linkwright.robots.description import Robot
from linkwright.robots.inertia import missing_mass
from linkwright.robots.kinematics import RobotState, state_in_axes
from linkwright.robots.meshes import mesh_notes
from linkwright.robots.plant import Plant
from linkwright.robots.reading.overrides import with_engine_overrides
from linkwright.robots.skidding import skidding_notes
from linkwright.scenario.actuators import actuator_notes, check_actuators, with_actuators
from linkwright.scenario.saving import save_scenario
from linkwright.scenario.sensors import check_sensors
from linkwright.scenario.settings import Settings
from linkwright.scenario.start import given_rpy, start_notes, starting_rpy, starting_state
from linkwright.world.environment import Environment, load_environment, require_comparable_masses, world_notes
from linkwright.world.terrain import Ground


class ScenarioOrigin(NamedTuple):
    """What `load` needs to vary a scenario without reading its robot file again."""

    folder: Path | None
    """The folder that the scenario's file names are relative to, or None if it comes from a saved run."""
    robots: tuple[Robot, Robot]
    """The theory's robot and the engine's as they were read, without the controller's limits."""


@dataclass(frozen=True, eq=False, repr=False)
class Scenario(ShownInNotebooks):
    """A robot, its world, its starting state and its controller: the input of `simulate`, `predict` and `check`.

    Get one from `load`. A scenario is immutable, so to change a key, call `load(scenario, overrides)`.
    """

    name: str
    """The name of the built-in scenario, or that of the file without its suffix."""
    settings: Settings
    """The keys of the scenario file, with overrides applied and defaults filled in."""
    robot: Robot
    """The robot, with the controller's effort and speed limits where they are tighter than the file's."""
    engine_robot: Robot
    """The robot that the engine simulates. It is `robot` itself unless the `engine` table has overrides."""
    drive: Drive
    """The controller, in the form that the solvers use."""
    start: RobotState
    """The robot's state at t = 0. Its velocities are those before the impulse that starts a prescribed gait."""
    files: Mapping[str, str]
    """The text of each file that the controller, the elements and the world read, by name."""
    origin: ScenarioOrigin
    """The folder and the robots from which `load` makes a variation of this scenario."""
    user_elements: UserElements | None
    """The forces and constraints of the scenario's `elements`, or None if it has none."""
    environment: Environment
    """The ground and the objects of the scenario's `world`, with their files read."""
    assumptions: tuple[str, ...] = ()
    """Those `notes` that reading the robot again would not give, such as why a bare robot's base is fixed."""

    def __repr__(self) -> str:
        return f"<Scenario {self.name}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the scenario as a TOML file that `load` reads.

        The file holds the keys that were given, including overrides. It names the files of the robot, the controller
        and the elements by relative paths, and does not copy them.

        Args:
            path: The file to write. Missing folders are created, and an existing file is replaced.

        Raises:
            InputError: The file cannot be written, or the controller or an element was given as a Python object.
        """
        save_scenario(self.settings, self.origin.folder or Path(), Path(path))

    @cached_property
    def engine_start(self) -> RobotState:
        """The state of `engine_robot` at t = 0.

        It equals `start`, unless `engine.parameters` changes the robot's height or the shape of its loops.
        """
        if self.engine_robot is self.robot:
            return self.start
        with errors_about(f"{self.name}: engine.parameters"):
            return starting_state(self.settings, self.environment.ground, self.engine_robot, self.drive)

    @property
    def duration(self) -> float:
        """The length of a run, in s."""
        return self.settings.duration

    @property
    def notes(self) -> tuple[str, ...]:
        """One message for each thing that was skipped, repaired or assumed in reading the robot."""
        notes = [*self.robot.notes, *self.engine_robot.notes, *self.assumptions]
        world, ground = self.settings.world, self.environment.ground
        notes += mesh_notes(self.engine_robot, collides=world.has_contacts)
        notes += world_notes(world, self.environment, self.robot)
        notes += actuator_notes(self.robot, self.drive)
        notes += start_notes(self.settings, ground, self.robot, self.drive, self.start)
        if self.supports:
            notes += skidding_notes(self.plant, state_in_axes(self.start, ground.axes))
        if self.missing_mass:
            notes.append(f"cannot be simulated, since {self.missing_mass}")
        return tuple(dict.fromkeys(notes))

    @cached_property
    def missing_mass(self) -> str | None:
        """Why the solvers refuse the robot for lack of mass, with the remedy; or None if every motion has inertia."""
        robots = dict.fromkeys((self.robot, self.engine_robot))
        return next(filter(None, (missing_mass(robot, self.start.positions, self.free_base) for robot in robots)), None)

    @property
    def free_base(self) -> bool:
        """Whether the root link is free to move, as opposed to fixed to the world."""
        return self.settings.world.base == "free"

    @cached_property
    def _start_rpy(self) -> Vec3:
        return starting_rpy(self.settings, self.environment.ground, self.robot, self.start.positions)

    @cached_property
    def plant(self) -> Plant:
        """The robot with its world, loads and driven joints, from which the equations of motion are derived."""
        return replace(
            _undriven_plant(self.settings, self.environment.ground, self.robot),
            tilt=self._start_rpy[:2],
            joints=self.drive.joints,
            prescribed=self.drive.prescribed,
            user_elements=self.user_elements,
        )

    @property
    def supports(self) -> tuple[Support, ...]:
        """The robot's wheels, casters and feet. It is empty if there is no ground for them to act on."""
        return self.robot.tagged(Support) if self.settings.world.ground else ()

    @property
    def prescribed(self) -> tuple[str, ...]:
        """The names of the joints whose positions the controller dictates. It is empty if that gives torques."""
        return self.drive.prescribed


def require_scenario(given: object, needs_mass: bool = True) -> Scenario:
    """Return a user's argument if it is a scenario, and has mass if that is needed. Otherwise raise an `InputError`."""
    if not isinstance(given, Scenario):
        raise InputError(f"{given!r} is not a scenario; get one from linkwright.load, or a saved run from load_run")
    if needs_mass and given.missing_mass:
        raise InputError(f"{given.name}: {given.missing_mass}")
    return given


def resolve(
    name: str,
    settings: Settings,
    robot: Robot,
    engine_robot: Robot,
    files: Attachments,
    assumptions: tuple[str, ...] = (),
) -> Scenario:
    """Check the settings against the robot, build the controller and find the start. An error names the wrong key."""
    origin = ScenarioOrigin(files.folder, (robot, engine_robot))
    environment = load_environment(settings.world, robot.link_names, files)
    require_comparable_masses(settings.world, robot)
    ground = environment.ground
    engine_robot = with_engine_overrides(engine_robot, settings.engine.links, settings.engine.joints)
    same_robot = engine_robot is robot
    robot = with_actuators(robot, settings.actuators)
    engine_robot = robot if same_robot else with_actuators(engine_robot, settings.actuators)
    drive = PASSIVE
    if settings.controller is not None:
        with errors_about("controller"):
            robot = with_controller_limits(robot, settings.controller)
            engine_robot = robot if same_robot else with_controller_limits(engine_robot, settings.controller)
            passive_start = partial(starting_state, settings, ground, robot, PASSIVE)
            plant = _undriven_plant(settings, ground, robot)
            drive = build_drive(settings.controller, plant, environment, settings.duration, files, passive_start)
    check_actuators(robot, drive)
    check_sensors(settings.sensors, robot, environment.bodies)
    for index, load in enumerate(settings.loads):
        if load.link not in robot.link_names:
            raise InputError(f"loads.{index}.link: {unknown('link', load.link, robot.link_names)}")
    if _structure(engine_robot) != _structure(robot):
        raise InputError("engine.parameters: these change the links, joints or tags; move them to `parameters`")
    elements = UserElements(settings.elements, files) if settings.elements else None
    start = starting_state(settings, ground, robot, drive)
    return Scenario(
        name, settings, robot, engine_robot, drive, start, files.texts, origin, elements, environment, assumptions
    )


def _undriven_plant(settings: Settings, ground: Ground, robot: Robot) -> Plant:
    world = settings.world
    return Plant(
        robot,
        world.base == "free",
        world.ground,
        world.gravity,
        settings.loads,
        tilt=given_rpy(settings, ground)[:2],
        ground_axes=ground.axes,
        ground_friction=world.friction,
        wind=world.wind,
    )


def _structure(robot: Robot) -> object:
    """Return what the engine's robot and the theory's must have in common for their runs to be comparable."""
    return robot.link_names, robot.joint_names, robot.independent, [type(tag) for tag in robot.tags]
