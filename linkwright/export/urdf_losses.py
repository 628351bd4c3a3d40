"""What a plain URDF cannot say about a scenario."""

import math
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from linkwright.export.losses import Loss, controller_name, counted, named, scenario_losses
from linkwright.robots.description import Joint, Robot, Shape
from linkwright.robots.mesh_files import is_missing
from linkwright.scenario import Scenario
from linkwright.world.environment import WorldConfig

NO_BOUND = 1e9
"""What is written for a joint's bound, in m or rad, where it has none. Most readers of URDF refuse `inf`."""

_KEPT_OR_NAMED = ("link", "joint", "material", "linkwright")


def needs_bounds(joint: Joint) -> bool:
    """Return whether a joint is written with a lower and an upper bound, which URDF asks of every prismatic one."""
    return joint.kind == "prismatic" or math.isfinite(joint.lower) or math.isfinite(joint.upper)


def lacks_mesh(shape: Shape) -> bool:
    """Return whether a shape is a mesh whose file cannot be found."""
    return bool(shape.file) and is_missing(shape.file)


def urdf_losses(scenario: Scenario) -> Iterator[Loss]:
    """Yield all that the scenario has beyond links and joints."""
    robot, settings = scenario.engine_robot, scenario.settings
    if robot.tags:
        yield Loss("tags", counted(robot.tags))
    if robot.actuators:
        yield Loss("actuators", f"the motors, gears and rotor inertias of {named('joint', robot.actuators)}")
    if settings.controller is not None:
        yield Loss("controller", controller_name(scenario))
    yield from scenario_losses(scenario)
    changed = [key for key, default in WorldConfig() if key != "base" and getattr(settings.world, key) != default]
    keys = "".join(f", world.{key}" for key in changed)
    yield Loss("world", f"that the base is {settings.world.base}{keys}")
    start = scenario.engine_start
    shape = start.positions[robot.independent_indices]
    if settings.start.model_dump(exclude_defaults=True) or shape.any() or start.root.xyz.any():
        yield Loss("start", "the pose and velocities at t = 0")
    yield from _limit_losses(robot)
    yield from _file_losses(robot)


def _limit_losses(robot: Robot) -> Iterator[Loss]:
    unbounded, unlimited = [], []
    for joint in robot.moving:
        if needs_bounds(joint) and not (math.isfinite(joint.lower) and math.isfinite(joint.upper)):
            unbounded.append(joint.name)
        has_limits = math.isfinite(joint.effort), math.isfinite(joint.speed)
        if (needs_bounds(joint) or any(has_limits)) and not all(has_limits):
            unlimited.append(joint.name)
    if unbounded:
        yield Loss("unbounded joints", f"±{NO_BOUND:g} stands for no bound on {named('joint', unbounded)}")
    if unlimited:
        detail = f"0 stands for no limit of effort or velocity on {named('joint', unlimited)}"
        yield Loss("unlimited drives", f"{detail}, which some tools take for a limit of zero")


def _file_losses(robot: Robot) -> Iterator[Loss]:
    """Yield what the robot's own file has and its description lacks, and the meshes that are missing."""
    root = ElementTree.fromstring(robot.urdf)
    others = Counter(child.tag.rpartition("}")[2] for child in root if child.tag not in _KEPT_OR_NAMED)
    others.update(texture.tag for texture in root.findall(".//material/texture"))
    others.update(part.tag for tag in ("safety_controller", "calibration") for part in root.findall(f"joint/{tag}"))
    if others:
        yield Loss("other tools' elements", ", ".join(f"{count} <{tag}>" for tag, count in others.items()))
    if unseen := [link.name for link in robot.links if any(map(lacks_mesh, link.visuals))]:
        yield Loss("meshes", f"visual meshes of {named('link', unseen)} cannot be found, and are left out")
    if lost := [link.name for link in robot.links if any(map(lacks_mesh, link.collisions))]:
        yield Loss("meshes", f"collision meshes of {named('link', lost)} cannot be found; correct their paths")
