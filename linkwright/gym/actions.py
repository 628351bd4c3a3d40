"""What an environment's actions drive, and what they mean."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from linkwright.controllers.feedback import Sampling
from linkwright.controllers.servos import one_per_joint
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.scenario import Scenario, load

_SPEED = 5.0  # of an ideal drive without a speed limit
_ACCELERATION = 10.0  # that a full action gives a joint without an effort limit


def sampling_of(scenario: Scenario) -> Sampling:
    return scenario.drive.feedback.sampling if scenario.drive.feedback else Sampling()


def driven_by(scenario: Scenario, action: str, rate: float) -> Scenario:
    """The scenario with an external controller in place of its own. Its joints, limits, sensors and servo stay."""
    old, servo, robot = scenario.settings.controller or {}, scenario.drive.servo, scenario.robot
    if not robot.independent:
        raise InputError(f"{scenario.name}: has no moving joint for an action to drive; choose another robot")
    kept = {"joints", "effort_limit", "speed_limit", "position_noise", "speed_noise", "delay"}
    table: dict[str, Any] = {"kind": "external", "rate": rate}
    table |= {"drive": "torque" if action == "torque" else "prescribed"}
    if scenario.settings.start.hold:
        table["joints"] = scenario.settings.start.hold
    if servo and action == "position":
        kept |= {"drive", *type(servo).model_fields}
        table["rate"] = rate * math.ceil(sampling_of(scenario).rate / rate - 1e-9)
    elif action == "position":  # an ideal drive would otherwise throw the robot at any speed
        names = old.get("joints") or table.get("joints") or robot.independent
        speeds = (robot.moving[robot.joint_index(name)].speed for name in names)
        table["speed_limit"] = [speed if speed < math.inf else _SPEED for speed in speeds]
    start = dict(zip(robot.independent, scenario.start.positions[robot.independent_indices], strict=True))
    return load(scenario, {"controller": table | {key: old[key] for key in kept & old.keys()}, "start.joints": start})


def command_range(scenario: Scenario, action: str, scale: float | Sequence[float] | None) -> tuple[Array, ...]:
    """The command for an action of 0, what an action of 1 adds, and the least and the most."""
    plant, start = scenario.plant, scenario.start.positions
    lower, upper, effort = np.array([(joint.lower, joint.upper, joint.effort) for joint in plant.driven]).T
    if action == "torque":
        inertias = np.diag(mass_matrix(plant.robot, unit_motions(plant.robot, start)))[6:]
        inertias = inertias[[plant.robot.independent.index(name) for name in plant.joints]]
        middle, half = np.zeros(len(effort)), np.where(np.isfinite(effort), effort, _ACCELERATION * inertias)
        lower, upper = -effort, effort
    else:
        middle = start[plant.columns]
        half = np.minimum(np.maximum(upper - middle, middle - lower), np.pi / 2)
    half = half if scale is None else one_per_joint("scale", tuple(np.ravel(scale).tolist()), len(half))
    return middle, half, lower, upper
