"""How an environment's actions replace a scenario's controller, and how they are scaled to commands."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from linkwright.controllers.feedback import Sampling
from linkwright.controllers.modes import names_per_joint
from linkwright.controllers.servos import one_per_joint
from linkwright.core.arrays import Array, Vector
from linkwright.core.errors import InputError
from linkwright.robots.description import moving_joint
from linkwright.robots.inertia import apparent_mass_matrix, unit_motions
from linkwright.scenario import Scenario, load

ActionKind = Literal["torque", "position", "velocity"]
Actions = ActionKind | Sequence[ActionKind] | Mapping[str, ActionKind]
"""One kind of action for all joints, or a list or a dictionary with one for each."""

_DEFAULT_SPEED_LIMIT = 5.0
"""The highest speed that position and velocity actions give a joint without a speed limit, in rad/s or m/s."""
_NO_SPEED_LIMIT = 1e30
"""Stands for infinity in a list of limits, which holds only finite numbers."""
_FULL_ACTION_ACCELERATION = 10.0
"""The acceleration that a torque action of 1 gives a joint without an effort limit, in rad/s² or m/s²."""
_ROOT_COORDINATES = 6
"""The number of rows of the mass matrix that come before those of the joints."""


class CommandRange(NamedTuple):
    """The map from actions to commands. Each array has one entry for each driven joint, in SI units."""

    centre: Array
    """The command for an action of 0."""
    scale: Array
    """What an action of 1 adds to it."""
    lower: Array
    """The lowest command that the joint's limits allow."""
    upper: Array
    """The highest command that they allow."""

    def command(self, action: Array) -> Array:
        """Convert an action to a command, clipping first the action to ±1 and then the command to the limits."""
        command = self.centre + self.scale * np.minimum(np.maximum(action, -1.0), 1.0)  # quicker than `clip`
        return np.minimum(np.maximum(command, self.lower), self.upper)


def control_rate(scenario: Scenario) -> float:
    """Return the rate of the scenario's feedback controller in Hz, or the default rate if it has none."""
    feedback = scenario.drive.feedback
    sampling = feedback.sampling if feedback else Sampling()
    return sampling.rate


def action_kinds(scenario: Scenario, action: Actions) -> dict[str, str]:
    """Return the joints that an environment's actions drive, each with its kind of action."""
    robot = scenario.robot
    if not robot.independent:
        raise InputError(f"{scenario.name}: has no moving joint for an action to drive; choose another robot")
    joints = scenario.drive.joints
    if "joints" not in (scenario.settings.controller or {}) and joints in ((), robot.independent):
        joints = scenario.settings.start.hold or robot.independent
    return dict(zip(joints, names_per_joint("action", action, joints, get_args(ActionKind)), strict=True))


def with_external_controller(scenario: Scenario, kinds: Mapping[str, str], rate: float) -> Scenario:
    """Replace the scenario's controller by an external one that takes `rate` actions of these `kinds` in a second.

    The old controller's limits, sensor noise and delay are kept. So is its servo, on joints with position actions.
    """
    robot = scenario.robot
    old = scenario.drive
    old_table = scenario.settings.controller or {}
    table: dict[str, Any] = {"kind": "external", "rate": rate, "joints": list(kinds)}
    table |= {key: old_table[key] for key in ("position_noise", "speed_noise", "delay") if key in old_table}

    had_servo = list(compress(old.joints, old.modes.is_servo))
    keeps_servo = [name for name, kind in kinds.items() if kind == "position" and name in had_servo]
    drives = [
        old.modes.servo if name in keeps_servo else "prescribed" if kind == "position" else kind
        for name, kind in kinds.items()
    ]
    table["drive"] = drives if len(set(drives)) > 1 else drives[0]
    if old.servo and keeps_servo:
        # The servo runs at least as fast as before, and a whole number of times for each action.
        table["rate"] = rate * math.ceil(control_rate(scenario) / rate - 1e-9)
        for key in type(old.servo).model_fields.keys() & old_table.keys():
            gains = old_table[key]
            table[key] = [gains[had_servo.index(name)] for name in keeps_servo] if np.size(gains) > 1 else gains
    if "prescribed" in drives:
        # Without a speed limit, a prescribed joint that jumps to a new position would throw the robot.
        speeds = [moving_joint(robot, name).speed for name in kinds]
        table["speed_limit"] = [
            speed if speed < math.inf else _DEFAULT_SPEED_LIMIT if drive == "prescribed" else _NO_SPEED_LIMIT
            for speed, drive in zip(speeds, drives, strict=True)
        ]
    table |= {key: old_table[key] for key in ("effort_limit", "speed_limit") if key in old_table}
    start = dict(zip(robot.independent, scenario.start.positions[robot.independent_indices], strict=True))
    return load(scenario, {"controller": table, "start.joints": start})


def command_range(scenario: Scenario, scale: float | Vector | None) -> CommandRange:
    """Work out what the actions mean for the scenario's driven joints. `scale` replaces the default scale."""
    plant = scenario.plant
    modes = scenario.drive.modes
    start = scenario.start.positions
    centre = np.where(modes.takes_position, start[plant.driven_indices], 0.0)

    efforts, speeds = np.array([(joint.effort, joint.speed) for joint in plant.driven], dtype=float).T
    largest = np.select([modes.is_torque], [efforts], speeds)
    lower = np.where(modes.takes_position, [joint.lower for joint in plant.driven], -largest)
    upper = np.where(modes.takes_position, [joint.upper for joint in plant.driven], largest)

    inertias = np.diag(apparent_mass_matrix(plant.robot, unit_motions(plant.robot, start)))[_ROOT_COORDINATES:]
    inertias = inertias[[plant.robot.independent.index(name) for name in plant.joints]]
    torque_scales = np.where(np.isfinite(efforts), efforts, _FULL_ACTION_ACCELERATION * inertias)
    speed_scales = np.where(speeds < _NO_SPEED_LIMIT, speeds, _DEFAULT_SPEED_LIMIT)
    position_scales = np.minimum(np.maximum(upper - centre, centre - lower), np.pi / 2)
    scales = np.select([modes.is_torque, modes.is_velocity], [torque_scales, speed_scales], position_scales)
    if scale is not None:
        scales = one_per_joint("scale", tuple(np.ravel(scale).tolist()), len(scales))
    return CommandRange(centre, scales, lower, upper)
