"""When a robot counts as having fallen."""

import math

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements import Buoyancy, Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.ground import links_against_ground, lowest_height, present_shapes, support_gaps
from linkwright.robots.kinematics import state_in_axes
from linkwright.robots.scale import typical_length
from linkwright.robots.wheels import welded_to
from linkwright.scenario import Scenario
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import Contacts, body_indices

_TILT = math.radians(60)
_STEEPEST = math.radians(45)  # of a surface that a trunk can lie on
_CLEAR = 0.05  # robot sizes; a trunk that starts this far above the robot's lowest point is carried by something
_NEUTRAL = 1e-6  # of the weight; a robot whose buoyancy leaves less than this floats


def weighs_on_ground(scenario: Scenario, robot: Robot) -> bool:
    """Return whether the robot is free, has a ground, and sinks toward it."""
    world = scenario.settings.world
    displaced = sum(tag.displaced_mass for tag in robot.tagged(Buoyancy))
    floats = displaced > (1 - _NEUTRAL) * robot.mass
    return scenario.free_base and world.ground and any(world.gravity) and not floats


class FallDetector:
    """Logs a `fall` when the root tilts 60° from how it started, or when a trunk that was carried lies down.

    The trunk is the root with the links that are welded to it. If it is itself a wheel, only its axle can tilt, and a
    ball cannot fall at all. Nor can a robot that is fixed, or has no ground, or has no weight that its buoyancy
    leaves.
    """

    def __init__(self, scenario: Scenario, robot: Robot) -> None:
        self._root = robot.links[0].name
        self._links = robot.link_names
        self._trunk = welded_to(robot, self._root)
        self._carried: set[str] = set()
        self._up: Array | None = None
        self._axle: Array | None = None
        can_stand = robot.tagged(Support) or any(link.collisions for link in robot.links)
        if not (can_stand and weighs_on_ground(scenario, robot)):
            return
        ground = scenario.environment.ground
        start = scenario.engine_start if robot is scenario.engine_robot else scenario.start
        self._up = ground.axes[:, 2]
        self._own_up = self._up @ start.root.rotation
        start = state_in_axes(start, ground.axes)
        axles = self._find_carried_links_and_axles(robot, start.frames(robot))
        if any(axle is None for axle in axles):
            self._up = None
        elif axles:
            self._axle = np.asarray(axles[0]) @ start.root.rotation

    def _find_carried_links_and_axles(self, robot: Robot, frames: list[Frame]) -> list[Array | None]:
        """Set `_carried`, and return the axle of each round part on which the trunk itself rolls; None for a ball."""
        shapes = [
            (link.name, shape, frame, float(lowest_height(shape, frame)))
            for link, frame in zip(links_against_ground(robot), frames, strict=True)
            for shape in present_shapes(link)
        ]
        gaps = [support_gaps(robot, frames, support).min() for support in robot.tagged(Support)]
        lowest = min([*gaps, *(height for *_, height in shapes)], default=0.0)
        clear = lowest + _CLEAR * typical_length(robot)
        self._carried = self._trunk - {name for name, *_, height in shapes if height < clear}
        axles: list[Array | None] = [
            None if wheel.axis is None else frames[robot.link_index(wheel.link)].rotation @ wheel.axis
            for wheel in robot.tagged(Rolling)
            if wheel.link in self._trunk
        ]
        own_shapes = [entry for entry in shapes if entry[0] in self._trunk]
        if len(own_shapes) == 1 and not gaps:
            _, shape, frame, height = own_shapes[0]
            axis = frame.rotation @ shape.rotation[:, 2]
            if height < clear and shape.kind == "sphere":
                axles.append(None)
            elif height < clear and shape.kind in ("cylinder", "capsule") and abs(axis[2]) < 0.5:
                axles.append(axis)
        return axles

    def watch(self, times: Array, rotations: Array, log: EventLog) -> None:
        """Look at the root's rotation matrices at some `times`."""
        if self._up is None:
            return
        if self._axle is None:
            has_fallen = rotations @ self._own_up @ self._up < math.cos(_TILT)
        else:
            has_fallen = np.abs(rotations @ self._axle @ self._up) > math.sin(_TILT)
        log.add_where("fall", self._root, times, has_fallen)

    @property
    def tilt_axes(self) -> tuple[Array, Array, bool]:
        """If it `can_fall`: the ground's normal, the root's axis that is watched, and whether that is an axle."""
        assert self._up is not None
        return (self._up, self._own_up, False) if self._axle is None else (self._up, self._axle, True)

    @property
    def can_fall(self) -> bool:
        """Whether anything that this robot does would count as a fall."""
        return self._up is not None

    @property
    def has_carried_trunk(self) -> bool:
        """Whether there is any use in calling `watch_contacts`."""
        return bool(self._carried) and self.can_fall

    def watch_contacts(self, contacts: Contacts, log: EventLog) -> None:
        """Look among the contacts of shapes for the trunk lying on something. Bumping into a side is no fall."""
        if self._up is None:
            return
        first, second = body_indices(contacts).T
        is_trunk = np.isin(first, [self._links.index(name) for name in self._carried]) & (second >= len(self._links))
        log.add_where("fall", self._root, contacts.time, is_trunk & (contacts.normal @ self._up > math.cos(_STEEPEST)))
