"""Which robots have a gait family, and which worlds a route can be planned in."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.elements import Foot, Rolling
from linkwright.robots.findings import passive_joints
from linkwright.scenario import Scenario, load
from linkwright.theory import reduce

_SAME_SHAPE = 1e-6  # as a share of the largest joint position


def undisturbed(scenario: Scenario) -> Scenario:
    """Return the scenario without what only the engine is to know of: objects, pushes, sensors and its overrides."""
    loads = [each.model_dump(exclude_none=True) for each in scenario.settings.loads if not each.is_push]
    removed = ("world.objects", "world.self_collision", "sensors", "engine.parameters", "engine.links", "engine.joints")
    return load(scenario, dict.fromkeys(removed) | {"loads": loads or None})


def require_steerable(scenario: Scenario) -> None:
    """Refuse a robot for which the path of the joints does not decide what each cycle does."""
    name, robot = scenario.name, scenario.robot
    if not (scenario.free_base and robot.independent):
        raise TheoryError(f"{name}: a gait family is for a robot with a free base and moving joints; choose one")
    if robot.tagged(Rolling):
        raise TheoryError(
            f'{name}: a robot on <rolling> wheels has no gait family; drive it with controller.kind = "path"'
        )
    if robot.tagged(Foot):
        raise TheoryError(f"{name}: on <foot> tags a gait cannot be undone by reversing it, so there is no gait family")
    if scenario.drive.joints and (passive := [each for each in robot.independent if each not in scenario.drive.joints]):
        raise TheoryError(
            f"{name}: {passive_joints(passive)}, so a cycle depends on those before it; drive every joint"
        )
    if scenario.settings.world.terrain is not None:
        raise TheoryError(f"{name}: world.terrain: a gait family is for level ground; remove it")
    if scenario.settings.loads or any(scenario.settings.world.wind):
        raise TheoryError(
            f"{name}: {'loads' if scenario.settings.loads else 'world.wind'}: a steady force makes a cycle depend on "
            "the heading, and lets the robot rest nowhere; remove it"
        )
    reduction = reduce(scenario)
    if reduction.group != "SE(2)":
        raise TheoryError(f"{name}: it moves in space, and a gait family is for a robot that stays in a level plane")
    if not reduction.is_linear:
        raise TheoryError(f"{name}: a gait family is not found under dry friction; use `optimize` for single gaits")
    if reduction.momenta:
        raise TheoryError(
            f"{name}: it carries momentum from one cycle into the next; a gait family needs linear drag without "
            "inertia, or wheels that leave the body no freedom"
        )


def require_fixed_objects(scenario: Scenario) -> None:
    """Refuse a world whose obstacles can move."""
    for number, item in enumerate(scenario.environment.objects):
        if item.is_free:
            raise InputError(
                f"{scenario.name}: world.objects.{number}.mass: '{item.name}' can move, and routes are planned around "
                "fixed objects; remove its mass"
            )


def starting_shape(scenario: Scenario, to_joints: Array) -> Array:
    """Return the start in a family's shape variables, which `to_joints` takes to the independent joints' positions.

    Raises:
        InputError: The variables are modes, and no combination of them gives the start.
    """
    positions = scenario.start.positions[scenario.robot.independent_indices]
    shape = positions @ np.linalg.pinv(to_joints)
    nearest = shape @ to_joints
    if np.abs(nearest - positions).max() > _SAME_SHAPE * np.abs(positions).max():
        pairs = zip(scenario.robot.independent, nearest.round(12) + 0.0, strict=True)
        raise InputError(
            f"{scenario.name}: start.joints: is no combination of controller.modes, which the gaits keep to; remove "
            f"the modes, or start in such a shape, of which the nearest is "
            + ", ".join(f"{joint} = {position:.8g}" for joint, position in pairs)
        )
    return shape


def require_same_robot(scenario: Scenario, other: Scenario) -> None:
    """Refuse a scenario whose robot is not that of the `other`, for which a gait family was found."""
    settings, others = scenario.settings, other.settings
    is_same = scenario.robot.urdf == other.robot.urdf and settings.start.rpy[:2] == others.start.rpy[:2]
    if not (is_same and (settings.links, settings.joints) == (others.links, others.joints)):
        raise InputError(
            f"family: was found for another robot than that of {scenario.name}; find it for this one, or give the "
            "difference as engine.parameters"
        )
