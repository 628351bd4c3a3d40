"""A scenario with its robot loaded, its controller built and its start worked out."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from linkwright.controllers.build import build_drive, limited
from linkwright.controllers.drive import PASSIVE, Drive
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import Attachments
from linkwright.elements import Support
from linkwright.elements.user import UserElements
from linkwright.robots.description import Robot
from linkwright.robots.inertia import check_inertia
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.scenario.saving import save_scenario
from linkwright.scenario.settings import Settings
from linkwright.scenario.start import starting_posture


class Origin(NamedTuple):
    """What a variation of a scenario starts from."""

    folder: Path | None
    robots: tuple[Robot, Robot]
    """As read, without the controller's limits."""


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """Immutable. Get one from `load`."""

    name: str
    settings: Settings
    robot: Robot
    engine_robot: Robot
    """The same as `robot` unless `engine.parameters` is set."""
    drive: Drive
    start: RobotState
    """Its velocities are those before the impulse that starts the gait."""
    files: Mapping[str, str]
    """The text of the files that the controller and the elements read."""

    origin: Origin
    user_elements: UserElements | None
    """The scenario's `elements`, if it has any."""
    assumptions: tuple[str, ...] = ()
    """The notes that reading the robot again would not give, such as why a bare robot's base is fixed."""

    def __repr__(self) -> str:
        return f"<Scenario {self.name}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a scenario file. It names the robot and the controller's files, and does not copy them."""
        save_scenario(self.settings, self.origin.folder or Path(), Path(path))

    @cached_property
    def engine_start(self) -> RobotState:
        """The same as `start`, unless `engine.parameters` changes the robot's height or the shape of its loops."""
        if self.engine_robot is self.robot:
            return self.start
        try:
            return starting_posture(self.settings, self.engine_robot, self.drive)
        except InputError as error:
            raise InputError(f"{self.name}: engine.parameters: {error}") from None

    @property
    def duration(self) -> float:
        return self.settings.duration

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped, repaired or assumed in reading the robot."""
        return tuple(dict.fromkeys((*self.robot.notes, *self.engine_robot.notes, *self.assumptions)))

    @property
    def free_base(self) -> bool:
        return self.settings.world.base == "free"

    @property
    def plant(self) -> Plant:
        return replace(
            _plant(self.settings, self.robot),
            joints=self.drive.joints,
            prescribed=self.drive.prescribed,
            user_elements=self.user_elements,
        )

    @property
    def supports(self) -> tuple[Support, ...]:
        """The wheels and other supports, which act only if there is a ground."""
        return self.robot.tagged(Support) if self.settings.world.ground else ()

    @property
    def prescribed(self) -> tuple[str, ...]:
        return self.drive.joints if self.drive.prescribed else ()


def require_scenario(given: object) -> Scenario:
    if not isinstance(given, Scenario):
        raise InputError(f"{given!r} is not a scenario; get one from linkwright.load, or a saved run from load_run")
    return given


def resolve(
    name: str,
    settings: Settings,
    robot: Robot,
    engine_robot: Robot,
    files: Attachments,
    assumptions: tuple[str, ...] = (),
) -> Scenario:
    """Check the settings against the robot. Errors name the key."""
    origin = Origin(files.folder, (robot, engine_robot))
    try:
        if (table := settings.controller) is not None:
            same, robot = engine_robot is robot, limited(robot, table)
            engine_robot = robot if same else limited(engine_robot, table)
        drive = PASSIVE if table is None else build_drive(table, _plant(settings, robot), files)
    except InputError as error:
        raise InputError(f"controller: {error}") from None
    for index, load in enumerate(settings.loads):
        if load.link not in robot.link_names:
            raise InputError(f"loads.{index}.link: {unknown('link', load.link, robot.link_names)}")
    if _layout(engine_robot) != _layout(robot):
        raise InputError("engine.parameters: these change the links, joints or tags; move them to `parameters`")
    elements = UserElements(settings.elements, files) if settings.elements else None
    start = starting_posture(settings, robot, drive)
    for model in {robot, engine_robot}:
        check_inertia(model, start.positions, settings.world.base == "free")
    return Scenario(name, settings, robot, engine_robot, drive, start, files.texts, origin, elements, assumptions)


def _plant(settings: Settings, robot: Robot) -> Plant:
    world = settings.world
    return Plant(robot, world.base == "free", world.ground, world.gravity, settings.loads, settings.start.rpy[:2])


def _layout(robot: Robot) -> object:
    return robot.link_names, robot.joint_names, [type(tag) for tag in robot.tags]
