"""A summary of a scenario and its robot, as plain values that JSON can hold."""

from typing import Any

import numpy as np

from linkwright.controllers.drive import Drive
from linkwright.core.errors import TheoryError
from linkwright.robots.description import Joint
from linkwright.scenario import Scenario
from linkwright.theory import reduce


def overview(scenario: Scenario) -> dict[str, Any]:
    """Summarise the scenario: its robot's links, joints and tags, and its class of locomotion."""
    robot = scenario.robot
    return {
        "scenario": scenario.name,
        "description": scenario.settings.description,
        "robot": robot.name,
        "base": scenario.settings.world.base,
        "duration": scenario.duration,
        "mass": robot.mass,
        "parameters": dict(robot.arguments),
        "notes": list(scenario.notes),
        "links": [{"name": link.name, "mass": link.mass} for link in robot.links],
        "joints": [_joint_summary(joint, scenario.drive) for joint in robot.moving],
        "tags": [{"tag": tag.tag, **tag.model_dump(by_alias=True)} for tag in robot.tags],
        "locomotion": _locomotion(scenario),
    }


def _joint_summary(joint: Joint, drive: Drive) -> dict[str, Any]:
    return {
        "name": joint.name,
        "type": joint.kind,
        "parent": joint.parent,
        "child": joint.child,
        "limits": [joint.lower, joint.upper] if np.isfinite(joint.lower) else None,
        "drive": _how_driven(joint, drive),
    }


def _how_driven(joint: Joint, drive: Drive) -> str:
    if joint.mimic:
        return f"mimics {joint.mimic.leader}"
    if joint.name not in drive.joints:
        return "passive"
    return "prescribed" if drive.prescribed else "torque"


def _locomotion(scenario: Scenario) -> dict[str, Any]:
    """Classify the robot by its reduced equations, or say why it has none."""
    try:
        reduction = reduce(scenario)
    except TheoryError as error:
        return {"class": None, "reason": str(error)}
    return {
        "class": reduction.kind,
        "momenta": reduction.momenta,
        "integrating_factor": reduction.has_integrating_factor,
    }
