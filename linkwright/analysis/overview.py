"""What a scenario holds, as plain values."""

from typing import Any

import numpy as np

from linkwright.core.errors import TheoryError
from linkwright.scenario import Scenario
from linkwright.theory import reduce


def overview(scenario: Scenario) -> dict[str, Any]:
    robot, drive = scenario.robot, scenario.drive

    def role(name: str) -> str:
        if mimic := robot.moving[robot.joint_index(name)].mimic:
            return f"mimics {mimic.leader}"
        return "passive" if name not in drive.joints else "prescribed" if drive.prescribed else "torque"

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
        "joints": [
            {"name": joint.name, "type": joint.kind, "parent": joint.parent, "child": joint.child}
            | {"limits": [joint.lower, joint.upper] if np.isfinite(joint.lower) else None, "drive": role(joint.name)}
            for joint in robot.moving
        ],
        "tags": [{"tag": tag.tag, **tag.model_dump(by_alias=True)} for tag in robot.tags],
        "locomotion": _locomotion(scenario),
    }


def _locomotion(scenario: Scenario) -> dict[str, Any]:
    try:
        reduction = reduce(scenario)
    except TheoryError as error:
        return {"class": None, "reason": str(error)}
    return {
        "class": reduction.kind,
        "momenta": reduction.momenta,
        "integrating_factor": reduction.has_integrating_factor,
    }
