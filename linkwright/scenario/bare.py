"""Building a scenario from a bare robot file, which is one that is loaded without a scenario file."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linkwright.core.config import parse
from linkwright.core.files import Attachments
from linkwright.elements import Support
from linkwright.robots.description import Robot
from linkwright.robots.inertia import massless_motions
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings

_DEFAULT_MAX_SUBSTEPS = 100
_FIXED = "fixed the root"
_NO_GROUND = ", with no ground"


def resolve_bare(
    name: str, settings: Settings, read_robots: Callable[[Settings], tuple[Robot, Robot]], files: Attachments
) -> Scenario:
    """Build the scenario of a bare robot file, and note what had to be assumed. Keys that the user set are kept.

    `read_robots` gives the theory's robot and the engine's for some settings.
    """
    data = settings.model_dump(exclude_unset=True)
    world = data.setdefault("world", {})
    engine = data.setdefault("engine", {})
    if "time_step" not in engine:
        engine.setdefault("max_substeps", _DEFAULT_MAX_SUBSTEPS)

    def resolve_with(*notes: str) -> Scenario:
        completed = parse(Settings, data)
        return resolve(name, completed, *read_robots(completed), files, notes)

    robot, _ = read_robots(settings)
    may_fix_root = "base" not in world
    if not (may_fix_root and _root_stands_for_the_world(robot)):
        notes = []
        can_touch_ground = robot.tagged(Support) or any(link.collisions for link in robot.links)
        if settings.world.ground and settings.world.base == "free" and not can_touch_ground:
            notes.append("found no collision shape or support to meet the ground, so the robot falls through it")
        scenario = resolve_with(*notes)
        if not (may_fix_root and massless_motions(robot, scenario.start.positions, free_base=True).base):
            return scenario

    world["base"] = "fixed"
    note = f"{_FIXED} '{robot.links[0].name}', which stands for the world"
    needs_ground = world.keys() & {"terrain", "objects", "friction", "restitution"} or robot.tagged(Support)
    if "ground" not in world and not needs_ground:
        world["ground"] = False  # one at z = 0 would cut through the robot
        note += _NO_GROUND
    return resolve_with(note)


def forget_assumptions(keys: dict[str, Any], assumptions: tuple[str, ...]) -> bool:
    """Remove from a scenario's `keys` what was assumed in fixing its root. Return whether anything was assumed."""
    note = next((note for note in assumptions if note.startswith(_FIXED)), None)
    if note:
        del keys["world"]["base"]
        if note.endswith(_NO_GROUND):
            del keys["world"]["ground"]
    return bool(assumptions)


def _root_stands_for_the_world(robot: Robot) -> bool:
    """Return whether the root is named "world", or can move without moving any mass whatever the joints' positions.

    This is known before the robot is rested on the ground, which would need its collision meshes.
    """
    arbitrary_positions = np.random.default_rng(0).uniform(-1, 1, len(robot.moving))
    arbitrary_positions *= joint_scales(robot, typical_length(robot))
    return robot.links[0].name == "world" or massless_motions(robot, arbitrary_positions, free_base=True).base
