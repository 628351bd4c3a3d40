"""How an environment's actions replace a scenario's controller, and how they are scaled to commands."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from linkwright.controllers.feedback import Sampling
from linkwright.controllers.servos import one_per_joint
from linkwright.core.arrays import Array, Vector
from linkwright.core.errors import InputError
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.scenario import Scenario, load

ActionKind = Literal["torque", "position"]

_DEFAULT_SPEED_LIMIT = 5.0
"""The speed limit of a prescribed joint that has none of its own, in rad/s or m/s."""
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
        return (self.centre + self.scale * action.clip(-1, 1)).clip(self.lower, self.upper)


def control_rate(scenario: Scenario) -> float:
    """Return the rate of the scenario's feedback controller in Hz, or the default rate if it has none."""
    feedback = scenario.drive.feedback
    sampling = feedback.sampling if feedback else Sampling()
    return sampling.rate


def with_external_controller(scenario: Scenario, action: ActionKind, rate: float) -> Scenario:
    """Replace the scenario's controller by an external one that takes `rate` actions in a second.

    The old controller's joints, limits, sensor noise and delay are kept. For position actions, so is its servo.
    """
    robot = scenario.robot
    if not robot.independent:
        raise InputError(f"{scenario.name}: has no moving joint for an action to drive; choose another robot")
    old_table = scenario.settings.controller or {}
    kept_keys = {"joints", "effort_limit", "speed_limit", "position_noise", "speed_noise", "delay"}
    table: dict[str, Any] = {
        "kind": "external",
        "rate": rate,
        "drive": "torque" if action == "torque" else "prescribed",
    }
    if scenario.settings.start.hold:
        table["joints"] = scenario.settings.start.hold

    servo = scenario.drive.servo
    if servo and action == "position":
        # The servo runs at least as fast as before, and a whole number of times for each action.
        kept_keys |= {"drive", *type(servo).model_fields}
        table["rate"] = rate * math.ceil(control_rate(scenario) / rate - 1e-9)
    elif action == "position":
        # Without a speed limit, a prescribed joint that jumps to a new position would throw the robot.
        names = old_table.get("joints") or table.get("joints") or robot.independent
        speeds = (robot.moving[robot.joint_index(name)].speed for name in names)
        table["speed_limit"] = [speed if speed < math.inf else _DEFAULT_SPEED_LIMIT for speed in speeds]

    table |= {key: old_table[key] for key in kept_keys & old_table.keys()}
    start = dict(zip(robot.independent, scenario.start.positions[robot.independent_indices], strict=True))
    return load(scenario, {"controller": table, "start.joints": start})


def command_range(scenario: Scenario, action: ActionKind, scale: float | Vector | None) -> CommandRange:
    """Work out what the actions mean for the scenario's driven joints. `scale` replaces the default scale."""
    plant = scenario.plant
    start = scenario.start.positions
    if action == "torque":
        effort_limits = np.array([joint.effort for joint in plant.driven], dtype=float)
        inertias = np.diag(mass_matrix(plant.robot, unit_motions(plant.robot, start)))[_ROOT_COORDINATES:]
        inertias = inertias[[plant.robot.independent.index(name) for name in plant.joints]]
        centre = np.zeros(len(effort_limits))
        lower, upper = -effort_limits, effort_limits
        scales = np.where(np.isfinite(effort_limits), effort_limits, _FULL_ACTION_ACCELERATION * inertias)
    else:
        centre = start[plant.driven_indices]
        lower, upper = np.array([(joint.lower, joint.upper) for joint in plant.driven]).T
        scales = np.minimum(np.maximum(upper - centre, centre - lower), np.pi / 2)
    if scale is not None:
        scales = one_per_joint("scale", tuple(np.ravel(scale).tolist()), len(scales))
    return CommandRange(centre, scales, lower, upper)
