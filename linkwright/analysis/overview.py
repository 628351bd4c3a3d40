"""A summary of a scenario and its robot, as plain values that JSON can hold."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from linkwright.controllers.drive import Drive
from linkwright.core.errors import InputError, TheoryError
from linkwright.robots.description import Joint
from linkwright.scenario import Scenario, load
from linkwright.theory import reduce


def load_to_inspect(source: str, overrides: Mapping[str, Any]) -> Scenario:
    """Load a scenario like `load`, but with a note in place of a refusal that concerns only its dynamics.

    Impossible inertias are repaired, and a robot whose collision meshes cannot be read is not rested on the ground.
    """
    try:
        return load(source, overrides)
    except InputError as refusal:
        note = f"can be inspected, but other commands refuse it: {str(refusal).removeprefix(f'{source}: ')}"
        repaired = {"repair_inertia": True}
        for leniency in (repaired, repaired | {"start.xyz": [0, 0, 0]}):
            with suppress(InputError):
                scenario = load(source, {**overrides, **leniency})
                return replace(scenario, assumptions=(*scenario.assumptions, note))
            if not any(element in str(refusal) for element in ("<mesh>", "<inertia>")):
                break
        raise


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
        "joints": [joint_summary(joint, scenario.drive) for joint in robot.moving],
        "tags": [{"tag": tag.tag, **tag.model_dump(by_alias=True)} for tag in robot.tags],
        "locomotion": _locomotion(scenario),
    }


def joint_summary(joint: Joint, drive: Drive) -> dict[str, Any]:
    """Return a joint's name, type, parent, child and limits, and how it is driven."""
    limits = [limit if np.isfinite(limit) else None for limit in (joint.lower, joint.upper)]
    return {
        "name": joint.name,
        "type": joint.kind,
        "parent": joint.parent,
        "child": joint.child,
        "limits": None if limits == [None, None] else limits,
        "drive": _how_driven(joint, drive),
    }


def _how_driven(joint: Joint, drive: Drive) -> str:
    if joint.mimic:
        return f"mimics {joint.mimic.leader}"
    if joint.name not in drive.joints:
        return "passive"
    return drive.modes.names[drive.joints.index(joint.name)] if joint.name in drive.prescribed else "torque"


def _locomotion(scenario: Scenario) -> dict[str, Any]:
    """Classify the robot by its reduced equations, or say why it has none."""
    if scenario.missing_mass:
        return {"class": None, "reason": scenario.missing_mass}
    try:
        reduction = reduce(scenario)
    except TheoryError as error:
        return {"class": None, "reason": str(error)}
    return {
        "class": reduction.kind,
        "momenta": reduction.momenta,
        "integrating_factor": reduction.has_integrating_factor,
    }
